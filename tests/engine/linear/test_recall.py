"""Each slot brings back the path that was kept in it, whatever the filter has done since."""

import numba
import numpy as np
from helpers import as_field, gaussian
from numpy.testing import assert_allclose, assert_array_equal

from echocancel.compiled.lanes import WIDTH
from echocancel.engine.linear import interface
from echocancel.engine.linear.interface import SLOTS
from echocancel.engine.linear.per_sample import new_sampled
from echocancel.engine.linear.subband import kalman, shared, slots
from echocancel.engine.linear.subband.pair import new_pair
from echocancel.engine.linear.subband.start import MAIN_PRIOR
from echocancel.filters import Nlms

restart = numba.njit(lambda filter: interface.restart(filter))
keep = numba.njit(lambda filter, slot: interface.keep(filter, slot))
recall = numba.njit(lambda filter, slot: interface.recall(filter, slot))


def taps(lags, *seed):
    return as_field(gaussian(lags, WIDTH, seed=seed))


def test_the_subband_filter_recalls_each_path_and_is_a_little_unsure_of_it():
    pair = new_pair(40, True, True)
    common, parts = pair.first.common[0], list(enumerate(zip(pair.first.tiles, pair.first.sides, strict=True)))
    pair.second.tiles["main"]["taps"] = 0.5
    for slot in range(SLOTS):
        common.shift_steps = common.coupling = common.mean_energy = common.shared.value[:] = slot + 2
        for t, (tile, side) in parts:
            tile.main.taps[: tile.lags], side.path.taps[: tile.lags] = (taps(tile.lags, slot, t, i) for i in range(2))
        keep(pair, slot)
        restart(pair)
        assert not pair.first.tiles["main"]["taps"].any()
    for slot in range(SLOTS):
        recall(pair, slot)
        assert {common.shift_steps, common.coupling, common.mean_energy, *common.shared.value} == {slot + 2}
        assert common.shared.covariance[shared.DELAY, shared.DELAY] == slots.RECALL_VARIANCE
        for t, (tile, side) in parts:
            variance = slots.RECALL_PRIOR_SHARE * (slot + 2) * MAIN_PRIOR * kalman.POWER_PROFILE[: tile.lags]
            for path, i in (tile.main, 0), (tile.shadow, 0), (side.path, 1):
                assert_array_equal(path.taps[: tile.lags], taps(tile.lags, slot, t, i))
            for path in tile.main, side.path:
                assert_allclose(path.variance[: tile.lags, 0], variance, rtol=1e-5)
    assert np.all(pair.second.tiles["main"]["taps"] == 0.5)


def test_a_per_sample_filter_recalls_each_path_with_its_place_and_drift():
    filter = new_sampled(40, 100, Nlms(32))
    adapter = filter.adapter[0]
    for slot in range(SLOTS):
        filter.state.taps[:] = adapter.extra_delay = adapter.drift = adapter.age_hops = slot + 2
        adapter.uses_side = slot == 1
        keep(filter, slot)
        restart(filter)
        assert {*filter.state.taps, adapter.drift, adapter.age_hops} == {0}
    for slot in range(SLOTS):
        recall(filter, slot)
        assert {*filter.state.taps, adapter.extra_delay, adapter.drift, adapter.age_hops} == {slot + 2}
        assert adapter.uses_side == (slot == 1)
