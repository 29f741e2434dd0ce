"""The subband filter's state: a record for each tile of 16 bands, and one that they share."""

import numpy as np

from ....compiled.jit import record
from ....compiled.lanes import WIDTH, complex_field, real_field
from ....compiled.records import Records, zeros
from ....dsp.stft import tile_count
from .kalman import HEAD, LAGS, PATH, RING
from .shared import CURVE_TERMS, DELAY_STEPS_PER_HOP, SHARED, SIZE, SLOPES

# Higher bands ring more briefly and matter less: (first tile, lags, hops between steps of the path).
EFFORT = (0, 48, 1), (2, 40, 2), (3, 40, 4), (5, 24, 4), (10, 8, 8)
VOICE_TILES = 10  # up to 8 kHz; only these have the curve and the companion, and teach the shared factor
AUDIBLE_TILES = 20  # up to 16 kHz

TILE = record(
    lags=np.int64,
    period_hops=np.int64,
    radians=real_field(),  # each band's phase for one step of delay
    slide_turn=complex_field(),
    slopes=complex_field(SLOPES),
    tail=complex_field(),  # the echo from beyond HEAD
    doubt=real_field(),
    far_envelope=real_field(),
    strength=real_field(),  # the path's energy when it last cancelled well
    overlap=real_field(),
    gap_power=real_field(),
    played=complex_field(RING),  # the far end, through the curve
    terms=complex_field(HEAD, 1 + CURVE_TERMS),
    slow=PATH,
    fast=PATH,
    kept_taps=complex_field(LAGS),
)

CORE = record(
    shared=SHARED,
    side_hops=np.int64,  # for which the side path still has something to play
    kept_shared=np.dtype((np.float64, SIZE)),
    newest=np.int64,
    level=np.float64,  # the far end's amplitude that the curve is drawn for
    warm_hops=np.int64,
    age_hops=np.int64,
    mic_energy=np.float64,
    far_energy=np.float64,
    coupling=np.float64,  # mic over far end, in power, while warming up
    strength=np.float64,  # the mean over bands
    slow_share=np.float64,  # the two errors' powers, each band counting alike
    fast_share=np.float64,
    lead=np.float64,  # the companion's, from 0 to 1
    shift_steps=np.float64,  # delay that the path has taken up and the bulk delay has not
    kept_shift_steps=np.float64,
    slide_steps=np.float64,
    slide_samples=np.int64,
    good_hops=np.int64,
)


def new_tiles(hop: int, has_suppressor: bool) -> tuple[Records, Records]:
    """The core and the tiles. A suppressor can look after the bands that are too high to hear."""
    count = min(tile_count(hop), AUDIBLE_TILES) if has_suppressor else tile_count(hop)
    core, tiles = zeros(1, CORE), zeros(count, TILE)
    core["slide_samples"] = slide_samples = max(hop // DELAY_STEPS_PER_HOP, 1)
    core["slide_steps"] = slide_steps = slide_samples * DELAY_STEPS_PER_HOP / hop
    tiles["radians"] = radians = np.arange(len(tiles) * WIDTH).reshape(-1, WIDTH) * np.pi / (2 * DELAY_STEPS_PER_HOP)
    tiles["slide_turn"] = np.stack([np.cos(radians * slide_steps), np.sin(radians * slide_steps)], axis=1)
    for first, lags, period_hops in EFFORT:
        tiles["lags"][first:], tiles["period_hops"][first:] = lags, period_hops
    return core, tiles
