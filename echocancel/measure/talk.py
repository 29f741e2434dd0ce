"""Who talks in each frame. It errs towards double talk: one missed word would wreck the ERLE."""

from collections.abc import Mapping

import numpy as np

from ..samples import Audio

STATES = "silence", "far end only", "near end only", "double talk"
SILENCE, FAR_ONLY, NEAR_ONLY, DOUBLE_TALK = range(4)
LIKELY, SURE = 0.14, 0.25  # levels of the canceller's evidence of talk
GAP_FRAMES, MARGIN_FRAMES = 12, (8, 10)  # half of a gap between words; and the weak sounds after and before them
MUTED_SHARE = 0.01  # of the echo that is due; a mic with less has none


def moving_sum(values: Audio, before: int, after: int) -> Audio:
    """Over each frame and so many on either side."""
    return np.convolve(np.append(values, 0), np.ones(before + after + 1))[after : after + len(values)]


def noise_power(values: Mapping[str, Audio]) -> float:
    """The mic's quietest moments, once the echo is out; digital silence aside."""
    on = moving_sum(values["has_gap"], 2, 2) == 0
    quietest = moving_sum(np.minimum(values["mic"], values["rest"]), 2, 2)[on] / 5
    return float(np.percentile(quietest, 3)) if len(quietest) else 0


def closed(chosen: Audio, frames: int) -> Audio:
    """With the gaps of up to twice so many frames filled."""
    widened = moving_sum(np.pad(chosen, frames), frames, frames) > 0
    filled: Audio = (moving_sum(~widened, frames, frames) == 0)[frames:-frames]
    return filled


def who_talks(values: Mapping[str, Audio], noise: float, echo_found: bool) -> Audio:
    """The far end talks where the filter finds its echo, and where the time map expects one and the mic has sound."""
    due = values["echo_due"] * (values["mic"] > np.maximum(MUTED_SHARE * values["echo_due"], 3 * noise))
    echo = np.maximum(values["echo_estimate"], due) * echo_found
    audible = echo > max(noise, 1e-4 * np.percentile(echo, 99))
    far = (moving_sum(audible, 3, 3) > 0) & echo_found & (values["mic"] > 0)

    evidence = values["evidence"] * (values["rest"] > 3 * noise) * (moving_sum(values["matches_far"], 8, 8) == 0)
    sure = (evidence > SURE) & (moving_sum(evidence > SURE, 8, 8) >= 5)
    likely = moving_sum(closed(evidence > LIKELY, GAP_FRAMES), *MARGIN_FRAMES) > 0
    stretch = np.cumsum(np.diff(likely, prepend=False))
    near = likely & np.isin(stretch, stretch[sure])
    who: Audio = far + 2 * near.astype(np.int8)
    return who
