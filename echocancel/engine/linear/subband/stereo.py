"""The second path, for two loudspeakers. The main one hears their mean, and this one their difference.

The two signals are far from independent: wherever one loudspeaker is much the louder, or one voice is
panned, the difference is a multiple of the mean. So the paths are one Kalman filter (path.py), and each
block of lags also keeps C, the covariance of the side's taps with the main ones:

    C -= h_side conj(h_main)'                                                 (1)
    direction_side += C conj(x_main),  direction_main += conj(C)' conj(x_side)  (2)
"""

from ....compiled.jit import Record, kernel, record
from ....compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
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
from .kalman import BLOCK, LAGS, PATH, RING

SIDE_TILE = record(
    played=complex_field(RING),
    slow=PATH,
    cross=complex_field(LAGS, BLOCK),  # C, as [the side's lag, the main lag within that block]
    extra=complex_field(2, LAGS),  # what eq. (2) adds to the main direction, and to the side's
    kept_taps=complex_field(LAGS),
)


@kernel
def take_in_side(sides: Records, frames: Frames, newest: int, live_hops: int) -> int:
    """Return for how many more hops the side has anything to play. At zero, the two paths part."""
    side_power = spread(0)
    for t, side in enumerate(sides):
        put(side.played, read(frames.spectra, SIDE, t * WIDTH), newest)
        side_power += power(get(side.played, newest))
    if total(side_power) > 0:
        return RING
    for side in sides[: len(sides) * (live_hops == 1)]:
        rescale_cross(side, 0)
        put(side.slow.scale, 0)
    return max(live_hops - 1, 0)


@kernel
def rescale_cross(side: Record, factor: float) -> None:
    for lag in range(LAGS):
        for column in range(BLOCK):
            put(side.cross, get(side.cross, lag, column) * factor if factor else pair(0, 0), lag, column)


@kernel
def weigh_both(tile: Record, side: Record, newest: int) -> Lanes:
    """`kalman.weigh`, for the two paths as one."""
    main = tile.slow
    for lag in range(tile.lags):
        put(side.extra, pair(0, 0), 0, lag)
    for lag in range(tile.lags):
        x, extra = get(side.played, (newest + lag) % RING), pair(0, 0)
        h = get(side.slow.direction, lag) * (get(side.slow.scale) * get(main.scale))
        for column in range(BLOCK):
            other = lag // BLOCK * BLOCK + column
            cross = get(side.cross, lag, column) - h * conj(get(main.direction, other))
            put(side.cross, cross, lag, column)
            extra += cross * conj(get(tile.played, (newest + other) % RING))
            put(side.extra, get(side.extra, 0, other) + conj(cross * x), 0, other)
        put(side.extra, extra, 1, lag)
    doubt = kalman.weigh(main, tile.played, newest, tile.lags) + kalman.weigh(side.slow, side.played, newest, tile.lags)
    for lag in range(tile.lags):
        put(main.direction, get(main.direction, lag) + get(side.extra, 0, lag), lag)
        put(side.slow.direction, get(side.slow.direction, lag) + get(side.extra, 1, lag), lag)
        doubt += 2 * inner(get(side.extra, 1, lag), conj(get(side.played, (newest + lag) % RING)))
    return larger(doubt, 0)
