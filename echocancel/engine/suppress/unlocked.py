"""An estimate of the echo's power that needs no lock: it covers what the filter has not caught up with, or never will.

In: the far end's power as it is played, a weight for each lag, and the error's power. Out: the estimate, in each band.

    delayed = sum over lag of weight[lag] far_power[t - lag], with peaks held as a room holds them     (1)
    estimate = coupling * delayed                                                                      (2)

The coupling follows the error's power over eq. (1). It rises quickly only while the error plainly holds an echo.
"""

from typing import Annotated

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import Lanes, get, larger, log2, put, real_field, smaller
from ...compiled.records import Record
from ...samples import Floats
from ..delay.estimate import SEARCH_LAGS, SUSPECT_SCORE
from .bands import BAND_TILES, STEP_HOPS, sum_to_bands

STEPS = SEARCH_LAGS // STEP_HOPS
ROOM_DECAY = 0.45  # of power, per step: 60 dB in 0.17 s
MEAN_RATE = 0.02  # per step (0.5 s), of the mean of eq. (1)
# The coupling is a base-2 logarithm. The second of each pair is added in full at a score of 1.
COUPLING_RATE, SURE_COUPLING_RATE = 0.04, 0.25  # per step
MAX_RISE, SURE_MAX_RISE = 0.7, 10  # a voice can only add to the error, so a rise counts for less than a fall
MAX_FALL = 4
QUIET_SHARE = 0.3  # of the mean, at which a band adapts at half speed


class UnlockedEstimate(Record):
    far_powers: Annotated[Floats, real_field(STEPS, BAND_TILES)]  # a ring, with older steps after `newest`
    summed: Annotated[Floats, real_field(BAND_TILES)]  # scratch
    delayed: Annotated[Floats, real_field(BAND_TILES)]  # eq. (1)
    mean_delayed: Annotated[Floats, real_field(BAND_TILES)]
    log2_coupling: Annotated[Floats, real_field(BAND_TILES)]
    top_weight: float  # near 1 if the delay is known
    newest: int


@kernel
def store(estimate: UnlockedEstimate, bin_powers: Floats) -> None:
    newest = estimate.newest = (estimate.newest - 1) % STEPS
    for b in range(BAND_TILES):
        put(estimate.far_powers, sum_to_bands(bin_powers, b), newest, b)


@kernel
def delay_far_end(estimate: UnlockedEstimate, lag_weights: Floats) -> None:
    """Eq. (1). A lag between two steps is shared between them."""
    estimate.top_weight = 0
    for b in range(BAND_TILES):
        put(estimate.summed, TINY, b)
    for lag in range(SEARCH_LAGS - 1):
        if lag_weights[lag]:
            estimate.top_weight = max(estimate.top_weight, lag_weights[lag])
            early, late = (
                (estimate.newest + lag // STEP_HOPS) % STEPS,
                (estimate.newest + (lag + 1) // STEP_HOPS) % STEPS,
            )
            for b in range(BAND_TILES):
                both = get(estimate.far_powers, early, b) + get(estimate.far_powers, late, b)
                put(estimate.summed, get(estimate.summed, b) + 0.5 * lag_weights[lag] * both, b)
    for b in range(BAND_TILES):
        put(estimate.delayed, larger(get(estimate.summed, b), ROOM_DECAY * get(estimate.delayed, b)), b)


@kernel
def log2_over_error(estimate: UnlockedEstimate, b: int, error_power: Lanes, score: float) -> Lanes:
    """Follow the coupling in one tile of bands, and return eq. (2) over the error's power, as a base-2 logarithm."""
    delayed, coupling = get(estimate.delayed, b), get(estimate.log2_coupling, b)
    mean = get(estimate.mean_delayed, b) + MEAN_RATE * (delayed - get(estimate.mean_delayed, b))
    sureness = min(max((score - SUSPECT_SCORE) / (1 - SUSPECT_SCORE), 0), 1)
    ratio = log2(error_power) - log2(delayed)
    change = smaller(larger(ratio - coupling, -MAX_FALL), MAX_RISE + sureness * SURE_MAX_RISE)
    is_played = (delayed - TINY) / (delayed + QUIET_SHARE * mean)
    coupling += (COUPLING_RATE + sureness * SURE_COUPLING_RATE) * is_played * change
    put(estimate.mean_delayed, mean, b)
    put(estimate.log2_coupling, coupling, b)
    return coupling - ratio
