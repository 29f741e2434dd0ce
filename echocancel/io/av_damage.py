"""Notice what PyAV skips. A demuxer passes over what is broken or missing, and says so only in the log."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import av

Log = list[tuple[int, str, str]]  # level, source, message
UNTIMED_DEMUXERS = "mp3", "aac"  # their timestamps only count packets, so a loss leaves no gap
_LOG_LOCK = threading.Lock()  # FFmpeg has one log level for the process


@contextmanager
def logged_errors() -> Iterator[Log]:
    with _LOG_LOCK, av.logging.Capture() as log:
        level, skip_repeated = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield log
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skip_repeated)


class Inspection:
    """Make it when the container is open, and show it each packet of one track."""

    def __init__(self, demuxer: str, log: Log) -> None:
        self.coded_bytes = 0
        self.ends_in_fault = False
        self._demuxer, self._log = demuxer, log
        self._fault_on_opening = self._demuxer_complained()  # opening reads ahead, so its place is unknown
        self._reached_s = 0.0
        self._damaged_at_s: float | None = None

    def see(self, size: int, frames: Sequence[av.AudioFrame], *, failed: bool) -> None:
        self.coded_bytes += size
        if self._demuxer_complained() or failed:
            self.ends_in_fault = True
        elif frames:
            if self.ends_in_fault and self._damaged_at_s is None:
                self._damaged_at_s = self._reached_s
            self.ends_in_fault, self._reached_s = False, frames[-1].time or self._reached_s

    def warnings(self, path: Path) -> list[str]:
        """About damage before the end."""
        if self._damaged_at_s is None:
            return [f"{path} is damaged or cut short; it was read as far as possible"] * self._fault_on_opening
        outcome = "later audio may come early" if self._demuxer in UNTIMED_DEMUXERS else "what was lost is silence"
        return [f"{path} is damaged at about {self._damaged_at_s:.1f} s; {outcome}"]

    def _demuxer_complained(self) -> bool:
        sources = {source for _, source, _ in self._log}
        self._log.clear()
        return self._demuxer in sources
