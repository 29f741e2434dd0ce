"""One pass over two tracks, which finds every sound that they share.

Each window of the mic is looked for near the last offsets. Only where that fails is the whole range searched,
so the time grows with the length and no faster.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..dsp.track import Track
from ..samples import Audio, Floats
from .correlate import RADIUS, SPAN, find_peaks
from .coupling import Coupling
from .ridges import WOBBLE_S, Linker, Ridge, Sighting
from .sketch import Sketch
from .spectra import BLOCK, BLOCK_HOPS, BLOCK_WINDOWS, RATE, SILENT, WINDOW, WINDOW_HOPS, WINDOW_S
from .wide_search import KEPT_S, WideSearch

CLEAR = 8  # the strength of a sighting that ends the search for its window
LOOK_BACK_WINDOWS = 6 * BLOCK_WINDOWS  # that are tried again at an offset that was found later
NEIGHBOURS = 8  # windows either side of a new offset
RECENT_OFFSETS = 3  # an echo, a returned voice, and a repeat of one
SAME_SEARCH = 2 * RADIUS // 3  # samples between two guesses that would find the same
UNSEARCHED_WINDOWS = 24  # with sound and no sighting, after which the whole range is searched in any case
FAR_SOUND, MISSED_LEVELS = 0.01, 3  # more of the far end's sound than this without a sighting makes the offset suspect
PLAYS = 1e-3  # of the far end's loud level
QUIET = 1e-3  # a window this far under the loudest of late is not worth a wider search


class Survey(NamedTuple):
    ridges: list[Ridge]
    mic_levels: Floats
    far_levels: Floats

    @property
    def far_plays(self) -> Audio:
        return np.asarray(self.far_levels > PLAYS * np.percentile(self.far_levels, 99))


def survey(mic: Track, far: Track, offset_s: float = 0, advance: Callable[[float], None] = lambda _: None) -> Survey:
    """`offset_s` is where to look first. `advance` is told each share of the work done."""
    surveyor = _Surveyor(mic, far, offset_s)
    for block in range(surveyor.mic.block_count):
        surveyor.search(range(block * BLOCK_WINDOWS, (block + 1) * BLOCK_WINDOWS))
        surveyor.link_before(block * BLOCK_WINDOWS - LOOK_BACK_WINDOWS)
        advance(1 / surveyor.mic.block_count)
    surveyor.link_before(surveyor.mic.block_count * BLOCK_WINDOWS)
    return Survey(surveyor.linker.ridges(), surveyor.mic.levels(), surveyor.far.levels())


class _Surveyor:
    def __init__(self, mic: Track, far: Track, offset_s: float) -> None:
        self.mic, self.far = Sketch(mic, (LOOK_BACK_WINDOWS + 3 * BLOCK_WINDOWS) * WINDOW_S), Sketch(far, KEPT_S)
        self.linker, self._wide = Linker(), WideSearch(self.far)
        self._offsets = [offset_s * RATE]  # the latest first
        self._latest: Sighting | None = None
        self._sightings: dict[int, list[Sighting]] = defaultdict(list)  # by window, until they are linked
        self._tried: dict[int, list[float]] = {}  # the guesses so far, for each window that has sound
        self._loudest, self._unsearched = 0.0, 0

    def search(self, windows: range) -> None:
        powers = np.square(self.mic.samples(windows[0] * WINDOW, BLOCK)).reshape(BLOCK_WINDOWS, -1).mean(axis=1)
        self._loudest = max(0.9 * self._loudest, float(powers.max()))
        self._tried |= {window: [] for window, power in zip(windows, powers, strict=True) if power}
        loud = [window for window, power in zip(windows, powers, strict=True) if power > QUIET * self._loudest]
        before, (usual, *others) = self._latest, self._offsets
        self._look(windows, usual)
        for offset in others:
            self._follow(loud if self._was_sighted(offset, windows[0]) else self._lost(loud), offset)
        self._unsearched = len(self._lost(loud)) + self._unsearched * (self._latest is before)
        if self._unsearched < UNSEARCHED_WINDOWS and not self._is_offset_suspect(before, windows):
            return
        self._unsearched = 0
        self._resume(loud, before)
        if lost := self._lost(loud):
            contours = self.mic.contours(windows[0] * WINDOW_HOPS, BLOCK_HOPS)
            contours *= np.isin(windows, lost).repeat(WINDOW_HOPS)[:, None]
            for offset in self._wide.guesses(contours, windows[0] * WINDOW_HOPS, usual):
                if self._follow(lost, offset):
                    self._look(self._lost(self._tried), offset)
                    self._resume(loud, before)

    def link_before(self, end: int) -> None:
        self._tried = {window: guesses for window, guesses in self._tried.items() if window >= end}
        for window in sorted(window for window in self._sightings if window < end):
            for sighting in self._sightings.pop(window):
                self.linker.add(sighting, partial(self._couple, sighting))

    def _couple(self, sighting: Sighting) -> Coupling:
        start = sighting.window * WINDOW
        return Coupling(
            self.mic.samples(start, WINDOW), self.far.samples(start - round(sighting.offset_s * RATE), WINDOW)
        )

    def _is_offset_suspect(self, last: Sighting | None, windows: range) -> bool:
        """While all the far end's sound is heard at the last offset, other sounds are the local person's."""
        if not last:
            return True
        offset = round(last.offset_s * RATE)
        if (windows[-1] + 1) * WINDOW - offset > self.far.length - BLOCK:
            return True
        lost = self._lost(range(max(last.window, windows[0] - LOOK_BACK_WINDOWS), windows.stop))
        start, *rest = (window * WINDOW - offset for window in [last.window, *lost])
        heard = self.far.levels_between(start - 2 * WINDOW, start + WINDOW).max(initial=0)
        return sum(np.sum(self.far.levels_between(at, at + WINDOW) > FAR_SOUND * heard) for at in rest) > MISSED_LEVELS

    def _lost(self, windows: Iterable[int]) -> list[int]:
        return [window for window in windows if not self._clearest(window)]

    def _was_sighted(self, offset: float, end: int) -> bool:
        sightings = (one for window in range(end - NEIGHBOURS, end) for one in self._sightings.get(window, ()))
        return any(abs(one.offset_s * RATE - offset) < SAME_SEARCH and one.strength > CLEAR for one in sightings)

    def _clearest(self, window: int) -> Sighting | None:
        clear = (sighting for sighting in self._sightings.get(window, ()) if sighting.strength > CLEAR)
        return max(clear, key=lambda sighting: sighting.strength, default=None)

    def _resume(self, windows: Iterable[int], last: Sighting | None) -> None:
        """A far track that was paused, or that skips silences, goes on from where it was last heard."""
        for window in windows:
            if last and not self._clearest(window):
                self._follow([window], (window - last.window - 1) * WINDOW + last.offset_s * RATE)
            last = self._clearest(window) or last

    def _follow(self, windows: list[int], guess: float) -> bool:
        """Try a guess, and if it is right, its neighbours too: they may have been matched with a repeat."""
        more = found = self._look(windows, guess)
        while more:
            more = self._look(range(more[0].window - NEIGHBOURS, more[-1].window + NEIGHBOURS), guess)
        return bool(found)

    def _sight(self, windows: list[int], offset: int) -> list[Sighting]:
        starts = {window: window * WINDOW - offset - RADIUS for window in windows}
        windows = [w for w in windows if self.far.levels_between(starts[w], starts[w] + SPAN).max(initial=0) > SILENT]
        if not windows:
            return []
        heard = np.stack([self.mic.white(window * WINDOW, WINDOW) for window in windows])
        peaks = find_peaks(heard, np.stack([self.far.white(starts[window], SPAN) for window in windows]))
        return [Sighting(windows[row] * WINDOW_S, (offset + lag) / RATE, strength) for row, lag, strength in peaks]

    def _look(self, windows: Iterable[int], guess: float) -> list[Sighting]:
        """Try a guess where it is new, and return the clear sightings."""
        windows = [window for window in windows if window in self._tried]
        windows = [window for window in windows if all(abs(guess - old) > SAME_SEARCH for old in self._tried[window])]
        for window in windows:
            self._tried[window].append(guess)
        found = self._sight(windows, round(guess))
        for sighting in found:
            known = self._sightings[sighting.window]
            if all(abs(other.offset_s - sighting.offset_s) > WOBBLE_S for other in known):
                known.append(sighting)
            if sighting.strength > CLEAR and (not self._latest or sighting.window > self._latest.window):
                self._latest, offset = sighting, sighting.offset_s * RATE
                others = [other for other in self._offsets if abs(other - offset) > SAME_SEARCH]
                self._offsets = [offset, *others][:RECENT_OFFSETS]
        return [sighting for sighting in found if sighting.strength > CLEAR]
