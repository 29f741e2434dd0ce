"""Copies of a subband filter's path, to go back to after a jump of the delay, a mute or a spell on headphones."""

from typing import Annotated, NamedTuple

import numpy as np

from ....compiled.jit import kernel
from ....compiled.lanes import complex_field, get, put
from ....compiled.records import Record, Records, array_field, new_records
from ....samples import Audio, Floats
from ..interface import SLOTS
from . import kalman, shared, start
from .kalman import HEAD_LAGS, LAGS
from .shared import DELAY, SIZE
from .state import Subband
from .stereo import rescale_cross

RECALL_PRIOR_SHARE = 0.03  # of a new path's variance: the room may have changed a little
RECALL_VARIANCE = 1  # squared steps, added to the delay's: the jump is known only to the sample


class KeptCommon(Record):
    shared: Annotated[Audio, array_field(np.float64, SIZE)]
    shift_steps: float
    coupling: float
    mean_energy: float


class KeptTaps(Record):
    taps: Annotated[Floats, complex_field(SLOTS, LAGS)]


class Slots(NamedTuple):
    common: Records[KeptCommon]  # by slot
    tiles: Records[KeptTaps]
    sides: Records[KeptTaps]


def new_slots(subband: Subband) -> Slots:
    return Slots(
        new_records(KeptCommon, SLOTS), *(new_records(KeptTaps, len(x)) for x in (subband.tiles, subband.sides))
    )


@kernel
def keep(subband: Subband, slots: Slots, slot: int) -> None:
    common, kept = subband.common[0], slots.common[slot]
    kept.shift_steps, kept.coupling, kept.mean_energy = common.shift_steps, common.coupling, common.mean_energy
    for i in range(SIZE):
        kept.shared[i] = common.shared.value[i]
    for t, tile in enumerate(subband.tiles):
        kalman.copy_taps(tile.main.taps, slots.tiles[t].taps[slot], tile.lags)
    for t, side in enumerate(subband.sides):
        kalman.copy_taps(side.path.taps, slots.sides[t].taps[slot], subband.tiles[t].lags)


@kernel
def recall(subband: Subband, slots: Slots, slot: int) -> None:
    """The covariance starts afresh, since the filter may have become sure of another path, or of none."""
    common, kept = subband.common[0], slots.common[slot]
    common.shift_steps, common.coupling, common.mean_energy = kept.shift_steps, kept.coupling, kept.mean_energy
    common.main_error_share = common.shadow_error_share = common.shadow_lead = 0
    common.warm_hops = start.WARM_UP_HOPS
    for i in range(SIZE):
        common.shared.value[i] = kept.shared[i]
    shared.reset_covariance(common.shared, 0, shared.CURVE)
    common.shared.covariance[DELAY, DELAY] = RECALL_VARIANCE
    prior = RECALL_PRIOR_SHARE * kept.coupling
    for t, tile in enumerate(subband.tiles):
        kalman.forget(tile.main, prior * start.MAIN_PRIOR, tile.lags)
        kalman.forget(tile.shadow, prior * start.SHADOW_PRIOR, min(tile.lags, HEAD_LAGS))
        kalman.copy_taps(slots.tiles[t].taps[slot], tile.main.taps, tile.lags)
        kalman.copy_taps(slots.tiles[t].taps[slot], tile.shadow.taps, tile.lags)
        put(tile.main.energy, get(tile.converged_energy))
    for t, side in enumerate(subband.sides):
        kalman.forget(side.path, prior * start.MAIN_PRIOR, subband.tiles[t].lags)
        kalman.copy_taps(slots.sides[t].taps[slot], side.path.taps, subband.tiles[t].lags)
        rescale_cross(side, 0)
