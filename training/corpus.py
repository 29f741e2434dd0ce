"""Recordings, read once and kept small enough that hours of them fit in memory."""

from functools import cache
from pathlib import Path

import numpy as np
import soxr

from echocancel.io.audiofile import open_track
from echocancel.samples import Audio, rms
from echocancel.simulate import bands

MAX_RATE = 32000
NOISE_QUANTILES = 0.04, 0.16  # of the frames' powers: between them is noise alone, and below are fades
NOISE_MARGIN = 2  # a power ratio, which covers the noise's own peaks
MIN_GAIN = 0.1
SPEECH_LEVEL = 0.3  # of the RMS level; quieter samples at either end of a file are dropped
END_MARGIN_S = 0.1


@cache
def load(file: Path, is_speech: bool) -> tuple[Audio, int]:
    """Half-precision samples with a level of 1, and their rate."""
    track = open_track(file).mono()
    rate = min(track.rate, MAX_RATE)
    samples = soxr.resample(track.read()[:, 0], track.rate, rate)
    if is_speech:
        samples = trimmed(denoised(samples, rate), rate)
    return (samples / rms(samples)).astype(np.float16), rate


def denoised(speech: Audio, rate: int) -> Audio:
    """By spectral subtraction. Noise left in a voice would teach the denoiser to keep noise."""
    spectra = bands.split(speech, rate)
    powers = abs(spectra) ** 2
    totals = powers.sum(axis=1)
    sounding = totals[totals > 1e-7 * totals.mean()]  # digital silence says nothing of the noise
    low, high = np.quantile(sounding, NOISE_QUANTILES, method="nearest")
    noise = powers[(low <= totals) & (totals <= high)].mean(axis=0)
    powers[1:-1] = (powers[:-2] + powers[1:-1] + powers[2:]) / 3
    gains = np.maximum(1 - NOISE_MARGIN * noise / (powers + 1e-20), MIN_GAIN)
    return bands.join(spectra * gains, len(speech), rate)


def trimmed(speech: Audio, rate: int) -> Audio:
    loud, margin = np.flatnonzero(abs(speech) > SPEECH_LEVEL * rms(speech)), round(END_MARGIN_S * rate)
    return speech[max(loud[0] - margin, 0) : loud[-1] + margin]
