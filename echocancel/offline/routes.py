"""Group ridges into routes. A pause moves a ridge, but the loudspeaker, room and mic that it went through stay."""

from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise

import numpy as np

from ..samples import Floats
from .ridges import FULL_STRENGTH, Ridge

SAME_GAIN, SAME_SHAPE = 1.7, 0.9  # gaps between the gains of one route, as natural logarithms of power
COMPARED = 30  # routes or ridges that each ridge is compared with, which keeps the time linear
LOOP_S = 2.5  # the longest that a voice takes to come back
CLOSE_S = 0.15  # a returned voice this near its echo looks like a part of it to a filter
NEAR_S = 10  # between two ridges that may have to do with each other
CLEAR = 20  # the strength of a sighting whose voice has the turn
LATE_ALONE_SHARE = 0.2  # of the later ridge's windows, in which it sounds alone if the two take turns
REFLECTION_S, LOUDER = 0.1, 3  # ridges this close are one sound, unless the first has this much more gain
BLEED_GAIN = 10  # each of two mics hears its own talker at least this much better than the other does


class Verdict(Enum):
    ECHO = "echo"
    RETURNED_VOICE = "returned voice"
    UNDECIDED = "undecided"


@dataclass(eq=False)
class Route:
    ridges: list[Ridge] = field(default_factory=list)  # in order
    whole: Ridge = field(default_factory=Ridge)  # their gains and signs together
    odds: float = 0  # the logarithm of the odds that it is an echo
    verdict: Verdict = Verdict.UNDECIDED
    echoes: dict["Route", float] = field(default_factory=dict)  # that it comes before in a loop, by so many seconds


def group(ridges: list[Ridge], comes_first: dict[Ridge, bool]) -> dict[Ridge, Route]:
    """Each ridge joins the route whose gains are most like its own, unless that has the other place in a loop."""
    routes, route_of, places = list[Route](), dict[Ridge, Route](), dict[Route, bool]()
    for ridge in sorted(ridges, key=lambda ridge: -ridge.weight):
        barred = {route for route, place in places.items() if comes_first.get(ridge, place) != place}
        distances = {route: distance(route.whole, ridge) for route in routes[:COMPARED] if route not in barred}
        route = min(distances, key=distances.__getitem__, default=None)
        if not route or distances[route] > 1:
            routes.append(route := Route())
        route_of[ridge] = route
        if ridge in comes_first:
            places[route] = comes_first[ridge]
        route.whole.take_gains(ridge.gains, ridge.trust)
        route.whole.weight += ridge.weight
    for ridge in ridges:
        route_of[ridge].ridges.append(ridge)
    for route in routes:
        route.whole.signs = route.whole.weight * _mean_signs(route.ridges)
    return route_of


def _mean_signs(ridges: list[Ridge]) -> Floats:
    """Every sighting counts, studied or not, or else hours of faint reflections would outweigh a long echo."""
    weights = [sum(min(one.strength, FULL_STRENGTH) for one in ridge.sightings) for ridge in ridges]
    mean: Floats = np.average([ridge.signs / ridge.weight for ridge in ridges], axis=0, weights=weights)
    return mean


def distance(one: Ridge, other: Ridge) -> float:
    """Under 1 if they may have gone by the same route."""
    gain, shape = one.gain_gap(other.gains, other.trust)
    return float(np.hypot(gain / SAME_GAIN, shape / SAME_SHAPE))


def near_pairs(ridges: list[Ridge]) -> list[tuple[Ridge, Ridge]]:
    """Ridges that are near in time and in offset, the one with the lower offset first."""
    pairs, recent = list[tuple[Ridge, Ridge]](), list[Ridge]()
    for ridge in ridges:
        recent = [other for other in recent if other.sightings[-1].end_s > ridge.sightings[0].start_s - NEAR_S]
        for other in recent[-COMPARED:]:
            if abs(apart_s := gap_s(other, ridge)) < LOOP_S:
                pairs.append((other, ridge) if apart_s > 0 else (ridge, other))
        recent.append(ridge)
    return pairs


def gap_s(early: Ridge, late: Ridge) -> float:
    """From one offset to the other, when the second of the two ridges begins."""
    window = max(early.sightings[0].window, late.sightings[0].window)
    return late.offset_at(window) - early.offset_at(window)


def count_turns(early: Ridge, late: Ridge) -> int:
    """How often the word passes from one to the other, if they may be the two voices of a loop.

    A change of delay happens once, and two echoes sound together.
    """
    first, second = ({one.window: one.strength for one in ridge.sightings} for ridge in (early, late))
    if min(len(first), len(second)) < 2:
        return 0
    if max(min(first), min(second)) >= min(max(first), max(second)):  # one turn each
        return int(gap_s(early, late) < CLOSE_S and early.gain > BLEED_GAIN * late.gain)
    if gap_s(early, late) < REFLECTION_S and early.gain < LOUDER * late.gain and early.is_dry <= late.is_dry:
        return 0  # two reflections of one sound also take turns at being the stronger
    turns = {window: "late" for window, strength in second.items() if strength > CLEAR and window not in first}
    if len(turns) < LATE_ALONE_SHARE * len(second) and not any(window + 1 in turns for window in turns):
        return 0  # the weaker of two echoes is missed in a window now and then
    turns |= {window: "early" for window, strength in first.items() if strength > CLEAR}
    count = sum(turns[before] != turns[after] for before, after in pairwise(sorted(turns)))
    return count if count > 1 else 0
