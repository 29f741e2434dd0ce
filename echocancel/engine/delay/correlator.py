"""A generalised cross-correlation (Knapp and Carter, 1976) at every lag, computed in subbands.

In: one whitened frame m, and the whitened past x of what is played. Out: a score for each lag.

    cross[lag, band] = sum over recent t of m[t, band] conj(x[t - lag, band])      (1)
    score[lag] = mean over bands of |cross|^2, over what chance would give         (2)
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, complex_field, conj, get, larger, pair, power, put, real_field, spread, total
from ...compiled.records import Record, array_field
from ...samples import Floats
from .estimate import SEARCH_LAGS
from .history import FAR_HOPS, TILES, Past, frame_at

CROSS_FLOOR = 1e-12  # keeps the decaying sums out of denormal numbers
# Added to the divisors of eq. (2), so that little evidence cannot give a high score.
BAND_WEIGHT_FLOOR = 0.5  # a share of the chance level summed over all lags
MIN_BAND_SUM = 0.7  # the same share, so that a band that has been silent does not count for more at its onset
RELATIVE_CHANCE_FLOOR = 0.3  # a share of the mean chance level


class Correlator(Record):
    cross: Annotated[Floats, complex_field(SEARCH_LAGS, TILES)]  # eq. (1)
    chance: Annotated[Floats, array_field(np.float32, SEARCH_LAGS)]  # |cross|^2 that unrelated signals would give
    band_weight: Annotated[Floats, real_field(TILES)]
    band_sum: Annotated[Floats, real_field(TILES)]  # scratch: |cross|^2, summed over the lags


@kernel
def correlate(
    correlator: Correlator,
    frame: Floats,
    past: Past,
    memory: float,
    min_chance: float,
    unit: float,
    scores: Floats,
) -> None:
    """The sums so far are first multiplied by `memory`. Scores are eq. (2) over `unit`."""
    chance, energy, all_chance = correlator.chance, np.float32(mean_power(frame)), 0.0
    for lag in range(SEARCH_LAGS):
        at, score = past.newest + lag - FAR_HOPS * (past.newest + lag >= FAR_HOPS), spread(0)
        for tile in range(TILES):
            product = get(frame, tile) * conj(get(past.frames, at, tile))
            cross = memory * get(correlator.cross, lag, tile) + product + CROSS_FLOOR
            put(correlator.cross, cross, lag, tile)
            put(correlator.band_sum, get(correlator.band_sum, tile) + power(cross), tile)
            score += power(cross) * get(correlator.band_weight, tile)
        scores[lag] = total(score)
        chance[lag] = np.float32(memory**2) * chance[lag] + energy * past.energy[at] + np.float32(TINY)
        all_chance += chance[lag]
    # A steady tone correlates with itself at every lag, so each band is divided by its own sum over the lags.
    for tile in range(TILES):
        band_sum = larger(get(correlator.band_sum, tile), MIN_BAND_SUM * all_chance)
        put(correlator.band_weight, all_chance / (band_sum + BAND_WEIGHT_FLOOR * all_chance), tile)
        put(correlator.band_sum, 0, tile)
    floor = np.float32(RELATIVE_CHANCE_FLOOR * all_chance / SEARCH_LAGS + min_chance)
    for lag in range(SEARCH_LAGS):
        scores[lag] /= np.float32(unit * TILES * WIDTH) * (chance[lag] + floor)


@kernel
def score_at(heard: Past, played: Past, lag: int, hops: int, stride_hops: int) -> float:
    """Eq. (2) at one lag, over the last so many hops, with no weights."""
    coherent = chance = spread(0)
    for tile in range(TILES):
        cross = pair(0, 0)
        for age in range(0, hops, stride_hops):
            product = frame_at(heard, age, tile) * conj(frame_at(played, age + lag, tile))
            cross += product
            chance += power(product)
        coherent += power(cross)
    return float(total(coherent) / (total(chance) + 1))


@kernel
def mean_power(frame: Floats) -> float:
    energy = spread(0)
    for tile in range(TILES):
        energy += power(get(frame, tile))
    return float(total(energy) / (TILES * WIDTH))


@kernel
def reset(correlator: Correlator) -> None:
    for lag in range(SEARCH_LAGS):
        correlator.chance[lag] = 0
        for tile in range(TILES):
            put(correlator.cross, pair(0, 0), lag, tile)
