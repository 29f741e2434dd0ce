"""The remembered paths, and the matched filter that knows one again."""

import numpy as np
import pytest
from helpers import as_field, compiled, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import WIDTH
from echocancel.compiled.records import new_records
from echocancel.dsp import stft
from echocancel.engine.delay import memory
from echocancel.engine.delay.estimate import Match
from echocancel.engine.delay.history import FAR_HOPS, FIRST_BAND, MIC_HOPS, TILES, History
from echocancel.engine.linear.interface import SLOTS

HOP, OFFSET = 80, 320
BANDS = FIRST_BAND + np.arange(TILES * WIDTH).reshape(TILES, WIDTH)
FAR, SIGNATURES = gaussian(FAR_HOPS, TILES, WIDTH), gaussian(SLOTS, TILES, WIDTH, seed=1)
VOICE = gaussian(MIC_HOPS, TILES, WIDTH, seed=2)
KEPT_LAGS = 30 + 100 * np.arange(SLOTS)


def delay_phasors(samples):
    return np.exp(-2j * np.pi * BANDS * samples / (stft.OVERLAP * HOP))


def echo(slot, lag, shift=0):
    return SIGNATURES[slot] * delay_phasors(shift) * FAR[lag : lag + MIC_HOPS]


def history_of(mic):
    past = new_records(History)[0]
    past.far.newest = newest = FAR_HOPS - 5  # so that both rings wrap
    past.far.frames[:], past.mic[:] = (as_field(np.roll(x, newest, axis=0)) for x in (FAR, mic))
    return past


def match(mic, peak_lag=400, is_lost=False, kept=SLOTS):
    """The filter has the first slot's path."""
    paths, found = new_records(memory.Memory)[0], new_records(Match)[0]
    for paths.slot in reversed(range(SLOTS)):
        compiled(memory.save_signature)(paths, as_field(SIGNATURES[paths.slot]), OFFSET)
        if paths.slot < kept:
            memory.note_kept(paths, KEPT_LAGS[paths.slot] * HOP - OFFSET)
    frames, delay = stft.new_frames(HOP), KEPT_LAGS[0] * HOP - OFFSET
    compiled(memory.find_match)(paths, history_of(mic), frames, stft.SPARE, peak_lag, delay, is_lost, found)
    return found


def test_the_fit_is_the_normalised_correlation_of_the_mic_with_the_filtered_far_end():
    mic, frames, shifts = echo(0, 30, 11) + VOICE, stft.new_frames(HOP), np.arange(-40, 41)
    scale = compiled(memory.correlate_at)(history_of(mic), as_field(SIGNATURES[0]), frames, stft.SPARE, 30)
    mic, *echoes = (x[: memory.WINDOW_HOPS] for x in (mic, *(echo(0, 30, shift) for shift in shifts)))
    wanted = [np.vdot(x, mic).real / (np.linalg.norm(x) * np.linalg.norm(mic)) for x in echoes]
    assert_allclose(scale * frames.samples[stft.SPARE, shifts], wanted, atol=1e-4)


@pytest.mark.parametrize(("slot", "lag", "shift"), [(0, 5, 7), (1, 60, -23), (SLOTS - 1, 380, 0)])
def test_any_remembered_path_is_placed_to_the_sample_near_the_peak(slot, lag, shift):
    found = match(echo(slot, lag, shift), peak_lag=lag + 1)
    assert (found.is_new, found.slot, found.delay_samples) == (True, slot, lag * HOP + shift - OFFSET)
    assert found.fit == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("slot", range(SLOTS))
def test_a_path_that_is_where_it_was_needs_no_peak(slot):
    found = match(echo(slot, KEPT_LAGS[slot]))
    assert (found.slot, found.fit) == (slot, pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize(("beyond", "is_lost", "is_found"), [(0, True, True), (1, True, False), (0, False, False)])
def test_a_lost_path_is_also_looked_for_nearby(beyond, is_lost, is_found):
    found = match(echo(0, KEPT_LAGS[0] + memory.NEAR_JUMP_HOPS + beyond), is_lost=is_lost)
    assert (found.fit > 0.25) == is_found
    assert found.old_delay_fit < 0.2


def test_an_echo_that_has_not_moved_fits_its_old_delay():
    assert match(echo(0, KEPT_LAGS[0]), is_lost=True).old_delay_fit == pytest.approx(1, abs=1e-3)


def test_neither_a_voice_nor_a_path_that_was_never_kept_fits():
    assert match(VOICE, is_lost=True).fit < 0.25
    assert match(echo(1, KEPT_LAGS[1]), peak_lag=KEPT_LAGS[1], kept=1).fit < 0.25


def test_a_new_path_takes_the_slot_unused_for_longest_and_false_starts_take_no_more():
    paths, slots = new_records(memory.Memory)[0], []
    for _ in range(SLOTS):
        memory.start_path(paths)
        memory.note_kept(paths, 0)
        slots.append(paths.slot)
    assert sorted(slots) == list(range(SLOTS))
    paths.slot = slots[0]  # as after a recall
    memory.note_kept(paths, 0)
    for _ in range(2):
        memory.start_path(paths)
        assert (paths.slot, np.count_nonzero(paths.kept_at)) == (slots[1], SLOTS - 1)


@pytest.mark.parametrize("shift", [-30, 0, 17])
def test_the_signature_places_the_peak_within_its_hop(shift):
    paths = new_records(memory.Memory)[0]
    paths.slot, paths.signatures[1], paths.offset_samples[1] = 1, as_field(delay_phasors(shift)), OFFSET
    assert memory.peak_offset_samples(paths, HOP) == pytest.approx(OFFSET + shift, abs=0.4)
