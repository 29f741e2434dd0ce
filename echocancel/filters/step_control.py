"""Step control for the per-sample filters: the signals' levels, double talk and changes of the echo path.

In: a sample each of the mic, the far end and the a priori error. Out: a confidence from 0 to 1 that scales the filter's
step, and the levels and path-change flags in `StepControl`.

The error that the filter normally leaves is tracked as a low quantile. A larger one is either the local
voice or a changed path. Only a changed path makes it correlate with the echo estimate.

A standalone filter does not know its sample rate, so times here are in samples.
"""

from typing import Annotated

import numpy as np

from ..compiled.jit import TINY, kernel
from ..compiled.records import Record, array_field
from ..samples import Audio

# Levels. Ratios are of powers.
MIN_SMOOTHING_SAMPLES = 200  # powers are smoothed over the filter's length, or this if it is more
LEVEL_DECAY = 2e-5  # of a level, on each sample: 50,000 samples
ACTIVE_RATIO = 0.01  # of its level, above which a signal is active and the level decays
SAMPLE_SHARE = 0.02  # of one sample's square, the least level, so that an onset raises it at once
LEVEL_JUMP = 10  # of the far end's level, after which what was learned before may be far too large
UNCANCELLED_RATIO = 0.5  # error over mic, above which a filter loses nothing by starting again
SILENT_RATIO = 1e-4  # of its level, below which the far end is noise, and learning would only wear the memory away

# Speech correlates with other speech by chance far more than steady noise does, so it takes more evidence.
STEADINESS_SMOOTHING = 2e-4  # 5,000 samples
STEADY_RATIO, SPEECH_SLOPE = 0.6, 4  # the far end counts as steady from 0.6 up, and wholly as speech from 0.35 down
MOMENT_SMOOTHING, SPEECH_SMOOTHING_CUT = 0.004, 0.002  # 250 samples, and 500 for speech
MIN_COHERENCE, SPEECH_COHERENCE_RISE = 0.15, 0.2  # of error and echo estimate, for a change; a new path gives 0.5
SPEECH_DISCOUNT = 7  # for speech, a change counts for an eighth
UNUSUAL_RATIO = 4  # an error is unusual above this many times the usual one,
UNUSUAL_ECHO_RATIO = 0.1  # and this share of the echo estimate
CHANGE_DECAY = 3e-4  # taken from `recent_change` on each sample: gone in 3,300 samples
ONGOING_CHANGE = 0.9  # while `recent_change` is above this, coherence alone shows a change

# The usual error: the noise floor, and the far end times the residual gain.
RISE, FALL = 7e-5, 3e-4  # on each sample; their ratio tracks about the lowest fifth
ERROR_SMOOTHING = 0.01  # 100 samples
NOISE_START_SAMPLES = 1000  # until then, the noise floor is the error itself
NOISE_MARGIN = 2  # on the floor, which is a minimum and so lies under the mean
START_SAMPLES, UNLEARNED_RATIO = 20000, 0.1  # until then, an estimate under this share of the mic is yet to be learned
EXCITED_RATIO = 1e-3  # of its level, above which the far end shows the residual gain
FULL_STEP_RATIO = 14.0  # an error up to this many times the usual one gets a full step; less is safer in double talk
ONSET_SHARE = 0.2  # of one sample's squared error, the least error power, so that an onset cuts the step at once

CROSS, ERROR, ECHO = range(3)  # the moments: error by echo estimate, error by error, estimate by estimate


class StepControl(Record):
    is_enabled: bool  # if false, every sample has full confidence, as in the papers
    is_frozen: bool  # no sample has any
    is_scaled: bool  # the filter is given its signals at the papers' level
    full_scale: float  # the far-end sample that it then sees as PAPER_PEAK
    smoothing: float  # of the powers, on each sample
    samples: int
    far_power: float
    mic_power: float
    far_level: float  # the powers' recent peaks
    mic_level: float
    slow_error_power: float  # over the same time as the mic's
    last_jump_level: float  # the far end's, when `needs_restart` last saw it jump
    steadiness: float  # the far end's mean power over its peak
    error_power: float
    noise_floor: float
    residual_gain: float  # the usual error over the far end, in power
    moments: Annotated[Audio, array_field(np.float64, 3)]
    path_change: float  # above zero while the path is seen to have changed
    recent_change: float  # one just after that, and then decaying


@kernel
def update_step_control(control: StepControl, mic: float, far: float, error: float) -> float:
    """Take in a sample, and return the confidence that its error is echo, from 0 to 1."""
    track_levels(control, mic, far, error)
    if control.is_frozen or not control.is_enabled:
        return 0.0 if control.is_frozen else 1.0
    speech = speech_likeness(control)
    track_error(control, error, mic - error, speech)
    usual = control.residual_gain * control.far_power + NOISE_MARGIN * control.noise_floor
    detect_path_change(control, usual, speech)
    track_residual_gain(control, usual)
    if control.far_power < SILENT_RATIO * control.far_level:
        return 0.0
    return float(min(FULL_STEP_RATIO * usual / max(control.error_power, ONSET_SHARE * error * error), 1))


@kernel
def needs_restart(control: StepControl) -> bool:
    """Regularisation follows the level, so taps learned from noise before the far end began are far too large."""
    if control.far_level < LEVEL_JUMP * control.last_jump_level:
        return False
    had_begun, control.last_jump_level = control.last_jump_level > 0, control.far_level
    return bool(had_begun and not is_cancelling(control))


@kernel
def is_cancelling(control: StepControl) -> bool:
    return control.slow_error_power <= UNCANCELLED_RATIO * control.mic_power


@kernel
def track_levels(control: StepControl, mic: float, far: float, error: float) -> None:
    control.samples += 1
    smoothing = max(control.smoothing, 1 / control.samples)
    control.far_power += smoothing * (far * far + TINY - control.far_power)
    control.mic_power += smoothing * (mic * mic + TINY - control.mic_power)
    control.slow_error_power += smoothing * (error * error + TINY - control.slow_error_power)
    control.far_level = held_peak(control.far_level, max(control.far_power, SAMPLE_SHARE * far * far))
    control.mic_level = held_peak(control.mic_level, max(control.mic_power, SAMPLE_SHARE * mic * mic))


@kernel
def held_peak(level: float, power: float) -> float:
    """Peaks decay only while there is signal, so that the level never sinks to the background noise."""
    return max(power, level * (1 - LEVEL_DECAY * (power > ACTIVE_RATIO * level)))


@kernel
def speech_likeness(control: StepControl) -> float:
    """Of the far end: 0 for a steady signal, and 1 for one that is mostly well under its peak."""
    control.steadiness += STEADINESS_SMOOTHING * (control.far_power / control.far_level - control.steadiness)
    return min(max(SPEECH_SLOPE * (STEADY_RATIO - control.steadiness), 0), 1)


@kernel
def track_error(control: StepControl, error: float, echo: float, speech: float) -> None:
    m = control.moments
    for i, product in enumerate((error * echo, error * error, echo * echo)):
        m[i] += (MOMENT_SMOOTHING - SPEECH_SMOOTHING_CUT * speech) * (product + TINY - m[i])
    control.error_power += ERROR_SMOOTHING * (error * error + TINY - control.error_power)
    has_floor = control.samples > NOISE_START_SAMPLES
    control.noise_floor = min(control.noise_floor * (1 + RISE), m[ERROR]) if has_floor else m[ERROR]


@kernel
def detect_path_change(control: StepControl, usual: float, speech: float) -> None:
    m = control.moments
    is_unusual = m[ERROR] > UNUSUAL_RATIO * usual and m[ERROR] > UNUSUAL_ECHO_RATIO * m[ECHO]
    coherence = m[CROSS] ** 2 / (m[ERROR] * m[ECHO])
    excess = max(coherence - MIN_COHERENCE - SPEECH_COHERENCE_RISE * speech, 0) / (1 + SPEECH_DISCOUNT * speech)
    control.path_change = excess * (is_unusual or control.recent_change > ONGOING_CHANGE)
    control.recent_change = 1.0 if control.path_change and is_unusual else max(control.recent_change - CHANGE_DECAY, 0)


@kernel
def track_residual_gain(control: StepControl, usual: float) -> None:
    """After a change, and until something is learned, all of the echo is residual."""
    coupling, is_starting = control.mic_level / control.far_level, control.samples < START_SAMPLES
    if control.recent_change == 1 or control.moments[ECHO] < UNLEARNED_RATIO * control.mic_power * is_starting:
        control.residual_gain = coupling
    elif control.far_power > EXCITED_RATIO * control.far_level:
        factor = 1 + RISE if control.error_power > usual else 1 - FALL
        control.residual_gain = min(control.residual_gain * factor + TINY, coupling)
