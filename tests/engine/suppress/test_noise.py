"""The noise estimate."""

import numba
import numpy as np
import pytest

from echocancel.compiled.lanes import get, spread
from echocancel.compiled.records import zeros
from echocancel.engine.suppress import noise


def test_the_noise_tracker_finds_the_mean_between_bursts():
    @numba.njit
    def run(state, powers):
        for t in range(len(powers)):
            noise.track_noise(state[0], get(powers, t), spread(0), t + 1)

    state, powers = zeros(1, noise.NOISE), np.random.default_rng(0).gamma(2, 0.5, (2000, 16))
    powers[np.arange(2000) % 400 > 250] *= 1000
    run(state, powers.astype("f4"))
    assert 10 * np.log10(state[0]["power"].mean()) == pytest.approx(0, abs=2)
