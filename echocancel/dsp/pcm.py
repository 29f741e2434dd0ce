"""16-bit samples to the engine's and back. On a block of 10 ms, NumPy would take a third as long as the engine does."""

from functools import cache
from typing import Any

import numpy as np

from ..compiled.jit import entry_point, kernel
from ..samples import Audio, Floats

FULL_SCALE = np.float32(2**15)


@kernel
def widen(mic: Audio, far: Audio, floats: Floats) -> None:
    """`floats` has a row for each."""
    for i in range(len(mic)):
        floats[0, i] = np.float32(mic[i]) / FULL_SCALE
    for i in range(len(far)):
        floats[1, i] = np.float32(far[i]) / FULL_SCALE


@kernel
def narrow(floats: Floats, out: Audio) -> None:
    """Its first row."""
    for i in range(len(out)):
        out[i] = np.rint(min(max(FULL_SCALE * floats[0, i], -FULL_SCALE), FULL_SCALE - np.float32(1)))


@cache
def compiled() -> tuple[Any, Any]:
    """`widen` and `narrow`, for Python to call with C-contiguous arrays."""
    pcm, floats = np.zeros(2, np.int16), np.zeros((2, 2), np.float32)
    return entry_point(widen, pcm, pcm, floats), entry_point(narrow, floats, pcm)
