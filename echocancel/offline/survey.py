"""One pass over two tracks, which finds every sound that they share.

Each window of the mic is looked for near the last offsets. Only where that fails is the whole range searched,
so the time grows with the length and no faster.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..samples import Floats
from ..track import Track
from .correlate import REACH, SPAN, find_peaks
from .coupling import Coupling
from .ridges import Linker, Ridge, Sighting
from .sketch import Sketch
from .spectra import BLOCK, BLOCK_HOPS, BLOCK_WINDOWS, RATE, WINDOW, WINDOW_HOPS, WINDOW_S
from .wide_search import KEPT_S, WideSearch

CLEAR = 8  # the strength of a sighting that ends the search for its window
LOOK_BACK_WINDOWS = 6 * BLOCK_WINDOWS  # that are tried again at an offset that was found later
RECENT_OFFSETS = 2  # an echo and a returned voice
SAME_SEARCH = 2 * REACH // 3  # samples between two guesses that would find the same
QUIET = 1e-3  # a window this far under the loudest of late is not worth a wider search


class Survey(NamedTuple):
    ridges: list[Ridge]
    mic_levels: Floats
    far_levels: Floats


def survey(mic: Track, far: Track, offset_s: float = 0, advance: Callable[[float], None] = lambda _: None) -> Survey:
    """`offset_s` is where to look first. `advance` is told each share of the work done."""
    surveyor = _Surveyor(mic, far, offset_s)
    for block in range(surveyor.mic.block_count):
        surveyor.search(range(block * BLOCK_WINDOWS, (block + 1) * BLOCK_WINDOWS))
        surveyor.link_before(block * BLOCK_WINDOWS - LOOK_BACK_WINDOWS)
        advance(1 / surveyor.mic.block_count)
    surveyor.link_before(surveyor.mic.block_count * BLOCK_WINDOWS)
    return Survey(surveyor.linker.ridges(), surveyor.mic.levels(), surveyor.far.levels())


def sight(white: Floats, far: Sketch, guesses: dict[int, float]) -> list[Sighting]:
    """`white` has a row for each window in `guesses`, which gives the offset in samples to look around."""
    windows, offsets = list(guesses), [round(guess) for guess in guesses.values()]
    starts = [window * WINDOW - offset - REACH for window, offset in zip(windows, offsets, strict=True)]
    peaks = find_peaks(white, np.stack([far.white(start, SPAN) for start in starts]))
    return [Sighting(windows[row] * WINDOW_S, (offsets[row] + lag) / RATE, strength) for row, lag, strength in peaks]


class _Surveyor:
    def __init__(self, mic: Track, far: Track, offset_s: float) -> None:
        self.mic, self.far = Sketch(mic, (LOOK_BACK_WINDOWS + 3 * BLOCK_WINDOWS) * WINDOW_S), Sketch(far, KEPT_S)
        self.linker, self._wide = Linker(), WideSearch(self.far)
        self._offsets = [offset_s * RATE]  # the latest first
        self._latest: Sighting | None = None
        self._sightings: dict[int, list[Sighting]] = defaultdict(list)  # by window, until they are linked
        self._tried: dict[int, list[float]] = {}  # the guesses, for each window that has sound and no clear sighting
        self._loudest = 0.0

    def search(self, windows: range) -> None:
        powers = np.square(self.mic.samples(windows[0] * WINDOW, BLOCK)).reshape(BLOCK_WINDOWS, -1).mean(axis=1)
        self._loudest = max(0.9 * self._loudest, float(powers.max()))
        self._tried |= {window: [] for window, power in zip(windows, powers, strict=True) if power}
        before = self._latest
        self._look(dict.fromkeys(windows, self._offsets[0]))
        loud = [window for window, power in zip(windows, powers, strict=True) if power > QUIET * self._loudest]
        for offset in self._offsets[:RECENT_OFFSETS]:
            self._look(dict.fromkeys(loud, offset))
        self._resume(loud, before)
        if lost := [window for window in loud if window in self._tried]:
            contours = self.mic.contours(windows[0] * WINDOW_HOPS, BLOCK_HOPS)
            contours *= np.isin(windows, lost).repeat(WINDOW_HOPS)[:, None]
            for offset in self._wide.guesses(contours, windows[0] * WINDOW_HOPS, self._offsets[0]):
                if self._look(dict.fromkeys(lost, offset)):
                    self._look(dict.fromkeys(self._tried, offset))
                    self._resume(loud, before)

    def link_before(self, end: int) -> None:
        self._tried = {window: guesses for window, guesses in self._tried.items() if window >= end}
        for window in sorted(window for window in self._sightings if window < end):
            for sighting in self._sightings.pop(window):
                far = self.far.samples(window * WINDOW - round(sighting.offset_s * RATE), WINDOW)
                self.linker.add(sighting, Coupling(self.mic.samples(window * WINDOW, WINDOW), far))

    def _resume(self, windows: Iterable[int], last: Sighting | None) -> None:
        """A far track that was paused, or that skips silences, goes on from where it was last heard."""
        for window in windows:
            if last and window in self._tried:
                guess = (window - last.window - 1) * WINDOW + last.offset_s * RATE
                if self._look({window: guess}):
                    self._look(dict.fromkeys(range(window - 1, window + BLOCK_WINDOWS), self._offsets[0]))
            if window not in self._tried and self._sightings.get(window):
                last = max(self._sightings[window], key=lambda sighting: sighting.strength)

    def _look(self, guesses: dict[int, float]) -> bool:
        """Try the guesses that are new, and return whether any gave a clear sighting."""
        guesses = {
            window: guess
            for window, guess in guesses.items()
            if window in self._tried and all(abs(guess - tried) > SAME_SEARCH for tried in self._tried[window])
        }
        if not guesses:
            return False
        for window, guess in guesses.items():
            self._tried[window].append(guess)
        found = sight(np.stack([self.mic.white(window * WINDOW, WINDOW) for window in guesses]), self.far, guesses)
        for sighting in found:
            known = self._sightings[sighting.window]
            if all(abs(other.offset_s - sighting.offset_s) > 1 / RATE for other in known):
                known.append(sighting)
            if sighting.strength > CLEAR and self._tried.pop(sighting.window, None):
                self._remember(sighting)
        return any(sighting.strength > CLEAR for sighting in found)

    def _remember(self, sighting: Sighting) -> None:
        if not self._latest or sighting.window > self._latest.window:
            self._latest, offset = sighting, sighting.offset_s * RATE
            others = [other for other in self._offsets if abs(other - offset) > SAME_SEARCH]
            self._offsets = [offset, *others][:RECENT_OFFSETS]
