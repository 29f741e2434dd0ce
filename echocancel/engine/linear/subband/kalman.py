"""A Kalman filter for the echo path of one tile: in each band, a few taps over past far-end frames.

    echo     y = sum over lag of w[lag] x[lag]                        (1)
    doubt    d = x' P conj(x), the expected power of y's error        (2)
    taps     w += P conj(x) e / (d + near), for the error e           (3)
    P        P -= P conj(x) x' P / (d + near), then diag P += wander  (4)

P, the covariance of the taps' error, is kept only within blocks of eight lags. That costs about
1 dB against a full matrix, and makes the work linear in the path's length.
"""

import numpy as np

from ....compiled.jit import TINY, Record, kernel, record, unrolled
from ....compiled.lanes import (
    Lanes,
    complex_field,
    conj,
    exceeds,
    get,
    inner,
    larger,
    pair,
    power,
    put,
    real_field,
    root,
    scratch,
    spread,
)
from ....samples import Floats

LAGS = 48
HEAD = 16  # the first lags, which hold most of the echo
BLOCK = 8
PAIRS = BLOCK * (BLOCK - 1) // 2
RING = 64  # frames of far end kept; lag `l` is at `(newest + l) % RING`
REPEATS = 1.5  # overlapping frames repeat their evidence, so each counts for less

# The power expected of each lag: a peak at the fifth, and then a room's decay.
SHAPE = np.array([0.85 ** max(lag - 4, 0) * 0.5 ** max(3 - lag, 0) for lag in range(LAGS)], np.float32)

PATH = record(
    taps=complex_field(LAGS),
    direction=complex_field(LAGS),  # P conj(x)
    scale=real_field(),  # the last step's, whose eq. (4) is still to be done
    variance=real_field(LAGS),  # P's diagonal
    covariance=complex_field(LAGS // BLOCK * PAIRS),  # each block's lower triangle, row by row
    turn=complex_field(),  # gain and phase that the taps have yet to be multiplied by
    near_power=real_field(),
    energy=real_field(),  # of the taps
)
_block_vector = scratch(complex_field(BLOCK))


@kernel
def predict(path: Record, played: Floats, newest: int, first_lag: int, end_lag: int) -> Lanes:
    """Eq. (1), over a range of lags."""
    echo = pair(0, 0)
    for lag in range(first_lag, end_lag):
        echo += get(path.taps, lag) * get(played, (newest + lag) % RING)
    return echo * get(path.turn)


@kernel
def weigh(path: Record, played: Floats, newest: int, lags: int) -> Lanes:
    """Finish the last step's eq. (4) and return eq. (2), in one pass over P."""
    doubt, xs, hs, directions = spread(0), _block_vector(), _block_vector(), _block_vector()
    for block in range(lags // BLOCK):
        _weigh_rows(path, played, newest, block, xs, hs, directions)
        for row in range(BLOCK):
            put(path.direction, get(directions, row), block * BLOCK + row)
            doubt += inner(get(directions, row), conj(get(xs, row)))
    return larger(doubt, 0)


@unrolled(BLOCK)  # a quarter faster than the triangular loop
def _weigh_rows(
    row: int, path: Record, played: Floats, newest: int, block: int, xs: Floats, hs: Floats, directions: Floats
) -> None:
    """Eq. (4) takes h conj(h)' from P, where h is the last direction times its scale."""
    lag, first_entry = block * BLOCK + row, block * PAIRS + row * (row - 1) // 2
    x, h = get(played, (newest + lag) % RING), get(path.scale) * get(path.direction, lag)
    variance = larger(get(path.variance, lag) - power(h), 0)
    direction = variance * conj(x)
    for column in range(row):
        covariance = get(path.covariance, first_entry + column) - h * conj(get(hs, column))
        put(path.covariance, covariance, first_entry + column)
        direction += covariance * conj(get(xs, column))
        put(directions, get(directions, column) + conj(covariance * x), column)
    put(path.variance, variance, lag)
    put(xs, x, row)
    put(hs, h, row)
    put(directions, direction, row)


@kernel
def step_scale(path: Record, error: Lanes, doubt: Lanes, rate: float) -> Lanes:
    """1 / sqrt(d + near). A band learns slowly while its error is large, so no double-talk detector is needed."""
    near = get(path.near_power)
    noise = near + rate * (power(error) - near) + TINY
    trust = noise / (noise + doubt)
    put(path.near_power, near + rate * ((power(error) * trust + doubt) * trust - near))
    return 1 / root(1.001 * doubt + REPEATS * noise)  # the margin keeps P positive in float32


@kernel
def learn(path: Record, error: Lanes, scale: Lanes, lags: int, rate: Lanes, floor: Lanes, ceiling: float) -> None:
    """Eq. (3). Each tap then wanders by `rate` of its own power plus `floor`, while its variance is under `ceiling`."""
    energy, turn, step = spread(0), get(path.turn), scale * (scale * error)
    put(path.scale, scale)
    put(path.turn, pair(1, 0))
    for lag in range(lags):
        tap = get(path.taps, lag) * turn + get(path.direction, lag) * step
        variance = get(path.variance, lag)
        wander = (rate * power(tap) + floor * SHAPE[lag]) * exceeds(ceiling * SHAPE[lag], variance)
        put(path.taps, tap, lag)
        put(path.variance, variance + wander, lag)
        energy += power(tap)
    put(path.energy, energy)


@kernel
def rescale(path: Record, factor: float, lags: int) -> None:
    """Multiply P by `factor`."""
    for lag in range(lags):
        put(path.variance, get(path.variance, lag) * factor, lag)
    put(path.scale, get(path.scale) * np.sqrt(factor))
    for entry in range(lags // BLOCK * PAIRS):
        put(path.covariance, get(path.covariance, entry) * factor, entry)


@kernel
def forget(path: Record, variance: float, lags: int) -> None:
    for lag in range(lags):
        put(path.taps, pair(0, 0), lag)
        put(path.direction, pair(0, 0), lag)
        put(path.variance, variance * SHAPE[lag], lag)
    for entry in range(lags // BLOCK * PAIRS):
        put(path.covariance, pair(0, 0), entry)
    put(path.scale, 0)
    put(path.near_power, 0)
    put(path.energy, 0)
    put(path.turn, pair(1, 0))


@kernel
def slide(path: Record, played: Floats, newest: int, lags: int, turn: Lanes) -> None:
    """Turn the taps one way and the far end the other, which leaves the echo as it is."""
    for lag in range(lags):
        put(path.taps, get(path.taps, lag) * turn, lag)
        put(played, get(played, (newest + lag) % RING) * conj(turn), (newest + lag) % RING)


@kernel
def copy_taps(source: Floats, target: Floats, lags: int) -> None:
    for lag in range(lags):
        put(target, get(source, lag), lag)
