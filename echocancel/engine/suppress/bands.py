"""The suppressor's own bands and steps.

The filter's 50 Hz bands are called bins in this folder, where a band is one of the network's: one or more bins. Up to
3.2 kHz each bin is a band, which resolves a voice's harmonics. Bands are then 100 Hz wide up to 4.8 kHz, and 200 Hz
wide up to 8 kHz. A step is one run of the network.
"""

import numpy as np

from ...compiled.jit import kernel
from ...compiled.lanes import WIDTH, Lanes, fold, get, put, stretch_high, stretch_low
from ...samples import Floats

STEP_HOPS = 2
BAND_OF_BIN = np.repeat(np.arange(96), np.repeat([1, 2, 4], [64, 16, 16]))
BIN_TILES, BAND_TILES = len(BAND_OF_BIN) // WIDTH, 6
BANDS = BAND_TILES * WIDTH
NARROW_TILES = 4  # in which each bin is a band


@kernel
def sum_to_bands(bins: Floats, b: int) -> Lanes:
    """One tile of bands. After the narrow tiles comes one with two bins in a band, and then one with four."""
    t = NARROW_TILES
    if b < t:
        sums: Lanes = get(bins, b)
    elif b == t:
        sums = fold(get(bins, t), get(bins, t + 1))
    else:
        sums = fold(fold(get(bins, t + 2), get(bins, t + 3)), fold(get(bins, t + 4), get(bins, t + 5)))
    return sums


@kernel
def copy_to_bins(bands: Floats, bins: Floats) -> None:
    """Give each bin its band's value."""
    for t in range(NARROW_TILES):
        put(bins, get(bands, t), t)
    t, widest = NARROW_TILES, get(bands, NARROW_TILES + 1)
    for pairs, first in (get(bands, t), t), (stretch_low(widest), t + 2), (stretch_high(widest), t + 4):
        put(bins, stretch_low(pairs), first)
        put(bins, stretch_high(pairs), first + 1)
