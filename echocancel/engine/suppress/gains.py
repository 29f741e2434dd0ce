"""From the network's outputs to gains.

In: the network's three outputs for each band, and the error's power in each bin.
Out: for each bin, the gain against echo, the gain against echo and noise, and the blend of the filter's two errors.
Also `voice_activity` and `local_turn`, by which the other parts hold back while someone talks.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import (
    LANE_NUMBERS,
    WIDTH,
    Lanes,
    exceeds,
    get,
    larger,
    power,
    put,
    real_field,
    root,
    smaller,
    total,
)
from ...compiled.records import Record
from ...samples import Floats
from ..linear.interface import Bands
from .bands import BAND_TILES, BIN_TILES, copy_to_bins, sum_to_bands
from .features import INPUT_PER_DOUBLING, UNLOCKED_POWER
from .network import BLEND, DENOISE_GAIN, ECHO_GAIN, HEADS

MIN_DENOISE_GAIN = 0.2  # during the local turn, noise falls by 14 dB at most, or a quiet voice would be muted
RUMBLE_BINS = 2  # under 100 Hz, which denoising removes
# While there is an echo, noise under 300 Hz is turned down this far, in each bin. It often holds most of the noise's
# power, a small loudspeaker's own vibration lies there, and comfort noise made of it would sound rough.
RUMBLE_GAINS = np.array([0.15] * 3 + [0.25, 0.35, 0.5] + [1] * (WIDTH - 6), np.float32)
VOICE_OVER_RUMBLE = 2  # times the gain that keeps only the voice, so that a voice which is half of a bin stays whole
OVERSUBTRACTION = 6  # of the residual echo power, above 8 kHz; more removes more echo there, and more of the voice
MOST_LEFT_SHARE, RINGING_DECAY = 0.3, 0.92  # of the echo estimate's power, and its fall per hop (60 dB in 0.8 s)
# While a whole echo is left, a band's gain goes from 1 to 0 as the estimate that needs no lock rises over this range.
TORN_DOUBLINGS = -4, -1.5  # of its power over the error's

ACTIVITY_TILES = 3  # voice activity comes from the mean denoising gain up to 2.4 kHz
ACTIVITY_SCALE = 2  # a mean gain of a half is full activity
ACTIVITY_KNEE = 10  # a mean gain under 1 / 10 counts by its square, so that stray gains are not taken for a voice
ACTIVITY_DECAY = 0.9  # per step of the network (95 ms)
VOICE_MASKING = 3  # a voice masks changes in the noise in full from an activity of 1 / 3
VOICE_ONLY_SHARE = 0.7  # so noise under a voice falls by 10 dB at most; more takes some of a loud voice
# The local person has the turn after about a quarter of a second of a little activity, and for seconds afterwards.
TURN_ACTIVITY, TURN_RISE, TURN_DECAY = 0.1, 0.04, 0.994  # the last two are per step
TURN_SCALE = 3


class Gains(Record):
    band_gains: Annotated[Floats, real_field(BAND_TILES)]  # scratch
    bins: Annotated[Floats, real_field(HEADS, BIN_TILES + 1)]  # [head, bin]; the last tile serves all above 8 kHz
    first_treble_tile: int  # that the network does not see, or that the filter leaves out
    present_activity: float  # of a voice, from 0 to ACTIVITY_SCALE
    voice_activity: float  # its decaying peak
    recent_activity: float  # the share of the last steps that had some
    local_turn: float  # from 1 up, the local person has the turn


@kernel
def cut_second_echo(outputs: Floats, inputs: Floats) -> None:
    """The network tends to take an echo that no filter has touched for a voice."""
    kept, cut = TORN_DOUBLINGS
    for b in range(BAND_TILES):
        doublings = get(inputs, UNLOCKED_POWER * BAND_TILES + b) * (1 / INPUT_PER_DOUBLING)
        limit = larger((cut - doublings) * (1 / (cut - kept)), 0)
        for head in ECHO_GAIN, DENOISE_GAIN:
            put(outputs, smaller(get(outputs, head, b), limit), head, b)


@kernel
def update_gains(gains: Gains, outputs: Floats, error_powers: Floats) -> None:
    """A gain is the cube of its output.

    Above 8 kHz it is the mean gain from 4.8 to 8 kHz, or that mean weighted by the error's power, whichever is lower.
    """
    top_power = sum_to_bands(error_powers, BAND_TILES - 1) + TINY
    copy_to_bins(outputs[BLEND], gains.bins[BLEND])
    for head in ECHO_GAIN, DENOISE_GAIN:
        for b in range(BAND_TILES):
            put(gains.band_gains, get(outputs, head, b) * power(get(outputs, head, b)), b)
        copy_to_bins(gains.band_gains, gains.bins[head])
        top = get(gains.band_gains, BAND_TILES - 1)
        put(gains.bins, min(total(top * top_power) / total(top_power), total(top) / WIDTH), head, BIN_TILES)
    update_voice_activity(gains)
    favour_voice(gains)


@kernel
def favour_voice(gains: Gains) -> None:
    """Under a voice, faint echo cannot be told from noise. So bins that hold little of the voice are turned down."""
    share = VOICE_ONLY_SHARE * min(VOICE_MASKING * gains.voice_activity, 1)
    for t in range(BIN_TILES):
        gain = get(gains.bins, ECHO_GAIN, t)
        put(gains.bins, gain + share * (smaller(root(get(gains.bins, DENOISE_GAIN, t)), gain) - gain), ECHO_GAIN, t)


@kernel
def mute(gains: Gains) -> None:
    """Until the next step."""
    for t in range(BIN_TILES + 1):
        put(gains.bins, 0, ECHO_GAIN, t)


@kernel
def update_voice_activity(gains: Gains) -> None:
    summed = get(gains.bins, DENOISE_GAIN, 0)
    for t in range(1, ACTIVITY_TILES):
        summed += get(gains.bins, DENOISE_GAIN, t)
    mean_gain = total(summed) / (ACTIVITY_TILES * WIDTH)
    activity = gains.present_activity = ACTIVITY_SCALE * mean_gain * min(ACTIVITY_KNEE * mean_gain, 1)
    gains.voice_activity = max(ACTIVITY_DECAY * gains.voice_activity + TINY, activity)
    gains.recent_activity += TURN_RISE * (min(activity / TURN_ACTIVITY, 1) - gains.recent_activity)
    gains.local_turn = max(TURN_DECAY * gains.local_turn, TURN_SCALE * gains.recent_activity)


@kernel
def blend(gains: Gains, t: int) -> Lanes:
    """From 0 for the filter's error to 1 for its steady error."""
    share: Lanes = get(gains.bins, BLEND, min(t, BIN_TILES))
    return share


@kernel
def echo_gain(gains: Gains, band: Bands, t: int) -> Lanes:
    """In the treble, the residual echo is also removed by spectral subtraction."""
    gain: Lanes = get(gains.bins, ECHO_GAIN, min(t, BIN_TILES))
    if t >= gains.first_treble_tile:
        gain *= larger(1 - OVERSUBTRACTION * get(band.residual_echo_power) / (power(get(band.error)) + TINY), 0)
    return gain


@kernel
def rough_gain(band: Bands, echo_envelope: Floats) -> Lanes:
    """For the meters while the network rests: it keeps only what is far over any echo that the filter could leave."""
    envelope = larger(RINGING_DECAY * get(echo_envelope) + TINY, power(get(band.mic) - get(band.error)))
    put(echo_envelope, envelope)
    left_power = OVERSUBTRACTION * get(band.residual_echo_power) + MOST_LEFT_SHARE * envelope
    gain: Lanes = larger(1 - left_power / (power(get(band.error)) + TINY), 0)
    return gain


@kernel
def rumble_gain(gains: Gains, masking: float) -> Lanes:
    """For the first tile, on top of the gain against echo. It is 1 under a voice."""
    voice_share = get(gains.bins, DENOISE_GAIN, 0) / (get(gains.bins, ECHO_GAIN, 0) + TINY)
    return smaller(larger(larger(VOICE_OVER_RUMBLE * voice_share, masking), get(RUMBLE_GAINS)), 1)


@kernel
def denoise_gain(gains: Gains, t: int) -> Lanes:
    """Halfway to its own square root, since the faint parts of a voice matter more than the noise that is left."""
    estimate = get(gains.bins, DENOISE_GAIN, min(t, BIN_TILES))
    floor = min(max(gains.voice_activity, gains.local_turn), MIN_DENOISE_GAIN)
    gain: Lanes = larger(0.5 * (estimate + root(estimate)), floor)
    is_above_rumble: Lanes = exceeds(get(LANE_NUMBERS) + t * WIDTH, RUMBLE_BINS - 1)
    return gain * is_above_rumble
