"""What each stage tells the others. A stage reads these records, and never another stage's own state.

Their meanings are fixed: the suppressor's network was trained on them, so a change here needs new weights.
"""

from typing import Annotated

import numpy as np

from ..compiled.records import Record, array_field
from ..samples import Floats
from .delay.estimate import SEARCH_LAGS


class DelayReport(Record):
    """From the delay controller. A score over 1 is one that chance seldom gives."""

    expects_echo: bool  # there is one, or one may be on its way; if not, the mic passes untouched
    has_echo: bool  # there is evidence of one; if not, the filter's estimate is not subtracted
    echo_found: bool  # its delay is known too
    has_second: bool  # the filter's second path is running
    is_torn: bool  # a filter with one path has two echoes, and leaves one of them whole
    is_reacquiring: bool  # the filter has just lost the echo, and it is being looked for at other delays
    is_lost: bool  # the echo that the filter had has moved or gone
    output_has_echo: bool  # the last 0.14 s of output (`LEAK_S`) matched the far end
    since_cancelling_s: float
    filter_age_s: float  # of the oldest audio that the filter has learned from
    long_score: float  # for an echo in the last second of the mic
    short_score: float  # for an echo in the last tenth of a second of what the filter leaves
    envelope_score: float  # for an echo in what the filter leaves, whatever has become of its waveform
    lag_weights: Annotated[Floats, array_field(np.float32, SEARCH_LAGS)]  # where that echo would be; they sum to 1
    far_power: float  # as it is played, up to 4 kHz, over about 15 ms
    mean_far_power: float  # the same over about 250 ms


class FilterReport(Record):
    """From the monitor of the linear filter. Powers are of the bands up to 4 kHz, over about 25 ms."""

    mic_is_on: bool  # a mic of exact zeros is muted
    is_cancelling: bool
    mic_power: float
    error_power: float
    echo_power: float  # of the echo estimate
    overestimate: float  # the share of the echo estimate that is not in the mic; below zero, the estimate is too small
    safe_share: float  # of the echo estimate, which can be taken from the mic without making it louder
