"""Find the canceller's own output coming back from a loudspeaker that it knows nothing of, before the loop howls.

That happens when two devices in one room are on a call with each other. The other one plays this one's output, which is
not in this one's far end. The filter's second path can cancel it, with the output as its reference.

In: the spectrum of the output, and the whitened far end and error. Out: the lag of the loop, when there is one.

A sound that repeats, such as an alarm, also looks like its own past. So the error is only searched once the output has
been heard in the far end too, as it is when another mic in the room is on the call.
"""

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S, Frames
from ...samples import Floats
from . import correlator, history
from .correlator import Correlator, correlate
from .estimate import Evidence, clear, pick_peak
from .history import Past

# Between estimates, and the memory for each of them: in the far end, and then in the error.
FAR_STRIDE_S, FAR_MEMORY = 0.16, 0.9
ERROR_STRIDE_S, ERROR_MEMORY = 0.04, 0.95
MIN_CHANCE, CLEAR_RATIO = 0.1, 1.3  # as in the estimator
REPEATS = 2
MIN_LAG_S = 0.08  # a voice is like its own past, and its own reverberation, for about this long
SHARED_ROOM_S = 30  # for which the error is then searched

FAR_STRIDE_HOPS, ERROR_STRIDE_HOPS = round(FAR_STRIDE_S * HOPS_PER_S), round(ERROR_STRIDE_S * HOPS_PER_S)
MIN_LAG, SHARED_ROOM_HOPS = round(MIN_LAG_S * HOPS_PER_S), round(SHARED_ROOM_S * HOPS_PER_S)


class Feedback(Record):
    output: Past
    sums: Correlator
    evidence: Evidence
    shared_room_hops: int  # that are left


@kernel
def find_loop(feedback: Feedback, far: Floats, error: Floats, frames: Frames, out_row: int, far_newest: int) -> int:
    """Take in a hop. Return the lag of a loop that shows on it, or else zero."""
    feedback.output.newest = far_newest + 1  # in step with the estimator, which renews `error` on every second hop
    history.store_played(feedback.output, frames, out_row)
    if feedback.shared_room_hops == 0:
        if feedback.output.newest % FAR_STRIDE_HOPS == 0 and shows_output(feedback, far, FAR_MEMORY):
            feedback.shared_room_hops = SHARED_ROOM_HOPS
            forget(feedback)
        return 0
    feedback.shared_room_hops -= 1
    if feedback.shared_room_hops == 0:
        forget(feedback)
    elif feedback.output.newest % ERROR_STRIDE_HOPS == 0 and shows_output(feedback, error, ERROR_MEMORY):
        return feedback.evidence.peak_lag
    return 0


@kernel
def shows_output(feedback: Feedback, frame: Floats, memory: float) -> bool:
    evidence = feedback.evidence
    correlate(feedback.sums, frame, feedback.output, memory, MIN_CHANCE, CLEAR_RATIO, evidence.scores)
    for lag in range(MIN_LAG):
        evidence.scores[lag] = 0
    pick_peak(evidence)
    return evidence.peak_repeats >= REPEATS


@kernel
def forget(feedback: Feedback) -> None:
    correlator.reset(feedback.sums)
    clear(feedback.evidence)
