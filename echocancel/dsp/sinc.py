"""Read a signal between its samples, or at another rate, through a windowed sinc."""

import numpy as np

from ..samples import Floats

HALF_WIDTH = 16  # in samples of the lower rate
PHASES = 256


def sinc_table(ratio: float) -> Floats:
    """[phase, tap], for a source with `ratio` times the reader's rate. Half the taps lie ahead."""
    half = round(HALF_WIDTH * max(ratio, 1))
    offsets = np.arange(1 - half, half + 1) - np.arange(PHASES + 1)[:, None] / PHASES
    cutoff = 1 if ratio == 1 else 0.88 / max(ratio, 1)
    table = cutoff * np.sinc(cutoff * offsets) * np.i0(6 * np.sqrt(1 - (offsets / half) ** 2)) / np.i0(6)
    return np.asarray(table, np.float32)
