"""Mixing a track's channels down to one, and working ahead."""

import threading

import numpy as np
import pytest
from helpers import gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echocancel.dsp.track import BLOCK_FRAMES, OUT_OF_PHASE, Track, ahead

SOUND, OTHER = 0.1 * gaussian(2, 2 * BLOCK_FRAMES + 1000).real


def mono(*channels):
    return Track.of(np.stack(channels, axis=1), 8000).mono().read()[:, 0]


@given(st.lists(st.floats(0.01, 2) | st.floats(-2, -0.01), min_size=1, max_size=6))
def test_copies_of_a_sound_add_up_in_the_phase_of_the_first(gains):
    assert_allclose(mono(*np.outer(gains, SOUND)), np.sign(gains[0]) * np.abs(gains).mean() * SOUND, atol=1e-6)


@pytest.mark.parametrize(("correlation", "sign"), [(OUT_OF_PHASE - 0.05, -1), (OUT_OF_PHASE + 0.05, 1), (0, 1)])
def test_only_a_channel_that_is_plainly_out_of_phase_is_inverted(correlation, sign):
    second = correlation * SOUND + (1 - correlation**2) ** 0.5 * OTHER
    assert_allclose(mono(SOUND, second), (SOUND + sign * second) / 2, atol=1e-6)


def test_a_silent_channel_inverts_nothing():
    assert_allclose(mono(0 * SOUND, SOUND), SOUND / 2, atol=1e-6)
    assert_allclose(mono(SOUND, 0 * SOUND), SOUND / 2, atol=1e-6)


def test_channels_out_of_phase_are_found_after_a_silent_start():
    late = SOUND * (np.arange(len(SOUND)) > 1.5 * BLOCK_FRAMES)
    assert_allclose(mono(late, -late), late, atol=1e-6)


def test_a_quiet_stretch_does_not_turn_a_channel_back():
    is_loud = np.arange(len(SOUND)) < BLOCK_FRAMES
    first, second = np.where(is_loud, SOUND, 0.01 * SOUND), np.where(is_loud, -SOUND, 0.01 * OTHER)
    assert_allclose(mono(first, second), (first - second) / 2, atol=1e-6)


def test_every_reading_gives_the_same_mix():
    second = np.where(np.arange(len(SOUND)) < BLOCK_FRAMES, 0.1 * SOUND, -SOUND)
    track = Track.of(np.c_[SOUND, second], 8000).mono()
    assert_array_equal(track.read(), track.read())
    assert (track.rate, track.frames, track.channels) == (8000, len(SOUND), 1)


def test_closing_unfinished_work_does_not_wait_for_its_thread():
    has_begun, may_end = threading.Event(), threading.Event()
    ended = []

    def items():
        yield 1
        has_begun.set()
        ended.append(may_end.wait(5))

    coming = ahead(items(), 1)
    next(coming)
    has_begun.wait()
    coming.close()
    assert not ended
    may_end.set()
