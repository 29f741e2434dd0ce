"""A loudspeaker and a mic that does not hear it, for programs."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from typing import Any, Self

from ..dsp import ring
from ..dsp.audio_queue import AudioQueue
from ..errors import EchoCancelError
from ..limits import check_rate
from ..samples import Audio, Floats
from .callback import JOURNAL_OUT
from .devices import Choice
from .engine import TICK_S, Engine, Status
from .speaker import SpeakerRig

AHEAD_S = 2  # of the queue, kept ready for the callback
PATIENCE_S = 10  # enough to plug a headset back in
UNREAD_S = 60  # older cleaned audio is dropped
TOP_UP_FRAMES = 4096  # moved to the callback's ring in one call, which holds the GIL


class LiveCanceller:
    """Plays what it is given, and gives the mic without it, as mono float32 at `read_rate`. Use it in a `with`.

    Devices are a number or part of a name, and run at their own rate unless there is a `device_rate`.
    `record` is a new folder for a session. A device that goes is waited for, and `patience_s` later that is an error.
    The other options are `EchoCanceller`'s. Any thread may call it.
    """

    def __init__(
        self,
        read_rate: int = 16000,
        *,
        input_device: Choice = None,
        output_device: Choice = None,
        device_rate: int | None = None,
        far_channels: int = 1,
        record: str | Path | None = None,
        patience_s: float = PATIENCE_S,
        **options: Any,
    ) -> None:
        self.read_rate = check_rate(read_rate)
        if far_channels not in (1, 2):
            raise EchoCancelError(f"far_channels is {far_channels}; live it must be 1 or 2")
        _check_patience(patience_s)
        rig = SpeakerRig(input_device, output_device, device_rate, far_channels)
        self.engine = Engine(rig, None if record is None else Path(record), self._serve, patience_s, **options)
        self._to_play, self._to_read = AudioQueue(self.engine.rate, far_channels), AudioQueue(self.read_rate, 1)
        self._play_lock, self._read_lock = threading.Lock(), threading.Lock()
        self._streams, self._phase = ExitStack(), "new"

    def __enter__(self) -> Self:
        if self._phase != "new":
            raise EchoCancelError("a LiveCanceller opens only once; make a new one")
        self._streams.enter_context(self.engine.running())
        self._phase = "open"
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._phase = "closed"
        self._streams.close()
        if kind is None:
            self.engine.check()

    def play(self, audio: Audio, rate: int) -> None:
        """Queue audio behind what is already queued, and return at once."""
        self.engine.check()
        with self._play_lock:
            self._to_play.put(audio, rate)
            self._top_up()

    def interrupt(self) -> float:
        """Drop all that has not been played, and return how many seconds that was."""
        with self._play_lock:
            dropped_s, marks = self.queued_s, self.engine.state.far_ring.marks[0]
            marks.position = marks.written
            self._to_play.clear()
        return dropped_s

    @property
    def queued_s(self) -> float:
        return (self._to_play.frames + ring.ready(self.engine.state.far_ring)) / self.engine.rate

    @property
    def near_talks(self) -> bool:
        """As `EchoCanceller`'s, of the mic as it is now, however far behind the reader is."""
        return self.engine.canceller.near_talks

    @property
    def status(self) -> Status:
        return self.engine.status

    def read(self, frames: int | None = None) -> Floats:
        """Wait for the next so many cleaned frames, by default 10 ms. Once closed, it gives the rest and then none."""
        while (block := self._take(frames)) is None:
            time.sleep(TICK_S / 2)
        return block

    async def read_async(self, frames: int | None = None) -> Floats:
        """Like `read`. Cancelling it loses nothing."""
        await asyncio.sleep(0)
        while (block := self._take(frames)) is None:
            await asyncio.sleep(TICK_S / 2)
        return block

    def __iter__(self) -> Iterator[Floats]:
        while len(block := self.read()):
            yield block

    async def __aiter__(self) -> AsyncIterator[Floats]:
        while len(block := await self.read_async()):
            yield block

    def _take(self, frames: int | None) -> Floats | None:
        frames = self.read_rate // 100 if frames is None else frames
        if self._phase == "new":
            raise EchoCancelError("a LiveCanceller must be opened by `with` before it is read")
        if not 0 < frames <= UNREAD_S * self.read_rate:
            raise EchoCancelError(f"cannot read {frames} frames; read from 1 frame to {UNREAD_S} s at a time")
        with self._read_lock:
            if self._to_read.frames >= frames or self._phase == "closed":
                return self._to_read.take(min(frames, self._to_read.frames))[:, 0]
        self.engine.check()
        return None

    def _serve(self, entries: Floats) -> None:
        with self._read_lock:
            self._to_read.put(entries[:, JOURNAL_OUT], self.engine.rate)
            self._to_read.take(max(self._to_read.frames - UNREAD_S * self.read_rate, 0))
        if self._play_lock.acquire(blocking=False):  # a long burst is being queued, which then tops up by itself
            try:
                self._top_up()
            finally:
                self._play_lock.release()

    def _top_up(self) -> None:
        queued = self.engine.state.far_ring
        while (
            frames := min(self._to_play.frames, AHEAD_S * self.engine.rate - int(ring.ready(queued)), TOP_UP_FRAMES)
        ) > 0:
            ring.compiled()[0](queued, self._to_play.take(frames), 0.0)


def _check_patience(patience_s: object) -> None:
    if not (isinstance(patience_s, Real) and float(patience_s) >= 0):
        raise EchoCancelError(f"patience_s is {patience_s!r}; it must be a number of seconds, from 0 up")
