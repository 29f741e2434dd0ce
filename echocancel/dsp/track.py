"""A long signal that is read in order, a block at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np
import soxr

from ..samples import Audio, Floats, columns, to_floats, without_faults

BLOCK_FRAMES = 1 << 15
OUT_OF_PHASE = -0.7  # a correlation between two channels

Item = TypeVar("Item")


@dataclass(frozen=True)
class Track:
    blocks: Callable[[], Iterator[Floats]]  # each call starts again; (frames, channels), all finite
    rate: int
    frames: int
    channels: int

    @classmethod
    def of(cls, audio: Audio, rate: int) -> "Track":
        audio = columns(audio)

        def blocks() -> Iterator[Floats]:
            for start in range(0, len(audio), BLOCK_FRAMES):
                yield without_faults(to_floats(audio[start : start + BLOCK_FRAMES]))

        return cls(blocks, rate, *audio.shape)

    def mono(self) -> "Track":
        """The mean of the channels. One that is out of phase with the first is inverted, or the two would cancel."""

        def blocks() -> Iterator[Floats]:
            products = np.zeros((self.channels, self.channels))
            for block in self.blocks():
                products += block.T @ block
                is_inverted = products[0] < OUT_OF_PHASE * np.sqrt(products[0, 0] * products.diagonal())
                yield block @ (np.where(is_inverted, -1, 1) / self.channels).astype(np.float32)[:, None]

        return self if self.channels == 1 else Track(blocks, self.rate, self.frames, 1)

    def at_rate(self, rate: int) -> "Track":
        def blocks() -> Iterator[Floats]:
            stream = soxr.ResampleStream(self.rate, rate, self.channels)
            yield from map(stream.resample_chunk, map(np.ascontiguousarray, self.blocks()))
            yield stream.resample_chunk(np.zeros((0, self.channels), np.float32), last=True)

        return self if rate == self.rate else Track(blocks, rate, round(self.frames * rate / self.rate), self.channels)

    def channel(self, index: int) -> "Track":
        return Track(lambda: (block[:, index : index + 1] for block in self.blocks()), self.rate, self.frames, 1)

    def with_progress(self, report: Callable[[int], None]) -> "Track":
        """The same track, which reports the frames of each block that is read."""

        def blocks() -> Iterator[Floats]:
            for block in self.blocks():
                yield block
                report(len(block))

        return replace(self, blocks=blocks)

    def read(self) -> Floats:
        """The whole signal."""
        return np.concatenate([np.zeros((0, self.channels), np.float32), *self.blocks()])


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """For a generator, which may be closed by the garbage collector. To wait for a thread there could hang for ever."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def ahead(items: Iterator[Item], batch: int = 8) -> Iterator[Item]:
    """The same items, made on another thread while the last ones are used."""
    with threads(1) as thread:
        coming: Future[list[Item]] = thread.submit(list, islice(items, batch))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, batch))
            yield from ready


class Cursor:
    """Reads any stretch of a track, with silence beyond its ends.

    A read that starts more than `lookback` frames before an earlier one is slow: the track is begun again.
    """

    def __init__(self, track: Track, lookback: int = 0) -> None:
        self._track, self._lookback, self.channels = track, lookback, track.channels
        self._begin()

    def _begin(self) -> None:
        self._blocks, self._end = self._track.blocks(), 0
        self._kept: list[tuple[int, Floats]] = []

    def read(self, start: int, frames: int) -> Floats:
        stop, oldest = start + frames, start - self._lookback
        if stop > 0 and max(start, 0) < (self._kept[0][0] if self._kept else min(self._end, self._track.frames)):
            self._begin()
        self._kept = [(at, block) for at, block in self._kept if at + len(block) > oldest]
        while self._end < stop and (block := next(self._blocks, None)) is not None:
            if self._end + len(block) > oldest:
                self._kept.append((self._end, block))
            self._end += len(block)
        return _gather(self._kept, start, frames, self.channels)


class Excerpts:
    """Some spans of a track, each from its first frame to its end, read now and kept. All else is silence."""

    def __init__(self, cursor: Cursor, spans: list[tuple[int, int]]) -> None:
        joined: list[tuple[int, int]] = []
        for first, end in sorted(spans):
            if joined and first <= joined[-1][1]:
                first, end = joined[-1][0], max(joined.pop()[1], end)
            joined.append((first, end))
        self._kept = [(at, np.empty((end - at, cursor.channels), np.float32)) for at, end in joined]
        self._channels = cursor.channels
        for at, block in self._kept:
            for done in range(0, len(block), BLOCK_FRAMES):  # or the cursor would hold the whole span too
                block[done : done + BLOCK_FRAMES] = cursor.read(at + done, min(BLOCK_FRAMES, len(block) - done))

    def read(self, start: int, frames: int) -> Floats:
        """The result may be a view, and must not be changed."""
        for at, block in self._kept:
            if at <= start and start + frames <= at + len(block):
                return block[start - at :][:frames]
        return _gather(self._kept, start, frames, self._channels)


def _gather(blocks: list[tuple[int, Floats]], start: int, frames: int, channels: int) -> Floats:
    stretch = np.zeros((frames, channels), np.float32)
    for at, block in blocks:
        first, last = max(at, start), min(at + len(block), start + frames)
        if first < last:
            stretch[first - start : last - start] = block[first - at : last - at]
    return stretch
