"""The echo path as an impulse response, fitted to a stretch of the recording."""

import numpy as np
import soxr

from ..dsp.track import Cursor, Track
from ..samples import Audio, decibels

RATE = 16000  # at most
LEAD_S, LENGTH_S = 0.02, 0.6
STEPS = 25
TAIL_DB = 30


class PathFit:
    """Least squares from the far end to a signal, with a weight for each sample."""

    def __init__(self, far: Track, start: int, weights: Audio, delay_s: float, drift_ppm: float, misfit: float) -> None:
        """`delay_s` holds at `start`. The stretch is as long as `weights`, and free of jumps.

        `misfit` is the share of the power that no path explains; the more there is, the less weak bands are trusted.
        """
        self._source_rate, self._start, self._frames = far.rate, start, len(weights)
        self.rate = min(far.rate, RATE)
        self._taps, history = round(LENGTH_S * self.rate), round(LENGTH_S * far.rate)
        lag = round((delay_s - LEAD_S) * far.rate)
        played = Cursor(far).read(start - lag - history, history + len(weights))[:, 0]
        played = soxr.resample(played, far.rate, self.rate * (1 + 1e-6 * drift_ppm))
        self.times_ms = 1000 * (lag / far.rate + np.arange(self._taps) / self.rate)
        self._size = 1 << (len(played) + self._taps).bit_length()
        self._played = np.fft.rfft(played, self._size)
        positions = (np.arange(self._size) - self._taps) * far.rate / self.rate
        self._weights = np.interp(positions, np.arange(len(weights)), weights, left=0, right=0).astype(np.float32)
        smooth = np.mean(abs(self._played[:-1].reshape(512, -1)) ** 2, axis=1)
        self._floor = np.float32(max(1e-4, misfit) * smooth.mean() + 1e-20)  # what the far end never plays stays zero
        self._whitener = 1 / (np.interp(np.linspace(0, 511, self._taps + 1), np.arange(512), smooth) + self._floor)

    def excerpt(self, track: Track) -> Audio:
        samples: Audio = Cursor(track).read(self._start, self._frames)[:, 0]
        return samples

    def response(self, excerpt: Audio) -> Audio:
        """By preconditioned conjugate gradients."""
        target = np.zeros(self._size, np.float32)
        samples = soxr.resample(excerpt, self._source_rate, self.rate)
        target[self._taps :][: len(samples)] = samples
        path, residual = np.zeros(self._taps), self._correlate(target).astype(float)
        direction, size = np.zeros(self._taps), np.inf
        for _ in range(STEPS):
            white = np.fft.irfft(np.fft.rfft(residual, 2 * self._taps) * self._whitener)[: self._taps]
            size, last_size = residual @ white, size
            if size <= 0:
                break
            direction = white + size / last_size * direction
            scale = abs(direction).max()  # float32 would underflow
            echo = np.fft.irfft(np.fft.rfft((direction / scale).astype(np.float32), self._size) * self._played)
            image = scale * self._correlate(echo).astype(float) + self._floor * direction
            step = size / (direction @ image)
            path, residual = path + step * direction, residual - step * image
        return path

    def _correlate(self, signal: Audio) -> Audio:
        return np.fft.irfft(np.fft.rfft(signal * self._weights) * self._played.conj())[: self._taps]


def tail_ms(path: Audio, rate: int) -> float | None:
    """From the peak until all but `TAIL_DB` of the energy has come, or until it sinks into the fit's own noise."""
    energy, span = path**2, rate // 50
    peak, noise = int(energy.argmax()), np.median(np.convolve(energy, np.ones(span) / span)[2 * len(path) // 3 : -span])
    if decibels(noise * len(energy) / (energy.sum() + 1e-30)) > -10 or not energy.any():
        return None
    ahead = np.convolve(energy[peak:], np.ones(span) / span)[span - 1 :]
    to_come = np.cumsum((energy - noise)[: peak + np.argmax(ahead <= 2 * noise) + 1][::-1])[::-1]
    end = np.argmax(np.append(to_come, 0) < to_come[0] * 10 ** (-TAIL_DB / 10))
    return max(int(end) - peak, 0) * 1000 / rate
