"""How much the echo's fit leaves when nobody talks: noise, distortion, the room's late ring, and its own errors."""

import numpy as np

from ..offline.spectra import SILENT
from ..samples import Floats
from .echo_fit import Split
from .smoothing import smoothed

ECHO_DECAY, PLAYED_DECAY = 0.85, 0.93  # of power in a hop: rooms that ring for 1.4 and 3 s bound the late ones
RING_DOUBLINGS = 6  # the ring lasts 2 ** 6 hops
START_PERCENTILE = 10  # the fit rises from this level, so that it finds the floor before it finds a voice
STEPS = 10
FITTED = slice(None, None, 2)  # the hops between these overlap them, and would add little
OUTLIER = 3  # a patch with so many times the expected power has half the weight
MOST_RATIO = 1e9  # so that its square fits in float32
PATCH = 4, 1  # bins and fitted hops to either side


def expected_rest(split: Split) -> Floats:
    """As [hop, bin]: in each bin a sum of causes, each with its own share."""
    is_on = (split.echo + split.rest)[FITTED].any(axis=1)  # digital silence says nothing about the noise
    if not is_on.any():
        return split.rest + SILENT
    causes = _causes(split)
    shares = _shares(causes[..., FITTED].compress(is_on, axis=2), split.rest[FITTED][is_on].T.copy() + SILENT)
    power: Floats = (shares @ causes)[:, 0].T + SILENT
    return power


def _shares(causes: Floats, rest: Floats) -> Floats:
    """[bin, 1, cause], by multiplicative steps in which a patch counts for less the more it stands out."""
    start = np.percentile(smoothed(rest, *PATCH), START_PERCENTILE, axis=1).astype(np.float32)
    shares: Floats = start[:, None, None].repeat(causes.shape[1], axis=2)
    for _ in range(STEPS):
        expected = (shares @ causes)[:, 0] + SILENT
        ratios = np.minimum(rest / expected, MOST_RATIO)
        weights = 1 / (1 + np.square(smoothed(ratios, *PATCH) / OUTLIER)) / expected
        found, due = (np.stack([weights * ratios, weights]).swapaxes(0, 1) @ causes.mT + SILENT).swapaxes(0, 1)
        shares *= smoothed(found / due, 1, 0)[:, None]
    return shares


def _causes(split: Split) -> Floats:
    """[bin, cause, hop], each with a mean of 1. Distortion spreads the echo over all bins, and grows faster than it."""
    echo, played = smoothed(split.echo, 1, 1), smoothed(split.played, 1, 1)
    level = echo.mean(axis=1, keepdims=True) / (echo.mean() + SILENT)
    each = (
        np.ones_like(level),
        echo,
        played,
        _ringing(echo, ECHO_DECAY),
        _ringing(played, PLAYED_DECAY),
        level,
        level**2,
    )
    causes: Floats = np.empty((echo.shape[1], len(each), len(echo)), np.float32)
    for index, cause in enumerate(each):
        causes[:, index] = ((cause + SILENT) / (cause.mean(axis=0) + SILENT)).T
    return causes


def _ringing(power: Floats, decay: float) -> Floats:
    ringing = power.copy()
    for hops in (1 << doubling for doubling in range(RING_DOUBLINGS)):
        ringing[hops:] += decay**hops * ringing[:-hops]
    return ringing
