"""What each stage tells the others. A stage reads these records, and never another stage's own state.

Their meanings are fixed: the suppressor's network was trained on them, so a change here needs new weights.
"""

from ..compiled.records import Float32, Record


class DelayReport(Record):
    """From the delay controller."""

    echo_found: bool
    expects_echo: bool  # one was found lately, or may not have had time to show; if not, the mic passes untouched
    is_reacquiring: bool  # the filter has just lost the echo, and it is being looked for at other delays
    since_cancelling_s: float
    filter_age_s: float  # of the oldest audio that the filter has learned from
    proven_s: float  # for which the filter has cancelled the echo that was found
    peak_score: Float32  # the estimator's highest, over what chance gives
    peak_repeats: int  # estimates in a row that had a clear peak there
    far_power: float  # as it is played, up to 4 kHz, over about 15 ms
    mean_far_power: float  # the same over about 250 ms


class FilterReport(Record):
    """From the monitor of the linear filter. Powers are of the bands up to 4 kHz, over about 25 ms."""

    mic_is_on: bool  # a mic of exact zeros is muted
    is_cancelling: bool
    mic_power: float
    error_power: float
    overestimate: float  # the share of the echo estimate that is not in the mic; below zero, the estimate is too small
    safe_share: float  # of the echo estimate, which can be taken from the mic without making it louder
