"""Find the canceller's own output coming back from a loudspeaker that it knows nothing of, before the loop howls.

That happens when two devices in one room are on a call with each other. The other one plays this one's output, which is
not in this one's far end. The filter's second path can cancel it, with the output as its reference.

In: the error and the output's past, both whitened. Out: the lag of the loop, when there is one.

Other sounds also look like their own past, and must be left alone. A held note does so at every lag, a whistle in few
bands, and an alarm or a drum as much after two periods as after one. A loop has one sharp peak, in many bands: what has
gone round twice has been through the room twice, and looks far less like itself. A vibrato has
such a peak too, at its period, so none counts that first shows while a note is held.

A loop that is too faint for that can still ring at a few pitches, like a held note. Unlike one, it grows.
"""

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import get, power, spread, total
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats
from .correlator import Correlator, correlate, mean_power, reset
from .estimate import SAME_PEAK_HOPS, SEARCH_LAGS, Evidence, best_score, clear, peak_score
from .estimator import LONG_CLEAR_RATIO, LONG_MIN_CHANCE, UNEXPLAINED_ENERGY
from .growth import Growth, is_growing
from .history import TILES, Past

STRIDE_S, CALM_STRIDE_S = (
    0.02,
    0.08,
)  # between estimates, while the peak is suspect, and otherwise; twice that once settled
MEMORY = 0.98  # for each estimate
SUSPECT_SCORE, LOOP_SCORE = 0.66, 0.9
FLOOR_SCORE = 0.4  # about what chance gives at one lag
# Shares of what the peak has over that floor: just before it, anywhere else, and what shows a sound that repeats.
MAX_BEFORE_SHARE, MAX_OTHER_SHARE, REPEATING_SHARE = 0.35, 0.5, 0.8
BEFORE_LAGS, PEAK_LAGS = (
    (-14, -5),
    (-5, 20),
)  # from the peak: the second holds a frame's width and a room's first echoes
HELD_LAGS, HELD_SCORE = (4, 12), 1.1  # a sung note is so like itself after 20 to 60 ms, and speech seldom is
MIN_BANDS = 25  # of 64, that share the peak
MIN_LAG_S = 0.1  # a voice is like its own past, and its own reverberation, for about this long
WAIT_S = 0.1  # on top of one lap, for a second one to show
RINGING_S = 0.5  # the same for a peak in few bands, which must also be growing
MAX_SPARE_S = 1.6  # the most by which a loop's showing is counted beyond one lap
FORGETTING_SHARE = 0.1  # of the time in which no loop shows, which is taken off that wait again
HOWL_TRIAL_S = 1.5  # in which a howl dies once its loop is cancelled; a sound that goes on is not one

HOWL_TRIAL_HOPS = round(HOWL_TRIAL_S * HOPS_PER_S)
STRIDE_HOPS, CALM_STRIDE_HOPS = round(STRIDE_S * HOPS_PER_S), round(CALM_STRIDE_S * HOPS_PER_S)
MIN_LAG, WAIT_HOPS = round(MIN_LAG_S * HOPS_PER_S), round(WAIT_S * HOPS_PER_S)
RINGING_HOPS, MAX_SPARE_HOPS = round(RINGING_S * HOPS_PER_S), round(MAX_SPARE_S * HOPS_PER_S)
REPEATS = -1


class Feedback(Record):
    sums: Correlator
    evidence: Evidence
    growth: Growth
    trial_hops: int  # that are left
    idle_hops: int  # since the last estimate
    loop_lag: int
    loop_hops: float  # for which the peak there has looked like a loop


@kernel
def find_loop(feedback: Feedback, error: Floats, output: Past, is_settled: bool) -> int:
    """Take in a hop. Return the lag of a loop that shows on it, REPEATS if a sound plainly repeats, or else zero."""
    evidence = feedback.evidence
    feedback.idle_hops, feedback.trial_hops = feedback.idle_hops + 1, max(feedback.trial_hops - 1, 0)
    stride_hops = STRIDE_HOPS if peak_score(evidence) > SUSPECT_SCORE else CALM_STRIDE_HOPS << is_settled
    if output.newest % stride_hops or mean_power(error) < UNEXPLAINED_ENERGY:
        return 0
    memory, feedback.idle_hops = MEMORY ** (feedback.idle_hops / stride_hops) + TINY**0.25, 0
    correlate(feedback.sums, error, output, memory, LONG_MIN_CHANCE, LONG_CLEAR_RATIO, evidence.scores)
    lag = MIN_LAG
    for candidate in range(MIN_LAG, SEARCH_LAGS // 2):
        if evidence.scores[candidate] > evidence.scores[lag]:
            lag = candidate
    evidence.peak_lag, score = lag, evidence.scores[lag]
    before = best_score(evidence, lag + BEFORE_LAGS[0], lag + BEFORE_LAGS[1])
    other = max(
        best_score(evidence, MIN_LAG, lag + PEAK_LAGS[0]), best_score(evidence, lag + PEAK_LAGS[1], SEARCH_LAGS)
    )
    is_alone = not exceeds(before, MAX_BEFORE_SHARE, score) and not exceeds(other, MAX_OTHER_SHARE, score)
    is_vibrato = not feedback.loop_hops and best_score(evidence, *HELD_LAGS) > HELD_SCORE
    looks_like_loop = is_alone and score > SUSPECT_SCORE and not is_vibrato
    if looks_like_loop and (abs(lag - feedback.loop_lag) <= SAME_PEAK_HOPS or not feedback.loop_hops):
        feedback.loop_lag, feedback.loop_hops = lag, min(feedback.loop_hops + stride_hops, lag + MAX_SPARE_HOPS)
    else:
        feedback.loop_hops = max(feedback.loop_hops - stride_hops * (1 if looks_like_loop else FORGETTING_SHARE), 0)
    rings = looks_like_loop and feedback.loop_hops > lag + RINGING_HOPS and feedback.growth.gained_db > 0
    if rings or (score > SUSPECT_SCORE and is_growing(feedback.growth)):
        feedback.growth.gained_db, feedback.trial_hops = 0, HOWL_TRIAL_HOPS
        return lag
    if score < LOOP_SCORE:
        return 0
    if exceeds(other, REPEATING_SHARE, score):
        return 0 if feedback.trial_hops else REPEATS
    has_lasted = looks_like_loop and lag == feedback.loop_lag and feedback.loop_hops > lag + WAIT_HOPS
    return lag if has_lasted and band_count(feedback.sums.cross[lag]) > MIN_BANDS else 0


@kernel
def forget(feedback: Feedback) -> None:
    """The output has held an echo, which is like any later echo of the same sound."""
    reset(feedback.sums)
    clear(feedback.evidence)
    feedback.loop_hops = 0


@kernel
def exceeds(score: float, share: float, peak: float) -> bool:
    return score - FLOOR_SCORE > share * (peak - FLOOR_SCORE)


@kernel
def band_count(cross: Floats) -> float:
    """How many bands share its power: the participation ratio."""
    summed = squared = spread(TINY)
    for tile in range(TILES):
        summed += power(get(cross, tile))
        squared += power(power(get(cross, tile)))
    return float(total(summed) ** 2 / total(squared))
