"""The monitor of the linear filter: is it cancelling, has it lost the echo, and would it make the mic louder?

In: the filter's `Bands`. Out: a `FilterReport`.

It follows no one published method. It compares smoothed powers, as in an ERLE estimate, and regresses the error on the
echo estimate: a filter that has converged leaves an error that is uncorrelated with its estimate.
"""

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import get, inner, power, spread, total
from ...compiled.records import Record, Records
from ...dsp.stft import SPEECH_TILES
from ..reports import FilterReport
from .interface import Bands

# The most that subtracting the echo estimate may multiply the mic's power by: 1 dB. Over a few milliseconds even a
# right estimate can add a little power in double talk, so a limit of 1 would let echo through.
MAX_POWER_GAIN = 1.25
LIMITER_MEMORY = 0.5  # per hop: about 7 ms, so that the limit acts as soon as the path changes

POWER_RATE = 0.2  # per hop: about 25 ms
OVERESTIMATE_RATE = 0.3  # per hop: about 15 ms
OVERESTIMATE_PRIOR_BANDS = 8  # count as fitting, so that an estimate in only a few bands cannot give a large value
CANCELLING_ERROR_SHARE = 0.2  # of the mic's power: an ERLE of 7 dB
CANCELLING_OVERESTIMATE = 0.1  # with more, the estimate is going wrong even if the error is still small
DIVERGED_POWER = 1e24  # far above any signal's, and far below where float32 overflows

MAX_ADDED_POWER = MAX_POWER_GAIN - 1


class Monitor(Record):
    """The first seven fields are those of `FilterReport`."""

    mic_power: float
    error_power: float
    echo_power: float
    overestimate: float
    is_cancelling: bool
    mic_is_on: bool
    safe_share: float
    # The limiter's running inner products of the mic and the echo estimate:
    mic_mic: float
    mic_echo: float
    echo_echo: float


@kernel
def has_diverged(bands: Records[Bands]) -> bool:
    """Whether any result is huge, infinite or NaN."""
    size = spread(0)
    for band in bands:
        size += (
            power(get(band.error))
            + power(get(band.steady_error))
            + get(band.residual_echo_power)
            + get(band.path_echo_power)
        )
    return not total(size) < DIVERGED_POWER  # every comparison with NaN is false


@kernel
def update(monitor: Monitor, bands: Records[Bands], report: FilterReport) -> None:
    measure_cancelling(monitor, bands)
    find_safe_share(monitor, bands)
    report.mic_is_on, report.is_cancelling = monitor.mic_is_on, monitor.is_cancelling
    report.mic_power, report.error_power, report.echo_power = monitor.mic_power, monitor.error_power, monitor.echo_power
    report.overestimate, report.safe_share = monitor.overestimate, monitor.safe_share


@kernel
def measure_cancelling(monitor: Monitor, bands: Records[Bands]) -> None:
    mic_power = error_power = echo_power = excess = estimated = spread(0)
    for tile in range(SPEECH_TILES):
        mic, error = get(bands[tile].mic), get(bands[tile].steady_error)
        echo = mic - error
        # Every band counts equally, so that one loud harmonic of the local voice cannot mimic a fault.
        weight = 1 / (power(error) + power(echo) + TINY)
        excess -= weight * inner(error, echo)
        estimated += weight * power(echo)
        mic_power += power(mic)
        error_power += power(error)
        echo_power += power(echo)
    monitor.mic_is_on = total(mic_power) > 0
    monitor.mic_power += POWER_RATE * (total(mic_power) + TINY - monitor.mic_power)
    monitor.error_power += POWER_RATE * (total(error_power) + TINY - monitor.error_power)
    monitor.echo_power += POWER_RATE * (total(echo_power) + TINY - monitor.echo_power)
    overestimate = total(excess) / (total(estimated) + OVERESTIMATE_PRIOR_BANDS)
    monitor.overestimate += OVERESTIMATE_RATE * (overestimate + TINY - monitor.overestimate)
    error_is_small = monitor.error_power < CANCELLING_ERROR_SHARE * monitor.mic_power
    monitor.is_cancelling = error_is_small and monitor.overestimate < CANCELLING_OVERESTIMATE


@kernel
def find_safe_share(monitor: Monitor, bands: Records[Bands]) -> None:
    """Solve |mic - share * echo|^2 = MAX_POWER_GAIN |mic|^2, over the last few hops."""
    mic_mic = mic_echo = echo_echo = spread(TINY)
    for band in bands:
        mic = get(band.mic)
        echo = mic - get(band.error)
        mic_mic += power(mic)
        mic_echo += inner(mic, echo)
        echo_echo += power(echo)
    a = monitor.mic_mic = LIMITER_MEMORY * monitor.mic_mic + total(mic_mic)
    b = monitor.mic_echo = LIMITER_MEMORY * monitor.mic_echo + total(mic_echo)
    c = monitor.echo_echo = LIMITER_MEMORY * monitor.echo_echo + total(echo_echo)
    monitor.safe_share = min((b + np.sqrt(b * b + MAX_ADDED_POWER * a * c)) / c, 1)
