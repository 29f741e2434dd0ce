"""Who talks in each frame.

One missed word would wreck the ERLE, but a fixed margin would hide the echo that leaks beside a word. So a voice is
first made sure of, and then followed for just as long as there is any trace of it.
"""

from collections.abc import Mapping

import numpy as np

from ..samples import Audio
from .evidence import Evidence
from .smoothing import closed, moving_sum, widened

STATES = "silence", "far end only", "near end only", "double talk"
SILENCE, FAR_ONLY, NEAR_ONLY, DOUBLE_TALK = range(4)
TRACE, FAINT, CLEAR = 0.1, 0.3, 1.0  # levels of surplus
LIKE_FAR_END = 0.2  # a likeness from which a sound is echo
UNVOICED_PITCH = 0.23  # that knocks and rustle reach
SURE_PITCH, SYLLABLE_FRAMES = 1.2, 12  # so much more in all, within so many frames to either side, is surely a voice
TURN_FRAMES = 60  # a clear sound so near a sure voice belongs to it, voiced or not
TRACE_FRAMES = 15  # the furthest that a trace is followed
GAP_FRAMES = 25  # half of a gap between words
MUTED_SHARE = 0.01  # of the echo that is due; a mic with less has none
AUDIBLE_SHARE = 1e-4  # of the loud echo
RING_FRAMES = 3  # to either side


def noise_power(power: Audio, has_gap: Audio) -> float:
    """Of its quietest moments, digital silence aside."""
    quietest = moving_sum(power, 2, 2)[~widened(has_gap, 2)] / 5
    return float(np.percentile(quietest, 3)) if len(quietest) else 0


def who_talks(evidence: Evidence, values: Mapping[str, Audio]) -> Audio:
    far = _far_talks(evidence, noise_power(evidence.rest, values["has_gap"])) & (values["mic"] > 0)
    who: Audio = far + 2 * _near_talks(evidence).astype(np.int8)
    return who


def is_local(evidence: Evidence, surplus: float = CLEAR) -> Audio:
    """Whether the mic holds a sound beyond the echo and the noise."""
    return (evidence.surplus > surplus) & (evidence.likeness < LIKE_FAR_END)


def is_echo(evidence: Evidence) -> Audio:
    """Whether the mic holds mostly echo."""
    return (evidence.echo > evidence.rest) | (evidence.likeness > LIKE_FAR_END)


def _far_talks(evidence: Evidence, noise: float) -> Audio:
    """Where the fit explains the mic, and where the time map expects an echo and the mic has sound."""
    due = evidence.due * (evidence.echo + evidence.rest > np.maximum(MUTED_SHARE * evidence.due, 3 * noise))
    echo = np.maximum(evidence.echo * (evidence.echo > evidence.rest), due)
    return widened(echo > max(noise, AUDIBLE_SHARE * np.percentile(echo, 99)), RING_FRAMES)


def _near_talks(evidence: Evidence) -> Audio:
    voiced = np.maximum(evidence.pitch - UNVOICED_PITCH, 0) * is_local(evidence, FAINT)
    sure = (voiced > 0) & (moving_sum(voiced, SYLLABLE_FRAMES, SYLLABLE_FRAMES) > SURE_PITCH)
    words = sure | (is_local(evidence) & widened(sure, TURN_FRAMES))
    traces = (evidence.surplus > TRACE) & widened(words, TRACE_FRAMES)
    runs = np.cumsum(np.diff(traces, prepend=False))
    return closed(np.isin(runs, runs[words]), GAP_FRAMES)
