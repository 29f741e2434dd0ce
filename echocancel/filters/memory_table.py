"""The tensor-LMS paper's low-rank table over past samples, learned by an extended Kalman filter ahead of a FIR filter.

    v[n] = limit * sum over r of the product over m of A[m, x[n - m] / limit, r]          (4)
    S = sum over p of w[p] dv[n - p] / dA                                                  (19)
    A += P S e / (S' P S + noise)

The FIR filter's line holds outputs of the table as it was. So the steps gather in `pending`, and `commit` adds them
both to the table and, to first order, to those past outputs.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import TINY, kernel
from ..compiled.lanes import WIDTH, read, spread, write
from ..samples import Audio, Floats
from . import stages
from .base import Memory, add_scaled, dot, padded
from .stages import Stage

BINS = 9  # a factor is a cubic spline through these; more follow a sharper knee, and are learned more slowly
GAIN_DEVIATION = 0.05  # of the first factor's entries at the start, which carry the size of the distortion
SHAPE_DEVIATION = 0.3  # and of the other factors', which are about one
PROCESS_NOISE = 1e-7  # of the starting variance, on each step; more follows a changing loudspeaker, and is noisier
ROUNDING_MARGIN = 1.001  # on S' P S, which keeps P positive when P S is rounded to float32
PRIOR, PENDING, GRADIENT, DIRECTION, LAST_SLOPES = range(5)


class MemoryTable(NamedTuple):
    stage: Stage
    vectors: Floats  # each row has an entry for each of the table's
    covariance: Audio
    slopes: Floats  # [place in the FIR filter's line, entry]: dv / dA, pre-emphasised
    last_value: Audio


def lay_out(memory: Memory, rank: int, order: int, taps: int) -> MemoryTable:
    """At order 1 it has no entries, since the table would be a curve."""
    size = padded(order * BINS * rank) * (order > 1)
    stage = stages.lay_out(memory, (order, BINS, rank), order, 1, True)
    vectors, covariance = memory.take(5, size), memory.take(size, size, dtype=float)
    return MemoryTable(stage, vectors, covariance, memory.take(taps, size), memory.take(1, dtype=float))


def start(table: MemoryTable) -> None:
    """Each component starts as zero times a shape of one earlier sample. Components that start alike stay alike."""
    scalars, weights = table.stage.scalars[0], table.stage.weights
    scalars.is_table, scalars.interpolation, scalars.limit = True, stages.CUBIC, 1
    table.stage.sensitivity[:] = 1
    order, _, rank = weights.shape
    if order == 1:
        return
    places, weights[1:] = stages.knot_places(table.stage), 1
    for r in range(rank):
        degree, lag = divmod(r, order - 1)
        weights[1 + lag, :, r] = places ** (degree + 1)
    deviations = np.full(weights.shape, SHAPE_DEVIATION)
    deviations[0] = GAIN_DEVIATION
    table.vectors[PRIOR, : weights.size] = deviations.ravel() ** 2


@kernel
def forget(table: MemoryTable) -> None:
    """Be as unsure of the entries as at the start."""
    for i, row in enumerate(table.covariance):
        for j in range(len(row)):
            row[j] = table.vectors[PRIOR, i] * (i == j)


@kernel
def look_up(table: MemoryTable, far: float, limit: float, emphasis: float, place: int) -> float:
    """Return the pre-emphasised v for a new sample, and keep its slopes at that place in the line."""
    value, entry = limit * stages.forward(table.stage, far / (limit + TINY)), 0
    for mode, gradient in enumerate(table.stage.gradient):
        stages.gather(table.stage, mode)
        for knot in range(BINS):
            for r in range(gradient.shape[1]):
                slope, gradient[knot, r] = limit * gradient[knot, r], 0
                table.slopes[place, entry] = slope - emphasis * table.vectors[LAST_SLOPES, entry]
                table.vectors[LAST_SLOPES, entry] = slope
                entry += 1
    white: float = value - emphasis * table.last_value[0]
    table.last_value[0] = value
    return white


@kernel
def learn(table: MemoryTable, taps: Floats, newest: int, error: float, noise: float) -> None:
    vectors, length = table.vectors, len(table.slopes)
    for at in range(0, vectors.shape[1], WIDTH):
        lanes = spread(0)
        for lag in range(len(taps)):
            lanes += taps[lag] * read(table.slopes, newest + lag - length * (newest + lag >= length), at)
        write(vectors, GRADIENT, at, lanes)
    gradient, direction = vectors[GRADIENT], vectors[DIRECTION]
    for i, row in enumerate(table.covariance):
        direction[i] = dot(row, gradient)
    variance = noise + ROUNDING_MARGIN * max(dot(direction, gradient), 0)
    add_scaled(vectors[PENDING], direction, (error - dot(vectors[PENDING], gradient)) / variance)
    for i, row in enumerate(table.covariance):
        add_scaled(row, direction, -direction[i] / variance)
        row[i] += PROCESS_NOISE * vectors[PRIOR, i] * (row[i] < vectors[PRIOR, i])


@kernel
def commit(table: MemoryTable, line: Floats, newest: int, lags: int) -> None:
    """`line` holds its ring twice."""
    pending, weights, length = table.vectors[PENDING], table.stage.weights, len(table.slopes)
    for lag in range(lags):
        at = newest + lag - length * (newest + lag >= length)
        line[at] = line[at + length] = line[at] + dot(pending, table.slopes[at])
    table.last_value[0] += dot(pending, table.vectors[LAST_SLOPES])
    for entry, (mode, knot, r) in enumerate(np.ndindex(weights.shape)):
        weights[mode, knot, r] += pending[entry]
        pending[entry] = 0
