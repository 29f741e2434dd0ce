"""The linear canceller that splits the mic into echo and the rest, and what it finds on the way."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from ..canceller import Stats
from ..dsp.stft import OVERLAP, hop_length
from ..dsp.track import Track
from ..offline.cleaning import Cleaning
from ..samples import Floats


class Reference:
    """Read `blocks` first."""

    def __init__(self, mic: Track, far: Track, offset_s: float | None) -> None:
        self._cleaning, self._hop = Cleaning(mic, far, offset_s, suppress=False), hop_length(mic.rate)
        self.stretches = self._cleaning.stretches
        self.frame_length = OVERLAP * self._hop
        self.found: dict[int, Stats] = {}  # by the frame at the end of each block that has an echo
        self.talk_evidence = np.zeros(mic.frames // self._hop + 3 * OVERLAP, np.float32)  # by hop

    def blocks(self) -> Iterator[Floats]:
        for position, _, out, stats, evidence in self._cleaning.steps():
            self.talk_evidence[position // self._hop + OVERLAP // 2 :][: len(evidence)] = evidence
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
