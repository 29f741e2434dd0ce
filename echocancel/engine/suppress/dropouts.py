"""Hold back the short bursts that a player makes up for lost packets, which the far end itself lacks.

In: the aligned far end's frame, and how sure the network is of a voice. Out: whether to keep nothing of the error.

Such a burst is as unforeseen as the start of a word. But it follows a hole in the far end, and is over sooner.
A far end may also just end abruptly, so nothing is held until one hole has closed again as a lost packet's does.
"""

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.records import Record
from ...samples import Floats
from .gains import TURN_ACTIVITY, Gains

HOLE_SAMPLES = 16  # so many zeros end a frame in which the far end stops
ABRUPT_SHARE = 0.01  # of its mean power, which that frame must have; a far end that ends by itself has faded by then
MEAN_RATE = 0.005  # per hop (1 s)
BURST_HOPS = 30  # after the hole begins, in which its burst may be heard (150 ms)
LOSSY_HOPS = 6000  # after a lost packet, in which more are expected (30 s)
WORD_HOPS = 10  # a voice that lasts so long is no burst (50 ms)


class Dropouts(Record):
    mean_far_energy: float
    burst_hops: int  # that are left
    lossy_hops: int  # that are left
    voice_hops: int  # in a row


@kernel
def may_be_burst(dropouts: Dropouts, far_frame: Floats, gains: Gains) -> bool:
    """Take in a hop."""
    energy, has_hole = np.float32(0), True
    for i in range(len(far_frame)):
        energy += far_frame[i] * far_frame[i]
    for i in range(HOLE_SAMPLES):
        has_hole &= far_frame[len(far_frame) - 1 - i] == 0
    dropouts.mean_far_energy += MEAN_RATE * (np.float64(energy) + TINY - dropouts.mean_far_energy)
    stops_abruptly = has_hole and energy > ABRUPT_SHARE * dropouts.mean_far_energy
    dropouts.burst_hops = BURST_HOPS if stops_abruptly else max(dropouts.burst_hops - 1, 0)
    has_closed = dropouts.burst_hops > 0 and not has_hole
    dropouts.lossy_hops = LOSSY_HOPS if has_closed else max(dropouts.lossy_hops - 1, 0)
    dropouts.voice_hops = (dropouts.voice_hops + 1) * (gains.present_activity > TURN_ACTIVITY)
    return (
        min(dropouts.burst_hops, dropouts.lossy_hops) > 0 and dropouts.voice_hops <= WORD_HOPS and gains.local_turn < 1
    )
