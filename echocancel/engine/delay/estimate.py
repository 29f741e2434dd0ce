"""All that the delay controller sees of the delay estimator."""

from typing import Annotated

import numpy as np

from ...compiled.records import Record, array_field
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats

SEARCH_S = 1.08  # covers 1 s even at rates whose hop is a little short of 5 ms
SEARCH_LAGS = round(SEARCH_S * HOPS_PER_S)


class DelayEstimate(Record):
    """A lag is a delay in whole hops."""

    # From the cross-correlation:
    scores: Annotated[Floats, array_field(np.float32, SEARCH_LAGS)]  # at each lag, over what chance gives
    peak_lag: int
    peak_repeats: int  # estimates in a row that had a clear peak there
    is_new: bool  # the three fields above were updated on this hop
    # From the matched filter, which runs only when the controller asks for it:
    has_match: bool  # it ran on this hop
    match_delay_samples: int  # at which the last few hops best show the echo's signature
    match_fit: float  # the normalised correlation there, from 0 to 1
    old_delay_fit: float  # the same at the delay that the echo had before
