"""The Kalman filter for the echo path of one tile: in each band, a few taps over past far-end frames.

In: the far end's recent spectra x, and the error e. Out: the echo estimate, and the residual echo power.

    echo                 y = sum over lag of w[lag] x[lag]                              (1)
    residual echo power  d = x' P conj(x), the expected power of y's error              (2)
    taps                 w += P conj(x) e / s, for the innovation variance s = d + near (3)
    covariance           P -= P conj(x) x' P / s, then diag P += process noise          (4)

The path is modelled as a random walk, and the near end as measurement noise, as in the frequency-domain Kalman
filter of Enzner and Vary (2006). P, the covariance of the taps' error, is kept only within blocks of eight lags.
That costs about 1 dB against a full matrix, and makes the work linear in the path's length.
"""

from typing import Annotated

import numpy as np

from ....compiled.jit import TINY, kernel, unrolled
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
from ....compiled.records import Record
from ....samples import Floats

LAGS = 48  # a lag is one hop, so the longest path is 240 ms
HEAD_LAGS = 16  # the first lags, which hold most of the echo
BLOCK_LAGS = 8  # lags that share a block of P
PAIRS = BLOCK_LAGS * (BLOCK_LAGS - 1) // 2  # entries below a block's diagonal
RING_HOPS = 64  # frames of far end kept; lag `l` is at `(newest + l) % RING_HOPS`
NOISE_INFLATION = 1.5  # on the near end's power: overlapping frames repeat their evidence, so each counts for less
CALM_NOISE_INFLATION = 1.1  # the same when only half as many of them are used
ROUNDING_MARGIN = 1.001  # on d in the innovation variance, which keeps P positive in float32

# The power expected of each lag: a peak at the fifth, and then a room's decay.
POWER_PROFILE = np.array([0.85 ** max(lag - 4, 0) * 0.5 ** max(3 - lag, 0) for lag in range(LAGS)], np.float32)


class Path(Record):
    taps: Annotated[Floats, complex_field(LAGS)]
    direction: Annotated[Floats, complex_field(LAGS)]  # P conj(x)
    scale: Annotated[Floats, real_field()]  # 1 / sqrt(s) of the last step, whose eq. (4) is still to be done
    variance: Annotated[Floats, real_field(LAGS)]  # P's diagonal
    covariance: Annotated[Floats, complex_field(LAGS // BLOCK_LAGS * PAIRS)]  # each block's lower triangle, by rows
    rotation: Annotated[Floats, complex_field()]  # gain and phase that the taps have yet to be multiplied by
    near_power: Annotated[Floats, real_field()]  # the measurement noise
    energy: Annotated[Floats, real_field()]  # of the taps


_block_vector = scratch(complex_field(BLOCK_LAGS))


@kernel
def predict(path: Path, played: Floats, newest: int, first_lag: int, end_lag: int) -> Lanes:
    """Eq. (1), over a range of lags."""
    echo = pair(0, 0)
    for lag in range(first_lag, end_lag):
        echo += get(path.taps, lag) * get(played, (newest + lag) % RING_HOPS)
    return echo * get(path.rotation)


@kernel
def update_covariance(path: Path, played: Floats, newest: int, lags: int) -> Lanes:
    """Finish the last step's eq. (4) and return eq. (2), in one pass over P."""
    residual_power, xs, hs, directions = spread(0), _block_vector(), _block_vector(), _block_vector()
    for block in range(lags // BLOCK_LAGS):
        _update_rows(path, played, newest, block, xs, hs, directions)
        for row in range(BLOCK_LAGS):
            put(path.direction, get(directions, row), block * BLOCK_LAGS + row)
            residual_power += inner(get(directions, row), conj(get(xs, row)))
    return larger(residual_power, 0)


@unrolled(BLOCK_LAGS)  # a quarter faster than the triangular loop
def _update_rows(
    row: int, path: Path, played: Floats, newest: int, block: int, xs: Floats, hs: Floats, directions: Floats
) -> None:
    """Eq. (4) takes h conj(h)' from P, where h is the last direction times its scale."""
    lag, first_entry = block * BLOCK_LAGS + row, block * PAIRS + row * (row - 1) // 2
    x, h = get(played, (newest + lag) % RING_HOPS), get(path.scale) * get(path.direction, lag)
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
def step_scale(path: Path, error: Lanes, residual_power: Lanes, rate: float, inflation: float) -> Lanes:
    """Return 1 / sqrt(s), and smooth the near end's power at `rate`.

    A band learns slowly while its error is large, so no double-talk detector is needed.
    """
    near = get(path.near_power)
    noise = near + rate * (power(error) - near) + TINY
    near_share = noise / (noise + residual_power)
    put(path.near_power, near + rate * ((power(error) * near_share + residual_power) * near_share - near))
    return 1 / root(ROUNDING_MARGIN * residual_power + inflation * noise)


@kernel
def learn(path: Path, error: Lanes, scale: Lanes, lags: int, rate: Lanes, floor: Lanes, ceiling: float) -> None:
    """Eq. (3). A tap's process noise is `rate` of its power plus `floor`, while its variance is under `ceiling`."""
    energy, rotation, step = spread(0), get(path.rotation), scale * (scale * error)
    put(path.scale, scale)
    put(path.rotation, pair(1, 0))
    for lag in range(lags):
        tap = get(path.taps, lag) * rotation + get(path.direction, lag) * step
        variance = get(path.variance, lag)
        process_noise = (rate * power(tap) + floor * POWER_PROFILE[lag]) * exceeds(
            ceiling * POWER_PROFILE[lag], variance
        )
        put(path.taps, tap, lag)
        put(path.variance, variance + process_noise, lag)
        energy += power(tap)
    put(path.energy, energy)


@kernel
def rescale(path: Path, factor: float, lags: int) -> None:
    """Multiply P by `factor`."""
    for lag in range(lags):
        put(path.variance, get(path.variance, lag) * factor, lag)
    put(path.scale, get(path.scale) * np.sqrt(factor))
    for entry in range(lags // BLOCK_LAGS * PAIRS):
        put(path.covariance, get(path.covariance, entry) * factor, entry)


@kernel
def forget(path: Path, variance: float, lags: int) -> None:
    for lag in range(lags):
        put(path.taps, pair(0, 0), lag)
        put(path.direction, pair(0, 0), lag)
        put(path.variance, variance * POWER_PROFILE[lag], lag)
    for entry in range(lags // BLOCK_LAGS * PAIRS):
        put(path.covariance, pair(0, 0), entry)
    put(path.scale, 0)
    put(path.near_power, 0)
    put(path.energy, 0)
    put(path.rotation, pair(1, 0))


@kernel
def rotate(path: Path, played: Floats, newest: int, lags: int, rotation: Lanes) -> None:
    """Rotate the taps one way and the far end the other, which leaves the echo as it is."""
    for lag in range(lags):
        put(path.taps, get(path.taps, lag) * rotation, lag)
        put(played, get(played, (newest + lag) % RING_HOPS) * conj(rotation), (newest + lag) % RING_HOPS)


@kernel
def copy_taps(source: Floats, target: Floats, lags: int) -> None:
    for lag in range(lags):
        put(target, get(source, lag), lag)
