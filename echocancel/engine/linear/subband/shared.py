"""The factor that all bands share: gain, delay, clock drift and the loudspeaker's curve.

In: each tile's error, and the slopes of its echo estimate. Out: the numbers, and their last step.

Its few numbers see the evidence of every band, so they follow a volume change or a drifting clock
in a few frames. It is an extended Kalman filter in information form. With `s` the slopes of the echo
estimate by each number, `e` the error and `w` a band's weight:

    A = sum over bands of w Re(conj(s) s'),   b = sum over bands of w Re(conj(s) e)    (1)
    P = inverse(I + P A) P,   step = P b                                               (2)
"""

from typing import Annotated

import numpy as np

from ....compiled.jit import kernel
from ....compiled.lanes import Lanes, get, inner, put, real_field, total
from ....compiled.records import Record, array_field
from ....limits import MAX_DRIFT
from ....samples import Audio, Floats

CURVE_TERMS = 4
GAIN, DELAY, CURVE = 0, 1, 2
DRIFT = SLOPES = CURVE + CURVE_TERMS  # drift has no slope: it shows only as delay that keeps coming
SIZE = SLOPES + 1
DELAY_STEPS_PER_HOP = 80  # the unit of DELAY: a sample at 16 kHz
MAX_DRIFT_STEPS = MAX_DRIFT * DELAY_STEPS_PER_HOP

# Variances, for gain, delay, the curve's terms and drift: at the start, added on each hop, and where that stops.
# More process noise follows a change sooner, and leaves more residual echo while nothing changes.
PRIOR = np.array([0, 0, *[0.03] * CURVE_TERMS, 3e-4])
PROCESS_NOISE = np.array([5e-4, 1e-3, *[3e-6] * CURVE_TERMS, 1e-9])
CEILING = np.array([0.1, 1, *[0.03] * CURVE_TERMS, 1e-3])
DIAGONAL_LOADING, DIAGONAL_FLOOR = 1.00001, 1e-12  # on A, whose float32 sums may be slightly indefinite


class SharedFactor(Record):
    evidence: Annotated[Floats, real_field(SLOPES, SLOPES + 1)]  # [A | b], upper triangle, in each lane
    value: Annotated[Audio, array_field(np.float64, SIZE)]
    step: Annotated[Audio, array_field(np.float64, SIZE)]
    covariance: Annotated[Audio, array_field(np.float64, SIZE, SIZE)]
    information: Annotated[Audio, array_field(np.float64, SLOPES, SLOPES + 1)]  # scratch: [A | b], summed
    column: Annotated[Audio, array_field(np.float64, SIZE)]  # scratch


@kernel
def observe(shared: SharedFactor, slopes: Floats, error: Lanes, weight: Lanes) -> None:
    """Add one tile to eq. (1)."""
    for i in range(SLOPES):
        weighted = weight * get(slopes, i)
        for j in range(i, SLOPES):
            put(shared.evidence, get(shared.evidence, i, j) + inner(weighted, get(slopes, j)), i, j)
        put(shared.evidence, get(shared.evidence, i, SLOPES) + inner(weighted, error), i, SLOPES)


@kernel
def solve(shared: SharedFactor) -> None:
    """Eq. (2), as one scalar update for each row of the factorisation A = L D L'."""
    a, p, step, column = shared.information, shared.covariance, shared.step, shared.column
    for i in range(SLOPES):
        for j in range(i, SLOPES + 1):
            a[i, j] = total(get(shared.evidence, i, j))
            put(shared.evidence, 0, i, j)
        a[i, i] = DIAGONAL_LOADING * a[i, i] + DIAGONAL_FLOOR
    for i in range(SIZE):
        step[i] = 0
    for row in range(SLOPES):
        variance, innovation = a[row, row], a[row, SLOPES]
        for i in range(SIZE):
            column[i] = 0
            for j in range(row, SLOPES):
                column[i] += p[i, j] * a[row, j]
        for j in range(row, SLOPES):
            variance += a[row, j] * column[j]
            innovation -= a[row, j] * step[j]
        for i in range(SIZE):
            step[i] += column[i] * innovation / variance
            for j in range(SIZE):
                p[i, j] -= column[i] * column[j] / variance
        for i in range(row + 1, SLOPES):
            for j in range(i, SLOPES + 1):
                a[i, j] -= a[row, i] * a[row, j] / a[row, row]
    for i in range(SIZE):
        shared.value[i] += step[i]
    shared.value[DRIFT] = min(max(shared.value[DRIFT], -MAX_DRIFT_STEPS), MAX_DRIFT_STEPS)


@kernel
def advance(shared: SharedFactor) -> None:
    """Move on a hop: the last gain and delay are now in the path, and drift adds to the delay's variance."""
    p = shared.covariance
    shared.value[GAIN] = shared.value[DELAY] = 0
    if p[DELAY, DELAY] < CEILING[DELAY]:
        for i in range(SIZE):
            p[DELAY, i] += p[DRIFT, i]
        for i in range(SIZE):
            p[i, DELAY] += p[i, DRIFT]
    for i in range(SIZE):
        p[i, i] += PROCESS_NOISE[i] * (p[i, i] < CEILING[i])


@kernel
def reset_covariance(shared: SharedFactor, first: int, end: int) -> None:
    """Give the numbers from `first` to `end` their prior variance again."""
    for i in range(first, end):
        for j in range(SIZE):
            shared.covariance[i, j] = shared.covariance[j, i] = 0
        shared.covariance[i, i] = PRIOR[i]
