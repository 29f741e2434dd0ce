"""The factor that all bands share: gain, delay, clock drift and the loudspeaker's curve.

Its few numbers see the evidence of every band, so they follow a volume change or a drifting clock
in a few frames. It is a Kalman filter in information form. With `s` the slopes of the echo
estimate by each number, `e` the error and `w` a band's weight:

    A = sum over bands of w Re(conj(s) s'),   b = sum over bands of w Re(conj(s) e)    (1)
    P = inverse(I + P A) P,   step = P b                                               (2)
"""

import numpy as np

from ....compiled.jit import Record, kernel, record
from ....compiled.lanes import Lanes, get, inner, put, real_field, total
from ....limits import MAX_DRIFT
from ....samples import Floats

CURVE_TERMS = 4
GAIN, DELAY, CURVE = 0, 1, 2
DRIFT = SLOPES = CURVE + CURVE_TERMS  # drift has no slope: it shows only as delay that keeps coming
SIZE = SLOPES + 1
DELAY_STEPS_PER_HOP = 80  # the unit of DELAY: a sample at 16 kHz
MAX_DRIFT_STEPS = MAX_DRIFT * DELAY_STEPS_PER_HOP

# Variances, for gain, delay, the curve's terms and drift: at the start, gained on each hop, and at most.
PRIOR = np.array([0, 0, *[0.03] * CURVE_TERMS, 3e-4])
WANDER = np.array([5e-4, 1e-3, *[3e-6] * CURVE_TERMS, 1e-9])
CEILING = np.array([0.1, 1, *[0.03] * CURVE_TERMS, 1e-3])

SHARED = record(
    evidence=real_field(SLOPES, SLOPES + 1),  # [A | b], upper triangle, not yet summed over lanes
    value=np.dtype((np.float64, SIZE)),
    step=np.dtype((np.float64, SIZE)),
    covariance=np.dtype((np.float64, (SIZE, SIZE))),
    information=np.dtype((np.float64, (SLOPES, SLOPES + 1))),
    column=np.dtype((np.float64, SIZE)),
)


@kernel
def observe(shared: Record, slopes: Floats, error: Lanes, weight: Lanes) -> None:
    """Add one tile to eq. (1)."""
    for i in range(SLOPES):
        weighted = weight * get(slopes, i)
        for j in range(i, SLOPES):
            put(shared.evidence, get(shared.evidence, i, j) + inner(weighted, get(slopes, j)), i, j)
        put(shared.evidence, get(shared.evidence, i, SLOPES) + inner(weighted, error), i, SLOPES)


@kernel
def solve(shared: Record) -> None:
    """Eq. (2), as one scalar update for each row of the factorisation A = L D L'."""
    a, p, step, column = shared.information, shared.covariance, shared.step, shared.column
    for i in range(SLOPES):
        for j in range(i, SLOPES + 1):
            a[i, j] = total(get(shared.evidence, i, j))
            put(shared.evidence, 0, i, j)
        a[i, i] = 1.00001 * a[i, i] + 1e-12  # the float32 sums may be slightly indefinite
    for i in range(SIZE):
        step[i] = 0
    for row in range(SLOPES):
        spread, surprise = a[row, row], a[row, SLOPES]
        for i in range(SIZE):
            column[i] = 0
            for j in range(row, SLOPES):
                column[i] += p[i, j] * a[row, j]
        for j in range(row, SLOPES):
            spread += a[row, j] * column[j]
            surprise -= a[row, j] * step[j]
        for i in range(SIZE):
            step[i] += column[i] * surprise / spread
            for j in range(SIZE):
                p[i, j] -= column[i] * column[j] / spread
        for i in range(row + 1, SLOPES):
            for j in range(i, SLOPES + 1):
                a[i, j] -= a[row, i] * a[row, j] / a[row, row]
    for i in range(SIZE):
        shared.value[i] += step[i]
    shared.value[DRIFT] = min(max(shared.value[DRIFT], -MAX_DRIFT_STEPS), MAX_DRIFT_STEPS)


@kernel
def advance(shared: Record) -> None:
    """Move on a hop: the last gain and delay are now in the path, and drift adds to the delay's doubt."""
    p = shared.covariance
    shared.value[GAIN] = shared.value[DELAY] = 0
    if p[DELAY, DELAY] < CEILING[DELAY]:
        for i in range(SIZE):
            p[DELAY, i] += p[DRIFT, i]
        for i in range(SIZE):
            p[i, DELAY] += p[i, DRIFT]
    for i in range(SIZE):
        p[i, i] += WANDER[i] * (p[i, i] < CEILING[i])


@kernel
def reopen(shared: Record, first: int, end: int) -> None:
    """Forget how sure the filter was of some of its numbers."""
    for i in range(first, end):
        for j in range(SIZE):
            shared.covariance[i, j] = shared.covariance[j, i] = 0
        shared.covariance[i, i] = PRIOR[i]
