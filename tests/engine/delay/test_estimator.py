"""The delay estimator."""

import numba
import numpy as np
import pytest
from helpers import from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.records import new_records
from echocancel.dsp import stft
from echocancel.engine.delay import estimator
from echocancel.engine.delay.estimate import DelayEstimate


def test_the_estimator_accumulates_the_whitened_cross_spectrum():
    @numba.njit
    def run(state, frames, spectra):
        for frame in spectra:
            frames.spectra[:3, :80] = frame
            estimator.update(state[0], frames, False, False)

    state, spectra = new_records(estimator.Estimator), gaussian(80, 3, 80).astype("c8")
    spectra[9:, stft.MIC] = spectra[:-9, stft.FAR_NOW]
    run(state, stft.new_frames(40), spectra)

    white, mean = spectra[:, [stft.MIC, stft.FAR_NOW], 4:68].astype(complex), 0
    for frame in white:
        mean = 0.995 * mean + 0.005 * abs(frame) ** 2
        frame /= np.sqrt(abs(frame) ** 2 + np.array([[0.001], [0.3]]) * mean)
    for lag in 0, 9, 30:
        hops = [t for t in range(3, 80, 4) if t >= lag]
        cross = sum(estimator.MEMORY ** ((79 - t) // 4) * white[t, 0] * white[t - lag, 1].conj() for t in hops)
        assert_allclose(from_field(state[0].cross[lag]).ravel(), cross, atol=1e-4)
    assert state[0].estimate.peak_lag == 9


def pick(estimate, peaks):
    estimate.scores[:] = 0
    for lag, score in peaks.items():
        estimate.scores[lag] = score
    estimator.pick_peak(estimate)
    return estimate.peak_lag, estimate.peak_repeats


@pytest.mark.parametrize(("peaks", "lag"), [({20: 9, 70: 10}, 20), ({20: 8, 70: 10}, 70), ({20: 9, 21: 10}, 21)])
def test_the_earliest_of_the_highest_peaks_is_the_echo(peaks, lag):
    assert pick(new_records(DelayEstimate)[0], peaks) == (lag, 1)


def test_only_clear_peaks_in_one_place_count_as_repeats():
    estimate = new_records(DelayEstimate)[0]
    peaks = {20: 2}, {20: 2}, {22: 2}, {25: 2}, {25: 1.4}
    assert [pick(estimate, peak)[1] for peak in peaks] == [1, 2, 3, 1, 0]


def test_a_shifted_far_end_drops_its_history_and_keeps_the_signature():
    state = new_records(estimator.Estimator)[0]
    state.far[:] = state.cross[:] = state.chance[:] = state.signature[:] = state.estimate.peak_repeats = 1
    estimator.forget_far_end(state)
    assert [state.far.any(), state.cross.any(), state.chance.any(), state.estimate.peak_repeats] == [0, 0, 0, 0]
    assert state.signature.all()
