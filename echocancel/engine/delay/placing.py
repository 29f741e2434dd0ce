"""Where the filter sits: how a peak's lag relates to the bulk delay, and to the lags that the filter covers."""

from ...compiled.jit import kernel
from ...dsp.stft import HOPS_PER_S
from ..linear.interface import Link
from .estimate import Evidence, best_score, peak_score

LEAD_S = 0.02  # of path kept ahead of the peak: a frame smears each echo over its neighbours
COVERED_BEFORE_S, COVERED_AFTER_S = 0.005, 0.01  # a peak this near to its intended place needs no move
REACH_BEFORE_S, REACH_AFTER_S = 0.03, 0.11  # a peak further from it than this may be a second echo
MOVE_SCORE_RATIO = 1.3  # hysteresis: a peak elsewhere must be this many times the best covered score

LEAD_HOPS = round(LEAD_S * HOPS_PER_S)
FIRST_COVERED_LAG = LEAD_HOPS - round(COVERED_BEFORE_S * HOPS_PER_S)
LAST_COVERED_LAG = LEAD_HOPS + round(COVERED_AFTER_S * HOPS_PER_S)
FIRST_REACHED_LAG = LEAD_HOPS - round(REACH_BEFORE_S * HOPS_PER_S)
LAST_REACHED_LAG = LEAD_HOPS + round(REACH_AFTER_S * HOPS_PER_S)


@kernel
def delay_for(lag: int, hop: int) -> int:
    """The bulk delay, in samples, that suits a peak at that lag."""
    return max(lag - LEAD_HOPS, 0) * hop


@kernel
def reaches(delay_samples: int, lag: int, hop: int) -> bool:
    return FIRST_REACHED_LAG <= lag - delay_samples // hop <= LAST_REACHED_LAG


@kernel
def covered_score(evidence: Evidence, link: Link, hop: int) -> float:
    """With no bulk delay the filter cannot move any earlier, so it then covers its first lags too."""
    start = link.delay // hop
    return best_score(evidence, start + FIRST_COVERED_LAG * (link.delay > hop // 2), start + LAST_COVERED_LAG + 1)


@kernel
def beats_covered(evidence: Evidence, link: Link, hop: int) -> bool:
    return peak_score(evidence) > MOVE_SCORE_RATIO * covered_score(evidence, link, hop)


@kernel
def place(link: Link, delay_samples: int, hop: int) -> None:
    """Two paths at one echo would only disturb each other."""
    link.delay = delay_samples
    link.has_second &= link.second_is_loop or not reaches(delay_samples, link.second_delay // hop + LEAD_HOPS, hop)
