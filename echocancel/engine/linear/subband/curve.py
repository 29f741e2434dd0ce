"""The loudspeaker's curve: played = x + sum over j of curve[j] term[j](x).

In: the far end's frame. Out: its spectrum as the loudspeaker plays it, and the slopes by each term. A memoryless
curve ahead of a linear path is a Hammerstein model.

The terms are taken of the samples, then framed. The echo is linear in the curve, so the shared
factor learns it from the slopes `sum over lag of path[lag] term[j][lag]`.
"""

import numpy as np

from ....compiled.jit import kernel
from ....compiled.lanes import get, pair, put, read
from ....dsp.dft import Spectra
from ....dsp.stft import FAR, SPARE, Frames
from .kalman import HEAD_LAGS, RING_HOPS
from .shared import CURVE, CURVE_TERMS, SharedFactor
from .state import Tile


@kernel
def expand(frames: Frames, level: float) -> None:
    """Fill the spare rows with the terms x |u|, x u, x u u and, least needed, |x|, where u is x over its level."""
    samples, scale = frames.samples, np.float32(1 / level)
    for i in range(samples.shape[1]):
        x = samples[FAR, i]
        u = x * scale / frames.window[i]
        samples[SPARE, i] = x * abs(u)
        samples[SPARE + 1, i] = x * u
        samples[SPARE + 2, i] = x * u * u
        samples[SPARE + 3, i] = abs(x)


@kernel
def play(tile: Tile, spectra: Spectra, band: int, newest: int, shared: SharedFactor, lags: int) -> None:
    """Take in the newest frame, and pass the first `lags` through the curve as it now stands.

    The slopes come from the same lags; with only the newest they are left at zero.
    """
    put(tile.terms, read(spectra, FAR, band), newest % HEAD_LAGS, 0)
    for term in range(CURVE_TERMS):
        put(tile.terms, read(spectra, SPARE + term, band), newest % HEAD_LAGS, 1 + term)
    for lag in range(lags):
        frame = (newest + lag) % HEAD_LAGS
        played = get(tile.terms, frame, 0)
        for term in range(CURVE_TERMS):
            played += shared.value[CURVE + term] * get(tile.terms, frame, 1 + term)
        put(tile.played, played, (newest + lag) % RING_HOPS)
    for term in range(CURVE_TERMS):
        slope = pair(0, 0)
        for lag in range(lags if lags > 1 else 0):
            slope += get(tile.main.taps, lag) * get(tile.terms, (newest + lag) % HEAD_LAGS, 1 + term)
        put(tile.slopes, slope, CURVE + term)
