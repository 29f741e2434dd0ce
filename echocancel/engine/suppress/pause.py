"""Find the pauses in which the room's noise is heard alone, to mend an estimate of it that is far too low.

In: the mic's power on each step. Out: whether it has been quiet and steady for a while.

Such an estimate is left by a mic that was gated, or muted to something other than zeros. It would stay low for long:
the gain removes the real noise along with the echo, and whatever the gain removes is taken to mask the noise.
"""

from ...compiled.jit import TINY, kernel
from ...compiled.records import Record

MEAN_RATE = 0.01  # per step (1 s)
PART_STEPS, PARTS = 6, 3  # a pause has so many parts of 60 ms
# These are power ratios.
PAUSE_SHARE = 0.01  # of the mic's mean
STEADY_SHARE = 0.6  # of any part to another; the slowest reverberation falls by more


class Pause(Record):
    mean_power: float
    steps: int  # of this part
    part_power: float  # its mean
    parts: int  # in a row, that were quiet and steady
    lowest_power: float  # of those
    highest_power: float


@kernel
def is_pause(pause: Pause, mic_power: float) -> bool:
    pause.mean_power += MEAN_RATE * (mic_power + TINY - pause.mean_power)
    pause.steps, pause.part_power = (pause.steps + 1) % PART_STEPS, pause.part_power + mic_power / PART_STEPS
    if pause.steps:
        return False
    part, pause.part_power = pause.part_power, 0
    lowest, highest = min(pause.lowest_power, part), max(pause.highest_power, part)
    if not pause.parts or lowest < STEADY_SHARE * highest:
        pause.parts, lowest, highest = 0, part, part
    pause.parts = (pause.parts + 1) * (part < PAUSE_SHARE * pause.mean_power)
    pause.lowest_power, pause.highest_power = lowest, highest
    return pause.parts >= PARTS
