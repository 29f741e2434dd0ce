"""Move the subband filter's paths with the delay: by a turn of phase, and then by whole samples."""

from ....compiled.jit import Record, kernel
from ....compiled.lanes import Lanes, conj, get, pair, power, put
from ....compiled.records import Records
from ..interface import Link
from . import kalman
from .kalman import HEAD
from .shared import CURVE_TERMS, DELAY, DELAY_STEPS_PER_HOP, DRIFT
from .state import VOICE_TILES


@kernel
def phasor(radians: Lanes) -> Lanes:
    """exp(-j radians) for small angles, with a modulus of exactly one."""
    half = pair(1 - radians * radians * (1 / 12), -0.5 * radians)
    return half * half / power(half)


@kernel
def turn_paths(tile: Record, sides: Records, t: int, turn: Lanes) -> None:
    put(tile.slow.turn, get(tile.slow.turn) * turn)
    if t < VOICE_TILES:
        put(tile.fast.turn, get(tile.fast.turn) * turn)
    if len(sides):
        put(sides[t].slow.turn, get(sides[t].slow.turn) * turn)


@kernel
def follow_drift(core: Record, tiles: Records, sides: Records, link: Link) -> None:
    """A turn of phase stands in for a delay only up to a sample or so; then the bulk delay takes it over."""
    link.drift = core.shared.value[DRIFT] / DELAY_STEPS_PER_HOP
    core.shift_steps += core.shared.value[DELAY] + core.shared.value[DRIFT]
    sign = 1 if core.shift_steps > 0 else -1
    if abs(core.shift_steps) < 0.6 * core.slide_steps:
        return
    core.shift_steps -= sign * core.slide_steps
    if link.delay + sign * core.slide_samples < 0:
        return
    link.delay += sign * core.slide_samples
    for t, tile in enumerate(tiles):
        turn = get(tile.slide_turn) if sign > 0 else conj(get(tile.slide_turn))
        kalman.slide(tile.slow, tile.played, core.newest, tile.lags, turn)
        if len(sides):
            kalman.slide(sides[t].slow, sides[t].played, core.newest, tile.lags, turn)
        for i in range(HEAD if t < VOICE_TILES else 0):
            put(tile.fast.taps, get(tile.fast.taps, i) * turn, i)
            for term in range(1 + CURVE_TERMS):
                put(tile.terms, get(tile.terms, i, term) * conj(turn), i, term)
