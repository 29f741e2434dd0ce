"""Sum up a cleaning from the audio that it gives, over the whole recording."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..framing import hop_length
from ..samples import Audio, Floats, decibels
from ..track import Cursor, Track
from .cleaning import Cleaning
from .direction import is_duplicate
from .routes import Verdict
from .far_gaps import far_gaps
from .leaks import LeakFinder
from .ridges import Sighting
from .spectra import LEVEL_S, WINDOW_S
from .summary import Event, Kind, Summary
from .timemap import are_aligned
from .turns import widened

TALKS = 0.1  # the canceller's evidence of a local voice
TALK_MARGIN = 2  # levels either side of it, for the weak ends of words
PLAYS = 1e-3  # of the far end's loud level
LEAST_S = 0.3  # of echo, on which a figure may rest
BRIDGED_S, BRIDGED_VOICE_S = 2 * WINDOW_S, 30  # pauses that do not split an event
SILENT_POWER = 1e-10


class Audit:
    """Read all of `out`, and then ask for the `summary`."""

    def __init__(self, cleaning: Cleaning) -> None:
        self._cleaning, self._cell = cleaning, LEVEL_S * cleaning.mic.rate

    def out(self) -> Track:
        return replace(self._cleaning.mic, blocks=self._blocks)

    def _blocks(self) -> Iterator[Floats]:
        cleaning, hop = self._cleaning, hop_length(self._cleaning.mic.rate)
        mic, self._leaks = Cursor(cleaning.mic), LeakFinder(cleaning)
        self._heard, self._left, self._talk = np.zeros((3, int(cleaning.mic.frames / self._cell) + 2), np.float32)
        self._delays_ms, self._drifts_ppm = array("d"), array("f")
        for position, out, stats, evidence in cleaning.steps():
            heard = mic.read(position, len(out))
            self._leaks.hear(heard, out)
            cells = np.arange(int(position / self._cell), int((position + len(out) - 1) / self._cell) + 1)
            starts = np.maximum(np.ceil(cells * self._cell).astype(int) - position, 0)
            for sums, audio in (self._heard, heard), (self._left, out):
                sums[cells] += np.add.reduceat(np.square(audio).ravel(), starts * audio.shape[1]) if len(out) else 0
            if len(evidence):
                talk = np.maximum.reduceat(evidence, np.minimum(starts // hop, len(evidence) - 1))
                self._talk[cells] = np.maximum(self._talk[cells], talk)
            if stats.delay_ms is not None:
                self._drifts_ppm.append(stats.drift_ppm)
                self._delays_ms.extend([stats.delay_ms] * (len(self._delays_ms) < 3))
            yield out
        self._leaks.finish()

    def summary(self, mic_name: str = "the mic", far_name: str = "the far end") -> Summary:
        cleaning, stretches = self._cleaning, self._cleaning.stretches
        seconds = cleaning.mic.frames / cleaning.mic.rate
        left, gaps = _merged(self._leaks.leaks + self._unmapped(Verdict.ECHO), Kind.ECHO_LEFT), far_gaps(cleaning)
        voices = (s for r in cleaning.routes if r.verdict is Verdict.RETURNED_VOICE for g in r.ridges for s in g.sightings)
        events = [
            *left,
            *(gap.event for gap in gaps),
            *_merged(self._unmapped(Verdict.UNDECIDED), Kind.UNDECIDED),
            *_merged(voices, Kind.RETURNED_VOICE, BRIDGED_VOICE_S),
            *(
                Event(after.start_s, after.end_s, Kind.REALIGNED, after.first_offset_s)
                for before, after in pairwise(stretches)
                if not are_aligned(before.sightings[-1], after.sightings[0])
            ),
        ]
        events = sorted((event._replace(end_s=min(event.end_s, seconds)) for event in events), key=lambda e: e[:2])
        if not stretches:
            return Summary(seconds, None, None, None, events, self._why_no_echo(mic_name, far_name))
        delay_ms = float(np.median(self._delays_ms)) if self._delays_ms else 1000 * stretches[0].first_offset_s
        drift_ppm = float(np.median(self._drifts_ppm)) if self._drifts_ppm else None
        erle_db = self._erle_db(left + [gap.event for gap in gaps if gap.cuts_sound])
        return Summary(seconds, delay_ms, drift_ppm, erle_db, events, None)

    def _erle_db(self, left: list[Event]) -> float | None:
        """Left echo counts in full, even though the canceller took it for a voice."""
        far, counted = self._cleaning.survey.far_levels, np.zeros(len(self._heard), bool)
        plays = np.append(far > PLAYS * np.percentile(far, 99), False)
        for stretch in self._cleaning.stretches:
            cells = stretch.cells(len(counted))
            counted[cells] = plays[stretch.far_cells(cells).clip(-1, len(far))]
        counted &= ~widened(self._talk > TALKS, TALK_MARGIN)
        for event in left:
            counted[round(event.start_s / LEVEL_S) : round(event.end_s / LEVEL_S)] = True
        heard, kept = (energies[counted].sum(dtype=float) for energies in (self._heard, self._left))
        return float(decibels(heard / (kept + 1e-10 * heard))) if heard and counted.sum() * LEVEL_S > LEAST_S else None

    def _unmapped(self, verdict: Verdict) -> list[Sighting]:
        """The sightings with that verdict in windows that no stretch touches."""
        is_mapped = np.zeros(len(self._cleaning.survey.mic_levels), bool)
        for stretch in self._cleaning.stretches:
            is_mapped[int(stretch.start_s / WINDOW_S) : int(min(stretch.end_s / WINDOW_S, len(is_mapped))) + 1] = True
        ridges = (ridge for route in self._cleaning.routes if route.verdict is verdict for ridge in route.ridges)
        return [sighting for ridge in ridges for sighting in ridge.sightings if not is_mapped[sighting.window]]

    def _why_no_echo(self, mic: str, far: str) -> str:
        survey, routes = self._cleaning.survey, self._cleaning.routes
        for name, levels in (mic, survey.mic_levels), (far, survey.far_levels):
            if levels.max(initial=0) < SILENT_POWER:
                return f"{name} is silent, so there was no echo to remove"
        if not routes:
            return f"no echo of {far} was found in {mic}, so none was removed"
        main = max(routes, key=lambda route: route.whole.weight)
        if is_duplicate(main):
            return f"{mic} and {far} look identical, so nothing was removed"
        if main.verdict is Verdict.UNDECIDED:
            return f"{mic} and {far} hold the same sound, but it is not clear which is the copy, so nothing was removed"
        return (
            f"nothing was removed: {far} holds a copy of {mic}, and not the other way round. "
            "That is a returned voice, or the inputs look swapped; the mic comes first"
        )


def _merged(sightings: Iterable[Sighting], kind: Kind, bridged_s: float = BRIDGED_S) -> list[Event]:
    events: list[Event] = []
    for sighting in sorted(sightings):
        if events and sighting.start_s - events[-1].end_s <= bridged_s:
            events[-1] = events[-1]._replace(end_s=sighting.end_s)
        else:
            events.append(Event(sighting.start_s, sighting.end_s, kind, sighting.offset_s))
    return events
