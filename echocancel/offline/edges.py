"""Place the ends of each stretch to a frame, by where the waveforms stop matching."""

import math
from itertools import pairwise

import numpy as np

from ..dsp.track import Cursor, Track
from ..samples import Audio
from .coupling import Coupling
from .ridges import Sighting
from .spectra import HOP, RATE, WINDOW
from .timemap import Stretch

AROUND = 2  # windows either side of the outermost sighting
LEAST_MATCH = 0.3  # of the match that the sighting had: with less, a frame counts against the stretch
PAUSE_BONUS = 0.01  # of the usual match, so that a stretch runs on through a pause
FAINT_S = 0.5  # for which a stretch runs on through sounds too faint to match
MARGIN_S = 0.03
HOP_S = HOP / RATE
SMOOTH_HOPS = 8  # over which the usual match is measured


def place_edges(stretches: list[Stretch], mic: Track, far: Track) -> list[Stretch]:
    """Move the stretches' starts and ends, apart from those that are the mic's own. Return those that remain."""
    cursors = [Cursor(track.mono().at_rate(RATE), lookback=8 * WINDOW) for track in (mic, far)]
    for before, after in pairwise([None, *stretches, None]):
        ending = starting = None
        if before and before.end_s < math.inf:
            ending = _Evidence(before.sightings[-1], *cursors)
            before.matched_s = before.matched_s[0], ending.last_s(-PAUSE_BONUS)
            before.end_s = max(
                min(ending.last_s(PAUSE_BONUS), before.matched_s[1] + FAINT_S) + MARGIN_S, before.start_s
            )
        if after and after.start_s > 0:
            starting = _Evidence(after.sightings[0], *cursors)
            after.matched_s = max(starting.first_s(-PAUSE_BONUS), 0), after.matched_s[1]
            after.start_s = max(max(starting.first_s(PAUSE_BONUS), after.matched_s[0] - FAINT_S) - MARGIN_S, 0)
        if before and after and (pause_s := after.first_offset_s - before.last_offset_s) > 0:
            # What the far track holds once is not fed twice, unless it was heard twice.
            after.start_s = max(after.start_s, min(before.matched_s[1] + pause_s, after.matched_s[0] - MARGIN_S))
            before.end_s = min(before.end_s, max(after.matched_s[0] - pause_s, before.matched_s[1] + MARGIN_S))
        if before and after and ending and starting and before.end_s > after.start_s:
            times_s = np.arange(after.start_s, before.end_s, HOP_S)
            best_s = times_s[np.argmax(ending.up_to(times_s) - starting.up_to(times_s))]
            before.end_s = after.start_s = max(float(best_s), before.start_s)
    return [stretch for stretch in stretches if stretch.start_s < stretch.end_s]


class _Evidence:
    """For each frame around a sighting: how far the mic matches the far end at that offset, or fails to."""

    def __init__(self, sighting: Sighting, mic: Cursor, far: Cursor) -> None:
        start, length = (sighting.window - AROUND) * WINDOW, (2 * AROUND + 1) * WINDOW
        played = far.read(start - round(sighting.offset_s * RATE), length)
        match, due = Coupling(mic.read(start, length)[:, 0], played[:, 0]).presence()
        full = due.max() + 1e-9
        smooth_match, smooth_due = (np.convolve(values, np.ones(SMOOTH_HOPS), "same") for values in (match, due))
        usual = np.percentile(smooth_match / (smooth_due + 0.3 * full), 95) + 1e-9
        self._times_s = start / RATE + HOP_S * np.arange(len(match))
        self._values = (match / usual - LEAST_MATCH * due) / full

    def first_s(self, bonus: float) -> float:
        return float(self._times_s[np.cumsum(self._values + bonus).argmin()])

    def last_s(self, bonus: float) -> float:
        return float(self._times_s[np.cumsum(self._values + bonus).argmax()])

    def up_to(self, times_s: Audio) -> Audio:
        return np.asarray(np.interp(times_s, self._times_s, np.cumsum(self._values)))
