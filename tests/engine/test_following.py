"""Simulated calls in which the echo comes, goes, moves or doubles."""

from typing import NamedTuple

import numpy as np
import pytest
from helpers import erle_db, make_call, stream, voice_db

from benchmarks import howling
from echocancel import EchoCanceller
from echocancel.engine.delay import second_echo
from echocancel.samples import rms
from echocancel.simulate.sources import convolve, echo_path
from training import tones
from training.sounds import Sounds

RATE, STEPS_PER_S = 16000, 50
TWO_ECHOES = {"path": "laptop", "second_path": "office", "second_delay_ms": 400, "second_db": -3}
DRIFTS = {"drift_ppm": -60, "second_drift_ppm": 100}
every_filter = pytest.mark.parametrize("filter", ["subband", "tlms", "rls-tot"])


class Trace(NamedTuple):
    """The output, and the state after every 20 ms. What is None in the stats is NaN."""

    out: np.ndarray
    delay_ms: np.ndarray
    erle_db: np.ndarray
    found: np.ndarray
    leaks: np.ndarray
    has_second: np.ndarray
    has_loop: np.ndarray


def trace(mic, far, *, bypass=False, **options):
    canceller, step, outs, rows = EchoCanceller(RATE, far_channels=far.ndim, **options), RATE // STEPS_PER_S, [], []
    canceller.bypass = bypass
    for at in range(0, len(mic), step):
        outs.append(canceller.process(mic[at : at + step], far[at : at + step]))
        stats, link = canceller.stats, canceller.state.control[0].link
        facts = stats.delay_ms, stats.erle_db, stats.echo_found, stats.echo_leaks
        rows.append((*facts, link.has_second, link.second_is_loop))
    out = np.pad(np.concatenate(outs)[canceller.latency :], (0, canceller.latency))
    return Trace(out, *np.array(rows, float).T)


def during(start_s, end_s=None):
    return slice(round(start_s * STEPS_PER_S), end_s and round(end_s * STEPS_PER_S))


def loud_falls_db(source, out, start_s=0):
    """From the source to the output, in each 20 ms in which the source is loud."""
    before, after = (np.mean(x.reshape(-1, RATE // STEPS_PER_S) ** 2, axis=1)[during(start_s)] for x in (source, out))
    is_loud = before > 0.1 * before.mean()
    return 10 * np.log10(before[is_loud] / (after[is_loud] + 1e-20))


def leaked_s(call, out, start_s=0):
    return np.sum(loud_falls_db(call.echo, out, start_s) < 20) / STEPS_PER_S


@every_filter
def test_an_unmuted_loudspeaker_is_caught_at_once(filter):
    call = make_call(speaker_off=((0, 5),), delay_ms=150)
    seen = trace(call.mic, call.far, filter=filter)
    assert not seen.found[during(0, 5)].any()
    assert leaked_s(call, seen.out, 5) < 0.3
    assert seen.delay_ms[-1] == pytest.approx(150, abs=5)


def unmuted_db(filter, muted_at_s):
    """The linear ERLE from 0.3 s after the loudspeaker is back."""
    call = make_call(seconds=10, path="laptop", speaker_off=((muted_at_s, 9),))
    return erle_db(call, call.run(filter=filter, suppress=False), 9.3, 9.6)


@every_filter
def test_after_a_mute_the_remembered_path_cancels_deeply_at_once(filter):
    assert unmuted_db(filter, 4) > 22


@pytest.mark.parametrize("filter", ["subband", "tlms"])
def test_a_remembered_path_beats_a_new_one(filter):
    """RLS-TOT learns this path afresh within that time."""
    assert unmuted_db(filter, 4) > unmuted_db(filter, 0) + 3


@every_filter
def test_going_back_to_the_first_of_two_loudspeakers_finds_its_path_again(filter):
    call = make_call(seconds=10, speaker_off=((4, 9),), second_off=((0, 4), (9, 10)), **TWO_ECHOES)
    seen = trace(call.mic, call.far, filter=filter, suppress=False)
    assert seen.delay_ms[during(8, 9)] == pytest.approx(400, abs=5)
    assert seen.delay_ms[during(9.3)] == pytest.approx(40, abs=5)
    assert erle_db(call, seen.out, 9.3, 9.6) > 22


@every_filter
def test_a_delay_of_nearly_two_seconds_is_found(filter):
    call = make_call(delay_ms=1900, path="laptop")
    seen = trace(call.mic, call.far, filter=filter)
    assert seen.delay_ms[during(3)] == pytest.approx(1900, abs=5)
    assert leaked_s(call, seen.out) < 0.3
    assert erle_db(call, call.run(filter=filter, suppress=False), 5) > 20


@pytest.mark.parametrize("drifts", [{}, DRIFTS], ids=str)
def test_two_echoes_are_both_removed(drifts):
    call = make_call(seconds=10, **TWO_ECHOES, **drifts)
    seen = trace(call.mic, call.far)
    assert seen.has_second[during(3)].all()
    assert not seen.has_loop.any()
    assert erle_db(call, seen.out, 6) > 35


def test_a_second_echo_is_not_taken_for_a_loop():
    call = make_call(**TWO_ECHOES)
    assert not trace(call.mic, call.far, suppress=False).has_loop.any()


@pytest.mark.parametrize(
    "drifts",
    [({}), DRIFTS],
    ids=str,
)
def test_two_echoes_are_both_cancelled_by_the_linear_filter(drifts):
    call = make_call(seconds=10, **TWO_ECHOES, **drifts)
    seen = trace(call.mic, call.far, suppress=False)
    assert seen.has_second[during(3)].all()
    assert erle_db(call, seen.out, 6) > 22


@pytest.mark.parametrize("filter", ["tlms", "rls-tot"])
def test_with_no_second_path_the_suppressor_takes_on_the_second_echo(filter):
    call = make_call(**TWO_ECHOES)
    seen = trace(call.mic, call.far, filter=filter)
    assert not seen.has_second.any()
    assert erle_db(call, seen.out, 3) > erle_db(call, call.run(filter=filter, suppress=False), 3) + 8


@pytest.mark.parametrize("settings", [{}, {"path": "meeting-room"}, {"talk": ((3, 6),)}, {"distortion": 1}], ids=str)
def test_one_echo_starts_no_second_path(settings):
    call = make_call(**settings)
    assert not trace(call.mic, call.far).has_second.any()


def test_the_second_path_stops_after_its_echo_goes():
    seconds = round(4 + 2 * second_echo.HANGOVER_S)  # which counts only while the far end is heard
    call = make_call(seconds=seconds, second_off=((4, seconds),), **TWO_ECHOES)
    seen = trace(call.mic, call.far, suppress=False)
    assert seen.has_second[during(3, 4)].all()
    assert not seen.has_second[during(seconds - 1)].any()
    assert erle_db(call, seen.out, 6) > 25


@every_filter
def test_loudspeakers_out_of_phase_are_cancelled(filter):
    call = make_call(path="laptop", right_path=np.pad(echo_path("laptop", RATE), (9, 0)), right_multiple=-1)
    assert not call.far.sum(axis=1).any()
    mono_db = erle_db(call, stream(call.mic, call.far[:, 0], RATE, filter=filter, suppress=False), 4)
    assert erle_db(call, call.run(filter=filter, suppress=False), 4) > max(mono_db - 3, 20)
    assert erle_db(call, call.run(filter=filter), 4) > 30


def test_a_jump_is_not_taken_for_a_second_echo():
    call = make_call(jumps=((4, 333.3),))
    assert trace(call.mic, call.far).delay_ms[-1] == pytest.approx(373.3, abs=5)


@every_filter
@pytest.mark.parametrize("start_s", [0, 0.7])
def test_a_voice_on_headphones_is_left_alone(filter, start_s):
    call = make_call(seconds=6, speaker_off=((0, 6),), talk=((start_s, 6),))
    seen = trace(call.mic, call.far, filter=filter)
    assert np.mean(loud_falls_db(call.near, seen.out)[:STEPS_PER_S] > 6) < 0.15
    assert voice_db(call, seen.out, 3, 5.9) > 40
    assert not seen.found.any()
    assert not seen.leaks.any()


def time_to_find_s(call, hint_ms):
    seen = trace(call.mic, call.far, delay_hint_ms=hint_ms)
    is_right = abs(seen.delay_ms - call.scene.delay_ms) < 10
    assert is_right[-1]
    return is_right.argmax() / STEPS_PER_S


def test_a_right_hint_finds_an_echo_under_a_voice_sooner_and_a_wrong_one_costs_nothing():
    calls = [make_call(seconds=3, seed=seed, delay_ms=600, talk=((0, 3),), talk_db=6) for seed in range(4)]
    without, right, wrong = (np.array([time_to_find_s(call, ms) for call in calls]) for ms in (None, 600, 150))
    assert right.sum() < without.sum()
    assert max(wrong - without) < 0.05


@pytest.mark.parametrize("hint_ms", [0, 2000])
def test_a_wrong_hint_lets_no_more_echo_through(hint_ms):
    call = make_call(seconds=4, delay_ms=600)
    assert leaked_s(call, call.run(delay_hint_ms=hint_ms)) <= leaked_s(call, call.run()) + 0.1


@every_filter
def test_the_erle_does_not_outlive_its_echo(filter):
    call = make_call(seconds=10, speaker_off=((4, 10),))
    seen = trace(call.mic, call.far, filter=filter)
    assert seen.erle_db[during(3, 4)].min() > 25
    assert np.isnan(seen.erle_db[during(4.5)]).all()


def test_an_echo_that_the_filter_cannot_reach_is_said_to_leak_and_brings_the_erle_down():
    call = make_call(second_off=((0, 4),), **TWO_ECHOES)
    seen = trace(call.mic, call.far, filter="tlms", suppress=False)
    assert seen.erle_db[during(3, 4)].min() > 15
    assert not seen.leaks[during(2, 4)].any()
    assert seen.leaks[during(4.5)].mean() > 0.6
    assert np.nanmax(seen.erle_db[during(6)]) < 10


def test_a_bypassed_canceller_leaks_only_if_there_is_an_echo():
    call = make_call(speaker_off=((0, 4),), talk=((0, 3),))
    leaks = trace(call.mic, call.far, bypass=True).leaks
    assert not leaks[during(0, 4)].any()
    assert leaks[during(5)].mean() > 0.7


def test_a_bypassed_canceller_leaks_in_double_talk_too():
    call = make_call(talk=((3, 8),), talk_db=10)
    assert trace(call.mic, call.far, bypass=True).leaks[during(4)].mean() > 0.7


@every_filter
@pytest.mark.parametrize("talk", [(), ((4, 8),)], ids=["single talk", "double talk"])
def test_nothing_leaks_in_a_settled_call(filter, talk):
    call = make_call(path="laptop", talk=talk)
    seen = trace(call.mic, call.far, filter=filter)
    assert seen.found[during(2)].all()
    assert not seen.leaks[during(2)].any()


@pytest.mark.parametrize("seed", [0, 1, 16, 50])
def test_two_cancellers_in_one_room_do_not_howl(seed):
    """These rooms howl without the second path. In the last three, the loop rings at a few pitches."""
    outs, level = howling.call(seed, gain_db=0)
    assert 20 * np.log10(rms(outs[:, (howling.TALK_S + 2) * howling.RATE :].ravel()) / level) < howling.HOWL_DB


def repeating_sound(kind, frames):
    time_s = np.arange(frames) / RATE
    if kind == "drum":
        return np.resize(np.random.default_rng(0).standard_normal(6400) * np.exp(-time_s[:6400] / 0.05), frames)
    if kind == "vibrato":
        return tones.singing(Sounds([], [], [], np.random.default_rng(11), RATE, frames))
    hertz = 220 if kind == "held note" else 880
    note = sum(np.sin(2 * np.pi * hertz * harmonic * time_s) / harmonic for harmonic in range(1, 9))
    return note if kind == "held note" else note * (time_s % 0.5 < 0.2)


@pytest.mark.parametrize("kind", ["alarm", "held note", "vibrato", "drum"])
@pytest.mark.parametrize("speaker_off", [(), ((0, 8),)], ids=["loudspeaker", "headphones"])
def test_a_sound_that_repeats_at_the_near_end_is_not_taken_for_a_loop(kind, speaker_off):
    call = make_call(speaker_off=speaker_off)
    sound = convolve(np.pad(repeating_sound(kind, 6 * RATE), (2 * RATE, 0)).astype("f4"), echo_path("office", RATE))
    assert not trace(call.mic + sound * np.float32(0.03 / rms(sound)), call.far).has_loop.any()
