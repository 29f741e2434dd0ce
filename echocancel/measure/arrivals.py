"""The time map, cut into blocks that are short enough for one echo path to hold."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..offline.ridges import WOBBLE_S, Ridge, Sighting
from ..offline.spectra import HOP, RATE, WINDOW_S
from ..offline.timemap import FOLLOWED_DRIFT, SECOND_ECHO_S, Stretch
from ..samples import Audio

HOP_S = HOP / RATE
BLOCK_HOPS = 200  # about; 3.2 s
DRIFT_SIGHTINGS = 10  # to either side
OFFSET_SIGHTINGS = 3  # the nearest; one may be of a reflection
REACH_S = 5  # beyond a stretch, in case the map has missed some of its echo
APART_S = 0.1  # a second echo that is closer lies within the first one's path


class Arrival(NamedTuple):
    """An offset that drifts evenly."""

    at_s: float
    offset_s: float
    drift: float

    def far_times_s(self, times_s: Audio) -> Audio:
        return times_s - self.offset_s - self.drift * (times_s - self.at_s)


class Block(NamedTuple):
    hops: range
    arrivals: list[Arrival]  # the map's echo, and the strongest other one
    gains: Audio  # by hop: the echo's power over the far end's, or zero where the map has no echo


def cut(stretches: list[Stretch], echoes: list[Ridge], hops: int) -> Iterator[Block]:
    """A time without echo goes with the stretch before it."""
    stretches = sorted(stretches, key=lambda stretch: stretch.start_s)
    starts = [min(max(round(stretch.start_s / HOP_S), 0), hops) for stretch in stretches[1:]]
    for stretch, (start, end) in zip(stretches if stretches else (None,), pairwise([0, *starts, hops]), strict=True):
        count = max(round((end - start) / BLOCK_HOPS), 1)
        for first, stop in pairwise(np.unique(np.linspace(start, end, count + 1).astype(int)).tolist()):
            times_s = HOP_S * np.arange(first, stop)
            if stretch and stretch.start_s - REACH_S < times_s[-1] and times_s[0] < stretch.end_s + REACH_S:
                gains = stretch.gain * ((stretch.start_s <= times_s) & (times_s < stretch.end_s))
                yield Block(range(first, stop), _arrivals(stretch, echoes, times_s[0], times_s[-1]), gains)
            else:
                yield Block(range(first, stop), [], 0 * times_s)


def _arrivals(stretch: Stretch, echoes: list[Ridge], start_s: float, end_s: float) -> list[Arrival]:
    first, strengths = _arrival(stretch.sightings, (start_s + end_s) / 2), dict[Ridge, float]()
    for ridge in echoes:
        low, high = (bisect_left(ridge.sightings, (at_s,)) for at_s in (start_s - 2 * WINDOW_S, end_s + WINDOW_S))
        if low < high and APART_S < abs(ridge.sightings[low].offset_s - first.offset_s) < SECOND_ECHO_S[1]:
            strengths[ridge] = sum(sighting.strength for sighting in ridge.sightings[low:high])
    second = max(strengths, key=strengths.__getitem__, default=None)
    return [first, _arrival(second.sightings, first.at_s)] if second else [first]


def _arrival(sightings: list[Sighting], at_s: float) -> Arrival:
    """By medians, which neither a jump nor a reflection moves."""
    middle = bisect_left(sightings, (at_s,))
    starts_s, offsets_s, _ = np.array(sightings[max(middle - DRIFT_SIGHTINGS, 0) : middle + DRIFT_SIGHTINGS]).T
    apart_s, moved_s = np.subtract.outer(starts_s, starts_s), np.subtract.outer(offsets_s, offsets_s)
    drift, ahead_s = 0.0, at_s - starts_s - WINDOW_S / 2
    if (usable := (apart_s > 0) & (abs(moved_s) < WOBBLE_S + FOLLOWED_DRIFT * apart_s)).any():
        slopes = moved_s[usable] / apart_s[usable]
        drift = float(np.quantile(slopes, 0.5, weights=apart_s[usable], method="inverted_cdf"))
    nearest = np.sort((offsets_s + drift * ahead_s)[np.argsort(abs(ahead_s))[:OFFSET_SIGHTINGS]])
    return Arrival(at_s, float(nearest[len(nearest) // 2]), drift)
