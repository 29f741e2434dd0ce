"""Whether a moment of the mic matches the far end by itself. No filter and no network has a say in this.

A canceller takes echo that it has lost for a voice. Such echo is still a copy of the far end, which a voice is not.
"""

from bisect import bisect_right

import numpy as np
import soxr

from ..dsp.track import Cursor, Track
from ..offline.spectra import HOP, RATE, powers, spectra, waveform, whitening
from ..offline.timemap import Stretch
from ..samples import Audio, Floats

MOMENT_FRAMES = 8  # of 20 ms
EARLIER_S, LATER_S = 0.05, 1.0  # than the map's offset, where an echo may lie; a returned voice lies earlier
NEAR_S = 1.0  # within so long of a change of offset, either may hold
MIN_LIKENESS = 0.25  # a correlation coefficient, of which a voice reaches about half


class AlignedFar:
    """The far end, read by the mic's time."""

    def __init__(self, far: Track, stretches: list[Stretch]) -> None:
        self._rate, self._stretches = far.rate, sorted(stretches, key=lambda stretch: stretch.start_s)
        self._due, self._matched = (Cursor(far, lookback=4 * far.rate) for _ in range(2))

    def echo_due(self, first: int, count: int, frame: int) -> Audio:
        """By frame: the power of the echo that the time map expects."""
        due, times_s = np.zeros(count), (first + np.arange(count)) * frame / self._rate
        for stretch in self._stretches_in(times_s[0], times_s[-1]):
            if len(inside := np.flatnonzero((stretch.start_s <= times_s) & (times_s < stretch.end_s))):
                start = round((times_s[inside[0]] - stretch.offsets_s(times_s[inside[0]])) * self._rate)
                due[inside] = stretch.gain * self._due.read(start, len(inside) * frame).reshape(-1, frame).var(axis=1)
        return due

    def matches(self, sound: Floats, start: int) -> bool:
        start_s, heard = start / self._rate, self._white(sound)
        for stretch in self._stretches_in(start_s - NEAR_S, start_s + NEAR_S):
            first = start - round((float(stretch.offsets_s(np.array(start_s))) + LATER_S) * self._rate)
            played = self._white(
                self._matched.read(first, len(sound) + round((EARLIER_S + LATER_S) * self._rate))[:, 0]
            )
            size, sums = 1 << len(played).bit_length(), np.cumsum(np.square(played, dtype=float))
            energies = sums[len(heard) :] - sums[: -len(heard)]
            cross = np.fft.irfft(np.fft.rfft(played, size) * np.fft.rfft(heard, size).conj())[1 : len(energies) + 1]
            if np.any(cross**2 > MIN_LIKENESS**2 * (heard @ heard) * (energies + 0.5 * energies.max())):
                return True
        return False

    def _stretches_in(self, start_s: float, end_s: float) -> list[Stretch]:
        first, end = (bisect_right(self._stretches, at_s, key=lambda one: one.start_s) for at_s in (start_s, end_s))
        return self._stretches[max(first - 1, 0) : end]

    def _white(self, sound: Floats) -> Floats:
        samples = soxr.resample(sound, self._rate, RATE, "LQ")
        bins = spectra(samples[: len(samples) // HOP * HOP])
        return waveform(bins * whitening(powers(bins)))
