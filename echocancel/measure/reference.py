"""The linear canceller that splits the mic into echo and the rest, and what it finds on the way."""

from collections.abc import Iterator
from statistics import median

from ..canceller import Stats
from ..dsp.stft import OVERLAP, hop_length
from ..dsp.track import Track
from ..offline.cleaning import Cleaning
from ..offline.routes import Verdict
from ..samples import Floats


class Reference:
    """Read `blocks` first."""

    def __init__(self, mic: Track, far: Track, offset_s: float | None) -> None:
        self._cleaning = Cleaning(mic, far, offset_s, suppress=False)
        self.stretches = self._cleaning.stretches
        self.echoes = [one for route in self._cleaning.routes if route.verdict is Verdict.ECHO for one in route.ridges]
        self.frame_length = OVERLAP * hop_length(mic.rate)
        self.found: dict[int, Stats] = {}  # by the frame at the end of each block that has an echo

    def blocks(self) -> Iterator[Floats]:
        for position, _, out, stats, *_ in self._cleaning.steps():
            if stats.delay_ms is not None:
                self.found[(position + len(out)) // self.frame_length] = stats
            yield out

    @property
    def stats(self) -> Stats:
        """The medians of the delay and the drift."""
        if not self.found:
            return Stats(None, 0.0, None, echo_found=False)
        delays_ms, drifts_ppm, *_ = zip(*self.found.values(), strict=True)
        return Stats(median(delays_ms), median(drifts_ppm), None, echo_found=True)
