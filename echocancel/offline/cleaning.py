"""Clean a whole recording. With all of it in hand, the canceller can align and converge before it starts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from ..canceller import EchoCanceller, Stats
from ..framing import OVERLAP, hop_length
from ..limits import check_rate
from ..samples import Audio, Floats, check_audio, decibels, from_floats
from ..track import Cursor, Track
from .offset import find_offset

BLOCK_S = 0.5
WARM_UP_S = 6
LEAD_S = 0.25  # the far end is fed this far ahead of its echo, which leaves the delay room to fall
LEAD_RANGE_S = 0.12, 0.7  # drift takes a long recording out of this, and then the far end is moved
PRE_ROLL_S = 1.0  # of far end, so that the canceller knows what is still ringing in the room
RUN_UP_S = 0.1  # of mic, after the far end has been moved


def cancel(mic: Audio, far: Audio, rate: int, **options: Any) -> Audio:
    """Remove the echo of `far` from `mic`, and return audio of the mic's shape and type, aligned with it.

    The two may differ in length and channels, and may have been started up to 30 s apart.
    The options are `EchoCanceller`'s.
    """
    mic, far, rate = np.asarray(mic), np.asarray(far), check_rate(rate)
    check_audio(mic, "mic")
    check_audio(far, "far")
    out, done = np.empty(mic.shape, mic.dtype), 0
    for block in Cleaning(Track.of(mic, rate), Track.of(far, rate), **options).blocks():
        out[done : done + len(block)] = from_floats(block, mic.dtype).reshape(-1, *mic.shape[1:])
        done += len(block)
    return out


class _Feeder:
    """Feeds a canceller from two tracks, with the far end `shift` frames late."""

    def __init__(self, canceller: EchoCanceller, mic: Track, far: Track, shift: int) -> None:
        self.canceller, self.shift, self.rate = canceller, shift, mic.rate
        self.mic, self.far = Cursor(mic, lookback=2 * mic.rate), Cursor(far, lookback=3 * mic.rate)

    def pre_roll(self, position: int) -> None:
        """Play the far end up to `position`. A canceller learns nothing while its mic is muted."""
        frames = round(PRE_ROLL_S * self.rate)
        muted = np.zeros_like(self.mic.read(position, frames))
        self.canceller.process(muted, self.far.read(position - frames - self.shift, frames))

    def feed(self, position: int, frames: int) -> tuple[Floats, Floats]:
        mic = self.mic.read(position, frames)
        return mic, self.canceller.process(mic, self.far.read(position - self.shift, frames))

    def recentre(self, position: int, delay_ms: float | None) -> None:
        if delay_ms is not None and not LEAD_RANGE_S[0] < delay_ms / 1000 < LEAD_RANGE_S[1]:
            change, run_up = round((delay_ms / 1000 - LEAD_S) * self.rate), round(RUN_UP_S * self.rate)
            self.shift += change
            self.canceller.shift_delay(-change)
            self.pre_roll(position - run_up)
            self.feed(position - run_up, run_up)


class Cleaning:
    """One pass over a recording: read `blocks`, then `stats` for what was found."""

    def __init__(self, mic: Track, far: Track, **options: Any) -> None:
        self.mic, self.far = mic, far.at_rate(mic.rate)
        self._new_canceller: Callable[..., EchoCanceller] = partial(
            EchoCanceller, mic.rate, **{"far_channels": far.channels, **options}
        )
        self._canceller = self._new_canceller()
        self.frame_length = OVERLAP * hop_length(mic.rate)
        self.block_frames = self.frame_length * round(BLOCK_S * mic.rate / self.frame_length)
        self.offset = find_offset(mic, far)
        self.history: list[Stats] = []  # for each block
        self.talk_evidence: list[Floats] = []  # for each block, by hop

    def blocks(self) -> Iterator[Floats]:
        rate, canceller, shift = self.mic.rate, self._canceller, 0
        if self.offset:
            start_s = self.offset.first_echo_s
            shift, _ = _warm_up(canceller, self.mic, self.far, self.offset.delay_s, start_s)
            shift -= round(canceller.stats.drift_ppm * 1e-6 * (start_s + WARM_UP_S) * rate)
        feeder = _Feeder(canceller, self.mic, self.far, shift)
        feeder.pre_roll(0)
        block, end = self.block_frames, self.mic.frames + canceller.latency
        stats = canceller.stats
        for position in range(0, end, block):
            feeder.recentre(position, stats.delay_ms)
            _, out = feeder.feed(position, min(block, end - position))
            stats = canceller.stats
            whole_delay_ms = None if stats.delay_ms is None else stats.delay_ms + 1000 * feeder.shift / rate
            self.history.append(stats._replace(delay_ms=whole_delay_ms))
            self.talk_evidence.append(canceller.talk_evidence(len(out)))
            yield out[max(canceller.latency - position, 0) :]

    def out(self) -> Track:
        return replace(self.mic, blocks=self.blocks)

    @property
    def stats(self) -> Stats:
        """The medians, over the part of the recording in which an echo was found."""
        found = [stats for stats in self.history if stats.echo_found]
        if not found:
            return self._canceller.stats
        delays_ms, drifts_ppm, erles_db, _ = zip(*found, strict=True)
        known_db = [erle_db for erle_db in erles_db if erle_db is not None]
        return Stats(median(delays_ms), median(drifts_ppm), median(known_db) if known_db else None, echo_found=True)

    def doubt(self, mic_name: str, far_name: str) -> str | None:
        """What looks wrong with the inputs, if anything does."""
        mic, far = f"the mic ({mic_name})", f"the far end ({far_name})"
        if self.offset and self.offset.likeness > 0.995 and abs(self.offset.delay_s) < 0.005:
            return f"{mic} and {far} look identical, so little or nothing is left"
        if self.looks_swapped():
            return f"the inputs look swapped: {far} seems to hold an echo of {mic}; MIC comes first"
        if self.stats.echo_found:
            return None
        for name, track in (mic, self.mic), (far, self.far):
            if all(abs(block).max(initial=0) < 1e-4 for block in track.blocks()):
                return f"{name} is silent, so there was no echo to remove"
        return f"no echo of {far} was found in {mic}"

    def looks_swapped(self) -> bool:
        """A room turns the far end into its echo, and a short filter cannot turn the echo back as well."""
        if not self.offset:
            return False
        mic, far, (delay_s, start_s, _) = self.mic.mono(), self.far.mono(), self.offset
        linear = partial(EchoCanceller, mic.rate, suppress=False)
        _, forward_db = _warm_up(linear(), mic, far, delay_s, start_s)
        _, backward_db = _warm_up(linear(), far, mic, -delay_s, start_s - delay_s)
        # Where the two are close, an "echo" that comes just before its source settles it.
        return backward_db > forward_db + (-3 if -1 < delay_s < 0 else 3)


def _warm_up(canceller: EchoCanceller, mic: Track, far: Track, delay_s: float, start_s: float) -> tuple[int, float]:
    """Let a canceller learn from a few seconds. Return the far end's shift, and the ERLE of the best moments."""
    rate = mic.rate
    feeder, start = _Feeder(canceller, mic, far, round((delay_s - LEAD_S) * rate)), round((start_s - RUN_UP_S) * rate)
    canceller.shift_delay(round((LEAD_S - 0.025) * rate))  # the filter also needs a little before the peak
    feeder.pre_roll(start)
    block = round(BLOCK_S * rate)
    erles_db = []
    for position in range(start, start + WARM_UP_S * rate, block):
        heard, out = feeder.feed(position, block)
        erles_db.append(
            decibels(np.sum(heard[: block - canceller.latency] ** 2) / (np.sum(out[canceller.latency :] ** 2) + 1e-20))
        )
    return feeder.shift, float(np.percentile(erles_db, 80))
