"""The two stages that the tensor-LMS paper's cascades are made of: a FIR filter and a low-rank table.

    FIR     out[n] = sum over p of w[p] in[n - p]
    table   out[n] = sum over r of the product over m of A[m, disc(in[n - m]), r]          (4), (12)

Learning runs backwards through the cascade. A stage is given `reach[d]`, the slope of the estimate by
its own output d samples ago. From that it takes its gradient, and gives the stage before its reach.
The paper's eqs. (19), (28), (34) and (40) are this one chain rule, written out for each cascade.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import Record, kernel, record
from ..compiled.records import Records
from ..samples import Audio, Floats
from .base import Memory, add_scaled, dot, push

NEAREST, LINEAR, CUBIC = range(3)
KNOTS = 4  # the most that one value draws on
WEIGHT, SLOPE, INDEX, OTHERS = 0, KNOTS, KNOTS + 1, KNOTS + 2  # what a table notes of each mode of each sample

SCALARS = record(
    is_table=np.bool_,
    interpolation=np.int64,
    limit=np.float64,
    step=np.float64,
    normalised=np.bool_,
    newest=np.int64,
    newest_note=np.int64,
)


class Stage(NamedTuple):
    scalars: Records
    weights: Floats  # [mode, bin, rank]; a FIR filter's taps are [0, 0, :]
    gradient: Floats
    line: Floats  # of inputs
    reach: Floats
    notes: Floats  # [delay, mode, :], a ring
    values: Floats  # scratch: [value or slope, mode, rank]


def lay_out(memory: Memory, shape: tuple[int, int, int], span: int, delays: int, is_table: bool) -> Stage:
    """`span` inputs make an output, and `delays` outputs reach the estimate."""
    modes, _, rank = shape
    notes, values = memory.take(delays * is_table, modes, OTHERS + rank), memory.take(2 * is_table, modes, rank)
    line, reach = memory.take(2 * (span + delays)), memory.take(delays)
    return Stage(memory.take(1, dtype=SCALARS), memory.take(*shape), memory.take(*shape), line, reach, notes, values)


@kernel
def forward(stage: Stage, sample: float) -> float:
    scalars = stage.scalars[0]
    scalars.newest = push(stage.line, len(stage.line) // 2, scalars.newest, sample)
    recent = stage.line[scalars.newest :]
    if not scalars.is_table:
        return dot(stage.weights[0, 0], recent)
    scalars.newest_note = (scalars.newest_note - 1) % len(stage.notes)
    notes, values, (modes, _, rank) = stage.notes[scalars.newest_note], stage.values, stage.weights.shape
    for mode in range(modes):
        look_up(scalars, stage.weights[mode], recent[mode], notes[mode], values[0, mode], values[1, mode])
    for mode in range(modes):  # eq. (24), then eqs. (26) and (27)
        others = notes[mode, OTHERS:]
        for r in range(rank):
            others[r] = 1
        for other in range(modes):
            for r in range(rank * (other != mode)):
                others[r] *= values[0, other, r]
        notes[mode, SLOPE] = dot(others, values[1, mode])
    return dot(notes[0, OTHERS:], values[0, 0])


@kernel
def look_up(scalars: Record, table: Floats, sample: float, note: Floats, value: Floats, slope: Floats) -> None:
    """One mode's row at `sample`, and its slope there. `note` gets the first knot used, and the knots' weights."""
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
    note[INDEX] = knot - 1
    for r in range(len(value)):
        value[r] = slope[r] = 0
    for k in range(KNOTS):
        note[WEIGHT + k] = weights[k]
        if weights[k] or slopes[k]:
            row = table[min(max(knot - 1 + k, 0), bins - 1)]
            add_scaled(value, row, weights[k])
            add_scaled(slope, row, slopes[k] / width)


@kernel
def pass_back(stage: Stage, earlier_reach: Floats) -> None:
    for i in range(len(earlier_reach)):
        earlier_reach[i] = 0
    scalars = stage.scalars[0]
    for delay, reach in enumerate(stage.reach):
        if scalars.is_table:
            notes = stage.notes[(scalars.newest_note + delay) % len(stage.notes)]
            for mode in range(len(notes)):
                earlier_reach[delay + mode] += reach * notes[mode, SLOPE]
        else:
            add_scaled(earlier_reach[delay : delay + stage.weights.shape[2]], stage.weights[0, 0], reach)


@kernel
def learn(stage: Stage, error: float, delta: float) -> None:
    """Eqs. (20) and (28), with the steps of eqs. (50) and (57) if normalised."""
    scalars, (modes, bins, rank) = stage.scalars[0], stage.weights.shape
    for mode in range(modes):
        gradient, size = stage.gradient[mode], 0.0
        for delay, reach in enumerate(stage.reach):
            if scalars.is_table:
                slot = scalars.newest_note + delay
                note = stage.notes[slot - len(stage.notes) * (slot >= len(stage.notes)), mode]
                for k in range(KNOTS):
                    if note[WEIGHT + k]:
                        knot = min(max(int(note[INDEX]) + k, 0), bins - 1)
                        for r in range(rank):
                            gradient[knot, r] += reach * note[WEIGHT + k] * note[OTHERS + r]
            else:
                add_scaled(gradient[0], stage.line[scalars.newest + delay :], reach)
        for knot in range(bins * scalars.normalised):
            size += dot(gradient[knot], gradient[knot])
        step = np.float32(scalars.step * error / (delta + size if scalars.normalised else 1))
        for knot in range(bins):
            for r in range(rank):
                stage.weights[mode, knot, r] += step * gradient[knot, r]
                gradient[knot, r] = 0


def knot_places(stage: Stage) -> Audio:
    """The inputs that a table's rows stand for."""
    bins, limit = stage.weights.shape[1], stage.scalars[0]["limit"]
    edge = limit * (1 - 1 / bins) if stage.scalars[0]["interpolation"] == NEAREST else limit
    places: Audio = np.linspace(-edge, edge, bins)
    return places
