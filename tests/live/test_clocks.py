"""Queues, rings and separate clocks, on simulated time."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile as sf
import soxr
from helpers import erle_db, make_call, ratio_db, stream
from hypothesis import given
from hypothesis import strategies as st
from rooms import ROOT

from echocancel import EchoCancelError, EchoCanceller
from echocancel.dsp import ring
from echocancel.dsp.audio_queue import AudioQueue
from echocancel.io.audiofile import append_audio, start_audio
from echocancel.live.callback import JOURNAL_FAR, JOURNAL_MIC, compiled_callback, hold_mic, new_callback_state
from echocancel.live.engine import NO_DUPLEX_MIC
from echocancel.live.lead_detector import LeadDetector
from echocancel.samples import columns

RATE, BLOCK = 16000, 160


def run_call(mic, far, mic_ppm=0, far_ppm=0, stall_s=(0, 0), burst_blocks=(1, 1)):
    """Three streams on three clocks, with jitter. Returns what was sent, and the state."""
    canceller, detector = EchoCanceller(RATE, far_channels=far.ndim), LeadDetector(RATE, far.ndim)
    state = new_callback_state(RATE, RATE, RATE, far.ndim)
    step, (put, _) = compiled_callback(canceller, state), ring.compiled()
    random, events, sent = np.random.default_rng(0), [], []
    for stream_number, ppm in enumerate((mic_ppm, far_ppm, 0)):
        numbers = np.arange(len(mic) // BLOCK - 30)
        burst = (*burst_blocks, 1)[stream_number]
        times_s = (numbers // burst + 1) * burst * 0.01 / (1 + 1e-6 * ppm) + 0.003 * stream_number
        times_s += random.exponential(2e-4, len(numbers))
        stalled = (stall_s[0] < times_s) & (times_s < stall_s[1])
        times_s[stalled] = stall_s[1] if stream_number < 2 else np.inf  # inputs queue up; the output underruns
        events += [(time_s, stream_number, n) for n, time_s in enumerate(np.sort(times_s)) if time_s < np.inf]
    mic, far = (columns(soxr.resample(x, RATE, RATE * (1 + 1e-6 * ppm))) for x, ppm in ((mic, mic_ppm), (far, far_ppm)))
    for time_s, stream_number, n in sorted(events):
        if stream_number < 2:
            put((state.mic_ring, state.far_ring)[stream_number], (mic, far)[stream_number][n * BLOCK :][:BLOCK], time_s)
            continue
        sent.append(np.empty((BLOCK, 1), np.float32))
        step(state, NO_DUPLEX_MIC, sent[-1], time_s)
        entries = ring.drain(state.journal)
        detector.update(entries[:, JOURNAL_MIC], entries[:, JOURNAL_FAR:])
        hold_mic(state, detector.hold_s)
    return np.concatenate(sent)[:-RATE, 0], state


def lag_ms(later, earlier):
    return (np.fft.irfft(np.fft.rfft(later) * np.fft.rfft(earlier[: len(later)]).conj()).argmax()) * 1000 / RATE


@pytest.mark.parametrize(("mic_ppm", "far_ppm"), [(300, -100), (-300, 200)])
def test_drifting_clocks_make_no_tick(mic_ppm, far_ppm):
    tone = (0.3 * np.sin(0.1 * np.arange(120 * RATE))).astype(np.float32)
    sent, _ = run_call(tone, 0 * tone, mic_ppm, far_ppm)
    sent = sent[RATE : 110 * RATE]
    assert abs(sent[2:] - 2 * np.cos(0.1) * sent[1:-1] + sent[:-2]).max() < 1e-3
    assert sent.std() == pytest.approx(tone.std(), rel=0.01)
    call = make_call(seconds=30)
    assert erle_db(call, run_call(call.mic, call.far, mic_ppm, far_ppm)[0], 5, 28) > 35


@pytest.mark.parametrize("lead_ms", [15, 300])
@pytest.mark.parametrize("stereo", [{}, {"right_path": "laptop", "right_multiple": -1}], ids=["mono", "out of phase"])
def test_a_mic_that_leads_is_held_back(lead_ms, stereo):
    call = make_call(seconds=12, delay_ms=-lead_ms, **stereo)
    sent, state = run_call(call.mic, call.far)
    assert erle_db(call, sent, 6, 10) > 35
    assert 1000 * state.timing[0].wanted_hold_s == pytest.approx(lead_ms + 10, abs=8)


def test_a_stall_leaves_no_latency_behind():
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 10 * RATE).astype(np.float32)
    sent, _ = run_call(noise, 0 * noise, stall_s=(3, 3.2))
    before_ms = lag_ms(sent[RATE : 2 * RATE], noise[RATE:])
    assert before_ms < 50
    assert lag_ms(sent[5 * RATE : 6 * RATE], noise[round(5.2 * RATE) :]) == pytest.approx(before_ms, abs=3)


@pytest.mark.parametrize("burst_blocks", [3, 8])
def test_the_cushion_grows_for_a_device_that_delivers_in_bursts(burst_blocks):
    tone = (0.3 * np.sin(0.1 * np.arange(12 * RATE))).astype(np.float32)
    sent = run_call(tone, 0 * tone, burst_blocks=(burst_blocks,) * 2)[0][5 * RATE :]
    assert abs(sent[2:] - 2 * np.cos(0.1) * sent[1:-1] + sent[:-2]).max() < 1e-3


def test_silence_that_comes_in_bursts_is_no_dropout_and_adds_no_latency():
    """So soundcard fills in for Windows' loopback while nothing plays."""
    tone = (0.3 * np.sin(0.1 * np.arange(4 * RATE))).astype(np.float32)
    far = run_call(tone, 0 * tone, burst_blocks=(1, 4))[1].timing[0].far
    assert (far.dropouts, far.extra_cushion_s) == (0, 0)


@given(st.sampled_from([8000, 16000, 22050, 48000]), st.lists(st.integers(0, 6000), max_size=4))
def test_a_queue_resamples_the_same_however_it_is_fed(rate, cuts):
    queue = AudioQueue(RATE, 1)
    for burst in np.split(np.sin(2 * np.pi * 1000 / rate * np.arange(6000)), sorted(cuts)):
        queue.put(burst, rate)
    assert 6000 / rate - queue.frames / RATE < 0.0021
    out = queue.take(frames := queue.frames)[:, 0]
    np.testing.assert_allclose(out[64:], np.sin(2 * np.pi * 1000 / RATE * np.arange(64, frames)), atol=3e-3)
    assert not queue.take(5).any()


def test_a_queued_far_end_equals_one_given_block_by_block():
    call, canceller = make_call(seconds=3), EchoCanceller(RATE)
    canceller.queue_far(np.ones(999))
    canceller.drop_far()
    canceller.queue_far(call.far)
    np.testing.assert_array_equal(canceller.process(call.mic), EchoCanceller(RATE).process(call.mic, call.far))
    with pytest.raises(EchoCancelError, match="would be queued"):
        canceller.queue_far(np.broadcast_to(np.float32(0), 4000 * RATE))


def test_bypass_gives_the_mic():
    call, canceller = make_call(seconds=2), EchoCanceller(RATE)
    canceller.bypass = True
    np.testing.assert_array_equal(stream(call.mic, call.far, RATE, canceller), call.mic)


def test_the_example_for_programs_with_their_own_audio(tmp_path):
    call, files = make_call(), [tmp_path / f"{name}.wav" for name in ("mic", "far", "out")]
    sf.write(files[0], call.mic, RATE)
    sf.write(files[1], soxr.resample(call.far, RATE, 24000), 24000)
    subprocess.run([sys.executable, ROOT / "examples/own_audio.py", *files], check=True)
    assert ratio_db(call.mic, sf.read(files[2])[0], RATE, 3) > 35


def test_a_recording_grows_past_4_gib(tmp_path):
    start_audio(file := tmp_path / "long.wav", RATE, 1)
    with sf.SoundFile(file, "r+") as sparse:
        sparse.write(np.zeros(1))
        sparse.seek(2**30 + 5)
        sparse.write(np.zeros(1))
    append_audio(file, np.float32([0.25, 0.5]))
    assert sf.info(file).frames == 2**30 + 8
    assert sf.read(file, start=-2)[0].tolist() == [0.25, 0.5]
    file.unlink()
