"""The two stages that the tensor-LMS paper's cascades are made of: a FIR filter and a low-rank table.

    FIR     out[n] = sum over p of w[p] in[n - p]
    table   out[n] = sum over r of the product over m of A[m, disc(in[n - m]), r]          (4), (12)

Learning is backpropagation. A stage is given `sensitivity[d]`, the slope of the estimate by its own output d
samples ago. From that it takes its gradient, and gives the stage before it its sensitivity.
The paper's eqs. (19), (28), (34) and (40) are this one chain rule, written out for each cascade.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel
from ..compiled.records import Record, Records
from ..samples import Audio, Floats
from .base import Memory, add_scaled, dot, push

NEAREST, LINEAR, CUBIC = range(3)
KNOTS = 4  # the most that one value draws on
WEIGHT, SLOPE, INDEX, OTHERS = 0, KNOTS, KNOTS + 1, KNOTS + 2  # a history entry's columns


class StageScalars(Record):
    is_table: bool
    interpolation: int
    limit: float
    step: float
    normalised: bool
    newest: int  # the index into the delay line
    newest_entry: int  # and into the history


class Stage(NamedTuple):
    scalars: Records[StageScalars]
    weights: Floats  # [mode, bin, rank]; a FIR filter's taps are [0, 0, :]
    gradient: Floats
    line: Floats  # of inputs
    sensitivity: Floats
    history: Floats  # [delay, mode, :], a ring
    values: Floats  # scratch: [value or slope, mode, rank]


def lay_out(memory: Memory, shape: tuple[int, int, int], span: int, delays: int, is_table: bool) -> Stage:
    """`span` inputs make an output, and `delays` outputs affect the estimate."""
    modes, _, rank = shape
    history, values = memory.take(delays * is_table, modes, OTHERS + rank), memory.take(2 * is_table, modes, rank)
    line, sensitivity = memory.take(2 * (span + delays)), memory.take(delays)
    return Stage(
        memory.take_record(StageScalars), memory.take(*shape), memory.take(*shape), line, sensitivity, history, values
    )


@kernel
def forward(stage: Stage, sample: float) -> float:
    scalars = stage.scalars[0]
    scalars.newest = push(stage.line, len(stage.line) // 2, scalars.newest, sample)
    recent = stage.line[scalars.newest :]
    if not scalars.is_table:
        return dot(stage.weights[0, 0], recent)
    scalars.newest_entry = (scalars.newest_entry - 1) % len(stage.history)
    history, values, (modes, _, rank) = stage.history[scalars.newest_entry], stage.values, stage.weights.shape
    for mode in range(modes):
        look_up(scalars, stage.weights[mode], recent[mode], history[mode], values[0, mode], values[1, mode])
    for mode in range(modes):  # eq. (24), then eqs. (26) and (27)
        others = history[mode, OTHERS:]
        for r in range(rank):
            others[r] = 1
        for other in range(modes):
            for r in range(rank * (other != mode)):
                others[r] *= values[0, other, r]
        history[mode, SLOPE] = dot(others, values[1, mode])
    return dot(history[0, OTHERS:], values[0, 0])


@kernel
def look_up(scalars: StageScalars, table: Floats, sample: float, entry: Floats, value: Floats, slope: Floats) -> None:
    """One mode's row at `sample`, and its slope there. `entry` gets the first knot used, and the knots' weights."""
    bins, kind = len(table), scalars.interpolation
    width = 2 * scalars.limit / (bins if kind == NEAREST else bins - 1)
    place = min((sample + scalars.limit) / width, 2 * scalars.limit / width) if sample > -scalars.limit else 0.0
    knot = min(int(place), bins - 1 if kind == NEAREST else bins - 2)
    t = place - knot
    if kind == NEAREST:  # one-sided differences at the ends
        half = 0.5 if 0 < knot < bins - 1 else 1.0
        weights, slopes = (0.0, 1.0, 0.0, 0.0), (-half, 0.0, half, 0.0)
    elif kind == LINEAR:
        weights, slopes = (0.0, 1 - t, t, 0.0), (0.0, -1.0, 1.0, 0.0)
    else:  # Catmull-Rom
        weights = (
            -0.5 * t * (1 - t) ** 2,
            1 + t * t * (1.5 * t - 2.5),
            t * (0.5 + t * (2 - 1.5 * t)),
            0.5 * t * t * (t - 1),
        )
        slopes = (t * (2 - 1.5 * t) - 0.5, t * (4.5 * t - 5), 0.5 + t * (4 - 4.5 * t), t * (1.5 * t - 1))
    entry[INDEX] = knot - 1
    for r in range(len(value)):
        value[r] = slope[r] = 0
    for k in range(KNOTS):
        entry[WEIGHT + k] = weights[k]
        if weights[k] or slopes[k]:
            row = table[min(max(knot - 1 + k, 0), bins - 1)]
            add_scaled(value, row, weights[k])
            add_scaled(slope, row, slopes[k] / width)


@kernel
def backpropagate(stage: Stage, earlier_sensitivity: Floats) -> None:
    for i in range(len(earlier_sensitivity)):
        earlier_sensitivity[i] = 0
    scalars = stage.scalars[0]
    for delay, sensitivity in enumerate(stage.sensitivity):
        if scalars.is_table:
            history = stage.history[(scalars.newest_entry + delay) % len(stage.history)]
            for mode in range(len(history)):
                earlier_sensitivity[delay + mode] += sensitivity * history[mode, SLOPE]
        else:
            add_scaled(earlier_sensitivity[delay : delay + stage.weights.shape[2]], stage.weights[0, 0], sensitivity)


@kernel
def gather(stage: Stage, mode: int) -> None:
    """Add the estimate's slope by one mode's weights to its gradient: eq. (19) for a table."""
    scalars, gradient, (_, bins, rank) = stage.scalars[0], stage.gradient[mode], stage.weights.shape
    for delay, sensitivity in enumerate(stage.sensitivity):
        if scalars.is_table:
            at = scalars.newest_entry + delay
            entry = stage.history[at - len(stage.history) * (at >= len(stage.history)), mode]
            for k in range(KNOTS):
                if entry[WEIGHT + k]:
                    knot = min(max(int(entry[INDEX]) + k, 0), bins - 1)
                    for r in range(rank):
                        gradient[knot, r] += sensitivity * entry[WEIGHT + k] * entry[OTHERS + r]
        else:
            add_scaled(gradient[0], stage.line[scalars.newest + delay :], sensitivity)


@kernel
def learn(stage: Stage, error: float, delta: float) -> None:
    """Eqs. (20) and (28), with the steps of eqs. (50) and (57) if normalised."""
    scalars, (modes, bins, rank) = stage.scalars[0], stage.weights.shape
    for mode in range(modes):
        gradient, size = stage.gradient[mode], 0.0
        gather(stage, mode)
        for knot in range(bins * scalars.normalised):
            size += dot(gradient[knot], gradient[knot])
        step = np.float32(scalars.step * error / (delta + size if scalars.normalised else 1))
        for knot in range(bins):
            for r in range(rank):
                stage.weights[mode, knot, r] += step * gradient[knot, r]
                gradient[knot, r] = 0


def knot_places(stage: Stage) -> Audio:
    """The inputs that a table's rows stand for."""
    bins, limit = stage.weights.shape[1], stage.scalars[0].limit
    edge = limit * (1 - 1 / bins) if stage.scalars[0].interpolation == NEAREST else limit
    places: Audio = np.linspace(-edge, edge, bins)
    return places
