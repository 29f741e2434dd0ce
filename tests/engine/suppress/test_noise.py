"""The noise estimate."""

import numba
import numpy as np
import pytest
from helpers import make_call, ratio_db, stream

from echocancel import EchoCanceller
from echocancel.compiled.lanes import get
from echocancel.compiled.records import new_records
from echocancel.engine.suppress.noise import NoiseEstimate, track_noise


@numba.njit
def _track(state, powers, masking):
    for hop in range(len(powers)):
        track_noise(state[0], get(powers, hop), get(masking, hop), hop + 1)


def estimate_db(powers, masking=0):
    state = new_records(NoiseEstimate)
    _track(state, powers.astype("f4"), (masking * np.ones_like(powers)).astype("f4"))
    return 10 * np.log10(state[0].power.mean())


def unit_noise(hops):
    return np.random.default_rng(0).gamma(2, 0.5, (hops, 16))


def test_the_estimate_is_the_mean_of_a_steady_noise_and_not_its_minimum():
    assert estimate_db(unit_noise(1000)) == pytest.approx(0, abs=0.3)


def test_loud_bursts_hardly_raise_the_estimate():
    powers = unit_noise(2000)
    powers[np.arange(2000) % 400 > 250] *= 1000
    assert estimate_db(powers) == pytest.approx(0, abs=1)


def test_a_lasting_rise_is_followed_unless_it_is_known_to_be_echo():
    echo = 100.0 * (np.arange(1500) >= 500)[:, None]
    assert estimate_db(unit_noise(1500) + echo) == pytest.approx(20, abs=0.3)
    assert estimate_db(unit_noise(1500) + echo, masking=echo) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize("dither", [0, 1e-6])
def test_a_mic_that_was_muted_to_more_than_zeros_leaves_no_lasting_holes(dither):
    call = make_call(seconds=12, noise_db=-35)
    far, echo = call.far.copy(), call.echo.copy()
    far[4 * call.rate : 5 * call.rate] = echo[4 * call.rate : 5 * call.rate] = 0
    mic = echo + call.noise
    mic[call.rate : 2 * call.rate] = -(2.0**-15) + dither * np.random.default_rng(0).standard_normal(call.rate)
    canceller = EchoCanceller(call.rate)
    out = stream(mic, far, call.rate, canceller)
    assert canceller.state.suppressor.tiles[2].noise.power.mean() == pytest.approx(call.noise.var(), rel=0.5)
    assert ratio_db(out, call.noise, call.rate, 8) == pytest.approx(0, abs=3)
