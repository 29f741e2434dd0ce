"""The times of the mic for which the far track has nothing. An echo there can be neither seen nor removed."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..samples import Floats
from .cleaning import Cleaning
from .spectra import LEVEL_S, SILENT
from .summary import Event, Kind
from .timemap import Stretch

SHORTEST_S = 0.3  # of sound in a gap, for it to be reported
RINGING_S = 0.25  # at the start of a gap, the last echo is still dying away
SOUND = 0.01  # of a track's usual power
ABRUPT = 0.1  # a far end that is this loud just before it falls silent was cut off
LIKE_ECHO = 4  # a ratio of powers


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
    for start_s, end_s, far_s in _missing(stretches, cleaning.far.frames / cleaning.far.rate, len(mic) * LEVEL_S):
        ringing = _cell(RINGING_S) * (start_s > 0)
        if np.count_nonzero(sounds[_cell(start_s) + ringing : _cell(end_s)]) * LEVEL_S >= SHORTEST_S:
            around = far[max(_cell(far_s) - 2, 0) : _cell(far_s) + 2]
            gaps.append(Gap(Event(start_s, end_s, Kind.NO_FAR_END), around.max(initial=0) > SOUND * usual_far))
    for stretch in stretches:
        gaps += (Gap(Event(*times_s, Kind.NO_FAR_END), False) for times_s in _dropouts(stretch, mic, far, usual_far))
    return gaps


def _missing(stretches: list[Stretch], far_s: float, mic_s: float) -> Iterator[tuple[float, float, float]]:
    """Before the far track begins, where it was paused, and after it ends; with the place in the far track."""
    first, last = stretches[0], stretches[-1]
    if first.first_offset_s > 0:
        yield 0, first.first_offset_s, 0
    for before, after in pairwise(stretches):
        if after.first_offset_s - before.last_offset_s > SHORTEST_S:
            yield before.end_s, after.start_s, before.end_s - before.last_offset_s
    if far_s + last.last_offset_s < mic_s:
        yield far_s + last.last_offset_s, mic_s, far_s


def _dropouts(stretch: Stretch, mic: Floats, far: Floats, usual_far: float) -> Iterator[tuple[float, float]]:
    """Digital silence that cuts into the far end's sound, while the mic goes on as loud as the echo was."""
    first, end = (_cell(min(max(at_s - stretch.first_offset_s, 0), len(far) * LEVEL_S)) for at_s in (stretch.start_s, stretch.end_s))
    edges = first + np.flatnonzero(np.diff(far[first:end] < SILENT, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        before, after = far[max(start - 3, 0) : start], far[stop : stop + 3]
        offset_s = float(stretch.offsets_s(np.array([start * LEVEL_S + stretch.first_offset_s]))[0])
        times_s = start * LEVEL_S + offset_s, stop * LEVEL_S + offset_s
        heard = mic[_cell(times_s[0] + RINGING_S) : _cell(times_s[1])]
        if len(heard) * LEVEL_S >= SHORTEST_S and min(before.max(initial=0), after.max(initial=0)) > ABRUPT * usual_far:
            if 1 / LIKE_ECHO < heard.mean() / (stretch.gain * usual_far) < LIKE_ECHO:
                yield times_s


def _usual(levels: Floats) -> float:
    """The mean power while there is sound."""
    return float(levels[levels >= SOUND * levels.mean()].mean())


def _floor(levels: Floats) -> float:
    return float(np.percentile(levels[levels >= min(SILENT, levels.max())], 2))


def _cell(time_s: float) -> int:
    return max(round(time_s / LEVEL_S), 0)
