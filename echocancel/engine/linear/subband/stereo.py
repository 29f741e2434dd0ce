"""The side path, for two loudspeakers. The main path models their mean, and this one their difference.

In: the spectra of the difference. Out: both paths' Kalman directions, and their joint residual echo power.

The two signals are far from independent: wherever one loudspeaker is much the louder, or one voice is
panned, the difference is a multiple of the mean. So the paths are one Kalman filter (kalman.py), and each
block of lags also keeps C, the covariance of the side's taps with the main ones:

    C -= h_side conj(h_main)'                                                 (1)
    direction_side += C conj(x_main),  direction_main += conj(C)' conj(x_side)  (2)
"""

from ....compiled.jit import kernel
from ....compiled.lanes import (
    WIDTH,
    Lanes,
    conj,
    get,
    inner,
    larger,
    pair,
    power,
    put,
    read,
    spread,
    total,
)
from ....compiled.records import Records
from ....dsp.stft import SIDE, Frames
from . import kalman
from .kalman import BLOCK_LAGS, LAGS, RING_HOPS
from .state import SideTile, Tile


@kernel
def store_side(sides: Records[SideTile], frames: Frames, newest: int, live_hops: int) -> int:
    """Return for how many more hops the side has anything to play. At zero, C is cleared."""
    side_power = spread(0)
    for t, side in enumerate(sides):
        put(side.played, read(frames.spectra, SIDE, t * WIDTH), newest)
        side_power += power(get(side.played, newest))
    if total(side_power) > 0:
        return RING_HOPS
    for side in sides[: len(sides) * (live_hops == 1)]:
        rescale_cross(side, 0)
        put(side.path.scale, 0)
    return max(live_hops - 1, 0)


@kernel
def rescale_cross(side: SideTile, factor: float) -> None:
    for lag in range(LAGS):
        for column in range(BLOCK_LAGS):
            put(side.cross, get(side.cross, lag, column) * factor if factor else pair(0, 0), lag, column)


@kernel
def update_joint_covariance(tile: Tile, side: SideTile, newest: int) -> Lanes:
    """`kalman.update_covariance`, for the two paths as one."""
    main = tile.main
    for lag in range(tile.lags):
        put(side.extra, pair(0, 0), 0, lag)
    for lag in range(tile.lags):
        x, extra = get(side.played, (newest + lag) % RING_HOPS), pair(0, 0)
        h = get(side.path.direction, lag) * (get(side.path.scale) * get(main.scale))
        for column in range(BLOCK_LAGS):
            other = lag // BLOCK_LAGS * BLOCK_LAGS + column
            cross = get(side.cross, lag, column) - h * conj(get(main.direction, other))
            put(side.cross, cross, lag, column)
            extra += cross * conj(get(tile.played, (newest + other) % RING_HOPS))
            put(side.extra, get(side.extra, 0, other) + conj(cross * x), 0, other)
        put(side.extra, extra, 1, lag)
    residual_power = kalman.update_covariance(main, tile.played, newest, tile.lags)
    residual_power += kalman.update_covariance(side.path, side.played, newest, tile.lags)
    for lag in range(tile.lags):
        put(main.direction, get(main.direction, lag) + get(side.extra, 0, lag), lag)
        put(side.path.direction, get(side.path.direction, lag) + get(side.extra, 1, lag), lag)
        residual_power += 2 * inner(get(side.extra, 1, lag), conj(get(side.played, (newest + lag) % RING_HOPS)))
    return larger(residual_power, 0)
