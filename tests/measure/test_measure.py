"""Measurements against the simulator's truth."""

import numpy as np
import pytest
import soxr
from helpers import make_call, ratio_db
from hypothesis import given, settings
from hypothesis import strategies as st

from echocancel.measure import measure, measure_session

CALL = make_call(seconds=12, talk=((5, 9),), far_pauses=((7.5, 10),), noise_db=-60, delay_ms=123, drift_ppm=80)
CHATTER = make_call(seconds=12, talk=((0, 12),)).near


def with_echo_down(call, db):
    return call.near + call.noise + np.float32(10 ** (-db / 20)) * call.echo


def finds(found, words):
    return any(words in finding for finding in found.findings)


@settings(max_examples=6)
@given(st.floats(0, 40), st.integers(0, 5000))
def test_erle_leaves_out_the_talker_whatever_the_latency(db, latency):
    found = measure(CALL.mic, CALL.far, 16000, np.pad(with_echo_down(CALL, db), (latency, 0)))
    assert found.erle_db == pytest.approx(db, abs=0.5)
    assert found.latency_ms == latency / 16
    assert found.voice_lost_db < 1
    assert not found.noise_limited


def test_the_figures_of_a_call():
    found = measure(CALL.mic, CALL.far, 16000)
    assert found.delay_ms == pytest.approx(123 + 0.5 + 80e-3 * 6, abs=0.5)
    assert found.drift_ppm == pytest.approx(80, abs=5)
    assert found.erl_db == pytest.approx(ratio_db(CALL.far, CALL.echo), abs=1)
    assert found.noise_dbfs == pytest.approx(10 * np.log10(CALL.noise.var()), abs=2)
    assert found.double_talk_s == pytest.approx(2.6, abs=0.7)
    assert found.near_only_s == pytest.approx(1.5, abs=0.7)
    assert (found.jumps, found.dropouts, found.clipping_percent) == ((), 0, 0)
    assert finds(found, "drift")


def test_a_muted_output_has_lost_the_voice():
    found = measure(CALL.mic, CALL.far, 16000, 0 * CALL.mic)
    assert found.voice_lost_db > 50
    assert finds(found, "voice is lost")
    assert measure(CALL.mic, CALL.far, 16000, 0.25 * CALL.near).voice_lost_db == pytest.approx(12, abs=1)


def test_noise_limits_a_perfect_canceller():
    found = measure(CALL.mic, CALL.far, 16000, with_echo_down(CALL, 200))
    assert found.noise_limited
    assert finds(found, "noise limits")


@pytest.mark.parametrize(
    ("mic", "far", "words"),
    [
        (CALL.near + CALL.noise, CALL.far, "No echo"),
        (CALL.mic, 0 * CALL.far, "far end is silent"),
        (0 * CALL.mic, CALL.far, "mic is silent"),
        (CALL.mic[:2000], CALL.far[:9], "no ERLE"),
        (CALL.echo + CHATTER + np.roll(CHATTER, 3 * 16000), CALL.far, "never plays alone"),
    ],
    ids=range(5),
)
def test_without_the_far_end_alone_there_is_no_number(mic, far, words):
    found = measure(mic, far, 16000)
    assert found.erle_db is None
    assert finds(found, words)


def test_convergence_is_timed():
    call = make_call(far="ar1", seconds=12)
    out = np.where(np.arange(len(call.mic)) < 4 * 16000, call.mic, with_echo_down(call, 30))
    assert measure(call.mic, call.far, 16000, out).convergence_s == pytest.approx(4, abs=0.2)


def test_faults_are_diagnosed():
    call = make_call(jumps=((4, 70),), mic_gain_db=20)
    mic = call.mic.copy()
    for start in 20000, 50000, 90000:
        mic[start : start + 160] = 0
    found = measure(0.5 * mic, call.far, 16000)
    ((at_s, size_ms),) = found.jumps
    assert (at_s, size_ms) == pytest.approx((4, 70), abs=0.6)
    assert found.clipping_percent == pytest.approx(100 * (abs(mic).reshape(-1, 320).max(axis=1) > 0.999).mean(), abs=4)
    assert found.dropouts == 3
    assert all(finds(found, words) for words in ("jumps", "lower its gain", "drops out 3 times"))


@pytest.mark.parametrize("path", ["office", "meeting-room", "g168-d4"])
def test_the_fitted_path_has_the_true_peak_and_tail(path):
    call = make_call(path=path, far="ar1", drift_ppm=50)
    found, peak = measure(call.mic, call.far, call.rate), abs(call.path).argmax()
    to_come = np.cumsum(call.path[::-1] ** 2)[::-1]
    assert found.tail_ms == pytest.approx((np.argmax(to_come < 1e-3 * to_come[0]) - peak) * 1000 / call.rate, 0.2, 5)
    assert found.details.path_ms[abs(found.details.path).argmax()] == pytest.approx(40 + 1000 * peak / call.rate, abs=1)


def test_true_parts_give_true_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("echocancel.simulate.call._cancelled", lambda *_: with_echo_down(CALL, 17))
    CALL.save(tmp_path / "session")
    found = measure_session(tmp_path / "session")
    figures = found.true_erle_db, found.true_double_talk_erle_db, -found.misalignment_db
    assert figures == pytest.approx((17, 17, 17), abs=0.1)


@pytest.mark.parametrize(
    "fault", [{}, {"jumps": ((6, 400),)}, {"far_cuts": ((5, 6),)}, {"mic_canceller_db": 15}], ids=str
)
def test_a_canceller_that_stops_halfway_is_caught(fault):
    call = make_call(seconds=12, **fault)
    out = np.where(np.arange(len(call.mic)) < 7 * 16000, with_echo_down(call, 60), call.mic)
    found = measure(call.mic, call.far, 16000, out)
    assert found.erle_db == pytest.approx(ratio_db(call.mic, out), abs=1.5)
    assert found.near_only_s < 1
    assert found.echo_left_s > 2
    assert found.echo_left_times_s[0][0] == pytest.approx(7, abs=0.6)
    assert finds(found, "Echo is left")


def test_echo_that_is_gone_is_not_said_to_be_left():
    found = measure(CALL.mic, CALL.far, 16000, with_echo_down(CALL, 25))
    assert (found.echo_left_s, found.echo_left_times_s) == (0, ())


def test_echo_that_is_left_only_under_a_voice_is_found():
    out = np.where(abs(np.arange(len(CALL.mic)) / 16000 - 6.3) < 1, CALL.mic, with_echo_down(CALL, 40))
    ((start_s, end_s),) = measure(CALL.mic, CALL.far, 16000, out).echo_left_times_s
    assert 5 < start_s < end_s < 7.6


def test_the_settled_erle_leaves_out_the_start():
    call = make_call(seconds=6)
    found = measure(call.mic, call.far, 16000, np.where(np.arange(96000) < 16000, call.mic, with_echo_down(call, 30)))
    assert found.erle_db < 15
    assert found.settled_erle_db == pytest.approx(30, abs=0.3)


def test_rumble_is_not_taken_for_echo():
    call = make_call(path="laptop")
    rumble = soxr.resample(np.random.default_rng(0).normal(0, call.echo.std(), 8 * 140), 140, 16000)
    found = measure(call.mic + rumble, call.far, 16000, with_echo_down(call, 35) + rumble)
    assert found.erle_db < 6
    assert found.octave_erle_db[63] < 1
    assert found.octave_erle_db[2000] == pytest.approx(35, abs=1.5)
    assert found.echo_left_s == 0
    assert not finds(found, "can be heard")


def test_a_voice_that_bleeds_into_the_far_end_is_still_judged():
    call = make_call(
        seconds=12, talk=((6, 12),), far_pauses=((6, 12),), returned_db=-12, returned_ms=5, returned_plays=False
    )
    found = measure(call.mic, call.far, 16000, with_echo_down(call, 40) - 0.75 * call.near)
    assert found.voice_lost_db == pytest.approx(12, abs=1.5)
