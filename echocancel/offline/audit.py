"""Sum up a cleaning from the audio that it gives, over the whole recording."""

from array import array
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..dsp.stft import hop_length
from ..dsp.track import Track
from ..samples import Audio, Floats, decibels
from .cleaning import Cleaning
from .direction import is_duplicate
from .events import breaks_off, map_events, merged, mic_sounds
from .feeder import Step
from .leaks import REMOVED, LeakFinder
from .ridges import Sighting
from .routes import Verdict
from .spectra import LEVEL_S, SILENT, WINDOW_S
from .summary import Event, Kind, Summary
from .turns import widened

TALKS = 0.1  # the canceller's evidence of a local voice
TALK_MARGIN = 2  # levels either side of it, for the weak ends of words
DUE_MARGIN = 2  # by which an echo may exceed what the map expects
LEAST_LEFT = 1e-10  # digital silence has no level
LEAST_S = 0.3  # of echo, on which a figure may rest
TRACEABLE = 20  # an echo that is never sighted this strongly could be left without the output showing it
FIRST_DELAYS = 3  # of the canceller's, whose median is reported
SILENT_POWER = 1e-10


class Audit:
    """Read all of `out`, and then ask for the `summary`."""

    def __init__(self, cleaning: Cleaning) -> None:
        self._cleaning, self._cell, self._hop = cleaning, LEVEL_S * cleaning.mic.rate, hop_length(cleaning.mic.rate)

    def out(self) -> Track:
        return replace(self._cleaning.mic, blocks=self._blocks)

    def _blocks(self) -> Iterator[Floats]:
        cleaning = self._cleaning
        self._leaks = LeakFinder(cleaning)
        self._heard, self._left, self._talk = np.zeros((3, len(cleaning.survey.mic_levels)), np.float32)
        self._delays_ms, self._drifts_ppm = list[float](), array("f")
        for step in cleaning.steps():
            if len(step.out):
                self._take(step)
                yield step.out
        self._leaks.finish()

    def _take(self, step: Step) -> None:
        position, mic, out, stats, evidence = step
        self._leaks.hear(mic, out)
        cells = np.arange(int(position / self._cell), int((position + len(out) - 1) / self._cell) + 1)
        cells = cells.clip(max=len(self._heard) - 1)
        starts = np.ceil(cells * self._cell - position).astype(int).clip(0, len(out) - 1)
        for energies, audio in (self._heard, mic), (self._left, out):
            energies[cells] += np.add.reduceat(np.square(audio).ravel(), starts * audio.shape[1])
        talk = np.maximum.reduceat(np.append(evidence, 0), starts // self._hop)
        self._talk[cells] = np.maximum(self._talk[cells], talk)
        if stats.delay_ms is not None:
            self._drifts_ppm.append(stats.drift_ppm)
            self._delays_ms += [stats.delay_ms] * (len(self._delays_ms) < FIRST_DELAYS)

    def summary(self, mic_name: str = "the mic", far_name: str = "the far end") -> Summary:
        cleaning, seconds = self._cleaning, self._cleaning.mic.frames / self._cleaning.mic.rate
        events = map_events(cleaning)
        if not cleaning.stretches:
            return Summary(seconds, None, None, None, _tidied(events, seconds), self._why_no_echo(mic_name, far_name))
        due = self._echo_due()
        events += merged(self._leaks.leaks, Kind.ECHO_LEFT) + merged(self._untraceable(due > 0), Kind.UNCLEAR)
        events = _tidied(events, seconds)
        return Summary(
            seconds,
            delay_ms=float(np.median(self._delays_ms or 1000 * cleaning.stretches[0].first_offset_s)),
            drift_ppm=float(np.median(self._drifts_ppm)) if self._drifts_ppm else None,
            erle_db=self._erle_db(due, events),
            events=events,
            fault=None,
        )

    def _echo_due(self) -> Audio:
        """For each of the mic's levels, the echo's power by the map. It is zero where the far end is silent."""
        survey, due = self._cleaning.survey, np.zeros(len(self._heard))
        far = np.append(survey.far_levels * survey.far_plays, 0)
        for stretch in self._cleaning.stretches:
            cells = stretch.cells(len(due))
            due[cells] = stretch.gain * far[stretch.far_cells(cells).clip(-1, len(far) - 1)]
        return due

    def _erle_db(self, due: Audio, events: list[Event]) -> float | None:
        """Echo that is left counts too, even though the canceller took it for a voice."""
        shares = 1.0 * ((due > 0) & ~widened(self._talk > TALKS, TALK_MARGIN))  # of the mic's energy that is echo
        at_most = np.minimum(DUE_MARGIN * due / (self._cleaning.survey.mic_levels + SILENT), 1)
        for event in events:
            cells = slice(round(event.start_s / LEVEL_S), round(event.end_s / LEVEL_S))
            if event.kind is Kind.NO_FAR_END and breaks_off(self._cleaning, event):
                shares[cells] = 1
            elif event.kind in (Kind.ECHO_LEFT, Kind.UNCLEAR):
                shares[cells] = np.maximum(shares[cells], at_most[cells] if due[cells].any() else 1)
        echo = shares * self._heard
        if np.count_nonzero(echo) * LEVEL_S < LEAST_S:
            return None
        left = np.maximum(self._left - (1 - shares) * self._heard, 0) * (
            shares > 0
        )  # any voice in the mic is in the output too
        return float(decibels(echo.sum() / (left.sum() + LEAST_LEFT * echo.sum())))

    def _untraceable(self, plays: Audio) -> list[Sighting]:
        """A mic that was processed has an echo that hardly matches. All that it keeps under the far end is suspect."""
        routes = [route for route in self._cleaning.routes if route.verdict is Verdict.ECHO]
        strengths = [one.strength for route in routes for ridge in route.ridges for one in ridge.sightings]
        if not strengths or max(strengths) > TRACEABLE:
            return []
        is_kept = plays & (self._left > REMOVED * self._heard) & mic_sounds(self._cleaning)
        windows = np.unique((np.flatnonzero(is_kept) * LEVEL_S / WINDOW_S).astype(int))
        return [Sighting(window * WINDOW_S, 0, 0) for window in windows.tolist()]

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
            leads = "; as the mic leads, the inputs look swapped" * (-1 < main.ridges[0].sightings[0].offset_s < 0)
            return f"nothing was removed: {mic} and {far} hold the same sound, and either could be the copy{leads}"
        return (
            f"nothing was removed: {far} holds a copy of {mic}, and not the other way round. "
            "That is a returned voice, or the inputs look swapped; the mic comes first"
        )


def _tidied(events: list[Event], seconds: float) -> list[Event]:
    inside = (event._replace(end_s=min(event.end_s, seconds)) for event in events if event.start_s < seconds)
    return sorted(inside, key=lambda event: event[:2])
