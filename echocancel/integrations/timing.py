"""When the bot's audio plays and when the mic's was heard, on one clock. The frameworks say neither."""

import math
from collections import deque
from typing import NamedTuple

from ..limits import MAX_DELAY_MS
from ..samples import Audio

ECHO_S = MAX_DELAY_MS / 1000
PIECE_S = 0.04  # an interruption or a pause takes effect between two pieces
WATCH_S = 0.5  # between two looks for missing mic
BACKLOG_S = 0.1  # after a stall, the packets that were held up all come within this
LOST_S = 0.015  # audio is missing if a watch's promptest packet is later than jitter explains, by this much


class Piece(NamedTuple):
    start_s: float
    samples: Audio
    rate: int
    is_interruptible: bool

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate


class Playout:
    """A model of the loudspeaker: it plays what it is given at once, in order, and in real time."""

    def __init__(self) -> None:
        self.pieces: deque[Piece] = deque()
        self._end_s = -math.inf
        self._paused: list[Piece] | None = None

    def play(self, samples: Audio, rate: int, is_interruptible: bool, now_s: float) -> None:
        self.forget(now_s - 2 * ECHO_S)  # or they would pile up while no mic comes
        size = math.ceil(PIECE_S * rate)
        for at in range(0, len(samples), size):
            piece = Piece(max(self._end_s, now_s), samples[at : at + size], rate, is_interruptible)
            if self._paused is None:
                self.pieces.append(piece)
                self._end_s = piece.end_s
            else:
                self._paused.append(piece)

    def interrupt(self, now_s: float) -> None:
        waiting = self._take_waiting(now_s)
        self._replay([piece for piece in waiting if not piece.is_interruptible], now_s)

    def pause(self, skipped_s: float, now_s: float) -> None:
        """`skipped_s` is how much the loudspeaker throws away when it pauses."""
        if self._paused is None:
            self._paused = [piece for piece in self._take_waiting(now_s) if piece.start_s >= now_s + skipped_s]

    def resume(self, now_s: float) -> None:
        waiting, self._paused = self._paused or [], None
        self._replay(waiting, now_s)

    def forget(self, before_s: float) -> None:
        while self.pieces and self.pieces[0].end_s <= before_s:
            self.pieces.popleft()

    def may_echo(self, now_s: float) -> bool:
        return now_s < self._end_s + ECHO_S

    def _take_waiting(self, now_s: float) -> list[Piece]:
        if self._paused is not None:
            waiting, self._paused = self._paused, []
            return waiting
        waiting = []
        while self.pieces and self.pieces[-1].start_s > now_s:
            waiting.append(self.pieces.pop())
            self._end_s = waiting[-1].start_s
        return waiting[::-1]

    def _replay(self, pieces: list[Piece], now_s: float) -> None:
        for piece in pieces:
            self.play(piece.samples, piece.rate, piece.is_interruptible, now_s)


class MicClock:
    """Dates the mic by counting its samples, from the promptest packet so far, so that jitter moves nothing."""

    def __init__(self) -> None:
        self.heard_s = math.inf  # when the end of the last block would have come, with no jitter
        self._lates_s: list[float] = []  # of this watch's packets
        self._watch_end_s = self._last_s = -math.inf

    def advance(self, block_s: float, now_s: float) -> float:
        """Return how many seconds of mic have turned out to be missing."""
        self.heard_s = min(self.heard_s + block_s, now_s)
        if now_s - self._last_s > WATCH_S + block_s:  # the mic was off, or a backlog is about to come
            self._lates_s, self._watch_end_s = [], now_s + BACKLOG_S
        self._lates_s.append(now_s - self.heard_s)
        self._last_s = now_s
        if now_s < self._watch_end_s:
            return 0.0
        least_s, jitter_s = min(self._lates_s), max(self._lates_s) - min(self._lates_s)
        lost_s = least_s if least_s > LOST_S + jitter_s else 0.0
        self._lates_s, self._watch_end_s = [], now_s + WATCH_S
        self.heard_s += lost_s
        return lost_s
