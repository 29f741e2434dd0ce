"""Guess where some seconds of the mic lie in an hour of the far track, from the contours of their bands."""

import numpy as np

from ..limits import MAX_OFFSET_S
from ..samples import Audio, Floats
from .correlate import RADIUS
from .sketch import Sketch
from .spectra import BLOCK_HOPS, HOP, RATE, irfft, rfft

SEGMENT_HOPS = 8 * BLOCK_HOPS  # of far track in one FFT
STEP_HOPS = SEGMENT_HOPS - BLOCK_HOPS
RANGE_HOPS = (MAX_OFFSET_S + 10) * RATE // HOP  # the echo's own delay is on top of the offset
KEPT_S = 2 * (RANGE_HOPS + SEGMENT_HOPS) * HOP / RATE  # of far track, which the search needs in memory
GUESSES = 4
CLEAR = 5.5  # a peak, in standard deviations
EQUAL = 0.8  # looped audio matches in many places; of peaks this near the highest, the closest comes first


class WideSearch:
    def __init__(self, far: Sketch) -> None:
        self._far = far
        self._segments: dict[int, Audio] = {}

    def guesses(self, contours: Floats, first_hop: int, usual_offset: float) -> list[float]:
        """Offsets in samples, the likeliest first, for a block of the mic's contours that begins at `first_hop`."""
        middle, hops = first_hop - round(usual_offset / HOP), self._far.block_count * BLOCK_HOPS
        first, last = max(middle - RANGE_HOPS + BLOCK_HOPS, 0), min(middle + RANGE_HOPS, hops) + BLOCK_HOPS
        indices = range(first // STEP_HOPS, last // STEP_HOPS + 1)
        if not indices or not contours.any():
            return []
        self._segments = {i: self._segments[i] if i in self._segments else self._segment(i) for i in indices}
        heard = rfft(np.pad(contours, ((0, STEP_HOPS), (0, 0))), axis=0)
        cross = np.stack([np.vecdot(heard, played) for played in self._segments.values()])
        scores = irfft(cross)[:, :STEP_HOPS].ravel()
        least = CLEAR * np.sqrt(2 / np.pi) * (scores @ scores) / (abs(scores).sum() + 1e-9)  # silence does not count
        starts = indices[0] * STEP_HOPS - BLOCK_HOPS + np.arange(len(scores))
        found: list[float] = []
        while len(found) < GUESSES and (highest := scores.max()) > least:
            equals = np.flatnonzero(scores >= EQUAL * highest)
            peak = equals[abs(starts[equals] - middle).argmin()]
            found.append(float((first_hop - starts[peak]) * HOP))
            scores[max(peak - RADIUS // HOP // 2, 0) : peak + RADIUS // HOP // 2] = 0
        return found

    def _segment(self, index: int) -> Audio:
        return rfft(self._far.contours(index * STEP_HOPS - BLOCK_HOPS, SEGMENT_HOPS), axis=0)
