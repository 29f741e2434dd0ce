"""Find the echo that is left in an output without asking the canceller: what has not fallen, and still matches."""

from bisect import bisect_right

import numpy as np
import soxr

from ..dsp.track import Cursor
from ..samples import Floats
from .cleaning import Cleaning
from .correlate import RADIUS, SPAN, find_peaks
from .ridges import WOBBLE_S, Sighting
from .routes import Verdict
from .spectra import RATE, SILENT, WINDOW, WINDOW_S, powers, spectra, waveform, whitening

REMOVED = 0.05  # a bin that has fallen to this share of its power has lost its echo
WORTH_A_LOOK = 0.01  # of a window's power
LEFT = 12  # the strength of a sighting in the bins that have not fallen
VOICE_WINDOWS = 10  # either side of a returned voice's sighting; in double talk it may sound without one


class LeakFinder:
    """Give it the mic and the output in order, and then call `finish`."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.leaks: list[Sighting] = []
        self._stretches, self._rate, self._far_rate = cleaning.stretches, cleaning.mic.rate, cleaning.far.rate
        self._far = Cursor(cleaning.far.mono(), lookback=SPAN * cleaning.far.rate // RATE)
        self._echo_windows, self._voice_windows = set[int](), set[int]()
        for route in cleaning.routes:
            windows = self._echo_windows if route.verdict is Verdict.ECHO else self._voice_windows
            windows.update(sighting.window for ridge in route.ridges for sighting in ridge.sightings)
        self._pending, self._window = np.zeros((2, 0, cleaning.mic.channels), np.float32), 0

    def hear(self, mic: Floats, out: Floats) -> None:
        self._pending = np.hstack([self._pending, [mic, out]])
        while (frames := self._frames(self._window + 1) - self._frames(self._window)) <= self._pending.shape[1]:
            # Channel by channel, as those that are out of phase would cancel in a mix.
            found = (self._leaks_in(self._window, one) for one in np.moveaxis(self._pending[:, :frames], 2, 0))
            self.leaks += next(filter(None, found), [])
            self._pending, self._window = self._pending[:, frames:], self._window + 1

    def finish(self) -> None:
        silence = np.zeros((self._frames(1), self._pending.shape[2]), np.float32)
        self.hear(silence, silence)

    def _frames(self, windows: int) -> int:
        return round(windows * WINDOW_S * self._rate)

    def _leaks_in(self, window: int, mic_and_out: Floats) -> list[Sighting]:
        start_s, (heard, left) = window * WINDOW_S, np.vecdot(mic_and_out, mic_and_out)
        index = bisect_right(self._stretches, start_s + WINDOW_S / 2, key=lambda stretch: stretch.start_s) - 1
        if window not in self._echo_windows or left < WORTH_A_LOOK * heard or index < 0:
            return []
        if self._stretches[index].end_s < start_s + WINDOW_S / 2:
            return []
        offset_s, far_rate = self._stretches[index].offset_at(window), self._far_rate
        far = self._far.read(round((start_s - offset_s - RADIUS / RATE) * far_rate), round(SPAN / RATE * far_rate))
        played = spectra(_at_search_rate(far[:, 0], far_rate, SPAN))
        mic, out = (spectra(_at_search_rate(samples, self._rate, WINDOW)) for samples in mic_and_out)
        kept = out * whitening(powers(out), powers(mic)) * (powers(out) > REMOVED * powers(mic) + SILENT)
        peaks = find_peaks(waveform(kept)[None], waveform(played * whitening(powers(played)))[None])
        return [
            Sighting(start_s, offset_s + lag / RATE, strength)
            for _, lag, strength in peaks
            if strength > LEFT and not (lag < -WOBBLE_S * RATE and self._has_voice(window))
        ]

    def _has_voice(self, window: int) -> bool:
        """A voice that was kept still matches its copy, which lies before the echo."""
        return not self._voice_windows.isdisjoint(range(window - VOICE_WINDOWS, window + VOICE_WINDOWS + 1))


def _at_search_rate(samples: Floats, rate: int, length: int) -> Floats:
    return np.pad(soxr.resample(samples, rate, RATE, "LQ")[:length], (0, 2))[:length]
