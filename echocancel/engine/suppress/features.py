"""The network's inputs. They are logarithms of power ratios, so that neither the level nor the sample rate matters.

In: the linear filter's results, the far end's spectrum, and the reports of the delay controller and the monitor.
Out: `Features.inputs`, with 14 features in each of 96 bands, and 16 that describe the call as a whole.

The weights were trained on exactly these features, so a change to any number in this file needs new weights.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    conj,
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
    total,
    write,
)
from ...compiled.records import Record, Records, array_field
from ...dsp.stft import FAR_NOW, Frames, played_power
from ...samples import Floats
from ..linear.interface import Bands
from ..reports import DelayReport, FilterReport
from . import unlocked
from .bands import BAND_OF_BIN, BAND_TILES, BIN_TILES, sum_to_bands
from .unlocked import UnlockedEstimate

BAND_FEATURES = 14
(
    ERROR_POWER,  # over the mic's long-term level
    MIC_POWER,  # this and the next five, over the error's power
    STEADY_ERROR_POWER,
    ECHO_ESTIMATE_POWER,
    RESIDUAL_ECHO_POWER,  # that the filter expects to have missed, and what the mic lost to clipping
    PATH_ECHO_POWER,  # that the path would give, phases aside, with the reverberation beyond its last lag
    COHERENT_POWER,  # of the part of the recent error that was a multiple of the echo estimate
    FAR_POWER,  # over the far end's long-term level
    LEAKED_POWER,  # what the filter usually leaves of this much echo, over the error's power
    FLOOR_CONTRAST,  # the error's power over its own floor,
    TIME_CONTRAST,  # over its recent mean,
    FREQUENCY_CONTRAST,  # and over its mean in the two bands on each side
    UNLOCKED_POWER,  # the estimate that needs no lock, over the error's power
    HELD_ECHO_POWER,  # the echo estimate's with peaks held, over the error's: a player repeats what it has lost
) = range(BAND_FEATURES)
CALL_TILE = BAND_FEATURES * BAND_TILES  # the features of the call as a whole come last
INPUT_TILES = CALL_TILE + 1

# Scales and limits, which keep the inputs within a few units of zero. All ratios are of powers.
INPUT_PER_DOUBLING = 1 / 6  # so one unit is 18 dB
ERROR_SCALE, FAR_SCALE = 100, 30  # an input is zero at 20 dB under the mic's level, or 15 dB under the far end's
MAX_RATIO = 1e6
MIN_RATIO = 1e-3  # of a power to the error's
MIN_FAR_RATIO = 1e-5
MIN_FLOOR_CONTRAST = 1e-2
MAX_DOUBLINGS = 12  # either way
MIN_POWER_OVER_LEVEL = 1e-9  # added to divisors; it follows the mic's level, so that the level still does not matter

# The long-term levels. They are smoothed as natural logarithms of power, in which 1 is 4.3 dB.
SILENT_POWER = 1e3 * TINY  # digital silence leaves a level as it is
LEVEL_SMOOTHING = 0.01  # per step (1 s)
LEVEL_ATTACK = 0.05  # per step (0.2 s), while the power is far over the level
LEVEL_ATTACK_FROM_LOG = 2  # how far that is
MAX_LEVEL_FALL_LOG = 1  # a pause counts as only this far under the level, which then falls by 4.3 dB a second

# Smoothed spectra.
ECHO_SMOOTHING = 0.15  # per step (60 ms); slower gives a steadier coherence, but a later one
REVERBERATION_WEIGHT = 0.1  # of the smoothed power at the path's last lag, which stands for all later lags
COHERENT_MEMORY_WEIGHT = 0.3  # of the echo estimate's smoothed power, which is added to its present power
ERROR_SMOOTHING = 0.2  # per step (45 ms)
HELD_ECHO_DECAY = 0.8  # per step (45 ms)
FLOOR_RISE = 1.02  # per step (8.6 dB a second); faster follows a rising noise sooner, but climbs further into speech
FLOOR_START_STEPS = 4  # until then, the floor is the smoothed power

# The leakage is the error's power over the echo estimate's, as a base-2 logarithm.
LEAKAGE_SMOOTHING = 0.04  # per step (0.25 s)
LEAKAGE_MEMORY_WEIGHT = 0.5  # of the echo estimate's smoothed power, which is added to its present power
MAX_LEAKAGE_FALL, MAX_LEAKAGE_RISE = 4, 0.7  # in doublings: a voice can only add to the error, so a rise counts less
LEAKAGE_ECHO_OVER_FLOOR = 30  # at this ratio it adapts at half speed, as the error of a weak echo is mostly noise

# Scales and limits of the features of the call as a whole.
OVERESTIMATE_SCALE, MAX_OVERESTIMATE_INPUT = 3, 3
LONG_SCORE_SCALE, SHORT_SCORE_SCALE = 0.5, 2  # of log(1 + score)
INPUT_PER_LOG = 0.25  # for a natural logarithm of a power ratio, so one unit is 17 dB
MIN_ERROR_OVER_MIC, MIN_FAR_OVER_LEVEL = 1e-5, 1e-3
MAX_CALL_INPUT = 4  # either way


class Level(Record):
    """A signal's long-term power in one bin."""

    log_power: float
    steps: float  # that it has been updated on


class Features(Record):
    inputs: Annotated[Floats, real_field(INPUT_TILES)]  # [feature, band], then CALL_TILE
    powers: Annotated[Floats, real_field(FAR_POWER + 1, BIN_TILES)]  # [feature, bin], before any ratio is taken
    # Smoothed, by bin:
    tail_echo_power: Annotated[Floats, real_field(BIN_TILES)]
    cross_spectrum: Annotated[Floats, complex_field(BIN_TILES)]  # of the error and the echo estimate
    echo_power: Annotated[Floats, real_field(BIN_TILES)]  # of the echo estimate
    # By band:
    mean_error_power: Annotated[Floats, real_field(BAND_TILES)]
    error_floor: Annotated[Floats, real_field(BAND_TILES)]
    log2_leakage: Annotated[Floats, real_field(BAND_TILES)]
    error_power: Annotated[Floats, array_field(np.float32, 1, (BAND_TILES + 2) * WIDTH)]  # a tile of zeros at each end
    held_echo_power: Annotated[Floats, real_field(BAND_TILES)]
    unlocked: UnlockedEstimate
    mic_level: Level
    far_level: Level


@kernel
def store_far_end(features: Features, tiles: int, frames: Frames) -> None:
    """On every step in which an echo could be heard, even if the mic is muted."""
    bins = features.powers[FAR_POWER]
    for t in range(min(tiles, BIN_TILES)):
        put(bins, power(read(frames.spectra, FAR_NOW, t * WIDTH)), t)
    unlocked.store(features.unlocked, bins)


@kernel
def update_band_features(features: Features, bands: Records[Bands], frames: Frames, delay: DelayReport) -> None:
    powers, inputs = features.powers, features.inputs
    unlocked.delay_far_end(features.unlocked, delay.lag_weights)
    for t in range(min(len(bands), BIN_TILES)):
        put(powers, played_power(frames, t), FAR_POWER, t)
        update_bin_powers(features, bands[t], t)
    mic_level = update_level(features.mic_level, powers[MIC_POWER])
    far_level = update_level(features.far_level, powers[FAR_POWER])
    min_power = MIN_POWER_OVER_LEVEL * mic_level
    for b in range(BAND_TILES):
        write(features.error_power, 0, (b + 1) * WIDTH, sum_to_bands(powers[ERROR_POWER], b) + min_power)
    for b in range(BAND_TILES):
        error_power = read(features.error_power, 0, (b + 1) * WIDTH)
        put_log_ratio(inputs, ERROR_POWER, b, error_power * (ERROR_SCALE / mic_level))
        for feature in range(MIC_POWER, FAR_POWER):
            put_log_ratio(inputs, feature, b, sum_to_bands(powers[feature], b) / error_power + MIN_RATIO)
        far_ratio = sum_to_bands(powers[FAR_POWER], b) * (FAR_SCALE / far_level) + MIN_FAR_RATIO
        put_log_ratio(inputs, FAR_POWER, b, far_ratio)
        update_contrasts(features, b, error_power, min_power)
        update_leakage(features, b, error_power, min_power)
        score = max(delay.short_score, delay.envelope_score)
        put_doublings(inputs, UNLOCKED_POWER, b, unlocked.log2_over_error(features.unlocked, b, error_power, score))
        held_power = HELD_ECHO_DECAY * get(features.held_echo_power, b) + TINY
        put(features.held_echo_power, larger(held_power, sum_to_bands(powers[ECHO_ESTIMATE_POWER], b)), b)
        put_log_ratio(inputs, HELD_ECHO_POWER, b, held_power / error_power + MIN_RATIO)


@kernel
def put_doublings(inputs: Floats, feature: int, b: int, doublings: Lanes) -> None:
    limited = smaller(larger(doublings, -MAX_DOUBLINGS), MAX_DOUBLINGS)
    put(inputs, INPUT_PER_DOUBLING * limited, feature * BAND_TILES + b)


@kernel
def put_log_ratio(inputs: Floats, feature: int, b: int, ratio: Lanes) -> None:
    put(inputs, INPUT_PER_DOUBLING * log2(smaller(ratio, MAX_RATIO)), feature * BAND_TILES + b)


@kernel
def update_bin_powers(features: Features, band: Bands, t: int) -> None:
    """The powers before FAR_POWER, in one tile of bins."""
    mic, error, powers = get(band.mic), get(band.error), features.powers
    echo, old, new = mic - error, 1 - ECHO_SMOOTHING, ECHO_SMOOTHING
    tail_power = old * get(features.tail_echo_power, t) + new * get(band.tail_echo_power) + TINY
    cross = old * get(features.cross_spectrum, t) + new * error * conj(echo) + pair(TINY, TINY)
    echo_power = old * get(features.echo_power, t) + new * power(echo) + TINY
    put(features.tail_echo_power, tail_power, t)
    put(features.cross_spectrum, cross, t)
    put(features.echo_power, echo_power, t)
    put(powers, power(error), ERROR_POWER, t)
    put(powers, power(mic), MIC_POWER, t)
    put(powers, power(get(band.steady_error)), STEADY_ERROR_POWER, t)
    put(powers, power(echo), ECHO_ESTIMATE_POWER, t)
    put(powers, get(band.residual_echo_power) + get(band.clipped_power), RESIDUAL_ECHO_POWER, t)
    put(powers, get(band.path_echo_power) + REVERBERATION_WEIGHT * tail_power, PATH_ECHO_POWER, t)
    put(powers, power(cross / echo_power) * (power(echo) + COHERENT_MEMORY_WEIGHT * echo_power), COHERENT_POWER, t)


@kernel
def update_contrasts(features: Features, b: int, error_power: Lanes, min_power: float) -> None:
    """Follow the error's mean and floor in one tile of bands, and set the three contrasts."""
    inputs, steps = features.inputs, features.mic_level.steps
    last_mean = get(features.mean_error_power, b)
    mean = last_mean + max(ERROR_SMOOTHING, 1 / steps) * (error_power - last_mean)
    floor = mean
    if steps >= FLOOR_START_STEPS:
        floor = larger(smaller(FLOOR_RISE * get(features.error_floor, b), mean), min_power)
    put(features.mean_error_power, mean, b)
    put(features.error_floor, floor, b)
    neighbours = spread(0)
    for offset in -2, -1, 1, 2:
        neighbours += 0.25 * read(features.error_power, 0, (b + 1) * WIDTH + offset)
    put_log_ratio(inputs, FLOOR_CONTRAST, b, error_power / floor + MIN_FLOOR_CONTRAST)
    put_log_ratio(inputs, TIME_CONTRAST, b, error_power / (last_mean + MIN_RATIO * error_power))
    put_log_ratio(inputs, FREQUENCY_CONTRAST, b, error_power / neighbours)


@kernel
def update_leakage(features: Features, b: int, error_power: Lanes, min_power: float) -> None:
    """Follow the leakage in one tile of bands, and set LEAKED_POWER. The error's floor must be up to date."""
    present_power = sum_to_bands(features.powers[ECHO_ESTIMATE_POWER], b)
    echo_power = present_power + LEAKAGE_MEMORY_WEIGHT * sum_to_bands(features.echo_power, b) + min_power
    leakage, floor = get(features.log2_leakage, b), get(features.error_floor, b)
    change = smaller(larger(log2(error_power / echo_power) - leakage, -MAX_LEAKAGE_FALL), MAX_LEAKAGE_RISE)
    leakage += LEAKAGE_SMOOTHING * change * echo_power / (echo_power + LEAKAGE_ECHO_OVER_FLOOR * floor)
    put(features.log2_leakage, leakage, b)
    put_doublings(features.inputs, LEAKED_POWER, b, leakage + log2(echo_power / error_power))


@kernel
def update_level(level: Level, bin_powers: Floats) -> float:
    """Return the level as a power."""
    summed = spread(0)
    for t in range(BIN_TILES):
        summed += get(bin_powers, t)
    if total(summed) > SILENT_POWER or not level.steps:
        change = np.log(total(summed) / len(BAND_OF_BIN) + SILENT_POWER) - level.log_power
        smoothing = LEVEL_ATTACK if change > LEVEL_ATTACK_FROM_LOG else LEVEL_SMOOTHING
        level.log_power += change if not level.steps else max(change, -MAX_LEVEL_FALL_LOG) * smoothing
        level.steps += 1
    return float(np.exp(level.log_power))


@kernel
def update_call_features(features: Features, delay: DelayReport, filter: FilterReport) -> None:
    """The far end's level must be up to date. A time of t seconds enters as 1 / (1 + t)."""
    values = (
        1.0 * delay.echo_found,
        1.0 * filter.is_cancelling,
        1.0 * delay.is_reacquiring,
        1.0 * delay.has_echo,
        min(max(OVERESTIMATE_SCALE * filter.overestimate, -MAX_OVERESTIMATE_INPUT), MAX_OVERESTIMATE_INPUT),
        1 - filter.safe_share,
        1 / (1 + delay.since_cancelling_s),
        1 / (1 + delay.filter_age_s),
        1.0 * delay.has_second,
        LONG_SCORE_SCALE * np.log1p(delay.long_score),
        SHORT_SCORE_SCALE * np.log1p(delay.short_score),
        INPUT_PER_LOG * np.log(filter.error_power / filter.mic_power + MIN_ERROR_OVER_MIC),
        INPUT_PER_LOG * log_over_level(delay.far_power, features.far_level),
        INPUT_PER_LOG * log_over_level(delay.mean_far_power, features.far_level),
        SHORT_SCORE_SCALE * np.log1p(delay.envelope_score),
        np.sqrt(np.float64(features.unlocked.top_weight)),
    )
    for i, value in enumerate(values):
        features.inputs[CALL_TILE, i] = min(max(value, -MAX_CALL_INPUT), MAX_CALL_INPUT)


@kernel
def log_over_level(far_power: float, level: Level) -> float:
    return float(np.log(far_power + TINY + MIN_FAR_OVER_LEVEL * np.exp(level.log_power)) - level.log_power)
