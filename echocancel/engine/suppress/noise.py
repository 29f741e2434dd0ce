"""The room's steady noise, by minimum statistics (after Martin, 2001).

The lowest smoothed power of the last few seconds bounds the noise, and the mean of all that comes
near that low gives its level. Time stands still in a band while echo or a voice hides the noise there.
"""

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import Lanes, exceeds, get, larger, put, real_field, smaller, total

LAP_HOPS = 300
FIRST_HOPS = 4  # give the first guess: an echo seldom comes sooner

NOISE = record(power=real_field(), smooth=real_field(), clock=real_field(), low=real_field(), last_low=real_field())


@kernel
def track_noise(noise: Record, error_power: Lanes, hiding: Lanes, hops: int) -> Lanes:
    smooth = get(noise.smooth) + max(0.1, 1 / hops) * (error_power + TINY - get(noise.smooth))
    smooth = smaller(smooth, 2 * total(error_power) + TINY)  # a click at the start must not linger
    put(noise.smooth, smooth)
    if hops < FIRST_HOPS:
        put(noise.power, smooth)
        put(noise.low, smooth)
        put(noise.last_low, smooth)
    level = get(noise.power)
    in_view = level / (level + 4 * hiding)
    clock = get(noise.clock) + in_view
    lap = exceeds(clock, LAP_HOPS)
    last_low, low = get(noise.last_low), smaller(get(noise.low), smooth)
    put(noise.clock, (1 - lap) * clock)
    put(noise.last_low, (1 - lap) * last_low + lap * low)
    put(noise.low, (1 - lap) * low + lap * smooth)
    low = smaller(low, last_low)
    change = 0.02 * (smooth - level) * exceeds(6 * low, smooth)
    level = smaller(larger(level + smaller(change, change * in_view), low), 3 * low)
    put(noise.power, level)
    return level
