"""Whether a sound has a voice's pitch, which a knock, a key or a rustle lacks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .samples import Floats

HEARD_S = 0.2  # of sound, to judge
FRAME_S, STEP_S = 0.04, 0.01
BAND_HZ, BAND_WEIGHTS = (100, 250, 1600, 3200), (0, 1, 1, 0)  # where a voice's harmonics are clear
SHORTEST_PERIOD_S, LONGEST_PERIOD_S = 0.0025, 0.015
MIN_LIKENESS, VOICED_FRAMES = 0.45, 2


def is_voiced(sound: Floats, rate: int) -> bool:
    """By autocorrelation, of the spectrum's magnitude and not its power, so that one resonance does not pass."""
    length = round(FRAME_S * rate)
    window = np.hanning(length)
    frames = sliding_window_view(sound, length)[:: round(STEP_S * rate)] * window
    hertz = np.arange(0, BAND_HZ[-1] + 1, 1 / (2 * FRAME_S))
    magnitudes = abs(np.fft.rfft(frames, 2 * length)[:, : len(hertz)]) * np.interp(hertz, BAND_HZ, BAND_WEIGHTS)
    likeness, lags_per_s = np.fft.irfft(magnitudes), 2 * BAND_HZ[-1]
    fall = np.fft.irfft(abs(np.fft.rfft(window, 2 * length)[: len(hertz)]))  # with the lag, which hits a low voice
    likeness /= np.sqrt(abs(fall) + 1e-9)
    peaks = likeness[:, round(SHORTEST_PERIOD_S * lags_per_s) : round(LONGEST_PERIOD_S * lags_per_s)].max(axis=1)
    return bool(np.count_nonzero(peaks > MIN_LIKENESS * likeness[:, 0]) >= VOICED_FRAMES)
