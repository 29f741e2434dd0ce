"""From the network's answers to a gain for each bin."""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import LANE_NUMBERS, WIDTH, Lanes, exceeds, get, larger, power, put, real_field, total
from ...samples import Floats
from ..linear.interface import Bands
from .features import BAND_TILES, BIN_TILES, pool, unpool
from .network import HEADS, LEAN, VOICE, WITHOUT_ECHO

VOICE_FLOOR = 0.3  # around speech, noise falls by 10 dB at most, as deeper cuts damage the voice
RUMBLE_BINS = 2  # under 100 Hz

GAINS = record(
    bands=real_field(BAND_TILES),
    bins=real_field(HEADS, BIN_TILES + 1),  # the last tile serves all above 8 kHz
    voice_share=np.float64,  # the recent peak of the voice's mean gain, up to 2.4 kHz
)


@kernel
def take_answers(gains: Record, answers: Floats, error_powers: Floats) -> None:
    """Above 8 kHz, as much is kept as from 4.8 to 8 kHz, by the mean and by the energy."""
    top_power = pool(error_powers, BAND_TILES - 1) + TINY
    unpool(answers[LEAN], gains.bins[LEAN])
    for head in WITHOUT_ECHO, VOICE:
        for b in range(BAND_TILES):
            put(gains.bands, get(answers, head, b) * power(get(answers, head, b)), b)
        unpool(gains.bands, gains.bins[head])
        top = get(gains.bands, BAND_TILES - 1)
        put(gains.bins, min(total(top * top_power) / total(top_power), total(top) / WIDTH), head, BIN_TILES)
    voice = total(get(gains.bins, VOICE, 0) + get(gains.bins, VOICE, 1) + get(gains.bins, VOICE, 2)) / (3 * WIDTH)
    gains.voice_share = max(0.9 * gains.voice_share + TINY, 2 * voice * min(10 * voice, 1))


@kernel
def lean(gains: Record, t: int) -> Lanes:
    return get(gains.bins, LEAN, min(t, BIN_TILES))


@kernel
def echo_gain(gains: Record, band: Bands, t: int) -> Lanes:
    """The network does not see above 8 kHz, so there the filter's doubt cuts as well."""
    gain = get(gains.bins, WITHOUT_ECHO, min(t, BIN_TILES))
    if t >= BIN_TILES:
        gain *= larger(1 - 6 * get(band.residual_echo_power) / (power(get(band.error)) + TINY), 0)
    return gain


@kernel
def voice_gain(gains: Record, t: int) -> Lanes:
    gain = larger(get(gains.bins, VOICE, min(t, BIN_TILES)), min(gains.voice_share, VOICE_FLOOR))
    return gain * exceeds(get(LANE_NUMBERS) + t * WIDTH, RUMBLE_BINS - 1)
