"""Clock drift in the subband filter.

In: the delay that the shared factor finds on each hop. Out: the paths rotated by that delay's phase in each band, and
the bulk delay moved by whole samples. A phase stands in for a delay only up to a sample or so, hence the hand-over.
"""

from ....compiled.jit import kernel
from ....compiled.lanes import Lanes, conj, get, pair, power, put
from ....compiled.records import Records
from . import kalman
from .kalman import HEAD_LAGS
from .shared import CURVE_TERMS, DELAY, DRIFT
from .state import VOICE_TILES, Common, SideTile, Tile

HANDOVER_THRESHOLD = 0.6  # of one hand-over; above a half, so that the bulk delay does not flip to and fro


@kernel
def phasor(radians: Lanes) -> Lanes:
    """exp(-j radians) for small angles, by the (2, 2) Padé approximant, whose modulus is one."""
    half = pair(1 - radians * radians * (1 / 12), -0.5 * radians)
    return half * half / power(half)


@kernel
def rotate_paths(tile: Tile, sides: Records[SideTile], t: int, rotation: Lanes) -> None:
    put(tile.main.rotation, get(tile.main.rotation) * rotation)
    if t < VOICE_TILES:
        put(tile.shadow.rotation, get(tile.shadow.rotation) * rotation)
    if len(sides):
        put(sides[t].path.rotation, get(sides[t].path.rotation) * rotation)


@kernel
def follow_drift(common: Common, tiles: Records[Tile], sides: Records[SideTile], delay: int) -> int:
    """Add up the delay that the paths have taken as phase, and hand it to the bulk delay when there is enough.

    Return the new bulk delay, in samples.
    """
    common.shift_steps += common.shared.value[DELAY] + common.shared.value[DRIFT]
    sign = 1 if common.shift_steps > 0 else -1
    if abs(common.shift_steps) < HANDOVER_THRESHOLD * common.handover_steps:
        return delay
    common.shift_steps -= sign * common.handover_steps
    if delay + sign * common.handover_samples < 0:
        return delay
    for t, tile in enumerate(tiles):
        rotation = get(tile.handover_phasor) if sign > 0 else conj(get(tile.handover_phasor))
        kalman.rotate(tile.main, tile.played, common.newest, tile.lags, rotation)
        if len(sides):
            kalman.rotate(sides[t].path, sides[t].played, common.newest, tile.lags, rotation)
        for i in range(HEAD_LAGS if t < VOICE_TILES else 0):
            put(tile.shadow.taps, get(tile.shadow.taps, i) * rotation, i)
            for term in range(1 + CURVE_TERMS):
                put(tile.terms, get(tile.terms, i, term) * conj(rotation), i, term)
    return delay + sign * common.handover_samples
