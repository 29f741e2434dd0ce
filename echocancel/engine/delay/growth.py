"""Whether a sound grows step by step, as a howl does on each lap of its loop.

In: the error's power on each hop. Out: `is_growing`.

It follows the quietest moment of each period, which ringing raises even under a voice. A sound that simply begins makes
one large step, and the quietest moments of a voice or a tune fall as often as they rise.
"""

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S

PERIOD_S = 0.25  # about one lap
MIN_STEP_DB, MAX_STEP_DB = -2, 20  # any other step starts the count again
STILL_DB = 0.5  # is taken off each step
GROWING_STEPS, GROWING_DB = 4, 12  # fewer or less would catch a howl sooner, and also a singer's crescendo
SLOW_STEPS, SLOW_DB = 6, 6  # the same for a loop whose gain is only just over 1
PERIOD_HOPS = round(PERIOD_S * HOPS_PER_S)


class Growth(Record):
    gained_db: float
    rises: int
    hops: int  # of this period
    lowest_power: float  # in this period
    last_lowest_power: float


@kernel
def follow_growth(growth: Growth, error_power: float) -> None:
    growth.lowest_power = min(growth.lowest_power, error_power) if growth.hops else error_power
    growth.hops = (growth.hops + 1) % PERIOD_HOPS
    if not growth.hops:
        step_db = 10 * np.log10((growth.lowest_power + TINY) / (growth.last_lowest_power + TINY))
        growth.gained_db = max(growth.gained_db + step_db - STILL_DB, 0) if MIN_STEP_DB < step_db < MAX_STEP_DB else 0
        growth.rises = (growth.rises + (step_db > STILL_DB)) * (growth.gained_db > 0)
        growth.last_lowest_power = growth.lowest_power


@kernel
def is_growing(growth: Growth) -> bool:
    return growth.rises >= GROWING_STEPS and growth.gained_db > (GROWING_DB if growth.rises < SLOW_STEPS else SLOW_DB)
