"""Place the ends of each stretch to a frame, by where the waveforms stop matching."""

import math
from itertools import pairwise

import numpy as np

from ..samples import Audio
from ..track import Cursor, Track
from .coupling import Coupling
from .ridges import Sighting
from .spectra import HOP, RATE, WINDOW, WINDOW_HOPS
from .timemap import Stretch

AROUND = 2  # windows either side of the outermost sighting
DOUBT = 0.3  # of the match that the sighting had: with less, a frame counts against the stretch
SILENCE_BONUS = 0.01  # of the usual match, so that a stretch runs on through a pause
MARGIN_S = 0.03
HOP_S = HOP / RATE
_HOPS = (2 * AROUND + 1) * WINDOW_HOPS


def place_edges(stretches: list[Stretch], mic: Track, far: Track) -> None:
    """Move the stretches' starts and ends, apart from those that are the mic's own."""
    evidence = _Evidence(mic, far)
    for before, after in pairwise([None, *stretches, None]):
        ending = evidence.around(before.sightings[-1]) if before and before.end_s < math.inf else None
        starting = evidence.around(after.sightings[0]) if after and after.start_s > 0 else None
        if before and ending:
            before.end_s = max((ending[0] + int(ending[1].argmax())) * HOP_S + MARGIN_S, before.start_s)
        if after and starting:
            after.start_s = max((starting[0] + int(starting[1].argmin())) * HOP_S - MARGIN_S, 0)
        if before and after and ending and starting and before.end_s > after.start_s:
            hops = np.arange(round(after.start_s / HOP_S), round(before.end_s / HOP_S) + 1)
            kept, lost = (np.interp(hops - first, np.arange(len(sums)), sums) for first, sums in (ending, starting))
            before.end_s = after.start_s = max(float(hops[np.argmax(kept - lost)]) * HOP_S, before.start_s)


class _Evidence:
    def __init__(self, mic: Track, far: Track) -> None:
        self._mic, self._far = (Cursor(track.mono().at_rate(RATE), lookback=8 * WINDOW) for track in (mic, far))

    def around(self, sighting: Sighting) -> tuple[int, Audio]:
        """The first hop, and from there the running sum of the evidence that the sighting's offset holds."""
        start, length = (sighting.window - AROUND) * WINDOW, _HOPS * HOP
        far = self._far.read(start - round(sighting.offset_s * RATE), length)
        match, due = Coupling(self._mic.read(start, length)[:, 0], far[:, 0]).presence()
        usual = np.percentile(np.convolve(match, np.ones(8), "same") / (np.convolve(due, np.ones(8), "same") + 0.3 * due.max() + 1e-9), 95)
        evidence = match - DOUBT * usual * due + SILENCE_BONUS * usual * due.max()
        return start // HOP, np.cumsum(evidence)
