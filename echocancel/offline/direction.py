"""Tell an echo from a returned voice. Both are ridges, but taking away a returned voice would take the voice.

Ridges with the same coupling went by one route, and are judged together. The evidence is summed as log-odds that
the mic holds the copy: the signs of a room, the offset, and any other route that takes turns with this one.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import islice

import numpy as np

from .ridges import FULL_STRENGTH, Ridge
from .spectra import LEVEL_S, WINDOW_S
from .survey import Survey

SIGN_WEIGHTS = np.array([2.4, 12.3, -11.6, -2.5, 7.1])  # for `coupling.SIGNS`; training/direction.py fits them
SAME_GAIN, SAME_SHAPE = 1.7, 0.9  # gaps between the gains of one route, as natural logarithms of power
COMPARED_ROUTES = 30  # the strongest, which keeps the time linear

LIVE_S = -0.001, 2.0  # the delays of an echo, when both recorders start together
LOOP_S = 2.5  # the longest that a voice takes to come back
CLOSE_S = 0.15  # a returned voice this near the echo must be taken out of the far end first
LIVE_ODDS, LEADING_ODDS, GIVEN_ODDS, LOOP_ODDS, UNHEARD_ODDS = 4, -1, 30, 4, 4
ROOM_DOUBT = 1
FAINT = 0.3
LOOP_STRICTNESS = 2.5
DECIDED_ODDS = 0.5
SAME_TIME_S, SAME_LEVEL, DRY_SHAPE = 1e-4, 0.1, 0.2
NEIGHBOUR_S = 0.1  # moving a laptop changes the offset by less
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
    echoes: dict["Route", float] = field(default_factory=dict)  # that this one comes before in a loop, by so long

    @property
    def verdict(self) -> Verdict:
        if abs(self.odds) <= DECIDED_ODDS or self.is_duplicate:
            return Verdict.UNDECIDED
        return Verdict.ECHO if self.odds > 0 else Verdict.RETURNED_VOICE

    @property
    def is_duplicate(self) -> bool:
        """No loudspeaker or line returns a sound at once and unchanged: the same file was given twice."""
        offset_s = self.ridges[0].sightings[0].offset_s
        return self.is_dry and abs(offset_s) < SAME_TIME_S and abs(np.log(self.whole.gain)) < SAME_LEVEL

    @property
    def is_dry(self) -> bool:
        """Every band has the same gain, as through a wire."""
        return self.whole.gain_gap(np.zeros(1, np.float32), self.whole.trust)[1] < DRY_SHAPE

    @cached_property
    def room_odds(self) -> float:
        return float(self.whole.signs @ SIGN_WEIGHTS / (self.whole.weight + FULL_STRENGTH / 2))


def judge(survey: Survey, given_offset_s: float | None = None) -> list[Route]:
    """Every ridge, in a route with a verdict."""
    pairs = _near_pairs(survey.ridges)
    loops = [(early, late) for early, late in pairs if _are_a_loop(early, late)]
    routes = _routes(survey.ridges, loops)
    route_of = {ridge: route for route in routes for ridge in route.ridges}
    priors = {route: _offset_odds(route.ridges[0], survey.ridges[0]) / (1 + route.is_dry) for route in routes}
    for early, late in loops:
        first, second = route_of[early], route_of[late]
        if first is not second and first.room_odds < min(second.room_odds + ROOM_DOUBT, LOOP_ODDS):
            priors[first], priors[second] = -LOOP_ODDS, LOOP_ODDS
            first.echoes[second] = _gap_s(early, late)
    if given_offset_s is not None:
        given = (route_of[ridge] for ridge in survey.ridges if is_near(ridge, given_offset_s))
        priors |= {route: GIVEN_ODDS for route in islice((route for route in given if not route.echoes), 1)}
    for route in routes:
        route.odds = route.room_odds + priors[route] + UNHEARD_ODDS * _unheard(route, survey)
    # A reflection, or a moment of double talk, can split off a faint route that says little of itself.
    for pair in pairs:
        faint, main = sorted((route_of[ridge] for ridge in pair), key=lambda route: route.whole.weight)
        if abs(_gap_s(*pair)) < NEIGHBOUR_S and faint.whole.weight < FAINT * main.whole.weight:
            if main not in faint.echoes and faint not in main.echoes:
                faint.odds += np.sign(main.odds) * max(LOOP_ODDS - np.sign(main.odds) * faint.odds, 0) * (abs(faint.room_odds) < LOOP_ODDS)
    return routes


def is_near(ridge: Ridge, given_offset_s: float) -> bool:
    """People know when their recorders started, but not the echo's own delay."""
    return -CLOSE_S < ridge.sightings[0].offset_s - given_offset_s < LIVE_S[1]


def _routes(ridges: list[Ridge], loops: list[tuple[Ridge, Ridge]]) -> list[Route]:
    partners = defaultdict(set)
    for early, late in loops:
        partners[early].add(late)
        partners[late].add(early)
    routes, route_of = list[Route](), dict[Ridge, Route]()
    for ridge in sorted(ridges, key=lambda ridge: -ridge.weight):
        distances = {}
        for route in routes[:COMPARED_ROUTES]:
            gain, shape = route.whole.gain_gap(ridge.gains, ridge.trust)
            distances[route] = float(np.hypot(gain / SAME_GAIN, shape / SAME_SHAPE))
            if any(route_of.get(partner) is route for partner in partners[ridge]):
                distances[route] *= LOOP_STRICTNESS
        route = min(distances, key=distances.__getitem__, default=None)
        if not route or distances[route] > 1:
            routes.append(route := Route([]))
        route.ridges.append(ridge)
        route_of[ridge] = route
        route.whole.take_gains(ridge.gains, ridge.trust)
        route.whole.signs, route.whole.weight = route.whole.signs + ridge.signs, route.whole.weight + ridge.weight
    for route in routes:
        route.ridges.sort(key=lambda ridge: ridge.sightings[0])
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
    if min(len(first), len(second)) < 2:
        return False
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
