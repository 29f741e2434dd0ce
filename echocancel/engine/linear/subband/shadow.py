"""The shadow filter: a second Kalman filter for the first lags, with far more process noise than the main path.

In: its own error and the main path's. Out: a blend of the two, and more variance for the main taps that it disagrees
with. The blend is a convex combination of two adaptive filters, with the weight found by least squares.
"""

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import Lanes, get, inner, larger, power, put, smaller, spread
from . import kalman
from .kalman import HEAD_LAGS
from .state import Tile

PROCESS_NOISE = 4e-3  # of a tap's power, on each step; more follows movement sooner, and adapts more to the local voice
PROCESS_NOISE_FLOOR = 5e-5  # of the path's energy, so that a tap at zero can grow
NEAR_SMOOTHING = 0.14  # of the near end's power, on each step: about 65 ms
LEAKAGE = 0.004  # of the gap to the main taps, closed on each step, so that the shadow cannot stray for long
VARIANCE_TRANSFER = 0.1  # of the gap's power, added to the main taps' variance while the shadow is well ahead
BLEND_SMOOTHING = 0.2  # a hop: about 25 ms
# The shadow's weight is the least-squares one times the slope, less the bias: it also cancels some of the local voice.
BLEND_SLOPE, BLEND_BIAS = 1.3, 0.4


@kernel
def adapt(tile: Tile, newest: int, error: Lanes, floor_energy: Lanes, ceiling: float, shadow_lead: float) -> None:
    """One Kalman step. While the shadow is ahead, its taps show where the main path's variance is too small."""
    shadow, main = tile.shadow, tile.main
    residual_power = kalman.update_covariance(shadow, tile.played, newest, HEAD_LAGS)
    scale = kalman.step_scale(shadow, error, residual_power, NEAR_SMOOTHING, kalman.NOISE_INFLATION)
    kalman.learn(shadow, error, scale, HEAD_LAGS, spread(PROCESS_NOISE), PROCESS_NOISE_FLOOR * floor_energy, ceiling)
    for lag in range(HEAD_LAGS):
        gap = get(shadow.taps, lag) - get(main.taps, lag)
        put(shadow.taps, get(shadow.taps, lag) - LEAKAGE * gap, lag)
        put(main.variance, get(main.variance, lag) + VARIANCE_TRANSFER * shadow_lead * power(gap), lag)


@kernel
def blend(tile: Tile, main_error: Lanes, shadow_error: Lanes) -> Lanes:
    """The blend that has lately left the least power, biased towards the main error."""
    gap = main_error - shadow_error
    error_by_gap = get(tile.error_by_gap) + BLEND_SMOOTHING * (inner(main_error, gap) + TINY - get(tile.error_by_gap))
    gap_power = get(tile.gap_power) + BLEND_SMOOTHING * (power(gap) + TINY - get(tile.gap_power))
    put(tile.error_by_gap, error_by_gap)
    put(tile.gap_power, gap_power)
    return main_error - smaller(larger(BLEND_SLOPE * error_by_gap / gap_power - BLEND_BIAS, 0), 1) * gap
