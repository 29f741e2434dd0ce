"""The echo estimate that needs no lock."""

import numba
import numpy as np
import pytest
from helpers import gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import WIDTH, get, put
from echocancel.compiled.records import new_records, zeros
from echocancel.engine.delay.estimate import SEARCH_LAGS, SUSPECT_SCORE
from echocancel.engine.suppress import unlocked
from echocancel.engine.suppress.bands import BAND_OF_BIN, BAND_TILES, STEP_HOPS

FAR = np.exp(1.5 * gaussian(unlocked.STEPS + 40, len(BAND_OF_BIN)).real)
FAR_BANDS = np.array([np.bincount(BAND_OF_BIN, bins) for bins in FAR])


@numba.njit
def _step(state, far, weights, error, score, out):
    unlocked.store(state[0], far)
    unlocked.delay_far_end(state[0], weights)
    for b in range(BAND_TILES):
        put(out, unlocked.log2_over_error(state[0], b, get(error, b), score), b)


def run(weights_by_lag, errors, scores):
    """After each step: the state, and the estimate over the error."""
    state, weights, out = new_records(unlocked.UnlockedEstimate), zeros(SEARCH_LAGS), zeros((BAND_TILES, WIDTH))
    weights[list(weights_by_lag)] = list(weights_by_lag.values())
    for far, error, score in zip(FAR.astype("f4"), errors.astype("f4"), scores, strict=False):
        _step(state, far.reshape(-1, WIDTH), weights, error.reshape(-1, WIDTH), float(score), out)
        yield state[0], out.ravel().copy()


def test_the_estimate_is_the_weighted_far_end_times_a_coupling():
    weights, steps = {0: 0.1, 7: 0.6, SEARCH_LAGS - 2: 0.3}, np.arange(len(FAR))
    errors, scores = np.exp(3 * gaussian(*FAR_BANDS.shape, seed=1).real), np.resize([0.3, 0.9, 1.4], len(FAR))
    delayed = mean = coupling = 0
    for step, (state, found) in enumerate(run(weights, errors, scores)):
        times = step - np.array(list(weights)) / STEP_HOPS
        summed = np.array([np.interp(times, np.r_[-1, steps], np.r_[0, band]) for band in FAR_BANDS.T])
        delayed = np.maximum(summed @ list(weights.values()), unlocked.ROOM_DECAY * delayed)
        mean += unlocked.MEAN_RATE * (delayed - mean)
        sureness, ratio = np.interp(scores[step], [SUSPECT_SCORE, 1], [0, 1]), np.log2(errors[step] / delayed)
        change = (ratio - coupling).clip(-unlocked.MAX_FALL, unlocked.MAX_RISE + sureness * unlocked.SURE_MAX_RISE)
        rate = unlocked.COUPLING_RATE + sureness * unlocked.SURE_COUPLING_RATE
        coupling += rate * change * delayed / (delayed + unlocked.QUIET_SHARE * mean)
        assert_allclose(state.delayed.ravel(), delayed, rtol=1e-4)
        assert_allclose(found, coupling - ratio, atol=0.15)  # the kernel takes two rough logarithms
    assert state.top_weight == pytest.approx(0.6)


def test_a_loud_error_is_soon_taken_for_echo_only_if_it_plainly_is_one():
    sure, unsure = (list(run({0: 1}, 100 * FAR_BANDS, [score] * 15))[-1][1].mean() for score in (1, 0.5))
    assert abs(sure) < 1
    assert unsure < -4
