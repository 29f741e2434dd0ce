"""The delay estimator: find the echo's delay anywhere from 0 to 1 s, to the nearest hop.

In: the spectra of the mic and of the far end as it is played. Out: a `DelayEstimate`.

It is a generalised cross-correlation with a softened phase transform (Knapp and Carter, 1976), computed in subbands.
It uses whitened spectra from 200 to 3400 Hz, so it is blind to level and costs the same at any rate. With m and x the
whitened mic and far end:

    cross[lag, band] = sum over recent t of m[t, band] conj(x[t - lag, band])      (1)
    score[lag] = mean over bands of |cross|^2, over what chance would give         (2)

Eq. (2) needs a few tenths of a second of echo. After a jump, `reacquisition` is faster.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    conj,
    get,
    pair,
    power,
    put,
    read,
    real_field,
    root,
    smaller,
    spread,
    total,
)
from ...compiled.records import Record, array_field
from ...dsp.stft import FAR_NOW, HOPS_PER_S, MIC, Frames
from ...samples import Floats
from .estimate import SEARCH_LAGS, DelayEstimate

FIRST_BAND, TILES = 4, 4  # 200 to 3400 Hz
HISTORY_HOPS = 256  # the power of two that holds every lag and the matched filter's window

# Whitening divides each band by the root of its power plus a floor, which is a share of the band's mean power.
MEAN_POWER_RATE = 0.005  # per hop: about 1 s
MAX_MEAN_OVER_TILE = 100  # the mean stays within this factor of the tile's present power, so a bang is soon forgotten
MIC_FLOOR = 0.001  # a faint echo shows in the mic's quiet moments, so those count in full
FAR_FLOOR = 0.3  # a quiet far end makes no echo, so it counts for little

STRIDE_S = 0.02  # between estimates: frames overlap, so skipping some loses little
SETTLED_STRIDE_S = 0.08  # saves work while the filter has the echo
MEMORY = 0.975  # of eq. (1), per stride: about 0.8 s. Longer finds fainter echoes, and follows a change later.
SILENT_ENERGY = 1e-6  # of a whitened frame, whose most is 1; below it there is nothing to correlate
FORGOTTEN_CHANCE = 1e-3  # below it, the sums hold next to nothing of a far end that has fallen silent
CROSS_FLOOR = 1e-12  # keeps the decaying sums out of denormal numbers

# Added to the divisors of eq. (2), so that little evidence cannot give a high score.
BAND_WEIGHT_FLOOR = 0.5  # a share of the chance level summed over all lags
RELATIVE_CHANCE_FLOOR = 0.3  # a share of the mean chance level
ABSOLUTE_CHANCE_FLOOR = 0.3  # in products of two whitened frames' energies

CLEAR_SCORE = 1.5  # chance does not exceed this several times running
EARLIER_PEAK_SHARE = 0.85  # of the highest score; an earlier peak that is this high is preferred
SAME_PEAK_S = 0.01  # a peak that has moved no further counts as a repeat

STRIDE_HOPS = round(STRIDE_S * HOPS_PER_S)
SETTLED_STRIDE_HOPS = round(SETTLED_STRIDE_S * HOPS_PER_S)
SAME_PEAK_HOPS = round(SAME_PEAK_S * HOPS_PER_S)


class Estimator(Record):
    far: Annotated[Floats, complex_field(HISTORY_HOPS, TILES)]  # whitened; circular, with older frames after `newest`
    mic: Annotated[Floats, complex_field(HISTORY_HOPS, TILES)]
    cross: Annotated[Floats, complex_field(SEARCH_LAGS, TILES)]  # eq. (1)
    signature: Annotated[Floats, complex_field(TILES)]  # `cross` at the echo's last known lag, for `reacquisition`
    mean_mic_power: Annotated[Floats, real_field(TILES)]
    mean_far_power: Annotated[Floats, real_field(TILES)]
    band_weight: Annotated[Floats, real_field(TILES)]
    band_sum: Annotated[Floats, real_field(TILES)]  # scratch: |cross|^2, summed over the lags
    far_energy: Annotated[Floats, array_field(np.float32, HISTORY_HOPS)]
    chance: Annotated[Floats, array_field(np.float32, SEARCH_LAGS)]  # |cross|^2 that unrelated signals would give
    estimate: DelayEstimate
    newest: int


@kernel
def update(estimator: Estimator, frames: Frames, is_settled: bool, is_frozen: bool) -> None:
    """Take in a hop, and renew the estimate if one is due."""
    estimate = estimator.estimate
    estimate.is_new = estimate.has_match = False
    mic_energy, far_energy = store_whitened(estimator, frames)
    stride_hops = SETTLED_STRIDE_HOPS if is_settled else STRIDE_HOPS
    far_is_long_silent = far_energy < SILENT_ENERGY and estimator.chance[0] < FORGOTTEN_CHANCE
    if is_frozen or estimator.newest % stride_hops or mic_energy < SILENT_ENERGY or far_is_long_silent:
        return
    correlate(estimator, mic_energy, MEMORY ** (stride_hops // STRIDE_HOPS))
    pick_peak(estimate)
    estimate.is_new = True


@kernel
def store_whitened(estimator: Estimator, frames: Frames) -> tuple[float, float]:
    """Return the mean power in a band of the whitened mic and of the whitened far end."""
    newest = estimator.newest = (estimator.newest - 1) % HISTORY_HOPS
    mic_energy = far_energy = 0.0
    for tile in range(TILES):
        band = FIRST_BAND + tile * WIDTH
        mic = whiten(read(frames.spectra, MIC, band), estimator.mean_mic_power, tile, MIC_FLOOR)
        far = whiten(read(frames.spectra, FAR_NOW, band), estimator.mean_far_power, tile, FAR_FLOOR)
        put(estimator.mic, mic, newest, tile)
        put(estimator.far, far, newest, tile)
        mic_energy += total(power(mic)) / (TILES * WIDTH)
        far_energy += total(power(far)) / (TILES * WIDTH)
    estimator.far_energy[newest] = far_energy
    return mic_energy, far_energy


@kernel
def whiten(spectrum: Lanes, mean_power: Floats, tile: int, floor: float) -> Lanes:
    smooth = get(mean_power, tile) + MEAN_POWER_RATE * (power(spectrum) + TINY - get(mean_power, tile))
    put(mean_power, smaller(smooth, MAX_MEAN_OVER_TILE * total(power(spectrum)) + TINY), tile)
    return spectrum / root(power(spectrum) + floor * get(mean_power, tile) + TINY)


@kernel
def correlate(estimator: Estimator, mic_energy: float, memory: float) -> None:
    """Eqs. (1) and (2)."""
    newest, scores, chance, all_chance = estimator.newest, estimator.estimate.scores, estimator.chance, 0.0
    for lag in range(SEARCH_LAGS):
        frame, score = (newest + lag) % HISTORY_HOPS, spread(0)
        for tile in range(TILES):
            product = get(estimator.mic, newest, tile) * conj(get(estimator.far, frame, tile))
            cross = memory * get(estimator.cross, lag, tile) + product + CROSS_FLOOR
            put(estimator.cross, cross, lag, tile)
            put(estimator.band_sum, get(estimator.band_sum, tile) + power(cross), tile)
            score += power(cross) * get(estimator.band_weight, tile)
        scores[lag] = total(score) / (TILES * WIDTH)
        chance[lag] = memory**2 * chance[lag] + mic_energy * estimator.far_energy[frame] + TINY
        all_chance += chance[lag]
    # A steady tone correlates with itself at every lag, so each band is divided by its own sum over the lags.
    for tile in range(TILES):
        put(estimator.band_weight, all_chance / (get(estimator.band_sum, tile) + BAND_WEIGHT_FLOOR * all_chance), tile)
        put(estimator.band_sum, 0, tile)
    for lag in range(SEARCH_LAGS):
        scores[lag] /= chance[lag] + RELATIVE_CHANCE_FLOOR * all_chance / SEARCH_LAGS + ABSOLUTE_CHANCE_FLOOR


@kernel
def pick_peak(estimate: DelayEstimate) -> None:
    """A far end that repeats, like a ring tone, has a peak for each period. The earliest is the echo."""
    lag, highest, scores = 0, 0.0, estimate.scores
    for candidate in range(SEARCH_LAGS):
        highest = max(highest, scores[candidate])
    while lag + 1 < SEARCH_LAGS and (scores[lag] < EARLIER_PEAK_SHARE * highest or scores[lag + 1] > scores[lag]):
        lag += 1
    is_clear, is_repeat = scores[lag] > CLEAR_SCORE, abs(lag - estimate.peak_lag) <= SAME_PEAK_HOPS
    estimate.peak_repeats = is_clear * (estimate.peak_repeats + 1 if is_repeat else 1)
    estimate.peak_lag = lag


@kernel
def reset_repeats(estimator: Estimator) -> None:
    """The peak has been acted on, and must repeat afresh before it is acted on again."""
    estimator.estimate.peak_repeats = 0


@kernel
def reset_correlation(estimator: Estimator) -> None:
    """Drop the evidence for a delay that no longer holds."""
    reset_repeats(estimator)
    for lag in range(SEARCH_LAGS):
        estimator.chance[lag] = 0
        for tile in range(TILES):
            put(estimator.cross, pair(0, 0), lag, tile)


def forget_far_end(estimator: Estimator) -> None:
    """For Python to call when the far end's timing changes: neither its history nor the evidence holds any longer."""
    for field in estimator.far, estimator.cross, estimator.chance:
        field.fill(0)
    reset_repeats(estimator)
