"""The gains against rumble, noise and a second echo, and the local person's turn."""

import numba
import numpy as np
import pytest
from helpers import compiled
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from echocancel.compiled.lanes import WIDTH, put
from echocancel.compiled.records import new_records, zeros
from echocancel.dsp.stft import HOPS_PER_S
from echocancel.engine.suppress import features, gains
from echocancel.engine.suppress.bands import BIN_TILES, STEP_HOPS
from echocancel.engine.suppress.network import DENOISE_GAIN, ECHO_GAIN

STEPS_PER_S = HOPS_PER_S // STEP_HOPS
tile_gains = arrays(np.float32, WIDTH, elements=st.floats(0, 1, width=32))


@numba.njit
def _rumble_gain(state, masking, out):
    put(out, gains.rumble_gain(state[0], masking))


def rumble_gain(echo_gain, denoise_gain, masking):
    state, out = new_records(gains.Gains), zeros(WIDTH)
    state[0].bins[ECHO_GAIN, 0], state[0].bins[DENOISE_GAIN, 0] = echo_gain, denoise_gain
    _rumble_gain(state, float(masking), out)
    return out


@pytest.mark.parametrize("masking", [0, 0.2, 0.6])
def test_the_rumble_gain_follows_the_voices_share_or_the_masking(masking):
    random = np.random.default_rng(0)
    echo_gains, shares = random.uniform(0.01, 1, (20, WIDTH)), random.uniform(0, 0.6, (20, WIDTH))
    found = [rumble_gain(gain, share * gain, masking) for gain, share in zip(echo_gains, shares, strict=True)]
    wanted = np.maximum(gains.VOICE_OVER_RUMBLE * shares, masking).clip(gains.RUMBLE_GAINS, 1)
    assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.parametrize("echo_gain", [0, 1])
def test_with_no_voice_only_the_bins_under_300_hz_are_turned_down(echo_gain):
    found, is_rumble = rumble_gain(echo_gain, 0, 0), 50 * np.arange(WIDTH) < 300
    assert_array_equal(found, gains.RUMBLE_GAINS)
    assert_array_equal(found < 1, is_rumble)


@given(tile_gains, tile_gains, st.floats(0, 6))
def test_the_rumble_gain_lies_between_its_floor_and_one(echo_gain, denoise_gain, masking):
    found = rumble_gain(echo_gain, denoise_gain, masking)
    assert_array_equal(found, found.clip(gains.RUMBLE_GAINS, 1))
    assert np.isfinite(found).all()


@given(tile_gains, tile_gains)
def test_a_voice_is_not_turned_down_with_the_rumble(echo_gain, denoise_gain):
    assert_array_equal(rumble_gain(echo_gain, denoise_gain, 1), 1)
    audible = echo_gain.clip(1e-3)
    assert_allclose(rumble_gain(audible, audible / 2, 0), 1, rtol=1e-4)


def turns(denoise_gains):
    """From the gains as [step, tile, lane] or [step]: the voice activity and the turn after each step."""
    state, found = new_records(gains.Gains)[0], []
    for step_gains in denoise_gains:
        state.bins[DENOISE_GAIN] = step_gains
        compiled(gains.update_voice_activity)(state)
        found.append((state.voice_activity, state.local_turn))
    return np.array(found).T


def test_the_turn_is_a_decaying_peak_of_how_often_there_was_activity():
    levels = np.repeat([0.02, 0.1, 0, 1, 0.05, 0], [30, 30, 60, 60, 60, 100])
    steps = levels[:, None, None] * np.random.default_rng(0).random((len(levels), BIN_TILES + 1, WIDTH))
    activity = recent = turn = 0
    wanted = []
    for mean in steps[:, : gains.ACTIVITY_TILES].mean(axis=(1, 2)):
        now = gains.ACTIVITY_SCALE * min(mean, gains.ACTIVITY_KNEE * mean**2)
        activity = max(now, gains.ACTIVITY_DECAY * activity)
        recent = (1 - gains.TURN_RISE) * recent + gains.TURN_RISE * min(now / gains.TURN_ACTIVITY, 1)
        turn = max(gains.TURN_SCALE * recent, gains.TURN_DECAY * turn)
        wanted.append((activity, turn))
    assert_allclose(turns(steps).T, wanted, rtol=1e-4)


def test_a_quiet_voice_soon_has_the_turn_and_keeps_it_through_a_pause():
    activity, turn = turns(np.repeat([0.08, 0], [STEPS_PER_S, 10 * STEPS_PER_S]))
    assert turn[STEPS_PER_S // 4 : 2 * STEPS_PER_S].min() > 1
    assert activity[2 * STEPS_PER_S] < 0.01
    assert turn[-1] < 0.05


def test_stray_gains_never_take_the_turn():
    assert turns(np.full(5 * STEPS_PER_S, 0.02))[1].max() < 0.5


@pytest.mark.parametrize(("activity", "turn", "floor"), [(0, 0, 0), (0.1, 0, 0.1), (0, 0.15, 0.15), (0, 3, 0.2)])
def test_denoising_keeps_a_floor_while_the_local_person_has_the_turn(activity, turn, floor):
    @numba.njit
    def run(state, out):
        put(out, gains.denoise_gain(state[0], 1))

    state, estimates, out = new_records(gains.Gains), np.linspace(0, 1, 16) ** 3, np.zeros(16, np.float32)
    state[0].bins[DENOISE_GAIN, 1], state[0].voice_activity, state[0].local_turn = estimates, activity, turn
    run(state, out)
    assert_allclose(out, np.maximum((estimates + np.sqrt(estimates)) / 2, floor), atol=1e-6)


def test_a_second_echo_is_cut_where_its_estimate_nears_the_error():
    doublings, inputs = np.linspace(-6, 1, 96), zeros((features.INPUT_TILES, WIDTH))
    inputs[:-1].reshape(-1, 96)[features.UNLOCKED_POWER] = doublings / 6
    outputs = np.full((3, 6, WIDTH), 0.8, np.float32)
    compiled(gains.cut_second_echo)(outputs, inputs)
    limited = np.minimum(np.interp(doublings, gains.TORN_DOUBLINGS, [1, 0]), 0.8)
    assert_allclose(outputs.reshape(3, -1), [limited, limited, np.full(96, 0.8)], atol=1e-5)


def test_a_knock_does_not_take_the_turn():
    assert turns(np.repeat([1, 0], [STEPS_PER_S // 20, STEPS_PER_S]))[1].max() < 1


def test_without_a_voice_the_gain_against_echo_keeps_the_noise():
    state = new_records(gains.Gains)[0]
    state.bins[ECHO_GAIN] = 1
    compiled(gains.favour_voice)(state)
    assert_array_equal(state.bins[ECHO_GAIN], 1)
