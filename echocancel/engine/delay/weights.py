"""How likely it is that what the filter leaves holds an echo from each lag.

In: the short memory's and the envelopes' scores, and the delays at which an echo is expected.
Out: a weight for each lag.
"""

import numpy as np

from ...compiled.jit import kernel
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats
from .estimate import CHANCE_SCORE, SEARCH_LAGS, DelayEstimate

# A lag has weight by the square of what its score has over chance, and one of these besides.
ANY_LAG_WEIGHT, EXPECTED_LAG_WEIGHT = 0.001, 0.02  # so a score of 0.75 outweighs an expected lag
MIN_SHARE = 0.1  # of the highest weight; smaller ones are dropped, which saves the work of using them
HINT_SPAN_S = 0.03  # either way
HINT_SCORE_BOOST = 1.12  # few lags lie near the hint, so chance gives them lower scores than it gives the best of all
HINT_SPAN_HOPS = round(HINT_SPAN_S * HOPS_PER_S)


@kernel
def weigh_lags(estimate: DelayEstimate, expected_lag: int, span_hops: int, weights: Floats) -> None:
    """The weights sum to 1. With `expected_lag` below zero, none is expected."""
    highest = summed = np.float32(0)
    for lag in range(SEARCH_LAGS):
        excess = max(
            max(estimate.short.scores[lag], estimate.envelope.scores[lag]) - np.float32(CHANCE_SCORE), np.float32(0)
        )
        is_expected = (expected_lag >= 0) & (abs(lag - expected_lag) <= span_hops)
        weights[lag] = excess * excess + np.float32(EXPECTED_LAG_WEIGHT if is_expected else ANY_LAG_WEIGHT)
        highest = max(highest, weights[lag])
    for lag in range(SEARCH_LAGS):
        weights[lag] *= weights[lag] > np.float32(MIN_SHARE) * highest
        summed += weights[lag]
    for lag in range(SEARCH_LAGS):
        weights[lag] /= summed


@kernel
def favour_hint(scores: Floats, hint_lag: int) -> None:
    for lag in range(
        max(hint_lag - HINT_SPAN_HOPS, 0), min(hint_lag + HINT_SPAN_HOPS + 1, SEARCH_LAGS) * (hint_lag >= 0)
    ):
        scores[lag] *= HINT_SCORE_BOOST
