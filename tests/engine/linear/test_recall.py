"""A recall brings back the kept path, but never one from before a restart."""

import numba
import numpy as np

from echocancel.engine.linear import interface
from echocancel.engine.linear.per_sample import new_sampled
from echocancel.engine.linear.subband.filter import new_subband
from echocancel.filters import Nlms

restart, recall = (
    numba.njit(lambda filter: interface.restart(filter)),
    numba.njit(lambda filter: interface.recall(filter)),
)


def test_the_subband_filter_recalls_nothing_from_before_a_restart():
    filter = new_subband(40, True, True)
    common = filter.common[0]
    common.kept_shift_steps = common.kept_shared[:] = 0.25
    for tile, side in zip(filter.tiles, filter.sides, strict=True):
        tile.kept_taps[: tile.lags] = side.kept_taps[: tile.lags] = 0.25

    def values():
        paths = [path for tile in filter.tiles for path in (tile.main, tile.shadow)]
        taps = [path.taps[:16].ravel() for path in paths + [side.path for side in filter.sides]]
        return set(np.concatenate([*taps, common.shared.value, [common.shift_steps]]))

    recall(filter)
    assert values() == {0.25}
    restart(filter)
    recall(filter)
    assert values() == {0}


def test_a_per_sample_filter_recalls_nothing_from_before_a_restart():
    filter = new_sampled(40, 100, Nlms(32))
    filter.state.taps[:] = 0.25
    filter.blocks[1], filter.state.taps[:] = filter.block, 0.5
    recall(filter)
    assert set(filter.state.taps) == {0.25}
    restart(filter)
    recall(filter)
    assert set(filter.state.taps) == {0}
