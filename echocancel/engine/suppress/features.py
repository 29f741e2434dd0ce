"""What the network is told: ratios of powers in 96 bands, so that neither the level nor the rate matters.

Bands are 50 Hz wide up to 3.2 kHz, which parts a voice's harmonics; then 100 and 200 Hz, up to 8 kHz.
"""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    conj,
    fold,
    get,
    larger,
    log2,
    pair,
    power,
    put,
    read,
    real_field,
    smaller,
    spread,
    stretch_high,
    stretch_low,
    total,
    write,
)
from ...compiled.records import Records
from ...dsp.stft import Frames, played_power
from ..linear.interface import Bands
from ..reports import DelayReport, FilterReport

BAND_OF_BIN = np.repeat(np.arange(96), np.repeat([1, 2, 4], [64, 16, 16]))
BIN_TILES, BAND_TILES = len(BAND_OF_BIN) // WIDTH, 6
KINDS = 12
(
    ERROR,  # against the mic's usual level
    MIC,  # these six, against the error
    STEADY,
    ECHO,
    DOUBT,
    REACH,
    COHERENT,  # the part of the recent error that was a multiple of the echo estimate
    PLAYED,  # against the far end's usual level
    LEAK,  # what the filter usually leaves of so much echo, against the error
    CONTRAST,  # the error, against its floor, its recent past and its neighbours
    RISE,
    PEAK,
) = range(KINDS)
INPUT_TILES = KINDS * BAND_TILES + 1  # the last holds what is known of the call as a whole
UNIT = 1 / 6  # for each doubling of a power

FEATURES = record(
    inputs=real_field(INPUT_TILES),  # [kind, band], then that last tile
    powers=real_field(PLAYED + 1, BIN_TILES),
    ringing=real_field(BIN_TILES),
    cross=complex_field(BIN_TILES),  # of the error and the echo estimate
    echo_power=real_field(BIN_TILES),
    smooth=real_field(BAND_TILES),
    floor=real_field(BAND_TILES),
    leak=real_field(BAND_TILES),  # in doublings
    errors=np.dtype((np.float32, (1, (BAND_TILES + 2) * WIDTH))),  # with a tile to spare at each end
    levels=np.dtype((np.float64, (2, 2))),  # of the mic and the far end: the mean logarithm, and how many made it
)


@kernel
def describe(features: Record, bands: Records[Bands], frames: Frames) -> None:
    powers, inputs, levels = features.powers, features.inputs, features.levels
    for t in range(min(len(bands), BIN_TILES)):
        put(powers, played_power(frames, t), PLAYED, t)
        take_powers(features, bands[t], t)
    mic_level, far_level = follow(levels[0], powers[MIC]), follow(levels[1], powers[PLAYED])
    for b in range(BAND_TILES):
        write(features.errors, 0, (b + 1) * WIDTH, pool(powers[ERROR], b) + 1e-9 * mic_level)
    for b in range(BAND_TILES):
        error = read(features.errors, 0, (b + 1) * WIDTH)
        tell(inputs, ERROR, b, error * (100 / mic_level))
        for kind in range(MIC, PLAYED):
            tell(inputs, kind, b, pool(powers[kind], b) / error + 1e-3)
        tell(inputs, PLAYED, b, pool(powers[PLAYED], b) * (30 / far_level) + 1e-5)
        compare(features, b, error, 1e-9 * mic_level)


@kernel
def tell(inputs: Record, kind: int, b: int, ratio: Lanes) -> None:
    put(inputs, UNIT * log2(smaller(ratio, 1e6)), kind * BAND_TILES + b)


@kernel
def take_powers(features: Record, band: Bands, t: int) -> None:
    mic, error, powers = get(band.mic), get(band.error), features.powers
    ringing = 0.85 * get(features.ringing, t) + 0.15 * get(band.tail_echo_power) + TINY
    cross = 0.85 * get(features.cross, t) + 0.15 * error * conj(mic - error) + pair(TINY, TINY)
    echo_power = 0.85 * get(features.echo_power, t) + 0.15 * power(mic - error) + TINY
    put(features.ringing, ringing, t)
    put(features.cross, cross, t)
    put(features.echo_power, echo_power, t)
    put(powers, power(error), ERROR, t)
    put(powers, power(mic), MIC, t)
    put(powers, power(get(band.steady_error)), STEADY, t)
    put(powers, power(mic - error), ECHO, t)
    put(powers, get(band.residual_echo_power) + get(band.clipped_power), DOUBT, t)
    put(powers, get(band.path_echo_power) + 0.1 * ringing, REACH, t)
    put(powers, power(cross / echo_power) * (power(mic - error) + 0.3 * echo_power), COHERENT, t)


@kernel
def compare(features: Record, b: int, error: Lanes, least: float) -> None:
    """The kinds from LEAK on."""
    inputs, steps, at = features.inputs, features.levels[0, 1], (b + 1) * WIDTH
    before = get(features.smooth, b)
    smooth = before + max(0.2, 1 / steps) * (error - before)
    floor = smooth if steps < 4 else larger(smaller(1.02 * get(features.floor, b), smooth), least)
    echo = pool(features.powers[ECHO], b) + 0.5 * pool(features.echo_power, b) + least
    # A voice can only add to the error, so the leak falls readily and rises slowly.
    surprise = smaller(larger(log2(error / echo) - get(features.leak, b), -4), 0.7)
    leak = get(features.leak, b) + 0.04 * surprise * echo / (echo + 30 * floor)
    put(features.smooth, smooth, b)
    put(features.floor, floor, b)
    put(features.leak, leak, b)
    around = spread(0)
    for step in -2, -1, 1, 2:
        around += 0.25 * read(features.errors, 0, at + step)
    put(inputs, UNIT * smaller(larger(leak + log2(echo / error), -12), 12), LEAK * BAND_TILES + b)
    tell(inputs, CONTRAST, b, error / floor + 1e-2)
    tell(inputs, RISE, b, error / (before + 1e-3 * error))
    tell(inputs, PEAK, b, error / around)


@kernel
def follow(level: Record, powers: Record) -> float:
    """The usual power of a bin, over the last few seconds. Pauses pull it down only slowly."""
    summed = spread(0)
    for t in range(BIN_TILES):
        summed += get(powers, t)
    if total(summed) > 1e3 * TINY or not level[1]:
        change = np.log(total(summed) / len(BAND_OF_BIN) + 1e3 * TINY) - level[0]
        level[0] += change if not level[1] else max(change, -1) * (0.05 if change > 2 else 0.01)
        level[1] += 1
    return float(np.exp(level[0]))


@kernel
def pool(bins: Record, band_tile: int) -> Lanes:
    if band_tile < 4:
        return get(bins, band_tile)
    if band_tile == 4:
        return fold(get(bins, 4), get(bins, 5))
    return fold(fold(get(bins, 6), get(bins, 7)), fold(get(bins, 8), get(bins, 9)))


@kernel
def unpool(bands: Record, bins: Record) -> None:
    """Give each bin its band's value."""
    for t in range(4):
        put(bins, get(bands, t), t)
    for pairs, t in (get(bands, 4), 4), (stretch_low(get(bands, 5)), 6), (stretch_high(get(bands, 5)), 8):
        put(bins, stretch_low(pairs), t)
        put(bins, stretch_high(pairs), t + 1)


@kernel
def describe_call(features: Record, delay: DelayReport, filter: FilterReport) -> None:
    facts = (
        1.0 * delay.echo_found,
        1.0 * filter.is_cancelling,
        1.0 * delay.is_reacquiring,
        1.0 * delay.expects_echo,
        min(max(3 * filter.overestimate, -3), 3),
        1 - filter.safe_share,
        1 / (1 + delay.since_cancelling_s),
        1 / (1 + delay.filter_age_s),
        1 / (1 + delay.proven_s),
        min(0.5 * np.log1p(delay.peak_score), 3),
        10 / (10 + delay.peak_repeats),
        0.25 * np.log(filter.error_power / filter.mic_power + 1e-5),
        0.25 * (np.log(delay.far_power + TINY + 1e-3 * np.exp(features.levels[1, 0])) - features.levels[1, 0]),
        0.25 * (np.log(delay.mean_far_power + TINY + 1e-3 * np.exp(features.levels[1, 0])) - features.levels[1, 0]),
    )
    for i, fact in enumerate(facts):
        features.inputs[INPUT_TILES - 1, i] = min(max(fact, -4), 4)
