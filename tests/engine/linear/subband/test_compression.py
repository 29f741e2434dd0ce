"""The compressor's follower against a plain NumPy statement of its maths."""

import numba
import numpy as np
import pytest
from helpers import as_field, from_field, gaussian, ratio_db
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import get, put
from echocancel.compiled.records import new_records
from echocancel.engine.linear.subband import compression


@numba.njit
def run(states, errors, echoes):
    for t in range(len(errors)):
        put(errors, compression.follow(states[0], get(errors, t), get(echoes, t)), t)


def follow(errors, echoes):
    states, left = new_records(compression.Compression), as_field(errors)
    run(states, left, as_field(echoes))
    return from_field(left), states[0]


@pytest.mark.parametrize("depth", [0, 0.3, 1])  # the spread rests on its lower limit, moves, and meets the upper one
def test_the_excess_gain_is_a_scalar_kalman_filter(depth):
    echoes, noise = gaussian(2, 300, 16)
    errors = depth * np.sin(np.arange(300) / 20)[:, None] * echoes + 0.1 * noise
    found, state = follow(errors, echoes)

    gain = variance = spread = noise_power = 0
    for t, (error, echo) in enumerate(zip(errors, echoes, strict=True)):
        gain *= compression.DECAY
        variance = compression.DECAY**2 * variance + (1 - compression.DECAY**2) * spread
        n = noise_power + compression.CURRENT_ERROR_SHARE * abs(error - gain * echo) ** 2
        variance /= 1 + variance * np.sum(2 * abs(echo) ** 2 / n)
        gain += variance * np.sum(2 * (echo.conj() * (error - gain * echo)).real / n)
        spread += compression.SPREAD_SMOOTHING * (gain**2 + variance - spread)
        spread = np.clip(spread, compression.MIN_SPREAD, compression.MAX_SPREAD)
        noise_power += compression.NOISE_SMOOTHING * (abs(error - gain * echo) ** 2 - noise_power)
        assert_allclose(found[t], error - gain * echo, atol=1e-4, err_msg=f"hop {t}")
    assert (state.excess_gain, state.variance, state.spread) == pytest.approx((gain, variance, spread), rel=1e-3)


def test_a_voice_that_is_unlike_the_echo_is_left_alone():
    echoes, voice = gaussian(2, 300, 16)
    assert ratio_db(abs(voice), abs(follow(voice, echoes)[0] - voice)) > 25
