"""Running judgements of a filter's results: is it cancelling, has it lost the echo, is it doing harm?"""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import get, inner, power, spread, total
from ...compiled.records import Records
from ...dsp.stft import SPEECH_TILES
from ..reports import FilterReport
from .interface import Bands

LOUDER = 0.25  # the most power that taking the echo estimate away may add to the mic: 1 dB

MONITOR = record(
    mic_power=np.float64,
    error_power=np.float64,
    overestimate=np.float64,  # the share of the echo estimate that is not in the mic; below zero, the estimate is too small
    is_cancelling=np.bool_,
    mic_is_on=np.bool_,
    safe_share=np.float64,  # of the echo estimate, which can be taken from the mic without making it louder
    mic_mic=np.float64,
    mic_echo=np.float64,
    echo_echo=np.float64,
)


@kernel
def is_sane(bands: Records[Bands]) -> bool:
    size = spread(0)
    for band in bands:
        size += (
            power(get(band.error))
            + power(get(band.steady_error))
            + get(band.residual_echo_power)
            + get(band.path_echo_power)
        )
    return bool(total(size) < 1e24)  # false for NaN too


@kernel
def judge(monitor: Record, bands: Records[Bands]) -> None:
    mic_power = error_power = missing = claimed = spread(0)
    for t in range(SPEECH_TILES):
        mic, error = get(bands[t].mic), get(bands[t].steady_error)
        echo = mic - error
        # Every band gets an equal vote, so that one loud harmonic of the local voice cannot mimic a fault.
        vote = 1 / (power(error) + power(echo) + TINY)
        missing -= vote * inner(error, echo)
        claimed += vote * power(echo)
        mic_power += power(mic)
        error_power += power(error)
    monitor.mic_is_on = total(mic_power) > 0
    monitor.mic_power += 0.2 * (total(mic_power) + TINY - monitor.mic_power)
    monitor.error_power += 0.2 * (total(error_power) + TINY - monitor.error_power)
    monitor.overestimate += 0.3 * (total(missing) / (total(claimed) + 8) + TINY - monitor.overestimate)
    monitor.is_cancelling = monitor.error_power < 0.2 * monitor.mic_power and monitor.overestimate < 0.1


@kernel
def limit(monitor: Record, bands: Records[Bands]) -> None:
    """Solve |mic - share * echo|^2 = (1 + LOUDER) |mic|^2, over the last few hops."""
    mic_mic = mic_echo = echo_echo = spread(TINY)
    for band in bands:
        mic = get(band.mic)
        echo = mic - get(band.error)
        mic_mic += power(mic)
        mic_echo += inner(mic, echo)
        echo_echo += power(echo)
    a = monitor.mic_mic = 0.5 * monitor.mic_mic + total(mic_mic)
    b = monitor.mic_echo = 0.5 * monitor.mic_echo + total(mic_echo)
    c = monitor.echo_echo = 0.5 * monitor.echo_echo + total(echo_echo)
    monitor.safe_share = min((b + np.sqrt(b * b + LOUDER * a * c)) / c, 1)


@kernel
def publish(monitor: Record, report: FilterReport) -> None:
    report.mic_is_on, report.is_cancelling = monitor.mic_is_on, monitor.is_cancelling
    report.mic_power, report.error_power = monitor.mic_power, monitor.error_power
    report.overestimate, report.safe_share = monitor.overestimate, monitor.safe_share
