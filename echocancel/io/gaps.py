"""Find the gaps in a track's timestamps."""

import math
from collections import deque

SHORTEST_GAP_S = 0.009  # above any rounding, and under the 10 ms of the shortest packets in common use
WITNESSES = 8  # a gap delays this many packets in a row; jitter and one wrong timestamp do not


class GapFinder:
    """Give it each decoded packet in turn, and then call `finish`."""

    def __init__(self, rate: int) -> None:
        self.start_s: float | None = None
        self.gaps: dict[int, int] = {}  # frames of silence, by the number of the packet that they precede
        self._rate = rate
        self._packets = self._decoded_frames = self._silent_frames = 0
        self._late_frames = deque[float]()  # for each packet not yet judged: its timestamp, less the audio before it

    @property
    def frames(self) -> int:
        return self._decoded_frames + self._silent_frames

    def add(self, time_s: float | None, frames: int) -> None:
        if self.start_s is None:
            self.start_s = time_s or 0
        late = math.nan if time_s is None else (time_s - self.start_s) * self._rate - self._decoded_frames
        self._late_frames.append(late)
        self._decoded_frames += frames
        if len(self._late_frames) == WITNESSES:
            self._judge_oldest()

    def finish(self) -> None:
        while self._late_frames:
            self._judge_oldest()

    def _judge_oldest(self) -> None:
        least = self._silent_frames + SHORTEST_GAP_S * self._rate
        # A packet with no timestamp is NaN: it opens no gap, and `min` passes over it unless it comes first.
        if self._late_frames[0] > least and (late := min(self._late_frames)) > least:
            self.gaps[self._packets] = round(late) - self._silent_frames
            self._silent_frames = round(late)
        self._late_frames.popleft()
        self._packets += 1
