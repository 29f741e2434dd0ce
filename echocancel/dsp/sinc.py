"""Read a signal between its samples, or at another rate, through a windowed sinc."""

from functools import lru_cache

import numpy as np

from ..samples import Floats

HALF_WIDTH = 16  # in samples of the lower rate
PHASES = 256
CUTOFF = 0.88  # of the lower rate's Nyquist frequency, which leaves room for the transition band
KAISER_BETA = 6


@lru_cache
def sinc_table(ratio: float) -> Floats:
    """[phase, tap], for a source with `ratio` times the reader's rate. Half the taps lie ahead."""
    half = round(HALF_WIDTH * max(ratio, 1))
    offsets = np.arange(1 - half, half + 1) - np.arange(PHASES + 1)[:, None] / PHASES
    cutoff = 1 if ratio == 1 else CUTOFF / max(ratio, 1)
    table = (
        cutoff
        * np.sinc(cutoff * offsets)
        * np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half) ** 2))
        / np.i0(KAISER_BETA)
    )
    return np.asarray(table, np.float32)
