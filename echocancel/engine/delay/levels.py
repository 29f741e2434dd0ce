"""The far end's level, for the delay controller: is it playing, is it loud, and has it only now really begun?"""

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, power, read, spread, total
from ...compiled.records import Record
from ...dsp.stft import FAR_NOW, HOPS_PER_S, SPEECH_TILES, Frames
from ..linear.interface import Link

POWER_RATE = 0.3  # per hop: about 15 ms
MEAN_POWER_RATE = 0.02  # per hop: about 250 ms
SILENT_POWER = 1e4 * TINY  # clear of the floor that the smoothed powers decay to
ACTIVE_SHARE = 0.01  # of the far end's peak squared; above it the far end is playing
LOUD_MEAN_SHARE, LOUD_PEAK_SHARE = 0.3, 1e-3  # a loud far end exceeds these shares of its mean power and peak squared
ONSET_POWER_RATIO = 30  # 15 dB over its initial power

MIC_PEAK_DECAY = 0.9998  # per hop: about 25 s
FAR_PEAK_DECAY = 0.9995  # per hop of cancelling: about 10 s
OVERLOAD_PEAK_DECAY = 0.97  # per hop: about 160 ms, for a peak beyond full scale
OVERLOAD_WAIT_S = 1.5  # without cancelling, after which such a peak is taken for a bang
OVERLOAD_WAIT_HOPS = round(OVERLOAD_WAIT_S * HOPS_PER_S)


class FarLevel(Record):
    power: float
    mean_power: float
    initial_power: float  # when the filter started


@kernel
def measure_power(frames: Frames) -> float:
    """As it is played, up to 4 kHz."""
    far_power = spread(TINY)
    for tile in range(SPEECH_TILES):
        far_power += power(read(frames.spectra, FAR_NOW, tile * WIDTH))
    return float(total(far_power))


@kernel
def follow(level: FarLevel, far_power: float, is_initial: bool) -> None:
    level.power += POWER_RATE * (far_power - level.power)
    if is_initial:
        level.initial_power = max(level.initial_power, min(level.mean_power, level.power))
    level.mean_power += MEAN_POWER_RATE * (level.power - level.mean_power)


@kernel
def is_active(level: FarLevel, link: Link) -> bool:
    return level.power > ACTIVE_SHARE * link.far_peak**2 + SILENT_POWER


@kernel
def is_loud(level: FarLevel, link: Link) -> bool:
    return level.power > max(LOUD_MEAN_SHARE * level.mean_power, LOUD_PEAK_SHARE * link.far_peak**2)


@kernel
def has_begun(level: FarLevel) -> bool:
    return level.power > ONSET_POWER_RATIO * level.initial_power + SILENT_POWER


@kernel
def decay_peaks(link: Link, since_cancelling_hops: int) -> None:
    """The far end's peak is its reference level. Neither the noise in a long pause nor a bang may become that."""
    link.mic_peak *= MIC_PEAK_DECAY
    if since_cancelling_hops == 0:
        link.far_peak *= FAR_PEAK_DECAY
    elif since_cancelling_hops > OVERLOAD_WAIT_HOPS and link.far_peak > 1:
        link.far_peak *= OVERLOAD_PEAK_DECAY
