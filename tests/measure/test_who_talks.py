"""The marking of who talks, and what the ERLE makes of it."""

import numpy as np
import pytest
from helpers import make_call, ratio_db

from echocancel import EchoCanceller
from echocancel.dsp.track import Track
from echocancel.measure import measure
from echocancel.measure.arrivals import Arrival, Block
from echocancel.measure.echo_fit import split
from echocancel.measure.talk import NEAR_ONLY

RATE = 16000
CALL = make_call(talk=((2, 4),), noise_db=-60)


def during(start_s, end_s):
    return abs(np.arange(len(CALL.mic)) / RATE - (start_s + end_s) / 2) < (end_s - start_s) / 2


def talk_times_s(found):
    return found.details.frame_s * np.flatnonzero(found.details.who >= NEAR_ONLY)


def test_our_own_canceller_has_no_say(monkeypatch):
    working = measure(CALL.mic, CALL.far, RATE, CALL.mic)
    monkeypatch.setattr(EchoCanceller, "process", lambda _, mic, far: mic)
    broken = measure(CALL.mic, CALL.far, RATE, CALL.mic)
    assert broken.delay_ms is None
    assert broken.echo_found
    np.testing.assert_array_equal(broken.details.who, working.details.who)
    assert talk_times_s(broken)[[0, -1]] == pytest.approx([2, 4], abs=0.1)


def test_echo_that_leaks_just_after_a_voice_counts():
    out = CALL.near + CALL.noise + CALL.echo * during(4.04, 4.15)
    alone = CALL.near == 0
    assert measure(CALL.mic, CALL.far, RATE, out).erle_db == pytest.approx(ratio_db(CALL.mic[alone], out[alone]), abs=1)


def test_what_the_output_adds_to_a_silent_mic_counts():
    mic = CALL.noise + CALL.echo * ~during(4, 6)
    out = CALL.noise - CALL.echo * during(4.5, 5.5)
    assert measure(mic, CALL.far, RATE, out).erle_db == pytest.approx(ratio_db(mic, out), abs=0.5)


@pytest.mark.parametrize(
    "fault",
    [
        {"second_path": "office", "second_delay_ms": 700, "second_db": -3, "drift_ppm": 200},
        {"drop_every_s": 3, "movement": 1},
        {"distortion": 1, "compressor": 1},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_echo_that_no_fixed_filter_explains_is_not_a_voice(fault):
    call = make_call(**fault)
    assert not len(talk_times_s(measure(call.mic, call.far, RATE, call.mic)))


def test_a_short_mute_does_not_spoil_the_fit():
    call = make_call(seconds=4, path="laptop", noise_db=-60, speaker_off=((1, 1.3),))
    block = Block(range(250), [Arrival(0, call.scene.delay_ms / 1000, 0)], np.ones(250))
    (found,) = split(Track.of(call.mic, RATE), Track.of(call.far, RATE), [block])
    assert found.rest[100:240].sum() < 0.01 * found.echo[100:240].sum()


def test_knocks_are_not_a_voice():
    since_s = np.arange(len(CALL.mic)) / RATE % 1.5
    mic = CALL.echo + CALL.noise + np.random.default_rng(0).normal(0, 0.1, len(since_s)) * np.exp(-since_s / 0.02)
    assert not len(talk_times_s(measure(mic, CALL.far, RATE, mic)))


def test_a_voice_keeps_its_place_in_a_long_recording():
    call = make_call(seconds=31, rate=11025, talk=((27, 29),), jumps=((10, 300),))
    times_s = talk_times_s(measure(call.mic, call.far, call.rate, call.mic))
    spoken_s = np.flatnonzero(abs(call.near) > 0.01 * abs(call.near).max()) / call.rate
    assert times_s[[0, -1]] == pytest.approx(spoken_s[[0, -1]], abs=0.15)
