"""Tell an echo from a returned voice. Both are ridges, but taking away a returned voice would take the voice.

Ridges with the same coupling went by one route, and are judged together. The evidence is summed as log-odds that
the mic holds the copy: the signs of a room, the offset, and any other route that takes turns with this one.
"""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from .ridges import FULL_STRENGTH, Ridge
from .spectra import LEVEL_S, WINDOW_S
from .survey import Survey

SIGN_WEIGHTS = np.array([2.4, 12.3, -11.6, -2.5, 7.1])  # for `coupling.SIGNS`; training/direction.py fits them
SAME_GAIN, SAME_SHAPE = 1.5, 0.8  # gaps between the gains of one route, as natural logarithms of power
COMPARED_ROUTES = 30  # the latest, which keeps the time linear

LIVE_S = -0.001, 2.0  # the delays of an echo, when both recorders start together
LOOP_S = 2.5  # the longest that a voice takes to come back
CLOSE_S = 0.15  # a returned voice this near the echo must be taken out of the far end first
LIVE_ODDS, LEADING_ODDS, GIVEN_ODDS, LOOP_ODDS, NEIGHBOUR_ODDS, UNHEARD_ODDS = 4, -1, 30, 3, 2, 4
DECIDED_ODDS = 0.5
SAME_TIME_S, SAME_SOUND = 1e-4, 0.1
NEIGHBOUR_S = 0.03  # moving a laptop changes the offset by less
CONTEXT_S = 10  # either side of a ridge, in which sound that the other track lacks counts


class Verdict(Enum):
    ECHO = "echo"
    RETURNED_VOICE = "returned voice"
    UNDECIDED = "undecided"


@dataclass(eq=False)
class Route:
    ridges: list[Ridge]
    whole: Ridge = field(default_factory=Ridge)  # the sum of them
    odds: float = 0

    @property
    def verdict(self) -> Verdict:
        if abs(self.odds) <= DECIDED_ODDS or self.is_duplicate:
            return Verdict.UNDECIDED
        return Verdict.ECHO if self.odds > 0 else Verdict.RETURNED_VOICE

    @property
    def is_duplicate(self) -> bool:
        """No loudspeaker or line returns a sound at once and unchanged: the same file was given twice."""
        gain, shape = self.whole.gain_gap(np.zeros(1, np.float32), self.whole.trust)
        return abs(self.ridges[0].sightings[0].offset_s) < SAME_TIME_S and max(abs(gain), shape) < SAME_SOUND

    @cached_property
    def room_odds(self) -> float:
        return float(self.whole.signs @ SIGN_WEIGHTS / (self.whole.weight + FULL_STRENGTH / 2))


def judge(survey: Survey, given_offset_s: float | None = None) -> list[Route]:
    """Every ridge, in a route with a verdict."""
    routes, pairs = _routes(survey.ridges), _near_pairs(survey.ridges)
    route_of = {ridge: route for route in routes for ridge in route.ridges}
    priors = {route: _offset_odds(route.ridges[0], survey.ridges[0]) for route in routes}
    returned = set()
    for early, late in pairs:
        first, second = route_of[early], route_of[late]
        if first.room_odds < min(second.room_odds, LOOP_ODDS) and _are_a_loop(early, late):
            priors[first], priors[second] = -LOOP_ODDS, max(priors[second], LOOP_ODDS)
            returned.add(first)
    if given_offset_s is not None:
        for route in (route_of[ridge] for ridge in survey.ridges if is_near(ridge, given_offset_s)):
            if route not in returned:
                priors[route] = GIVEN_ODDS
                break
    for route in routes:
        route.odds = route.room_odds + priors[route] + UNHEARD_ODDS * _unheard(route, survey)
    echoes = {route for route in routes if route.verdict is Verdict.ECHO}
    for route in {
        route_of[ridge]
        for pair in pairs
        for ridge, other in (pair, pair[::-1])
        if route_of[other] in echoes and abs(_gap_s(ridge, other)) < NEIGHBOUR_S
    } - returned:
        route.odds += NEIGHBOUR_ODDS
    return routes


def is_near(ridge: Ridge, given_offset_s: float) -> bool:
    """People know when their recorders started, but not the echo's own delay."""
    return -CLOSE_S < ridge.sightings[0].offset_s - given_offset_s < LIVE_S[1]


def close_returns(routes: list[Route]) -> list[Ridge]:
    """The returned voices that come so shortly before an echo that a filter would take them for a part of it."""
    route_of = {ridge: route for route in routes for ridge in route.ridges}
    pairs = _near_pairs(sorted(route_of, key=lambda ridge: ridge.sightings[0]))
    close = {
        route_of[early]
        for early, late in pairs
        if route_of[early].odds < -LOOP_ODDS and route_of[late].verdict is Verdict.ECHO
        if _gap_s(early, late) < CLOSE_S and _are_a_loop(early, late)
    }
    return [ridge for route in routes if route in close for ridge in route.ridges]


def _routes(ridges: list[Ridge]) -> list[Route]:
    routes: list[Route] = []  # the last used comes last
    for ridge in ridges:
        gaps = {route: route.whole.gain_gap(ridge.gains, ridge.trust) for route in routes[-COMPARED_ROUTES:]}
        alike = [route for route, (gain, shape) in gaps.items() if abs(gain) < SAME_GAIN and shape < SAME_SHAPE]
        route = min(alike, key=lambda route: gaps[route][1], default=Route([]))
        routes = [*(other for other in routes if other is not route), route]
        route.ridges.append(ridge)
        route.whole.take_gains(ridge.gains, ridge.trust)
        route.whole.signs, route.whole.weight = route.whole.signs + ridge.signs, route.whole.weight + ridge.weight
    return routes


def _near_pairs(ridges: list[Ridge]) -> list[tuple[Ridge, Ridge]]:
    """Ridges that are near in time and in offset, the one with the lower offset first."""
    pairs, recent = [], list[Ridge]()
    for ridge in ridges:
        recent = [other for other in recent if other.sightings[-1].end_s > ridge.sightings[0].start_s - CONTEXT_S]
        for other in recent[-COMPARED_ROUTES:]:
            if abs(gap_s := _gap_s(other, ridge)) < LOOP_S:
                pairs.append((other, ridge) if gap_s > 0 else (ridge, other))
        recent.append(ridge)
    return pairs


def _gap_s(early: Ridge, late: Ridge) -> float:
    """From one offset to the other, when the second of the two ridges begins."""
    window = max(early.sightings[0].window, late.sightings[0].window)
    return late.offset_at(window) - early.offset_at(window)


def _are_a_loop(early: Ridge, late: Ridge) -> bool:
    """The two voices of a loop take turns. A change of delay happens once, and two echoes sound together."""
    first, second = ({sighting.window: sighting.strength for sighting in ridge.sightings} for ridge in (early, late))
    start, end = max(min(first), min(second)), min(max(first), max(second))
    if start >= end:
        return _gap_s(early, late) < CLOSE_S and early.gain > 10 * late.gain  # each mic hears the other's talker
    return all(
        any(strength > max(2 * other.get(window, 0), FULL_STRENGTH / 2) for window, strength in one.items())
        for one, other in ((first, second), (second, first))
    )


def _offset_odds(ridge: Ridge, first: Ridge) -> float:
    """The offset says something only if the recorders seem to have started together."""
    offset_s = ridge.sightings[0].offset_s
    if abs(first.sightings[0].offset_s) > LOOP_S or abs(offset_s) > LOOP_S:
        return 0
    return LEADING_ODDS if offset_s < LIVE_S[0] else LIVE_ODDS * (offset_s < LIVE_S[1])


def _unheard(route: Route, survey: Survey) -> float:
    """From -1 to 1: a source is always heard in its copy, so a track with much sound of its own is the copy."""
    ridge = max(route.ridges, key=lambda ridge: len(ridge.sightings))
    first, last = ridge.sightings[0], ridge.sightings[-1]
    times_s = np.arange(max(first.start_s - CONTEXT_S, 0), last.end_s + CONTEXT_S, WINDOW_S)
    offsets_s = np.array([ridge.offset_at(round(time_s / WINDOW_S)) for time_s in times_s])
    starts = np.rint(np.array([times_s, times_s - offsets_s]) / LEVEL_S).astype(int)
    count = round(WINDOW_S / LEVEL_S)
    inside = (starts >= 0).all(axis=0) & (starts[0] + count <= len(survey.mic_levels))
    cells = starts[:, inside & (starts[1] + count <= len(survey.far_levels)), None] + np.arange(count)
    mic, far = survey.mic_levels[cells[0]].mean(axis=1), ridge.gain * survey.far_levels[cells[1]].mean(axis=1)
    loud = 0.1 * np.minimum(mic, far).max(initial=0)
    own_mic, own_far = (np.sum((one > loud) & (one > 30 * other)) for one, other in ((mic, far), (far, mic)))
    return float((own_mic - own_far) / (own_mic + own_far + 4))
