"""Tell an echo from a returned voice. Both are ridges, but taking away a returned voice would take the voice.

The evidence for a route is summed as the logarithm of the odds that the mic holds the copy. It comes from the signs of
a room, from sound that only one track has, and from the offset. Of two routes that take turns, the one at the later
offset is the echo, whenever the recorders started: the loop from one to the other takes time.
"""

import numpy as np

from .ridges import FULL_STRENGTH, Ridge
from .routes import (
    CLOSE_S,
    LOOP_S,
    NEAR_S,
    REFLECTION_S,
    Route,
    Verdict,
    count_turns,
    distance,
    gap_s,
    group,
    near_pairs,
)
from .spectra import LEVEL_S, SILENT, WINDOW_S
from .survey import Survey

SIGN_WEIGHTS = np.array([2.6, 16.1, -6.7, -3.5, 9.3])  # for `coupling.SIGNS`; training/direction.py fits them
LIVE_S = -0.0002, 2.0  # the delays of an echo, when both recorders start together
LIVE_ODDS = 4  # for such an offset; half as much for a dry copy, which may be a monitor mix
LEADING_ODDS = -1  # for an offset just under those
LOOP_ODDS = 4  # and half a point for each turn
OWN_SOUND_ODDS = 4  # at most
GIVEN_ODDS = 10  # for the offset that the user gave
VOICE_ODDS, ECHO_ODDS = -3, 0.5  # between these, the sound is left alone and the summary says so

SURE_SAME = 0.3  # a distance between two ridges at which it is the delay that takes turns, and not the talkers
FAINT = 0.3  # a route beside another, with under this share of its weight, is a reflection of it
OWN_SOUND = 30  # a window with this many times the power that the other track explains
LOUD = 0.1  # of the loudest window that the tracks share
FEW_WINDOWS = 4  # prove little
SAME_TIME_S, SAME_LEVEL = 1e-4, 0.1  # between two copies of one signal


def judge(survey: Survey, given_offset_s: float | None) -> list[Route]:
    """Every ridge, in a route with a verdict. The first that is near `given_offset_s` is taken for an echo."""
    pairs = near_pairs(survey.ridges)
    turns = {pair: count for pair in pairs if (count := count_turns(*pair)) and not _is_one_echo(*pair)}
    clearest_last = sorted(turns, key=turns.__getitem__)
    comes_first = {ridge: ridge is early for early, late in clearest_last for ridge in (early, late)}
    loops = [(early, late) for early, late in clearest_last if comes_first[early] and not comes_first[late]]
    route_of = group(survey.ridges, comes_first)
    routes = list(dict.fromkeys(route_of[ridge] for ridge in survey.ridges))
    priors = {route: _offset_odds(route, survey.ridges[0]) for route in routes}
    for early, late in loops:
        voice, echo, odds = route_of[early], route_of[late], min(LOOP_ODDS + turns[early, late] / 2, GIVEN_ODDS)
        if _room_odds(voice.whole) < odds:
            priors[voice], voice.echoes[echo] = -odds, gap_s(early, late)
            if distance(early, late) > SURE_SAME:  # or else both may be repeats of one sound
                priors[echo] = LOOP_ODDS
    if given_offset_s is not None:
        given = [route_of[ridge] for ridge in survey.ridges if is_near(ridge, given_offset_s)]
        priors |= dict.fromkeys([route for route in given if not route.echoes][:1], GIVEN_ODDS)
    for route in routes:
        route.odds = _room_odds(route.whole) + priors[route] + OWN_SOUND_ODDS * _own_sound(route, survey)
    for early, late in pairs:
        if gap_s(early, late) < REFLECTION_S and route_of[late] not in route_of[early].echoes:
            _adopt(*sorted((route_of[early], route_of[late]), key=lambda route: route.whole.weight))
    voice_weight = sum(route.whole.weight for route in routes if route.odds < VOICE_ODDS)
    for route in routes:
        is_stray = route.whole.weight < FAINT * voice_weight  # more likely a repeat of the voice than an echo
        if route.odds > (-VOICE_ODDS if is_stray else ECHO_ODDS) and not is_duplicate(route):
            route.verdict = Verdict.ECHO
    for route in routes:
        has_echo = any(echo.verdict is Verdict.ECHO for echo in route.echoes)
        if route.odds < (ECHO_ODDS if has_echo else VOICE_ODDS):
            route.verdict = Verdict.RETURNED_VOICE
    return routes


def is_near(ridge: Ridge, given_offset_s: float) -> bool:
    """People know when their recorders started, but not the echo's own delay."""
    return -CLOSE_S < ridge.sightings[0].offset_s - given_offset_s < LIVE_S[1]


def is_duplicate(route: Route) -> bool:
    """No loudspeaker or line returns a sound at once and unchanged: the same signal was given twice."""
    offset_s = route.ridges[0].sightings[0].offset_s
    return route.whole.is_dry and abs(offset_s) < SAME_TIME_S and abs(np.log(route.whole.gain)) < SAME_LEVEL


def _room_odds(ridge: Ridge) -> float:
    return float(ridge.signs @ SIGN_WEIGHTS / (ridge.weight + FULL_STRENGTH / 2))


def _is_one_echo(early: Ridge, late: Ridge) -> bool:
    """A delay that goes back and forth."""
    is_likely = LIVE_S[0] < early.sightings[0].offset_s < LIVE_S[1] or _room_odds(early) > LOOP_ODDS / 2
    return not early.is_dry and distance(early, late) < (1 if _room_odds(early) > LOOP_ODDS else SURE_SAME * is_likely)


def _offset_odds(route: Route, first: Ridge) -> float:
    """The offset says something only if the recorders seem to have started together."""
    offset_s = route.ridges[0].sightings[0].offset_s
    if abs(first.sightings[0].offset_s) > LOOP_S or not -LOOP_S < offset_s < LIVE_S[1]:
        return 0
    is_mixed_in = route.whole.is_dry and abs(offset_s) < SAME_TIME_S and route.whole.gain > 1
    return LEADING_ODDS if offset_s < LIVE_S[0] or is_mixed_in else LIVE_ODDS / (1 + route.whole.is_dry)


def _own_sound(route: Route, survey: Survey) -> float:
    """From -1 to 1. All of a source is heard in its copy, so a track with much sound of its own is the copy."""
    ridge = max(route.ridges, key=lambda ridge: len(ridge.sightings))
    times_s = np.arange(max(ridge.sightings[0].start_s - NEAR_S, 0), ridge.sightings[-1].end_s + NEAR_S, WINDOW_S)
    offsets_s = np.array([ridge.offset_at(round(time_s / WINDOW_S)) for time_s in times_s])
    starts = np.rint(np.array([times_s, times_s - offsets_s]) / LEVEL_S).astype(int)
    mic_cells, far_cells = starts[..., None] + np.arange(round(WINDOW_S / LEVEL_S))
    inside = (mic_cells < len(survey.mic_levels)) & (far_cells >= 0) & (far_cells < len(survey.far_levels))
    mic = survey.mic_levels[mic_cells[inside.all(axis=1)]].mean(axis=1)
    far = survey.far_levels[far_cells[inside.all(axis=1)]].mean(axis=1) * ridge.gain
    mic, far = mic[mic > SILENT], far[mic > SILENT]  # a mic that is off says nothing
    loud = LOUD * np.minimum(mic, far).max(initial=0)
    own_mic, own_far = (np.sum((own > loud) & (own > OWN_SOUND * other)) for own, other in ((mic, far), (far, mic)))
    return float((own_mic - own_far) / (own_mic + own_far + FEW_WINDOWS))


def _adopt(faint: Route, main: Route) -> None:
    """A reflection, or a moment of double talk, can split off a faint route that says little of itself."""
    if faint.whole.weight < FAINT * main.whole.weight and abs(_room_odds(faint.whole)) < LOOP_ODDS:
        faint.odds = main.odds
