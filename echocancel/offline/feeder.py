"""Run a canceller along a time map. One canceller serves all the stretches, so what it has learned is kept."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..canceller import EchoCanceller, Stats
from ..dsp.track import Cursor, Excerpts, Track
from ..limits import MAX_DELAY_MS, MAX_LATENCY_MS
from ..samples import Audio, Floats
from .ridges import Sighting
from .spectra import LEVEL_S, WINDOW_S
from .timemap import Stretch

LATENCY_MS = MAX_LATENCY_MS  # of every canceller on a recording: it sounds best, and is taken out again
BLOCK_S = 1.0  # the most that `talk_evidence` covers
LEAD_S = 0.075  # by which the far end is fed ahead of its echo; with more, a returned voice could pass for an echo
LEAD_RANGE_S = 0.045, 0.12  # drift takes a long stretch out of this, and then the far end is moved
EARLY_TAPS_S = 0.025  # that the filter needs before the echo's peak
ON_TRACK_S = 0.03  # between the canceller's delay and the map's; with more, the canceller has lost the echo
FIRST_REHEARSAL_S, REHEARSAL_S = 6, 2
REHEARSED_SIGHTINGS = 10  # the rehearsal starts at the first good one of these
GOOD = 0.2  # of the strongest
RINGING_S = 0.5
# Of far end, so that the canceller knows what is still on its way or ringing in the room. With less, a late second path
# would subtract the echo of whatever was fed before the jump.
PRE_ROLL_S = MAX_DELAY_MS / 1000 + RINGING_S
RUN_UP_S = 0.1  # of mic, after the far end has been moved
FRAME_S = 0.025  # the same before a stretch, where more would teach the last one's offset


class Step(NamedTuple):
    position: int  # in the mic, of the first frame of `out`
    mic: Floats
    out: Floats
    stats: Stats  # with the delay between the two tracks
    talk_evidence: Floats  # by hop, from half a frame after the start of `out`


class Schedule(NamedTuple):
    """What the canceller may do, for each 128 ms of the mic."""

    learns: Audio
    spares_voice: Audio

    def at(self, time_s: float) -> tuple[bool, bool]:
        cell = min(max(int(time_s / LEVEL_S), 0), len(self.learns) - 1)
        return bool(self.learns[cell]), bool(self.spares_voice[cell])


class Tracks(NamedTuple):
    """At one rate."""

    mic: Cursor | Excerpts
    far: Cursor | Excerpts

    @classmethod
    def of(cls, mic: Track, far: Track) -> "Tracks":
        return cls(Cursor(mic, lookback=2 * mic.rate), Cursor(far, lookback=6 * mic.rate))


def spans(stretches: list[Stretch], start: int, end: int, rate: int) -> list[tuple[Stretch, int, int]]:
    """Between two of the mic's frames: each stretch that rules some, with its first frame and the next one's."""
    stretches = sorted(stretches, key=lambda stretch: stretch.start_s)
    edges = [min(max(round(stretch.start_s * rate), start), end) for stretch in stretches] + [end]
    return [span for span in zip(stretches, edges, edges[1:], strict=False) if span[1] < span[2]]


class Feeder:
    """`rehearsed` has the same sound as `tracks`, and is read ahead of it."""

    def __init__(self, canceller: EchoCanceller, tracks: Tracks, rehearsed: Tracks, schedule: Schedule | None) -> None:
        self._canceller, self._rate, self._schedule = canceller, canceller.rate, schedule
        self._tracks, self._ahead = tracks, rehearsed
        self._shift = 0  # frames by which the far end is fed late
        self._far_start = self._far_end = -math.inf  # outside these, the far end is fed as silence
        self._sighted_until = 0

    def steps(self, stretches: list[Stretch], start: int, end: int) -> Iterator[Step]:
        """Between two of the mic's frames."""
        ruled, before = spans(stretches, start, end, self._rate), None
        yield from self._clean(None, start, ruled[0][1] if ruled else end)
        for stretch, first, last in ruled:
            self._rehearse(stretch, before, first, end)
            yield from self._clean(stretch, first, last)
            before = stretch

    def _rehearse(self, stretch: Stretch, last: Stretch | None, start: int, limit: int) -> None:
        """Move to the stretch's offset and learn from its first seconds of echo, so that it is clean from its start."""
        before = last.sightings[-1] if last else None
        follows_gap = stretch.start_s > (last.end_s if last else 0)
        coming = stretch.sightings_between(start / self._rate, limit / self._rate)
        usable = (one for one in coming if self._allowed((one.start_s + one.end_s) / 2)[0])
        firsts = list(islice(usable, REHEARSED_SIGHTINGS)) or coming
        good = next(one for one in firsts if one.strength >= GOOD * max(other.strength for other in firsts))
        first = min(max(self._frames(good.start_s), start), limit)
        end_s = min(first / self._rate + (REHEARSAL_S if before else FIRST_REHEARSAL_S), stretch.end_s)
        end = max(min(self._frames(end_s), limit), first)
        self._align(good, first, before, start)
        self._far_start = (stretch.start_s - stretch.first_offset_s) * self._rate if follows_gap else -math.inf
        self._far_end = (stretch.end_s - stretch.last_offset_s) * self._rate
        self._sighted_until = self._frames(stretch.sightings[-1].end_s)
        self._run_up(self._ahead, first, FRAME_S)
        for position, frames in self._blocks(first, end):
            self._feed(self._ahead, position, frames)
        self._shift -= round(1e-6 * self._canceller.stats.drift_ppm * (end - start))

    def _align(self, sighting: Sighting, position: int, before: Sighting | None, now: int) -> None:
        """Jump by the difference of two sightings, which leaves the learned path in place to the sample."""
        stats = self._canceller.stats

        def offset_s(known: Sighting, frame: int) -> float:
            return known.offset_s + 1e-6 * stats.drift_ppm * (frame / self._rate - (known.start_s + known.end_s) / 2)

        if before and stats.delay_ms is not None:
            lead_s = offset_s(before, now) - self._shift / self._rate
            if abs(lead_s - stats.delay_ms / 1000) < ON_TRACK_S:
                self._shift = self._frames(offset_s(sighting, position) - lead_s)
                self._canceller.shift_delay(0)  # which clears its search
                return
        self._shift = self._frames(offset_s(sighting, position) - LEAD_S)
        self._canceller.shift_delay(-10 * self._rate)  # to zero, from wherever it is
        self._canceller.shift_delay(self._frames(LEAD_S - EARLY_TAPS_S))

    def _clean(self, stretch: Stretch | None, start: int, end: int) -> Iterator[Step]:
        canceller, latency = self._canceller, self._canceller.latency
        if start == end:
            return
        self._run_up(self._tracks, start, FRAME_S)
        for position, frames in self._blocks(start, end + latency):
            if stretch and position - self._shift < self._far_end:
                self._recentre(stretch.offset_at(int(position / self._rate / WINDOW_S)), position)
            out = self._feed(self._tracks, position, frames)[max(start + latency - position, 0) :]
            stats = canceller.stats
            delay_ms = None if stats.delay_ms is None else stats.delay_ms + 1000 * self._shift / self._rate
            whole = stats._replace(delay_ms=delay_ms if position - self._shift < self._far_end else None)
            first = max(position - latency, start)
            yield Step(first, self._tracks.mic.read(first, len(out)), out, whole, canceller.talk_evidence(len(out)))

    def _recentre(self, offset_s: float, position: int) -> None:
        """The map says where, and not the canceller, which can then never lose the echo from its range."""
        lead_s = offset_s - self._shift / self._rate
        if not LEAD_RANGE_S[0] < lead_s < LEAD_RANGE_S[1]:
            change = self._frames(lead_s - LEAD_S)
            self._shift += change
            self._canceller.shift_delay(-change)
            self._run_up(self._tracks, position, RUN_UP_S)

    def _run_up(self, tracks: Tracks, position: int, mic_s: float) -> None:
        """Play what leads up to `position`. A canceller learns nothing while its mic is muted."""
        heard, frames = self._frames(mic_s), self._frames(PRE_ROLL_S + mic_s)
        mic = np.pad(tracks.mic.read(position - heard, heard), ((frames - heard, 0), (0, 0)))
        self._canceller.advise(frozen=True)
        self._canceller.process(mic, self._played(tracks, position - frames, frames))

    def _feed(self, tracks: Tracks, position: int, frames: int) -> Floats:
        learns, spares_voice = self._allowed((position + frames / 2) / self._rate)
        self._canceller.advise(frozen=not learns, spare_voice=spares_voice, expect_echo=position < self._sighted_until)
        return self._canceller.process(tracks.mic.read(position, frames), self._played(tracks, position, frames))

    def _played(self, tracks: Tracks, position: int, frames: int) -> Floats:
        played = np.zeros((frames, self._canceller.far_channels), np.float32)
        start = position - self._shift
        first, end = (int(min(max(limit - start, 0), frames)) for limit in (self._far_start, self._far_end))
        if first < end:
            played[first:end] = tracks.far.read(start + first, end - first)
        return played

    def _blocks(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """(position, frames). A block also ends where the schedule changes."""
        cell_frames, position = LEVEL_S * self._rate, start
        while position < end:
            stop = min(position + self._frames(BLOCK_S), end)
            if self._schedule:
                allowed = self._allowed(position / self._rate)
                cells = range(int(position / cell_frames) + 1, math.ceil(stop / cell_frames))
                changes = (cell for cell in cells if self._allowed((cell + 0.5) * LEVEL_S) != allowed)
                stop = next((max(math.ceil(cell * cell_frames), position + 1) for cell in changes), stop)
            yield position, stop - position
            position = stop

    def _allowed(self, time_s: float) -> tuple[bool, bool]:
        return self._schedule.at(time_s) if self._schedule else (True, False)

    def _frames(self, seconds: float) -> int:
        return round(seconds * self._rate)
