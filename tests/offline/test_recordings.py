"""Whole recordings: offsets, pauses, returned voices, and the summary."""

import numpy as np
import pytest
from helpers import erle_db, make_call, ratio_db, voice_db
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError, cancel, cancel_both
from echocancel.dsp.track import Cursor, Track
from echocancel.offline import Kind, clean
from echocancel.offline.ridges import Sighting
from echocancel.offline.timemap import Stretch, repeats
from echocancel.simulate import PathChange


def test_the_first_second_is_as_clean_as_the_rest():
    call = make_call(delay_ms=300, drift_ppm=200, seconds=10)
    out = cancel(call.mic, call.far, 16000, suppress=False)
    assert erle_db(call, out, 0, 1.3) > erle_db(call, out, 5) - 5


@pytest.mark.parametrize("offset_s", [-1799, -29.9, -3.217, -0.06, 2.5, 200])
def test_recorders_may_start_far_apart(offset_s):
    call, offset = make_call(seconds=10, talk=((7, 10),)), round(offset_s * 16000)
    mic, far = np.pad(call.mic, (max(offset, 0), 0)), np.pad(call.far, (max(-offset, 0), 777))
    out = cancel(mic, far, 16000)[max(offset, 0) :]
    assert erle_db(call, out, 0, 7) > 38
    assert voice_db(call, out, 7) > 18  # a sample out of line would spoil this


def test_an_echo_that_begins_late_is_found():
    call = make_call(seconds=80, delay_ms=5000, far_pauses=((0, 62),), talk=((0, 60),))
    out = cancel(call.mic, call.far, 16000)
    assert voice_db(call, out, 0, 60) > 45
    assert erle_db(call, out, 62) > 35


@pytest.mark.parametrize("drift_ppm", [-500, 500])
def test_drift_may_add_up_to_more_than_the_canceller_searches(drift_ppm):
    call = make_call(rate=8000, seconds=1000, drift_ppm=drift_ppm, delay_ms=600 if drift_ppm > 0 else 20)
    out = cancel(call.mic, call.far, 8000, suppress=False)
    assert min(erle_db(call, out, start_s, start_s + 5) for start_s in range(0, 990, 5)) > 22


@pytest.mark.parametrize("frames", [0, 1, 319, 5000])
def test_short_recordings_keep_their_shape_and_type(frames):
    mic = np.random.default_rng(0).integers(-9000, 9000, (frames, 2), np.int16)
    np.testing.assert_array_equal(cancel(mic, np.zeros(100), 16000), mic, strict=True)


def test_faulty_samples_do_not_spoil_the_search():
    call = make_call(delay_ms=2000)
    mic, far = call.mic.copy(), call.far.copy()
    mic[100], far[200] = np.nan, np.inf
    assert ratio_db(call.mic, cancel(mic, far, 16000)) > 35


@pytest.mark.parametrize("delay_ms", [40, -60, 3000])
def test_swapped_inputs_are_told_from_a_mic_that_leads(delay_ms):
    call = make_call(delay_ms=delay_ms, seconds=12, talk=((8, 10),), path="living-room")
    assert erle_db(call, cancel(call.mic, call.far, 16000), 0, 8) > 35
    out, summary = clean(call.far, call.mic, 16000)
    np.testing.assert_allclose(out, call.far, rtol=0, atol=1e-12)
    assert "look swapped" in summary.warning


def times(summary, kind):
    return [(event.start_s, event.end_s) for event in summary.events if event.kind is kind]


def test_a_paused_far_recorder_is_followed_and_its_gap_is_counted_as_echo():
    call = make_call(seconds=20, far_cuts=((8, 10),))
    out, summary = clean(call.mic, call.far[: 18 * 16000], 16000)
    assert min(erle_db(call, out, 0, 7.9), erle_db(call, out, 10.3)) > 40
    assert times(summary, Kind.NO_FAR_END) == [pytest.approx((8, 10), abs=0.4)]
    assert [event.offset_s for event in summary.events if event.kind is Kind.REALIGNED] == [
        pytest.approx(2.04, abs=0.01)
    ]
    assert summary.erle_db == pytest.approx(erle_db(call, out), abs=1.5)
    assert summary.warning.startswith("echo may be left in 2.")


@given(st.lists(st.tuples(st.booleans(), st.floats(0.05, 3)), min_size=1, max_size=3), st.integers(0, 9))
def test_every_stretch_is_clean_however_the_recorders_pause(pauses, seed):
    cuts = [(is_far, (4 + 7 * i, 4 + 7 * i + length_s)) for i, (is_far, length_s) in enumerate(pauses)]
    far_cuts, mic_cuts = (tuple(cut for is_far, cut in cuts if is_far == side) for side in (True, False))
    call = make_call(seconds=25, rate=8000, seed=seed, far_cuts=far_cuts, mic_cuts=mic_cuts)
    out, summary = clean(call.mic, call.far, 8000)
    heard, left = (np.square(audio).reshape(-1, 800).mean(axis=1) for audio in (call.mic, out))
    leaks = (heard > 0.1 * heard.mean()) & (left > 0.01 * heard)
    for start_s, end_s in times(summary, Kind.NO_FAR_END):
        leaks[int(10 * start_s) : int(10 * end_s) + 1] = False
    assert leaks.sum() <= 4 * len(pauses)  # tenths of a second
    assert summary.uncleaned_s < sum(end_s - start_s for start_s, end_s in far_cuts) + 1.5 * len(pauses)


def test_a_loopback_may_skip_its_silences():
    pauses = (3, 9), (10, 50), (52, 54)
    call = make_call(seconds=58, far_pauses=pauses, far_cuts=tuple((start + 0.3, end) for start, end in pauses))
    out, summary = clean(call.mic, call.far, 16000)
    assert min(erle_db(call, out, start_s, start_s + 1) for start_s in (0, 9, 50, 54)) > 30
    assert (summary.realignments, summary.warning) == (3, None)


def test_a_delay_that_falls_is_clean_at_once():
    call = make_call(seconds=14, delay_ms=400, jumps=((9, -350),), path_change=PathChange(9, "laptop"))
    assert erle_db(call, cancel(call.mic, call.far, 16000), 9, 10) > 30


@pytest.mark.parametrize(("delay_ms", "stronger_db"), [(400, 6), (400, 10), (1200, 6), (1800, 6)])
def test_both_of_two_echoes_go_when_the_later_is_the_stronger(delay_ms, stronger_db):
    call = make_call(seconds=10, path="laptop", second_path="office", second_delay_ms=delay_ms, second_db=stronger_db)
    assert erle_db(call, cancel(call.mic, call.far, 16000)) > 35
    out, summary = clean(call.mic, call.far, 16000, suppress=False)
    assert erle_db(call, out) > 35
    assert (summary.delay_ms, summary.realignments) == (pytest.approx(40, abs=2), 0)


def test_looped_audio_keeps_one_offset():
    call = make_call(seconds=30, far=make_call(seconds=3).far, delay_ms=100, talk=((10, 14),))
    _, summary = clean(call.mic, call.far, 16000)
    assert (summary.events, round(summary.delay_ms, -1)) == ([], 100)


def test_a_spell_on_headphones_passes_untouched():
    call = make_call(seconds=24, speaker_off=((7, 17),), talk=((12, 16),))
    out = cancel(call.mic, call.far, 16000)
    np.testing.assert_array_equal(out[10 * 16000 : 16 * 16000], call.mic[10 * 16000 : 16 * 16000])
    assert erle_db(call, out, 17) > 35


LOCAL_TURNS = (0, 4), (8, 12), (16, 20)
BLEED = {"delay_ms": 4, "erl_db": 12, "talk_db": 12, "returned_db": -12, "returned_ms": 4, "returned_plays": False}
RETURNS = {
    "by the other side": {"returned_db": -10},
    "in a monitor mix": {"returned_db": -3, "returned_ms": 20, "returned_path": None, "returned_plays": False},
    "as bleed": BLEED,
}


def conversation(**settings):
    return make_call(seconds=24, talk=LOCAL_TURNS, far_pauses=LOCAL_TURNS, **settings)


@pytest.mark.parametrize("late_s", [0, 1.2, -1.2])
@pytest.mark.parametrize("kind", RETURNS)
def test_a_returned_voice_is_kept_and_the_echo_beside_it_goes(kind, late_s):
    call = conversation(**RETURNS[kind], **{"mic_cuts" if late_s > 0 else "far_cuts": ((0, abs(late_s)),)})
    out, summary = clean(call.mic, call.far, 16000)
    shift_s = max(late_s, 0)
    assert voice_db(call, out, 8.5 - shift_s, 11.8 - shift_s) > 20
    assert erle_db(call, out, 13 - shift_s, 15.8 - shift_s) > 25
    assert times(summary, Kind.RETURNED_VOICE)


@pytest.mark.parametrize("kind", RETURNS)
def test_on_headphones_a_returned_voice_changes_nothing(kind, caplog):
    call = conversation(**RETURNS[kind], speaker_off=((0, 24),))
    np.testing.assert_array_equal(cancel(call.mic, call.far, 16000), call.mic)
    assert "nothing was removed" in caplog.text


def test_what_cannot_be_decided_is_left_alone_until_the_offset_is_given():
    far = make_call().far
    mic = 0.5 * far[4000:]
    out, summary = clean(mic, far, 16000)
    np.testing.assert_allclose(out, mic, rtol=0, atol=1e-12)
    assert "--offset -0.25" in str(summary.events[0])
    assert ratio_db(mic, cancel(mic, far, 16000, offset_s=-0.25)) > 35


def test_the_offset_chooses_among_repeats():
    call = make_call(seconds=6)
    assert clean(call.mic, np.tile(call.far, 3), 16000, offset_s=-12)[1].delay_ms == pytest.approx(-11960, abs=2)


@pytest.mark.parametrize("offset_s", [np.nan, "1", 100])
def test_a_bad_offset_is_refused(offset_s):
    with pytest.raises(EchoCancelError, match="offset"):
        cancel(np.zeros(8000), np.zeros(8000), 8000, offset_s=offset_s)


@pytest.mark.parametrize("offset_s", [None, 0])
def test_two_mics_are_cleaned_of_each_other(offset_s):
    call = conversation(**BLEED)
    other = conversation(**BLEED | {"returned_db": None}).far
    first, second = cancel_both(call.mic, call.far, 16000, offset_s=offset_s)
    assert min(voice_db(call, first, 0), ratio_db(other, second - other)) > 28  # from 12


def test_a_tone_is_cancelled_although_it_shows_no_offset():
    call = make_call(far=np.sin(2 * np.pi * 440 * np.arange(128000) / 16000))
    assert erle_db(call, cancel(call.mic, call.far, 16000), 1, 7.9) > 30


def test_the_noise_is_steady_from_the_start():
    call = make_call(noise_db=-20, far_pauses=((6, 8),))
    out = cancel(call.mic, call.far, 16000)
    assert max(abs(ratio_db(call.noise, out, 16000, start_s, start_s + 0.25)) for start_s in np.arange(0, 3, 0.25)) < 2


def test_echo_that_is_left_is_listed_and_spoils_the_figure():
    call = make_call(seconds=20)
    second = 0.5 * np.roll(make_call(seconds=20, path="laptop").echo, 12000)
    mic = call.mic + second * (np.arange(len(second)) > 12 * 16000)
    out, summary = clean(mic, call.far, 16000, filter="tlms", suppress=False)  # which has no second path
    assert times(summary, Kind.ECHO_LEFT) == [pytest.approx((12, 20), abs=1.1)]
    assert summary.erle_db == pytest.approx(ratio_db(mic, out), abs=3)


def test_echo_that_is_left_is_reported_in_a_mic_whose_channels_are_out_of_phase():
    call = make_call(seconds=10, path="laptop", second_path="office", second_delay_ms=700, second_off=((0, 5),))
    _, summary = clean(np.c_[call.mic, -call.mic], call.far, 16000, filter="tlms", suppress=False)
    assert times(summary, Kind.ECHO_LEFT) == [pytest.approx((5, 10), abs=1.1)]


def test_a_steady_call_with_double_talk_has_nothing_to_report():
    call = make_call(seconds=20, talk=((5, 9), (14, 20)), drift_ppm=80, distortion=0.5)
    out, summary = clean(call.mic, call.far, 16000)
    assert (summary.events, summary.warning) == ([], None)
    assert summary.erle_db == pytest.approx(erle_db(call, out, 0, 5), abs=3)


@given(st.lists(st.tuples(st.integers(-40000, 40000), st.integers(0, 50000)), max_size=6))
def test_a_cursor_reads_any_stretch(reads):
    audio = np.arange(1, 70001, dtype=np.float32)
    cursor, padded, furthest = Cursor(Track.of(audio, 8000), lookback=500), np.pad(audio, 300000), -2000
    for step, frames in reads:
        start = min(furthest + step, 150000)
        furthest = start
        np.testing.assert_array_equal(cursor.read(start, frames)[:, 0], padded[300000 + start :][:frames])


def test_a_repeat_at_the_end_does_not_cast_doubt_on_all_that_came_before():
    def stretch(start_s, end_s, offset_s):
        return Stretch([Sighting(at_s, offset_s, 50) for at_s in range(start_s, end_s)], 1, start_s, end_s)

    early, long, late = stretch(0, 10, -500), stretch(10, 900, 0.1), stretch(900, 910, 400)
    assert list(repeats([early, long, late])) == [early, late]
