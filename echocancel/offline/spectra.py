"""The short-time spectra on which two tracks are compared. They are of 8 kHz audio, so any rate costs the same."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Audio, Floats

RATE = 8000
FRAME, HOP = 256, 128
WINDOW = 8192  # the mic is matched with the far end in windows of about a second
WINDOW_S, WINDOW_HOPS = WINDOW / RATE, WINDOW // HOP
BLOCK_WINDOWS = 8  # are worked on together
BLOCK, BLOCK_HOPS = BLOCK_WINDOWS * WINDOW, BLOCK_WINDOWS * WINDOW_HOPS
LEVEL_HOPS = 8  # levels are kept for the whole recording, one for every 128 ms
LEVEL_S = LEVEL_HOPS * HOP / RATE
SPEECH_BINS = slice(6, 110)  # 200 to 3400 Hz
WHITENING_FLOOR = 0.01  # of a bin's mean power; what is quieter than this counts for less
LOUDEST_WHITE = 2.0  # a click is all in one sample once it is whitened, and would match any other click
SILENT = np.float32(1e-14)  # a power far under the last bit of any recording

_TAPER = np.float32(np.sqrt(2)) * np.sin(np.pi * (np.arange(FRAME) + 0.5) / FRAME).astype(np.float32)
_IN_SPEECH_BAND = np.zeros(HOP + 1, np.float32)
_IN_SPEECH_BAND[SPEECH_BINS] = 0.5  # the taper's gain, there and back

# With any other norm, NumPy works a forward transform of float32 in float64, at under half the speed.
rfft, irfft = partial(np.fft.rfft, norm="ortho"), partial(np.fft.irfft, norm="ortho")


def spectra(samples: Floats) -> Audio:
    """[frame, bin], with frame `i` centred on sample `i * HOP`. White noise has its own power in every bin."""
    frames = sliding_window_view(np.pad(samples, HOP), FRAME)[::HOP]
    return rfft(frames * _TAPER)


def powers(spectra: Audio) -> Floats:
    power: Floats = np.square(spectra.real) + np.square(spectra.imag)
    return power


def whitening(power: Floats, usual: Floats | None = None) -> Floats:
    """The gains that make every sounding bin equally strong in every frame.

    Two voices seldom fill the same bins, so a faint copy of one then shows even under the other.
    A bin sounds if it is not far under its mean in `usual`, which by default is the same power.
    """
    floor = WHITENING_FLOOR * (power if usual is None else usual).mean(axis=0) + SILENT
    gains: Floats = 1 / np.sqrt(power + floor)
    return gains


def waveform(white: Audio) -> Floats:
    """The speech band of whitened spectra, as samples again."""
    frames = irfft(white * _IN_SPEECH_BAND) * _TAPER
    samples: Floats = (frames[:-1, HOP:] + frames[1:, :HOP]).ravel()
    return np.clip(samples, -LOUDEST_WHITE, LOUDEST_WHITE, out=samples)
