"""What every per-sample filter keeps an eye on: the signals' levels, and whether its error can be trusted.

The error that the filter normally leaves is tracked as a low quantile. A larger one is either the local
voice or a changed path. Only a changed path makes it correlate with the echo estimate.
"""

import numpy as np

from ..compiled.jit import TINY, Record, kernel, record

RISE, FALL = 7e-5, 3e-4  # of the usual error, on each sample
ALARM_FADE = 3e-4

WATCH = record(
    careful=np.bool_,  # if false, every sample has full trust, as in the papers
    frozen=np.bool_,  # no sample has any
    rate=np.float64,  # of the powers' smoothing: one over the filter's length
    samples=np.int64,
    far_power=np.float64,
    mic_power=np.float64,
    far_level=np.float64,  # the powers' recent peaks
    mic_level=np.float64,
    left_power=np.float64,  # the error's, over the same time as the mic's
    first_level=np.float64,  # the far end's, when `is_outgrown` last saw it leap
    steadiness=np.float64,  # the far end's mean power over its peak
    error_power=np.float64,
    noise=np.float64,
    leak=np.float64,  # the usual error over the far end
    moments=np.dtype((np.float64, 3)),  # error by echo, error by error, echo by echo
    surprise=np.float64,  # above zero while the path is seen to have changed
    alarm=np.float64,  # one just after that, and then fading
)


@kernel
def held(level: float, power: float) -> float:
    """Peaks fade only while there is signal, so that hiss never becomes the measure of things."""
    return max(power, level * (1 - 2e-5 * (power > 0.01 * level)))


@kernel
def is_outgrown(watch: Record) -> bool:
    """Regularisation follows the level, so what a filter made of hiss before the far end began is far too large."""
    if watch.far_level < 10 * watch.first_level:
        return False
    had_begun, watch.first_level = watch.first_level > 0, watch.far_level
    return bool(had_begun and watch.left_power > 0.5 * watch.mic_power)


@kernel
def judge(watch: Record, mic: float, far: float, error: float) -> float:
    """Take in a sample, and return how far to trust its error, from 0 to 1."""
    watch.samples += 1
    rate = max(watch.rate, 1 / watch.samples)
    watch.far_power += rate * (far * far + TINY - watch.far_power)
    watch.mic_power += rate * (mic * mic + TINY - watch.mic_power)
    watch.left_power += rate * (error * error + TINY - watch.left_power)
    watch.far_level = held(watch.far_level, max(watch.far_power, 0.02 * far * far))
    watch.mic_level = held(watch.mic_level, max(watch.mic_power, 0.02 * mic * mic))
    if watch.frozen or not watch.careful:
        return 0.0 if watch.frozen else 1.0

    # Speech agrees with other speech by chance, far more than steady noise does. It takes more evidence.
    watch.steadiness += 2e-4 * (watch.far_power / watch.far_level - watch.steadiness)
    wariness = min(max(4 * (0.6 - watch.steadiness), 0), 1)
    echo, m = mic - error, watch.moments
    for i, product in enumerate((error * echo, error * error, echo * echo)):
        m[i] += (0.004 - 0.002 * wariness) * (product + TINY - m[i])
    watch.error_power += 0.01 * (error * error + TINY - watch.error_power)
    watch.noise = min(watch.noise * (1 + RISE), m[1]) if watch.samples > 1000 else m[1]
    usual = watch.leak * watch.far_power + 2 * watch.noise
    unusual = m[1] > 4 * usual and m[1] > 0.1 * m[2]
    likeness = m[0] ** 2 / (m[1] * m[2])  # a wholly new path gives 0.5
    watch.surprise = max(likeness - 0.15 - 0.2 * wariness, 0) / (1 + 7 * wariness) * (unusual or watch.alarm > 0.9)
    watch.alarm = 1.0 if watch.surprise and unusual else max(watch.alarm - ALARM_FADE, 0)
    coupling = watch.mic_level / watch.far_level
    if watch.alarm == 1 or m[2] < 0.1 * watch.mic_power * (watch.samples < 20000):
        watch.leak = coupling
    elif watch.far_power > 1e-3 * watch.far_level:
        watch.leak = min(watch.leak * (1 + RISE if watch.error_power > usual else 1 - FALL) + TINY, coupling)
    if watch.far_power < 1e-4 * watch.far_level:  # hiss teaches nothing, and would only wear the memory away
        return 0.0
    return float(min(14.0 * usual / max(watch.error_power, 0.2 * error * error), 1))
