"""Delay lines and short-time spectra."""

import numba
import numpy as np
import pytest
from helpers import compiled, gaussian
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from echocancel.compiled.records import zeros
from echocancel.dsp import delay_line, stft


@pytest.mark.parametrize("latency", [64, 96, 131, 160])
def test_frames_cut_from_a_tape_add_up_to_the_signal(latency):
    @numba.njit
    def run(signal, ring, frames, pending, out):
        for start in range(0, len(signal), 40):
            delay_line.store(signal[start : start + 40], ring, start % 400, 160)
            delay_line.cut(ring, start + 40, frames.window, frames.samples[0])
            stft.analyse(frames, 0, 1)
            stft.overlap_add(frames, 0, pending, False)
            out[start : start + 40] = pending[:40]

    signal, frames, out = gaussian(2000).real.astype("f4"), stft.new_frames(40, latency), np.zeros(2000, "f4")
    run(signal, zeros(560), frames, zeros(200), out)
    assert_allclose(frames.spectra[0, :81], np.fft.rfft(signal[-160:] * frames.window), atol=1e-5)
    assert_allclose(out[latency - 40 :], signal[: 40 - latency], atol=1e-5)


@given(st.integers(40, 960), st.data())
def test_the_two_windows_reconstruct_exactly_for_any_hop_and_latency(hop, data):
    length = stft.OVERLAP * hop
    latency, window = data.draw(st.integers(hop + 1, length)), stft.analysis_window(length)
    dual_window, signal = stft.synthesis_window(window, latency), gaussian(4 * length).real
    assert len(dual_window) == latency
    out = np.zeros_like(signal)
    for end in range(length, len(signal) + 1, hop):
        out[end - latency : end] += dual_window * (window * signal[end - length : end])[-latency:]
    assert_allclose(out[length:-length], signal[length:-length], atol=1e-12)


@pytest.mark.parametrize("hop", [55, 80, 200, 220, 240, 960])
def test_the_halved_transforms_are_the_whole_ones(hop):
    frames, signals = stft.new_frames(hop), gaussian(stft.ROWS, 4 * hop).real
    frames.samples[:] = signals
    compiled(stft.analyse_all)(frames, True)
    frames.samples[:] = 0
    compiled(stft.invert)(frames, stft.FAR)
    exact, rough = [stft.MIC, stft.FAR, stft.SIDE], [stft.FAR_NOW, *range(stft.SPARE, stft.ROWS - 1)]
    stride = 2 if hop >= stft.HALVED_FROM_HOP else 1
    assert_allclose(frames.spectra[exact, : 2 * hop + 1], np.fft.rfft(signals[exact]), atol=1e-3)
    assert_allclose(frames.spectra[rough, :hop], stride * np.fft.rfft(signals[rough, ::stride])[:, :hop], atol=1e-3)
    assert_allclose(frames.samples[stft.FAR], signals[stft.FAR], atol=1e-5)


@given(arrays(np.float32, st.integers(16, 99), elements=st.integers(-1000, 1000)))
def test_the_peak_is_the_largest_size(samples):
    assert compiled(delay_line.peak)(samples) == abs(samples).max()
