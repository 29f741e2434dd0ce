"""The delay estimator."""

import numba
import numpy as np
from helpers import from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.records import zeros
from echocancel.dsp import stft
from echocancel.engine.delay import estimator


def test_the_search_accumulates_the_whitened_cross_spectrum():
    @numba.njit
    def run(search, frames, spectra):
        for frame in spectra:
            frames.spectra[:3, :80] = frame
            estimator.listen(search[0], frames, False, False)

    search, spectra = zeros(1, estimator.SEARCH), gaussian(80, 3, 80).astype("c8")
    spectra[9:, stft.MIC] = spectra[:-9, stft.FAR_NOW]
    run(search, stft.new_frames(40), spectra)

    white, mean = spectra[:, [stft.MIC, stft.FAR_NOW], 4:68].astype(complex), 0
    for frame in white:
        mean = 0.995 * mean + 0.005 * abs(frame) ** 2
        frame /= np.sqrt(abs(frame) ** 2 + np.array([[0.001], [0.3]]) * mean)
    for lag in 0, 9, 30:
        hops = [t for t in range(3, 80, 4) if t >= lag]
        cross = sum(estimator.MEMORY ** ((79 - t) // 4) * white[t, 0] * white[t - lag, 1].conj() for t in hops)
        assert_allclose(from_field(search[0]["cross"][lag]).ravel(), cross, atol=1e-4)
    assert search[0]["peak_lag"] == 9
