"""Gains that change with time and frequency, as in a device's own signal processing."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Audio, Floats

HOP_S = 0.01  # frames are twice as long, so bins are 50 Hz wide


def split(sound: Floats, rate: int) -> Audio:
    """Spectra, as [frame, bin]."""
    hop = round(HOP_S * rate)
    frames = sliding_window_view(np.pad(sound, (hop, 2 * hop)), 2 * hop)[::hop]
    return np.fft.rfft(frames * _window(hop))


def join(spectra: Audio, length: int, rate: int) -> Floats:
    """The inverse of `split`."""
    hop = round(HOP_S * rate)
    frames: Audio = np.fft.irfft(spectra) * _window(hop)
    sound: Floats = (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length]
    return sound


def weigh(sound: Floats, gains: Audio, rate: int) -> Floats:
    """`gains` has the shape of `split`'s result."""
    return join(split(sound, rate) * gains.astype(np.float32), len(sound), rate)


def _window(hop: int) -> Floats:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
