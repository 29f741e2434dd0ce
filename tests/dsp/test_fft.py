"""The forward transforms on lanes, against NumPy's."""

import numpy as np
from helpers import compiled, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import WIDTH
from echocancel.dsp import fft, stft
from echocancel.limits import MAX_RATE, MIN_RATE

HOPS = sorted({stft.hop_length(rate) for rate in range(MIN_RATE, MAX_RATE + 1, stft.HOPS_PER_S)})


def test_the_batch_is_numpys_at_the_whole_and_the_half_length_of_every_rate():
    for hop in HOPS:
        circle = stft.new_frames(hop).twiddles[0]
        for count in hop, 2 * hop:
            frames = gaussian(fft.BATCH, 2 * count, seed=hop).real.astype("f4") / np.float32(count**0.5)
            spectra, work = np.full((fft.BATCH, count + 2), np.nan, "c8"), np.full((2, count + 1, WIDTH), np.nan, "f4")
            compiled(fft.real_fft)(frames, spectra, circle, work)
            assert_allclose(spectra[:, :-1], np.fft.rfft(frames), rtol=0, atol=1e-5, err_msg=f"{count} points")
            assert np.isnan(spectra[:, -1]).all()


def test_single_rows_are_numpys_at_every_rate_and_leave_the_others_alone():
    for hop in HOPS:
        frames = stft.new_frames(hop)
        frames.samples[:] = gaussian(*frames.samples.shape, seed=hop).real * frames.window
        expected = np.zeros_like(frames.spectra)
        expected[1:3, : 2 * hop + 1] = np.fft.rfft(frames.samples[1:3])
        compiled(stft.analyse)(frames, 1, 3)
        assert_allclose(frames.spectra, expected, rtol=0, atol=1e-5, err_msg=f"hop {hop}")
