"""Find the echo that is left in an output, without asking the canceller: what was not turned down, and still matches."""

from bisect import bisect_right

import numpy as np
import soxr

from ..samples import Floats
from .cleaning import Cleaning
from .ridges import WOBBLE_S, Sighting
from .routes import Verdict
from .sketch import Sketch
from .spectra import BLOCK, BLOCK_WINDOWS, RATE, SILENT, WINDOW, WINDOW_S, powers, spectra, waveform, whitening
from .survey import sight
from .timemap import Stretch

REMOVED = 0.05  # a bin that has fallen to this share of its power has lost its echo
LEFT = 12  # the strength of a sighting in the rest
KEPT_S = 60  # of far track


class LeakFinder:
    """Give it the mic and the output in order, and then call `finish`."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.leaks: list[Sighting] = []
        self._stretches, self._far = cleaning.stretches, Sketch(cleaning.far, KEPT_S)
        self._starts_s = [stretch.start_s for stretch in cleaning.stretches]
        voices = [route for route in cleaning.routes if route.verdict is not Verdict.ECHO]
        self._voice_windows = {one.window for route in voices for ridge in route.ridges for one in ridge.sightings}
        self._resampler = soxr.ResampleStream(cleaning.mic.rate, RATE, 2)
        self._pending, self._window = np.zeros((0, 2), np.float32), 0

    def hear(self, mic: Floats, out: Floats, *, is_last: bool = False) -> None:
        if not self._stretches:
            return
        both = np.stack([mic.mean(axis=1), out.mean(axis=1)], axis=1)
        self._pending = np.concatenate([self._pending, self._resampler.resample_chunk(both, last=is_last)])
        while len(self._pending) > (0 if is_last else BLOCK):
            block, self._pending = self._pending[:BLOCK], self._pending[BLOCK:]
            self._check(*np.pad(block, ((0, BLOCK - len(block)), (0, 0))).T.reshape(2, BLOCK_WINDOWS, WINDOW))
            self._window += BLOCK_WINDOWS

    def finish(self) -> None:
        self.hear(np.zeros((0, 1), np.float32), np.zeros((0, 1), np.float32), is_last=True)

    def _check(self, mic: Floats, out: Floats) -> None:
        """Each has a row for each window of a block."""
        heard, left = (np.einsum("wi,wi->w", audio, audio) for audio in (mic, out))
        is_mapped = [self._is_mapped(self._window + row) for row in range(BLOCK_WINDOWS)]
        rows = np.flatnonzero(is_mapped & (left > 0.1 * REMOVED * heard + 1e-4 * heard.max()))
        if not len(rows):
            return
        mic_power, kept = powers(spectra(mic[rows].ravel())), spectra(out[rows].ravel())
        power = powers(kept)
        gains = whitening(power, mic_power) * (power > REMOVED * mic_power + SILENT)
        guesses = {window: RATE * self._offset_s(window) for window in (self._window + rows).tolist()}
        for sighting in sight(waveform(kept * gains).reshape(-1, WINDOW), self._far, guesses):
            if sighting.strength > LEFT and not self._is_voice(sighting):
                self.leaks.append(sighting)

    def _stretch(self, window: int) -> Stretch:
        return self._stretches[max(bisect_right(self._starts_s, (window + 0.5) * WINDOW_S) - 1, 0)]

    def _is_mapped(self, window: int) -> bool:
        return self._stretch(window).start_s <= (window + 0.5) * WINDOW_S < self._stretch(window).end_s

    def _offset_s(self, window: int) -> float:
        return self._stretch(window).offset_at(window)

    def _is_voice(self, sighting: Sighting) -> bool:
        """The voice that was kept still matches its copy, which lies before the echo."""
        is_early = sighting.offset_s < self._offset_s(sighting.window) - WOBBLE_S
        return is_early and not self._voice_windows.isdisjoint(range(sighting.window - 2, sighting.window + 3))
