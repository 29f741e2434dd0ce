"""When each track holds the other's voice: whose voice is heard, for every 128 ms of the mic."""

import numpy as np

from ..dsp.track import Track
from ..samples import Audio, Floats
from .correlate import CELL, LEAST_CHANCE
from .sketch import Sketch
from .spectra import HOP, LEVEL_HOPS, LEVEL_S, RATE
from .timemap import Stretch

LENGTH = LEVEL_HOPS * HOP
HEARD = 3  # the strength of a match, over what chance gives
LEADS = 3  # one voice's strength over the other's
KEPT_S = 60


class Turns:
    """Both lists of stretches are in the mic's time."""

    def __init__(self, mic: Track, far: Track, echoes: list[Stretch], returns: list[Stretch]) -> None:
        echo, voice = _strengths(Sketch(mic, KEPT_S), Sketch(far, KEPT_S), echoes, returns)
        self.far_leads = (echo > HEARD) & (echo > LEADS * voice)
        self.local_leads = (voice > HEARD) & (voice > LEADS * echo)
        self.local_sounds = widened(voice > HEARD, 2)
        self.local_is_alone = widened(voice > HEARD, 1) & ~widened((echo > HEARD) & (LEADS * echo > voice), 1)


def widened(flags: Audio, margin: int) -> Audio:
    return np.convolve(flags, np.ones(2 * margin + 1))[margin:-margin] > 0


def _strengths(mic: Sketch, far: Sketch, *maps: list[Stretch]) -> Floats:
    """[map, level]: the squared correlation within 1 ms of each map's offsets, as in `correlate`."""
    offsets = np.full((len(maps), mic.length // LENGTH), np.nan)
    for row, stretches in zip(offsets, maps, strict=True):
        for stretch in stretches:
            cells = stretch.cells(len(row))
            row[cells] = np.rint(RATE * stretch.offsets_s(cells * LEVEL_S))
    strengths = np.zeros(offsets.shape, np.float32)
    for cell, index in np.argwhere(~np.isnan(offsets.T)).tolist():
        heard = mic.white(cell * LENGTH, LENGTH)
        played = far.white(cell * LENGTH - int(offsets[index, cell]) - CELL, LENGTH + 2 * CELL)
        cross, chance = np.correlate(played, heard), np.square(heard) @ np.square(played[CELL:-CELL])
        strengths[index, cell] = cross @ cross / len(cross) / (chance + LEAST_CHANCE * LENGTH)
    return strengths
