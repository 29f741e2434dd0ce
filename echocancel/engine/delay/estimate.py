"""All that the delay controller sees of the delay estimator. A lag is a delay in whole hops."""

from typing import Annotated

import numpy as np

from ...compiled.jit import kernel
from ...compiled.lanes import WIDTH, get, larger, largest
from ...compiled.records import Record, array_field
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats

SEARCH_S = 2.16  # covers 2 s even at rates whose hop is a little short of 5 ms
SEARCH_LAGS = WIDTH * round(SEARCH_S * HOPS_PER_S / WIDTH)

CHANCE_SCORE = 0.6  # about what unrelated sounds give at the best of all lags
SUSPECT_SCORE = 0.75  # worth a closer look
EARLIER_PEAK_SHARE = 0.85  # of the highest score; an earlier peak that is this high is preferred
SAME_PEAK_S = 0.01  # a peak that has moved no further counts as a repeat
SAME_PEAK_HOPS = round(SAME_PEAK_S * HOPS_PER_S)


class Evidence(Record):
    """What one way of comparing the mic with the far end says."""

    scores: Annotated[Floats, array_field(np.float32, SEARCH_LAGS)]  # at each lag; chance seldom gives more than 1
    peak_lag: int
    peak_repeats: int  # estimates in a row that had a score over 1 there
    is_new: bool  # the fields above were updated on this hop


class Match(Record):
    """The remembered path that best explains the last few hops."""

    is_new: bool
    slot: int
    is_own: bool  # it is the path that the filter has now
    delay_samples: int  # the bulk delay at which it does
    fit: float  # the normalised correlation there, from 0 to 1
    old_delay_fit: float  # the same for the filter's own path, at the delay that it had


class DelayEstimate(Record):
    long: Evidence  # from the waveforms of the last second: finds a faint echo under a voice
    short: Evidence  # from the waveform of what the filter has left in the last tenth of a second: finds a new echo
    envelope: Evidence  # from how the bands of the same rise and fall: finds an echo whose waveform is lost
    match: Match
    onset_hops: int  # since the echo at the short peak began


@kernel
def pick_peak(evidence: Evidence) -> None:
    """A far end that repeats, like a ring tone, has a peak for each period. The earliest is the echo."""
    lag, scores = 0, evidence.scores
    highest = highest_of(scores)
    while lag + 1 < SEARCH_LAGS and (scores[lag] < EARLIER_PEAK_SHARE * highest or scores[lag + 1] > scores[lag]):
        lag += 1
    is_repeat = abs(lag - evidence.peak_lag) <= SAME_PEAK_HOPS
    evidence.peak_repeats = (highest > 1) * (evidence.peak_repeats + 1 if is_repeat else 1)
    evidence.peak_lag, evidence.is_new = lag, True


@kernel
def highest_of(by_lag: Floats) -> float:
    highest = get(by_lag)
    for lag in range(WIDTH, SEARCH_LAGS, WIDTH):
        highest = larger(highest, get(by_lag[lag:]))
    return float(largest(highest))


@kernel
def peak_score(evidence: Evidence) -> float:
    return float(evidence.scores[evidence.peak_lag])


@kernel
def best_score(evidence: Evidence, first_lag: int, end_lag: int) -> float:
    best = np.float32(0)
    for score in evidence.scores[max(first_lag, 0) : max(end_lag, 0)]:
        best = max(best, score)
    return float(best)


@kernel
def clear(evidence: Evidence) -> None:
    evidence.peak_repeats = 0
    for lag in range(SEARCH_LAGS):
        evidence.scores[lag] = 0
