"""The estimate of the room's steady noise, by minimum statistics (after Martin, 2001).

In: one tile's error power on each hop, and the power of the echo and the voice that mask the noise there.
Out: `NoiseEstimate.power`.

The minimum of the smoothed power over the last one or two windows bounds the noise. Within those bounds, the estimate
is the mean of the powers that come near that minimum. While the noise in a bin is masked, that bin's window slows
down, and its estimate can still fall but hardly rises.
"""

from typing import Annotated

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import Lanes, exceeds, get, larger, put, real_field, smaller, total
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ...samples import Floats

WINDOW_S = 1.5  # a longer window is surer to hold a pause, but follows a rising noise later
FIRST_GUESS_S = 0.02  # the first estimate is the mean of this long, as an echo seldom comes sooner
WINDOW_HOPS, FIRST_GUESS_HOPS = round(WINDOW_S * HOPS_PER_S), round(FIRST_GUESS_S * HOPS_PER_S)

POWER_SMOOTHING = 0.1  # per hop (50 ms); slower brings the minimum nearer to the mean, but misses short pauses
ESTIMATE_SMOOTHING = 0.02  # per hop (250 ms)
# These are power ratios.
MAX_SMOOTHED_OVER_TILE = 2  # of a bin to its whole tile's present power, so that a click at the start does not linger
NOISE_OVER_MASKING = 4  # at which the window advances at half speed
MIN_WINDOW_SPEED = 0.05  # or an estimate made while the mic was gated would never rise
NEAR_MINIMUM = 6  # a smoothed power further over the minimum is not taken for noise
MAX_OVER_MINIMUM = 2.5  # bounds what the echo and the voice can add to the estimate


class NoiseEstimate(Record):
    power: Annotated[Floats, real_field()]
    smoothed_power: Annotated[Floats, real_field()]
    window_hops: Annotated[Floats, real_field()]  # so far, with each counted by how little the noise was masked
    minimum: Annotated[Floats, real_field()]  # in this window so far
    last_minimum: Annotated[Floats, real_field()]  # in the window before


@kernel
def track_noise(noise: NoiseEstimate, error_power: Lanes, masking_power: Lanes, hops: int) -> None:
    """`hops` counts the calls so far, with this one."""
    last = get(noise.smoothed_power)
    smoothed = last + max(POWER_SMOOTHING, 1 / hops) * (error_power + TINY - last)
    smoothed = smaller(smoothed, MAX_SMOOTHED_OVER_TILE * total(error_power) + TINY)
    put(noise.smoothed_power, smoothed)
    if hops < FIRST_GUESS_HOPS:
        guess_noise(noise, smoothed)
    estimate = get(noise.power)
    unmasked = estimate / (estimate + NOISE_OVER_MASKING * masking_power)
    minimum = track_minimum(noise, smoothed, larger(unmasked, MIN_WINDOW_SPEED))
    change = ESTIMATE_SMOOTHING * (smoothed - estimate) * exceeds(NEAR_MINIMUM * minimum, smoothed)
    estimate += smaller(change, change * unmasked)
    put(noise.power, smaller(larger(estimate, minimum), MAX_OVER_MINIMUM * minimum))


@kernel
def guess_noise(noise: NoiseEstimate, guessed_power: Lanes) -> None:
    put(noise.power, guessed_power)
    put(noise.minimum, guessed_power)
    put(noise.last_minimum, guessed_power)


@kernel
def track_minimum(noise: NoiseEstimate, smoothed: Lanes, hop_share: Lanes) -> Lanes:
    """Advance each bin's window by a share of a hop, and return the minimum over it and the window before."""
    window_hops = get(noise.window_hops) + hop_share
    ends = exceeds(window_hops, WINDOW_HOPS)  # 1 or 0
    last_minimum, minimum = get(noise.last_minimum), smaller(get(noise.minimum), smoothed)
    put(noise.window_hops, (1 - ends) * window_hops)
    put(noise.last_minimum, (1 - ends) * last_minimum + ends * minimum)
    put(noise.minimum, (1 - ends) * minimum + ends * smoothed)
    lowest: Lanes = smaller(minimum, last_minimum)
    return lowest
