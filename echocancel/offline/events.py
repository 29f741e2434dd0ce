"""What the time map says of the times that could not be cleaned, or that had to be realigned."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ..samples import Audio, Floats
from .cleaning import Cleaning
from .ridges import Sighting
from .routes import Verdict
from .spectra import LEVEL_S, SILENT, WINDOW_S
from .summary import Event, Kind
from .timemap import are_aligned, repeats

BRIDGED_S, BRIDGED_VOICE_S = 2 * WINDOW_S, 30  # pauses that do not split an event
SHORTEST_S = 0.3  # of sound in a gap, for it to be reported
LONGEST_DELAY_S = 1.0  # the far track may begin or end this far from the mic, and lack nothing
NEAR_END_S = 15  # a pause may hide between an end of the recording and an echo that is this near it
RINGING_S = 0.25  # at the start of a gap, the last echo is still dying away
SOUND = 0.01  # of a track's usual power
OVER_NOISE = 4


def map_events(cleaning: Cleaning) -> list[Event]:
    sounds = mic_sounds(cleaning)
    return [
        *merged(_unmapped(cleaning, Verdict.ECHO), Kind.ECHO_LEFT),
        *merged(_unmapped(cleaning, Verdict.UNDECIDED), Kind.UNDECIDED),
        *merged(_sightings(cleaning, Verdict.RETURNED_VOICE), Kind.RETURNED_VOICE, BRIDGED_VOICE_S),
        *(
            gap
            for gap in _gaps(cleaning)
            if sounds[_cell(gap.start_s + RINGING_S * (gap.start_s > 0)) : _cell(gap.end_s)].sum() * LEVEL_S
            > SHORTEST_S
        ),
        *(
            Event(after.start_s, after.end_s, Kind.REALIGNED, after.first_offset_s)
            for before, after in pairwise(cleaning.stretches)
            if not are_aligned(before.sightings[-1], after.sightings[0])
        ),
    ]


def merged(sightings: Iterable[Sighting], kind: Kind, bridged_s: float = BRIDGED_S) -> list[Event]:
    events: list[Event] = []
    for sighting in sorted(sightings):
        if events and sighting.start_s - events[-1].end_s <= bridged_s:
            events[-1] = events[-1]._replace(end_s=sighting.end_s)
        else:
            events.append(Event(sighting.start_s, sighting.end_s, kind, sighting.offset_s))
    return events


def mic_sounds(cleaning: Cleaning) -> Audio:
    """For each of the mic's levels: whether it is loud enough to be an echo."""
    mic, far = cleaning.survey.mic_levels, cleaning.survey.far_levels
    if not cleaning.stretches:
        return np.zeros(len(mic), bool)
    echo = min(_usual(mic), cleaning.stretches[0].gain * _usual(far))
    noise = float(np.percentile(mic[mic >= min(SILENT, mic.max())], 2))
    return mic > max(SOUND * echo, min(OVER_NOISE * noise, echo / OVER_NOISE))


def breaks_off(cleaning: Cleaning, gap: Event) -> bool:
    """Whether the far track has its gap in the middle of a sound, so that the mic surely holds echo there."""
    far, far_s = cleaning.survey.far_levels, cleaning.far.frames / cleaning.far.rate
    place = min(_cell(gap.start_s - (gap.offset_s or 0)), max(_cell(far_s) - 3, 0))
    return bool(far[place + 1 : place + 3].max(initial=0) > SOUND * _usual(far))


def _gaps(cleaning: Cleaning) -> Iterator[Event]:
    """Before, between and after the stretches. Where exactly a recorder paused shows only if the far end was heard."""
    if not cleaning.stretches:
        return
    was_paused = False
    for before, after in pairwise(cleaning.stretches):
        was_paused |= not are_aligned(before.sightings[-1], after.sightings[0])
        kind = Kind.NO_FAR_END if after.first_offset_s - before.last_offset_s > SHORTEST_S else Kind.NOT_TRACED
        yield Event(before.matched_s[1], after.matched_s[0], kind, before.last_offset_s)
    yield from (Event(stretch.start_s, stretch.end_s, Kind.UNCLEAR) for stretch in repeats(cleaning.stretches))

    mic_s, far_s = (track.frames / track.rate for track in (cleaning.mic, cleaning.far))
    first, last = cleaning.stretches[0], cleaning.stretches[-1]
    begins_s, first_heard_s = first.first_offset_s, max(first.matched_s[0], first.first_offset_s)
    if begins_s > LONGEST_DELAY_S:
        yield Event(0, first_heard_s if first_heard_s < begins_s + NEAR_END_S else begins_s, Kind.NO_FAR_END, begins_s)
    elif first.start_s > 0 or (was_paused and first_heard_s < NEAR_END_S):
        yield Event(0, first_heard_s, Kind.NOT_TRACED)
    ends_s, last_heard_s = far_s + last.last_offset_s, last.matched_s[1]
    if ends_s < mic_s - LONGEST_DELAY_S:
        start_s = last_heard_s if last_heard_s > ends_s - NEAR_END_S else ends_s
        yield Event(min(start_s, ends_s), mic_s, Kind.NO_FAR_END, last.last_offset_s)
    elif last.end_s < mic_s or (was_paused and last_heard_s > mic_s - NEAR_END_S):
        yield Event(last_heard_s, mic_s, Kind.NOT_TRACED)


def _sightings(cleaning: Cleaning, verdict: Verdict) -> Iterator[Sighting]:
    ridges = (ridge for route in cleaning.routes if route.verdict is verdict for ridge in route.ridges)
    return (sighting for ridge in ridges for sighting in ridge.sightings)


def _unmapped(cleaning: Cleaning, verdict: Verdict) -> list[Sighting]:
    """The sightings with that verdict in windows that no stretch touches."""
    count = len(cleaning.survey.mic_levels)
    is_mapped = np.zeros(count, bool)
    for stretch in cleaning.stretches:
        is_mapped[int(stretch.start_s / WINDOW_S) : int(min(stretch.end_s / WINDOW_S, count)) + 1] = True
    return [sighting for sighting in _sightings(cleaning, verdict) if not is_mapped[sighting.window]]


def _usual(levels: Floats) -> float:
    """The mean power while there is sound."""
    return float(levels[levels >= SOUND * levels.mean()].mean())


def _cell(time_s: float) -> int:
    return max(round(time_s / LEVEL_S), 0)
