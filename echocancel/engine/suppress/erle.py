"""The meter of echo return loss enhancement (ERLE). It is only reported, and changes no output.

In: the powers of the mic and of the output on each hop, the talk detector's presence, and the filter's report.
Out: the mic's energy over the output's, in the last few seconds of far-end single talk.
"""

from ...compiled.jit import kernel
from ...compiled.lanes import Lanes, total
from ...compiled.records import Record
from ...samples import decibels
from ..reports import DelayReport, FilterReport

ENERGY_DECAY = 0.998  # per hop that counts (2.5 s)
MAX_ERROR_OVER_MIC = 0.7  # a power ratio: a hop holds echo if the linear filter removes at least 1.5 dB


class ErleMeter(Record):
    mic_energy: float
    out_energy: float
    leak_hops: int


@kernel
def update_meter(
    meter: ErleMeter, mic_power: Lanes, out_power: Lanes, presence: float, delay: DelayReport, filter: FilterReport
) -> None:
    if presence == 0 and filter.error_power < MAX_ERROR_OVER_MIC * filter.mic_power:
        meter.mic_energy = ENERGY_DECAY * meter.mic_energy + total(mic_power)
        meter.out_energy = ENERGY_DECAY * meter.out_energy + total(out_power)


def reading_db(meter: ErleMeter) -> float | None:
    """None until there has been far-end single talk."""
    return float(decibels(meter.mic_energy / meter.out_energy)) if meter.out_energy else None
