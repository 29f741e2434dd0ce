"""The slow path's fast companion, which has its own taps for the first lags and shares the rest."""

from ....compiled.jit import TINY, Record, kernel
from ....compiled.lanes import Lanes, get, inner, larger, power, put, smaller, spread
from . import kalman
from .kalman import HEAD

WANDER, WANDER_FLOOR = 4e-3, 5e-5
RETURN = 0.004  # of the gap to the slow taps, closed on each step, so that the companion cannot stray for long
REOPEN = 0.1  # of the gap's power, added to the slow taps' variance while the companion is well ahead


@kernel
def adapt(tile: Record, newest: int, error: Lanes, strength: Lanes, ceiling: float, lead: float) -> None:
    """One Kalman step, and the hand-over: a companion that leads shows where the slow path is too sure."""
    fast, slow = tile.fast, tile.slow
    scale = kalman.step_scale(fast, error, kalman.weigh(fast, tile.played, newest, HEAD), 0.14)
    kalman.learn(fast, error, scale, HEAD, spread(WANDER), WANDER_FLOOR * strength, ceiling)
    for lag in range(HEAD):
        gap = get(fast.taps, lag) - get(slow.taps, lag)
        put(fast.taps, get(fast.taps, lag) - RETURN * gap, lag)
        put(slow.variance, get(slow.variance, lag) + REOPEN * lead * power(gap), lag)


@kernel
def mix(tile: Record, slow_error: Lanes, fast_error: Lanes) -> Lanes:
    """The blend that has lately left the least, leaning to the slow error: a fast filter also chases the voice."""
    gap = slow_error - fast_error
    overlap = get(tile.overlap) + 0.2 * (inner(slow_error, gap) + TINY - get(tile.overlap))
    gap_power = get(tile.gap_power) + 0.2 * (power(gap) + TINY - get(tile.gap_power))
    put(tile.overlap, overlap)
    put(tile.gap_power, gap_power)
    return slow_error - smaller(larger(1.3 * overlap / gap_power - 0.4, 0), 1) * gap
