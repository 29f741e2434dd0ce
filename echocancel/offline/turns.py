"""When each track holds the other's voice: whose voice is heard, for every 128 ms of the mic."""

import numpy as np

from ..samples import Audio, Floats
from ..track import Track
from .correlate import CELL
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
        echo, voice = (_strengths(Sketch(mic, KEPT_S), Sketch(far, KEPT_S), each) for each in (echoes, returns))
        self.far_leads = (echo > HEARD) & (echo > LEADS * voice)
        self.local_leads = (voice > HEARD) & (voice > LEADS * echo)
        self.local_is_alone = widened(voice > HEARD, 1) & ~widened((echo > HEARD) & (LEADS * echo > voice), 1)


def widened(flags: Audio, margin: int) -> Audio:
    return np.convolve(flags, np.ones(2 * margin + 1))[margin:-margin] > 0


def _strengths(mic: Sketch, far: Sketch, stretches: list[Stretch]) -> Floats:
    """The squared correlation within 1 ms of the stretches' offsets, as in `correlate`."""
    strengths = np.zeros(mic.length // LENGTH, np.float32)
    for stretch in stretches:
        cells = stretch.cells(len(strengths))
        for cell, offset_s in zip(cells.tolist(), stretch.offsets_s(cells * LEVEL_S).tolist(), strict=True):
            heard = mic.white(cell * LENGTH, LENGTH)
            played = far.white(cell * LENGTH - round(offset_s * RATE) - CELL, LENGTH + 2 * CELL)
            cross = np.correlate(played, heard)
            strengths[cell] = (
                cross @ cross / len(cross) / (np.square(heard) @ np.square(played[CELL:-CELL]) + 0.02 * LENGTH)
            )
    return strengths
