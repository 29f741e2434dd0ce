"""How likely it is that what the filter leaves holds an echo from each lag.

In: the short memory's and the envelopes' scores, and the delays at which an echo is expected.
Out: a weight for each lag.
"""

from ...compiled.jit import kernel
from ...compiled.lanes import WIDTH, exceeds, get, larger, power, put, spread, total
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats
from .estimate import CHANCE_SCORE, SEARCH_LAGS, DelayEstimate, highest_of

# A lag has weight by the square of what its score has over chance, and one of these besides.
ANY_LAG_WEIGHT, EXPECTED_LAG_WEIGHT = 0.001, 0.02  # so a score of 0.75 outweighs an expected lag
MIN_SHARE = 0.1  # of the highest weight; smaller ones are dropped, which saves the work of using them
HINT_SPAN_S = 0.03  # either way
HINT_SCORE_BOOST = 1.12  # few lags lie near the hint, so chance gives them lower scores than it gives the best of all
HINT_SPAN_HOPS = round(HINT_SPAN_S * HOPS_PER_S)


@kernel
def weigh_lags(estimate: DelayEstimate, expected_lag: int, span_hops: int, weights: Floats) -> None:
    """The weights sum to 1. With `expected_lag` below zero, none is expected."""
    for first in range(0, SEARCH_LAGS, WIDTH):
        excess = larger(
            larger(get(estimate.short.scores[first:]), get(estimate.envelope.scores[first:])) - CHANCE_SCORE, 0
        )
        put(weights[first:], power(excess) + ANY_LAG_WEIGHT)
    for lag in range(
        max(expected_lag - span_hops, 0), min(expected_lag + span_hops + 1, SEARCH_LAGS) * (expected_lag >= 0)
    ):
        weights[lag] += EXPECTED_LAG_WEIGHT - ANY_LAG_WEIGHT
    least, summed = MIN_SHARE * highest_of(weights), spread(0)
    for first in range(0, SEARCH_LAGS, WIDTH):
        put(weights[first:], get(weights[first:]) * exceeds(get(weights[first:]), least))
        summed += get(weights[first:])
    for first in range(0, SEARCH_LAGS, WIDTH):
        put(weights[first:], get(weights[first:]) * (1 / total(summed)))


@kernel
def favour_hint(scores: Floats, hint_lag: int) -> None:
    for lag in range(
        max(hint_lag - HINT_SPAN_HOPS, 0), min(hint_lag + HINT_SPAN_HOPS + 1, SEARCH_LAGS) * (hint_lag >= 0)
    ):
        scores[lag] *= HINT_SCORE_BOOST
