"""The inverse DFT on lanes, against NumPy's."""

import numpy as np
import pytest
from helpers import compiled, gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echocancel.compiled.lanes import WIDTH
from echocancel.dsp import dft, stft
from echocancel.limits import MAX_RATE, MIN_RATE

HOPS = sorted({stft.hop_length(rate) for rate in range(MIN_RATE, MAX_RATE + 1, stft.HOPS_PER_S)})


def inverse(rows, spectrum):
    """Into the middle row of three, which is as short as is allowed. The others must not be touched."""
    out = np.full((3, len(spectrum) + WIDTH), np.nan, np.complex64)
    compiled(dft.inverse_dft)(rows, spectrum.astype(np.complex64), out, 1)
    assert np.isnan(out[[0, 2]]).all()
    return out[1, : len(spectrum)]


def test_the_inverse_is_numpys_at_the_length_of_every_rate():
    for hop in HOPS:
        length = stft.OVERLAP * hop // 2
        spectrum = length**0.5 * gaussian(length, seed=hop)
        found = inverse(dft.new_dft(length, 0.5), spectrum)
        assert_allclose(found, 0.5 * np.fft.ifft(spectrum), rtol=0, atol=1e-5, err_msg=f"hop {hop}")


def test_a_real_frame_is_inverted_at_every_rate():
    for hop in HOPS:
        frames, frame = stft.new_frames(hop), gaussian(stft.OVERLAP * hop, seed=hop).real
        frames.spectra[stft.SPARE, : len(frame) // 2 + 1] = np.fft.rfft(frame)
        compiled(stft.invert)(frames, stft.SPARE)
        assert_allclose(frames.samples[stft.SPARE], frame, rtol=0, atol=1e-5, err_msg=f"hop {hop}")


@given(st.sampled_from(HOPS), st.floats(0, 1, exclude_max=True), st.floats(0.1, 10))
def test_one_band_gives_one_tone_of_the_scales_size(hop, frequency, scale):
    length = stft.OVERLAP * hop // 2
    band, times = int(frequency * length), np.arange(length)
    found = inverse(dft.new_dft(length, scale), length * (times == band))
    assert found == pytest.approx(scale * np.exp(2j * np.pi * band * times / length), rel=1e-5)


@given(st.sampled_from(HOPS))
def test_a_transform_leaves_nothing_behind_for_the_next(hop):
    length = stft.OVERLAP * hop // 2
    rows, spectrum = dft.new_dft(length, 1), gaussian(length)
    first = inverse(rows, spectrum)
    inverse(rows, np.full(length, np.nan))
    assert_array_equal(inverse(rows, spectrum), first)
