"""The time map: for each stretch of the mic, where its echo lies in the far track. Between stretches there is none."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..samples import Audio
from .correlate import FAINTEST
from .ridges import Ridge, Sighting, offset_at
from .routes import gap_s, near_pairs
from .spectra import LEVEL_S, WINDOW_S
from .survey import Survey

FOLLOWED_S = 0.02  # the canceller follows a smaller change of offset by itself
FOLLOWED_DRIFT = 5e-4  # and as much again from this drift
CHANGE_COST = 1.5  # against the logarithms of the sightings' strengths
SIGHTING_BONUS = 0.1  # so that even the faintest is worth having
REWIND_COST, REWIND_S = 10, 2.5  # of going back in the far track by more than any change of delay
SECOND_ECHO_S = 0.04, 1.9  # after the first: a closer one is within the filter's lead, and a later one out of its range
TOGETHER_SHARE, TOGETHER_WINDOWS = 0.5, 2  # two echoes are both sighted in more of the windows than this
CHAINS = 12  # that are followed at once
RELIABLE = 20  # an echo whose sightings are usually this strong is not missed unless a voice hides it
HIDDEN = 4  # the mic over the echo that is due, from which a voice may hide it
PLAYS = 0.03  # of the far end's power at the last sighting
RECENT = 20  # sightings
MISSED = 0.05  # a mic this far under the echo that is due cannot hold it
ABSENT_S, ABSENT_SHARE = 0.7, 0.3  # of the far end's sound, which must be missed before there is said to be no echo


@dataclass
class Stretch:
    """Times are the mic's. The offset may creep, as the sightings show, but never jumps."""

    sightings: list[Sighting]
    gain: float  # the echo's power over the far end's
    start_s: float = 0
    end_s: float = math.inf
    matched_s: tuple[float, float] = 0, math.inf  # the same, without the pauses at either end

    @property
    def first_offset_s(self) -> float:
        return self.sightings[0].offset_s

    @property
    def last_offset_s(self) -> float:
        return self.sightings[-1].offset_s

    def offset_at(self, window: int) -> float:
        return offset_at(self.sightings, window)

    def sightings_between(self, start_s: float, end_s: float) -> list[Sighting]:
        """Those that touch this time, or else the next, or else the last."""
        first, end = (bisect_left(self.sightings, (at_s,)) for at_s in (start_s - WINDOW_S, end_s))
        return self.sightings[first:end] or [self.sightings[min(first, len(self.sightings) - 1)]]

    def cells(self, count: int) -> Audio:
        """The indices of its levels, out of so many."""
        return np.arange(*(round(min(max(at_s / LEVEL_S, 0), count)) for at_s in (self.start_s, self.end_s)))

    def far_cells(self, cells: Audio) -> Audio:
        """The far track's levels that go with these of the mic's."""
        far_cells: Audio = np.rint(cells - self.offsets_s(cells * LEVEL_S) / LEVEL_S).astype(int)
        return far_cells

    def offsets_s(self, times_s: Audio) -> Audio:
        starts_s, offsets_s, _ = zip(*self.sightings, strict=True)
        return np.asarray(np.interp(times_s, starts_s, offsets_s))

    def reversed(self) -> "Stretch":
        """The same, with the tracks swapped."""
        sightings = [sighting.reversed() for sighting in self.sightings]
        return Stretch(sightings, 1 / self.gain, self.start_s - self.first_offset_s, self.end_s - self.last_offset_s)


class _Step(NamedTuple):
    score: float
    sighting: Sighting
    gain: float
    before: "_Step | None"


def find_stretches(ridges: list[Ridge], survey: Survey) -> list[Stretch]:
    """Each begins and ends with its sightings' windows, but the outermost reach the mic's ends if they can."""
    stretches: list[Stretch] = []
    for sighting, gain in _best_chain(_earliest(ridges)):
        last = stretches[-1].sightings[-1] if stretches else None
        if last and are_aligned(last, sighting) and not _is_absent(survey, stretches[-1], last.end_s, sighting.start_s):
            stretches[-1].sightings.append(sighting)
            stretches[-1].end_s, stretches[-1].gain = sighting.end_s, gain
        else:
            stretches.append(Stretch([sighting], gain, sighting.start_s, sighting.end_s))
    for stretch in stretches:
        stretch.matched_s = stretch.start_s, stretch.end_s
    if stretches:
        first, last_stretch, end_s = stretches[0], stretches[-1], len(survey.mic_levels) * LEVEL_S
        if not _is_absent(survey, Stretch(first.sightings[:RECENT][::-1], first.gain), 0, first.start_s):
            first.start_s = 0
        if not _is_absent(survey, last_stretch, last_stretch.end_s, end_s):
            last_stretch.end_s = math.inf
    return stretches


def are_aligned(before: Sighting, after: Sighting) -> bool:
    """Whether the canceller gets from one offset to the other by itself."""
    drift_s = min(FOLLOWED_DRIFT * (after.start_s - before.start_s), FOLLOWED_S)
    return abs(after.offset_s - before.offset_s) < FOLLOWED_S + drift_s


def _earliest(ridges: list[Ridge]) -> list[tuple[Sighting, float]]:
    """The sightings with their gains, less those of a second echo: the canceller finds that only if it comes later."""
    hidden: dict[Ridge, set[int]] = {ridge: set() for ridge in ridges}
    for early, late in near_pairs(ridges):
        first, second = ({sighting.window for sighting in ridge.sightings} for ridge in (early, late))
        sound_together = len(first & second) > max(TOGETHER_SHARE * min(len(first), len(second)), TOGETHER_WINDOWS)
        if sound_together and SECOND_ECHO_S[0] < gap_s(early, late) < SECOND_ECHO_S[1]:
            hidden[late].update(range(min(first), max(first) + 2 + math.ceil(gap_s(early, late) / WINDOW_S)))
    return [
        (sighting, gain)
        for ridge in ridges
        for gain in [ridge.gain]
        for sighting in ridge.sightings
        if sighting.window not in hidden[ridge]
    ]


def _best_chain(sightings: list[tuple[Sighting, float]]) -> list[tuple[Sighting, float]]:
    """At most one sighting for each window, by dynamic programming with a cost for each change of offset."""
    ends: list[_Step] = []  # of the chains that may yet be the best
    for _, group in groupby(sorted(sightings), key=lambda pair: pair[0].window):
        steps = []
        for sighting, gain in group:
            scores = [(end.score - _change_cost(end.sighting, sighting), end) for end in ends]
            score, before = max(scores, key=lambda pair: pair[0], default=(0, None))
            score = score + math.log(sighting.strength / FAINTEST) + SIGHTING_BONUS
            steps.append(_Step(score, sighting, gain, before))
        best = max(end.score for end in steps + ends)
        ends = [end for end in _best_at_each_offset(steps + ends) if end.score > best - REWIND_COST][:CHAINS]
    chain, step = [], max(ends, key=lambda end: end.score, default=None)
    while step:
        chain.append((step.sighting, step.gain))
        step = step.before
    return chain[::-1]


def goes_back(before: Sighting, after: Sighting) -> bool:
    """No recorder does, so one of the two is of a repeat."""
    return after.start_s - after.offset_s < before.start_s - before.offset_s - REWIND_S


def repeats(stretches: list[Stretch]) -> Iterator[Stretch]:
    """Those that are out of order with the longest. They were matched with a repeat, which may have other pauses."""
    longest = max(range(len(stretches)), key=lambda index: len(stretches[index].sightings))
    earliest, latest = stretches[longest].sightings[0], stretches[longest].sightings[-1]  # in the far track
    for stretch in reversed(stretches[:longest]):
        if goes_back(stretch.sightings[-1], earliest):
            yield stretch
        earliest = min(earliest, stretch.sightings[0], key=Sighting.reversed)
    for stretch in stretches[longest + 1 :]:
        if goes_back(latest, stretch.sightings[0]):
            yield stretch
        latest = max(latest, stretch.sightings[-1], key=Sighting.reversed)


def _change_cost(before: Sighting, after: Sighting) -> float:
    return 0 if are_aligned(before, after) else REWIND_COST if goes_back(before, after) else CHANGE_COST


def _best_at_each_offset(steps: list[_Step]) -> list[_Step]:
    best: list[_Step] = []
    for step in sorted(steps, key=lambda step: -step.score):
        if all(abs(step.sighting.offset_s - other.sighting.offset_s) > FOLLOWED_S / 2 for other in best):
            best.append(step)
    return best


def _is_absent(survey: Survey, stretch: Stretch, start_s: float, end_s: float) -> bool:
    """Between two times with no sighting: was the mic too quiet to hold the echo, or may a voice have hidden it?"""
    shift, last = round(stretch.last_offset_s / LEVEL_S), stretch.sightings[-1]
    cells = np.arange(max(round(start_s / LEVEL_S), shift), round(end_s / LEVEL_S))
    cells = cells[(cells < len(survey.mic_levels) - 1) & (cells - shift < len(survey.far_levels))]
    if len(cells) * LEVEL_S < ABSENT_S:
        return False
    usual = survey.far_levels[max(round(last.start_s / LEVEL_S) - shift, 0) : round(last.end_s / LEVEL_S) - shift + 1]
    far = survey.far_levels[cells - shift]
    plays = far > PLAYS * usual.max(initial=0)
    mic = np.maximum.reduce([survey.mic_levels[cells + step] for step in (-1, 0, 1)])
    is_reliable = np.median([sighting.strength for sighting in stretch.sightings[-RECENT:]]) > RELIABLE
    missed = np.count_nonzero(plays & (mic < (HIDDEN if is_reliable else MISSED) * stretch.gain * far))
    return bool(missed * LEVEL_S >= ABSENT_S and missed > ABSENT_SHARE * np.count_nonzero(plays))
