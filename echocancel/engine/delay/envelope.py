"""Find an echo by how its bands rise and fall, which survives codecs, concealment and a mic that has been processed.

In: the powers of a frame of the mic and of the far end, on every second hop. Out: a score for each lag.

With u a band's log power less its recent mean, and less a part of the same averaged over all bands:

    sum[lag] = sum over recent t and over bands of u_mic[t] u_far[t - lag]        (1)
    score[lag] = sum[lag], over its standard deviation for unrelated signals      (2)
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, Lanes, get, larger, log2, put, real_field, smaller, spread, total
from ...compiled.records import Record, array_field
from ...samples import Floats
from .estimate import SEARCH_LAGS
from .history import TILES

STEP_HOPS = 2  # an envelope changes little within 10 ms
STEPS = SEARCH_LAGS // STEP_HOPS
POWER_FLOOR = 0.03  # of a band's long-term power; what is far weaker says little
MEAN_RATE = 0.3  # per step (30 ms). Slower changes are more alike in unrelated speech.
MAX_CHANGE = 4  # doublings of power, so that one onset cannot make a peak
COMMON_SHARE = 0.5  # removed of what all bands share, since any two syllables have that in common
MIN_VARIANCE = 100  # added to that of eq. (2), so that little evidence cannot give a high score
CLEAR_DEVIATIONS = 14.0  # the score of 1; neighbouring bands are far from independent, so chance gives many


class Envelopes(Record):
    far: Annotated[Floats, real_field(STEPS, TILES)]  # u; a ring, with older steps after `newest`
    mic: Annotated[Floats, real_field(TILES)]
    far_mean: Annotated[Floats, real_field(TILES)]
    mic_mean: Annotated[Floats, real_field(TILES)]
    far_energy: Annotated[Floats, array_field(np.float32, STEPS)]
    sums: Annotated[Floats, array_field(np.float32, STEPS)]  # eq. (1)
    variances: Annotated[Floats, array_field(np.float32, STEPS)]
    mic_energy: float
    newest: int


@kernel
def store(envelopes: Envelopes, mic_powers: Floats, far_powers: Floats) -> None:
    newest = envelopes.newest = (envelopes.newest - 1) % STEPS
    envelopes.mic_energy = find_changes(mic_powers, envelopes.mic_mean, envelopes.mic)
    envelopes.far_energy[newest] = find_changes(far_powers, envelopes.far_mean, envelopes.far[newest])


@kernel
def floored(band_power: Lanes, long_term_power: Lanes) -> Lanes:
    return band_power + POWER_FLOOR * long_term_power + TINY


@kernel
def find_changes(powers: Floats, means: Floats, changes: Floats) -> float:
    """Set `changes` to u, and return its energy."""
    summed = energy = spread(0)
    for tile in range(TILES):
        change = (1 - MEAN_RATE) * (log2(get(powers, tile)) - get(means, tile))
        put(means, log2(get(powers, tile)) - change, tile)
        put(changes, smaller(larger(change, -MAX_CHANGE), MAX_CHANGE), tile)
        summed += get(changes, tile)
    for tile in range(TILES):
        put(changes, get(changes, tile) - COMMON_SHARE * total(summed) / (TILES * WIDTH), tile)
        energy += get(changes, tile) * get(changes, tile)
    return float(total(energy) + TINY)


@kernel
def correlate(envelopes: Envelopes, memory: float, scores: Floats) -> None:
    """Eqs. (1) and (2)."""
    keep, mic_power = np.float32(memory), np.float32(envelopes.mic_energy / (TILES * WIDTH))
    for step in range(STEPS):
        at, product = (envelopes.newest + step) % STEPS, spread(TINY)
        for tile in range(TILES):
            product += get(envelopes.mic, tile) * get(envelopes.far, at, tile)
        envelopes.sums[step] = keep * envelopes.sums[step] + total(product)
        envelopes.variances[step] = keep * keep * envelopes.variances[step] + mic_power * envelopes.far_energy[at]
    for step in range(STEPS):
        deviation = np.sqrt(envelopes.variances[step] + np.float32(MIN_VARIANCE))
        scores[STEP_HOPS * step] = max(envelopes.sums[step], np.float32(0)) / (np.float32(CLEAR_DEVIATIONS) * deviation)
        scores[STEP_HOPS * step + 1] = scores[STEP_HOPS * step]


@kernel
def reset(envelopes: Envelopes) -> None:
    for step in range(STEPS):
        envelopes.sums[step] = envelopes.variances[step] = 0
