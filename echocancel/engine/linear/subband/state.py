"""The subband filter's state: a record for each tile of 16 bands, and one that they share."""

from typing import Annotated, NamedTuple

import numpy as np

from ....compiled.lanes import WIDTH, complex_field, real_field
from ....compiled.records import Record, Records, new_records
from ....dsp.stft import tile_count
from ....samples import Floats
from .compression import Compression
from .kalman import BLOCK_LAGS, HEAD_LAGS, LAGS, RING_HOPS, Path
from .shared import CURVE_TERMS, DELAY_STEPS_PER_HOP, SLOPES, SharedFactor

# Higher bands ring more briefly and matter less: (first tile, lags, hops between steps of the path).
EFFORT = (0, 48, 1), (2, 40, 2), (3, 40, 4), (5, 24, 4), (10, 8, 8)
VOICE_TILES = 10  # up to 8 kHz; only these have the curve and the shadow filter, and update the shared factor
AUDIBLE_TILES = 20  # up to 16 kHz


class Tile(Record):
    lags: int
    period_hops: int  # between steps of the main path
    radians: Annotated[Floats, real_field()]  # each band's phase for one step of delay
    handover_phasor: Annotated[Floats, complex_field()]  # the phasor of `handover_samples`
    slopes: Annotated[Floats, complex_field(SLOPES)]  # of the echo estimate, by each shared number
    over_shadow: Annotated[Floats, complex_field()]  # the main path's estimate less the shadow filter's
    residual_power: Annotated[Floats, real_field()]  # eq. (2) of kalman.py
    far_envelope: Annotated[Floats, real_field()]  # the far end's power, with peaks held
    converged_energy: Annotated[Floats, real_field()]  # the path's, when it last cancelled well
    error_by_gap: Annotated[Floats, real_field()]  # smoothed: the main error by its gap to the shadow's
    gap_power: Annotated[Floats, real_field()]  # smoothed: that gap's power
    played: Annotated[Floats, complex_field(RING_HOPS)]  # the far end, through the curve
    terms: Annotated[Floats, complex_field(HEAD_LAGS, 1 + CURVE_TERMS)]  # the far end, and the curve's terms
    main: Path
    shadow: Path
    compression: Compression
    other_echo: Annotated[Floats, complex_field()]  # the estimate of a filter for another echo, if one is running
    other_residual_power: Annotated[Floats, real_field()]


class SideTile(Record):
    """For the difference between two loudspeakers (stereo.py)."""

    played: Annotated[Floats, complex_field(RING_HOPS)]
    path: Path
    cross: Annotated[Floats, complex_field(LAGS, BLOCK_LAGS)]  # C, as [side lag, main lag within that block]
    extra: Annotated[Floats, complex_field(2, LAGS)]  # what C adds to each direction: main, side


class Common(Record):
    shared: SharedFactor
    side_live_hops: int  # for which the side path still has something to play
    has_other: bool  # the tiles' `other_echo` is not zero
    is_calm: bool  # the path has converged and is not changing, so it is stepped half as often
    newest: int  # the index of the newest frame in the rings
    level: float  # the far end's amplitude that the curve is drawn for
    warm_hops: int  # of far end since the restart, until the warm-up ends
    age_hops: int  # since the restart
    mic_energy: float  # summed over the warm-up
    far_energy: float
    coupling: float  # mic over far end, in power, from the warm-up
    mean_energy: float  # the path's, over the bands of VOICE_TILES
    main_error_share: float  # the two errors' powers, each band counting alike
    shadow_error_share: float
    shadow_lead: float  # how far the shadow filter is ahead, from 0 to 1
    shift_steps: float  # delay that the path has taken up and the bulk delay has not
    handover_steps: float  # what the bulk delay takes over at a time, in steps of delay
    handover_samples: int  # the same in samples


class Subband(NamedTuple):
    common: Records[Common]
    tiles: Records[Tile]
    sides: Records[SideTile]  # empty if the far end is mono


def new_subband(hop: int, is_stereo: bool, has_suppressor: bool) -> Subband:
    """A suppressor can look after the bands that are too high to hear, so they then get no tiles."""
    count = min(tile_count(hop), AUDIBLE_TILES) if has_suppressor else tile_count(hop)
    common, tiles = new_records(Common), new_records(Tile, count)
    common[0].handover_samples = handover_samples = max(hop // DELAY_STEPS_PER_HOP, 1)
    common[0].handover_steps = handover_steps = handover_samples * DELAY_STEPS_PER_HOP / hop
    table = np.asarray(tiles)
    table["radians"] = radians = np.arange(count * WIDTH).reshape(count, WIDTH) * np.pi / (2 * DELAY_STEPS_PER_HOP)
    table["handover_phasor"] = np.stack([np.cos(radians * handover_steps), np.sin(radians * handover_steps)], axis=1)
    for first, lags, period_hops in EFFORT:
        table["lags"][first:], table["period_hops"][first:] = lags, period_hops
    return Subband(common, tiles, new_records(SideTile, count * is_stereo))
