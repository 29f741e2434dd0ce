"""What the adapters share: a canceller that is given both directions of a call as they come, on an event loop."""

import asyncio
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from ..canceller import EchoCanceller, Stats
from ..errors import EchoCancelError
from ..limits import MIN_RATE, check_rate
from ..samples import Pcm, from_pcm
from .hold import Hold
from .timing import ECHO_S, MicClock, Playout

SLACK_S = 0.1  # how early the far end may be fed, rather than break it in mid-sound
HOLD_S = 0.35  # the canceller takes up to about this long to tell a new echo
NO_STATS = Stats(None, 0.0, None, False)

_builder = ThreadPoolExecutor(1, "echocancel")


class Duplex:
    """`options` are `EchoCanceller`'s. Audio is 16-bit PCM. `hold_s` is how long a sound that may be a new echo waits.

    The canceller is made on a thread. Until it is ready, the mic is silenced while it may hold an echo, and is
    untouched otherwise.
    """

    def __init__(self, hold_s: float = HOLD_S, **options: Any) -> None:
        if not 0 <= hold_s <= ECHO_S:
            raise EchoCancelError(f"hold_s is {hold_s}; it must be from 0 to {ECHO_S:g}")
        self._hold_s, self._hold = hold_s, Hold(hold_s, lambda: self.stats)
        self._options, self._playout, self._clock = options, Playout(), MicClock()
        self._canceller: EchoCanceller | None = None
        self._format = 0, 0  # the mic's rate and channels, which its first block shows
        self._building: Future[EchoCanceller] = _builder.submit(self._build, MIN_RATE, 1)  # loads the engine
        self._fed_s = 0.0  # the end of the last piece that the canceller was given

    async def ready(self) -> None:
        """Wait until the engine is compiled and loaded. A bad option raises here."""
        await asyncio.shield(asyncio.wrap_future(self._building))

    @property
    def near_talks(self) -> bool:
        """The caller is talking, and it is not the bot's echo."""
        return self._canceller is not None and self._canceller.near_talks

    @property
    def stats(self) -> Stats:
        return self._canceller.stats if self._canceller else NO_STATS

    def play(self, pcm: Pcm, rate: int, channels: int = 1, is_interruptible: bool = True) -> None:
        """This was just handed to the loudspeaker, to follow what it already has."""
        samples = from_pcm(bytes(pcm), channels, "far")
        mono = samples if channels == 1 else samples.mean(axis=1).astype(np.int16)
        self._playout.play(mono, check_rate(rate), is_interruptible, time.monotonic())

    def interrupt(self) -> None:
        self._playout.interrupt(time.monotonic())

    def pause(self, skipped_s: float = 0.0) -> None:
        self._playout.pause(skipped_s, time.monotonic())

    def resume(self) -> None:
        self._playout.resume(time.monotonic())

    def clean(self, pcm: Pcm, rate: int, channels: int = 1) -> bytes:
        """The mic's next block, without the echo."""
        mic, now_s = from_pcm(pcm, channels, "mic"), time.monotonic()
        if (rate, channels) != self._format:
            self._building = _builder.submit(self._build, check_rate(rate), channels)
            self._format, self._canceller = (rate, channels), None
        block_s = len(mic) / rate
        missed_s = self._clock.advance(block_s, now_s)
        start_s = self._clock.heard_s - block_s
        if self._canceller is None:
            if not self._building.done():
                return bytes(mic.nbytes) if self._playout.may_echo(now_s) else bytes(pcm)
            self._canceller, self._hold = self._building.result(), Hold(self._hold_s, lambda: self.stats)
            missed_s = start_s - self._playout.pieces[0].start_s if self._playout.pieces else 0.0
        if missed_s > 0:
            self._catch_up(self._canceller, missed_s, start_s)
        self._feed(self._canceller, start_s, start_s + block_s)
        out = self._canceller.process(mic)
        return (self._hold.apply(out, rate, start_s + block_s) if self._hold_s else out).tobytes()

    def _build(self, rate: int, channels: int) -> EchoCanceller:
        canceller = EchoCanceller(rate, **self._options)
        canceller.process(np.zeros((0, channels), np.int16))  # makes each channel's state
        return canceller

    def _catch_up(self, canceller: EchoCanceller, missed_s: float, end_s: float) -> None:
        """Silence stands in for mic that never came. Otherwise the far end would fall behind its own echo."""
        if missed_s > ECHO_S:
            missed_s = ECHO_S
            canceller.drop_far()
            self._playout.forget(end_s - missed_s)
        self._feed(canceller, end_s - missed_s, end_s)
        canceller.process(np.zeros((round(missed_s * canceller.rate), self._format[1]), np.int16))

    def _feed(self, canceller: EchoCanceller, start_s: float, end_s: float) -> None:
        """Queue the far end that played during this stretch of mic."""
        pieces = self._playout.pieces
        while pieces and (queued_to_s := start_s + canceller.queued_s) < end_s:
            piece = pieces[0]
            samples, gap_s = piece.samples, piece.start_s - queued_to_s
            if piece.start_s != self._fed_s or gap_s > SLACK_S:  # it does not simply follow the last one
                if piece.start_s >= end_s:
                    return
                self._hold.expect(piece.start_s)
                gap_frames = round(gap_s * piece.rate)
                samples = np.pad(samples, (gap_frames, 0)) if gap_frames > 0 else samples[-gap_frames:]
            canceller.queue_far(samples, piece.rate)
            self._fed_s = pieces.popleft().end_s
