"""The times of the mic for which the far track has nothing. An echo there can be neither seen nor removed."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..samples import Floats
from .cleaning import Cleaning
from .spectra import LEVEL_S, SILENT
from .summary import Event, Kind
from .timemap import are_aligned

SHORTEST_S = 0.3  # of sound in a gap, for it to be reported
LONGEST_DELAY_S = 1.0  # the far track may begin or end this far from the mic, and lack nothing
NEAR_END_S = 15  # a far track that is too short may have been paused, if its echo is heard this near its ends
RINGING_S = 0.25  # at the start of a gap, the last echo is still dying away
SOUND = 0.01  # of a track's usual power


class Gap(NamedTuple):
    event: Event
    cuts_sound: bool  # the far track breaks off in the middle of a sound, so there is surely echo


def far_gaps(cleaning: Cleaning) -> list[Gap]:
    """Only those in which the mic has sound."""
    mic, far, stretches = cleaning.survey.mic_levels, cleaning.survey.far_levels, cleaning.stretches
    if not stretches:
        return []
    usual_far = _usual(far)
    sounds = mic > max(SOUND * min(_usual(mic), stretches[0].gain * usual_far), 4 * _floor(mic))
    gaps = []
    for start_s, end_s, kind, far_s in _unexplained(cleaning):
        ringing = _cell(RINGING_S) * (start_s > 0)
        if np.count_nonzero(sounds[_cell(start_s) + ringing : _cell(end_s)]) * LEVEL_S >= SHORTEST_S:
            around = far[max(_cell(far_s) - 2, 0) : _cell(far_s) + 2]
            cuts_sound = kind is Kind.NO_FAR_END and around.max(initial=0) > SOUND * usual_far
            gaps.append(Gap(Event(start_s, end_s, kind), cuts_sound))
    return gaps


def _unexplained(cleaning: Cleaning) -> Iterator[tuple[float, float, Kind, float]]:
    """Before, between and after the stretches, each with the place in the far track that it joins."""
    mic_s, far_s = (track.frames / track.rate for track in (cleaning.mic, cleaning.far))
    first, last = cleaning.stretches[0], cleaning.stretches[-1]
    begins_s, ends_s = first.first_offset_s, far_s + last.last_offset_s
    # A recording that is known to be unsteady may also have been paused where no echo shows it.
    was_paused = any(not are_aligned(a.sightings[-1], b.sightings[0]) for a, b in pairwise(cleaning.stretches))
    lead_in_s, run_out_s = first.matched_s[0], last.matched_s[1]
    if begins_s > LONGEST_DELAY_S:
        yield 0, lead_in_s if lead_in_s < begins_s + NEAR_END_S else begins_s, Kind.NO_FAR_END, 0
    elif first.start_s > 0 or (was_paused and lead_in_s < NEAR_END_S):
        yield 0, lead_in_s, Kind.NOT_TRACED, 0
    for before, after in pairwise(cleaning.stretches):
        is_paused = after.first_offset_s - before.last_offset_s > SHORTEST_S
        kind = Kind.NO_FAR_END if is_paused else Kind.NOT_TRACED
        yield before.matched_s[1], after.matched_s[0], kind, before.matched_s[1] - before.last_offset_s
    if ends_s < mic_s - LONGEST_DELAY_S:
        yield run_out_s if run_out_s > ends_s - NEAR_END_S else ends_s, mic_s, Kind.NO_FAR_END, far_s
    elif last.end_s < mic_s or (was_paused and run_out_s > mic_s - NEAR_END_S):
        yield run_out_s, mic_s, Kind.NOT_TRACED, 0


def _usual(levels: Floats) -> float:
    """The mean power while there is sound."""
    return float(levels[levels >= SOUND * levels.mean()].mean())


def _floor(levels: Floats) -> float:
    return float(np.percentile(levels[levels >= min(SILENT, levels.max())], 2))


def _cell(time_s: float) -> int:
    return max(round(time_s / LEVEL_S), 0)
