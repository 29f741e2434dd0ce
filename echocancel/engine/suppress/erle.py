"""The meters of echo return loss enhancement (ERLE) and of leaks. They are only reported, and change no output.

In: the powers of the mic, the noise and the output on each hop, the talk detector's presence, and the two reports.
Out: the mic's energy over the output's, in the last few seconds of far-end single talk; and whether echo gets through.

Echo gets through if the output matches the far end, and is loud enough to matter.
"""

from ...compiled.jit import TINY, kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ...samples import decibels
from ..reports import DelayReport, FilterReport

ENERGY_DECAY = 0.998  # per hop that counts (2.5 s)
MAX_ERROR_OVER_MIC = 0.7  # a power ratio: a hop holds echo if the linear filter removes at least 1.5 dB

POWER_RATE = 0.1  # per hop (50 ms)
# The output of a leak is over both of these shares of power: of the mic, and of the room's noise.
LEAK_OVER_MIC, LEAK_OVER_NOISE = 0.01, 5
LEAK_HOLD_S = 0.25  # which bridges the gaps between words
LEAK_HOLD_HOPS = round(LEAK_HOLD_S * HOPS_PER_S)


class ErleMeter(Record):
    mic_energy: float
    out_energy: float
    mic_power: float
    out_power: float
    is_bypassed: bool  # the output is the mic
    leak_hops: int  # that are left


@kernel
def watch_leaks(meter: ErleMeter, mic_power: float, out_power: float, noise_power: float, delay: DelayReport) -> None:
    meter.mic_power += POWER_RATE * (mic_power + TINY - meter.mic_power)
    meter.out_power += POWER_RATE * (out_power + TINY - meter.out_power)
    floor = max(LEAK_OVER_MIC * meter.mic_power, LEAK_OVER_NOISE * noise_power)
    leaks = delay.output_has_echo and meter.out_power > floor
    meter.leak_hops = LEAK_HOLD_HOPS if leaks else max(meter.leak_hops - 1, 0)


@kernel
def update_erle(
    meter: ErleMeter, mic_power: float, out_power: float, presence: float, delay: DelayReport, filter: FilterReport
) -> None:
    """A leak counts too, although the talk detector takes it for a voice."""
    is_removed = presence == 0 and filter.error_power < MAX_ERROR_OVER_MIC * filter.mic_power
    if not delay.has_echo:
        meter.mic_energy = meter.out_energy = 0
    elif is_removed or meter.leak_hops == LEAK_HOLD_HOPS:
        meter.mic_energy = ENERGY_DECAY * meter.mic_energy + mic_power
        meter.out_energy = ENERGY_DECAY * meter.out_energy + out_power


def reading_db(meter: ErleMeter) -> float | None:
    """None until there has been far-end single talk."""
    return float(decibels(meter.mic_energy / meter.out_energy)) if meter.out_energy else None
