"""Recordings that are long enough to be cleaned in parts, with the parts made short."""

import numpy as np
import pytest
from helpers import erle_db, make_call, voice_db
from hypothesis import given
from hypothesis import strategies as st

from echocancel import cancel
from echocancel.dsp.track import Cursor, Excerpts, Track
from echocancel.offline import parts
from echocancel.offline.ridges import Sighting
from echocancel.offline.timemap import Stretch


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_S", 8)
    monkeypatch.setattr(parts, "LEEWAY_S", 1)


@pytest.mark.parametrize(
    "faults",
    [{"drift_ppm": 150}, {"mic_cuts": ((13, 16),)}, {"speaker_off": ((6, 19),)}],
    ids=["drift", "pause", "mute"],
)
def test_parts_are_as_clean_as_the_whole_and_the_same_on_any_cores(faults, monkeypatch, request):
    call = make_call(seconds=30, talk=((7, 10),), **faults)
    whole = cancel(call.mic, call.far, 16000)
    request.getfixturevalue("short_parts")
    outs = []
    for cores in 1, 3:
        monkeypatch.setattr(parts, "core_count", lambda cores=cores: cores)
        outs.append(cancel(call.mic, call.far, 16000))
    np.testing.assert_array_equal(*outs)
    assert not np.array_equal(outs[0], whole)
    assert erle_db(call, outs[0], 11) > min(erle_db(call, whole, 11), 50) - 2  # the noise is 50 dB down
    assert voice_db(call, outs[0], 7, 10) > min(voice_db(call, whole, 7, 10), 30) - 2


def test_a_seam_goes_where_the_echo_is_clearest():
    sightings = [Sighting(1.024 * window, 0.1, 200 if 160 <= window < 166 else 10) for window in range(290)]
    assert parts.seams_s([Stretch(sightings, 1)], 300) == pytest.approx([1.024 * 160])


@given(
    spans=st.lists(st.tuples(st.integers(-50, 150), st.integers(1, 60)), max_size=4),
    start=st.integers(-50, 150),
    frames=st.integers(0, 80),
)
def test_excerpts_hold_their_spans_and_silence_elsewhere(spans, start, frames):
    ramp, at = np.arange(1, 101, dtype="f4"), np.arange(start, start + frames)
    excerpts = Excerpts(Cursor(Track.of(ramp, 8000)), [(first, first + length) for first, length in spans])
    is_held = [0 <= i < 100 and any(first <= i < first + length for first, length in spans) for i in at]
    np.testing.assert_array_equal(excerpts.read(start, frames)[:, 0], (at + 1) * is_held)
