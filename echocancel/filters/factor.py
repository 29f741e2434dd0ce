"""One recursive least-squares factor: its weights h, regressor x and symmetric matrix.

    k = P x / (lambda / confidence + x' P x),   P = (P - k x' P) / lambda,   h += k e       (RLS-TOT, section II)

or, with variable regularisation, where the matrix is R and conjugate gradients stand in for the inverse:

    R = lambda R + x x',   h += inverse(R + delta I) x e                               (eqs. 8-13)

The matrix is float32, kept as one triangle of 16 x 16 tiles, times a float64 scale that carries lambda.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from ..compiled.jit import TINY, kernel
from ..compiled.lanes import WIDTH, get, put, read, spread, total, write
from ..compiled.records import Record, Records
from ..samples import Audio, Floats
from .base import Memory, add_scaled, dot, padded
from .step_control import StepControl

WEIGHTS, REGRESSOR, PRODUCT, PENDING, DIRECTION, RESIDUAL, ENERGY = range(7)
FIXED, FORGETTING, REGULARISATION = range(3)  # what varies
CONDITION_SAMPLES = 32  # between two calls of `condition`
MIN_DIAGONAL, MAX_DIAGONAL = 1e-3, 1e3  # outside these, the mean diagonal is moved into the float64 scale
ROUNDING_LOADING = 2e-6  # of the mean diagonal; it outweighs float32 rounding, which could make P indefinite
REPAIR_LOADING = 1e-3  # the same, once P has been seen to be indefinite
CHANGE_FORGETTING = (
    0.4  # times `path_change`, added to 1 - lambda; more tracks sooner, and costs more on a false recent_change
)
ITERATIONS = 4  # of conjugate gradients on each sample; each is a pass over the matrix
DELTA_GROWTH = 0.1  # of the diagonal, added to delta in each memory's length while nothing changes
MAX_EXTRA_DELTA = 32  # over the diagonal; more settles deeper, and follows an undetected change more slowly

Index = TypeVar("Index", int, Audio)


class FactorScalars(Record):
    length: int
    variable: int
    forget: float  # 1 - lambda
    regularisation: float  # delta over the signal's level; zero leaves out the guards, as in the paper
    loading: float  # of the mean diagonal, against rounding
    scale: float
    mean_diagonal: float  # without the scale
    samples: int
    extra_delta: float  # the variable part of delta, over the diagonal


class Factor(NamedTuple):
    scalars: Records[FactorScalars]
    vectors: Floats
    matrix: Floats  # for each four rows and each tile of columns up to their own, four vectors


def lay_out(memory: Memory, size: int) -> Factor:
    tiles = padded(size) // WIDTH
    matrix = memory.take(WIDTH * tiles * (tiles + 1) // 2, WIDTH)
    return Factor(memory.take_record(FactorScalars), memory.take(7, padded(size) + WIDTH), matrix)


def start(factor: Factor, size: int, memory: float, variable: int, regularisation: float, delta: float | None) -> None:
    """Eq. (4) gives lambda. `delta` is absolute, and stands in for `regularisation` if given."""
    scalars = factor.scalars[0]
    scalars.length, scalars.variable, scalars.forget = size, variable, 1 / (memory * size)
    scalars.regularisation = 0 if delta and variable != REGULARISATION else regularisation
    scalars.scale, scalars.mean_diagonal = (1, 0) if variable == REGULARISATION else (1 / (delta or TINY), 1)
    scalars.loading = ROUNDING_LOADING * (scalars.regularisation > 0)
    rows = np.arange(size)
    factor.matrix[diagonal_vector(rows), rows % WIDTH] = scalars.mean_diagonal


@kernel
def diagonal_vector(row: Index) -> Index:
    """Which of the matrix's vectors holds that row's diagonal entry."""
    tile, group = row // WIDTH, row % WIDTH // 4
    vector: Index = WIDTH * tile * (tile + 1) // 2 + 4 * (group * (tile + 1) + tile) + row % 4
    return vector


@kernel
def update_and_multiply(matrix: Floats, vectors: Floats, source: int, sign: float) -> None:
    """Add `sign` times PENDING's outer product to the matrix, and put its product with `source` in PRODUCT."""
    entry, signed = 0, np.float32(sign)
    for own in range(0, vectors.shape[1] - WIDTH, WIDTH):
        for i in range(own, own + WIDTH, 4):
            h, x = vectors[PENDING, i:], vectors[source, i:]
            h0, h1, h2, h3 = spread(signed * h[0]), spread(signed * h[1]), spread(signed * h[2]), spread(signed * h[3])
            x0, x1, x2, x3 = spread(x[0]), spread(x[1]), spread(x[2]), spread(x[3])
            sum0 = sum1 = sum2 = sum3 = spread(0)
            for j in range(0, own + WIDTH, WIDTH):
                hj, xj = read(vectors, PENDING, j), read(vectors, source, j)
                p0, p1 = get(matrix, entry) + h0 * hj, get(matrix, entry + 1) + h1 * hj
                p2, p3 = get(matrix, entry + 2) + h2 * hj, get(matrix, entry + 3) + h3 * hj
                put(matrix, p0, entry)
                put(matrix, p1, entry + 1)
                put(matrix, p2, entry + 2)
                put(matrix, p3, entry + 3)
                sum0, sum1, sum2, sum3 = sum0 + p0 * xj, sum1 + p1 * xj, sum2 + p2 * xj, sum3 + p3 * xj
                if j < own:  # the mirror image, above the diagonal
                    write(vectors, PRODUCT, j, read(vectors, PRODUCT, j) + p0 * x0 + p1 * x1 + p2 * x2 + p3 * x3)
                entry += 4
            product = vectors[PRODUCT, i:]
            product[0], product[1], product[2], product[3] = total(sum0), total(sum1), total(sum2), total(sum3)


@kernel
def assign(vectors: Floats, target: int, source: int, scale: float) -> None:
    for at in range(0, vectors.shape[1], WIDTH):
        write(vectors, target, at, scale * read(vectors, source, at))


@kernel
def condition(factor: Factor, loading: float) -> None:
    """Measure the diagonal and raise it by a share, and fold the scale in before float32 runs out of range."""
    scalars, matrix, diagonal = factor.scalars[0], factor.matrix, 0.0
    for row in range(scalars.length):
        diagonal += abs(matrix[diagonal_vector(row), row % WIDTH]) / scalars.length
    for row in range(scalars.length):
        matrix[diagonal_vector(row), row % WIDTH] += loading * diagonal
    scalars.mean_diagonal = diagonal * (1 + loading)
    if diagonal > 0 and not MIN_DIAGONAL < diagonal < MAX_DIAGONAL:
        for entry in range(len(matrix)):
            put(matrix, get(matrix, entry) * (1 / diagonal), entry)
        assign(factor.vectors, PENDING, PENDING, diagonal**-0.5)
        scalars.scale, scalars.mean_diagonal = scalars.scale * diagonal, 1 + loading


@kernel
def adapt(factor: Factor, control: StepControl, error: float, confidence: float, level: float) -> None:
    """One step, once REGRESSOR is filled. `level` is the power that its entries can have."""
    scalars, vectors = factor.scalars[0], factor.vectors
    scalars.samples += 1
    if scalars.samples % CONDITION_SAMPLES == 0:
        condition(factor, scalars.loading)
    if scalars.variable == REGULARISATION:
        solve_regularised(factor, control, error, confidence, level)
        return
    if scalars.regularisation:  # P never passes its starting size, so nothing winds up in silence or on a tone
        scalars.scale = min(scalars.scale, 1 / (scalars.regularisation * level * scalars.mean_diagonal))
    forget = scalars.forget * confidence
    if scalars.variable == FORGETTING:
        forget += CHANGE_FORGETTING * control.path_change
    update_and_multiply(factor.matrix, vectors, REGRESSOR, -1.0)
    error_variance = scalars.scale * dot(vectors[PRODUCT], vectors[REGRESSOR])
    gain = scalars.scale / ((1 - forget) / confidence + error_variance) * (error_variance > 0)
    add_scaled(vectors[WEIGHTS], vectors[PRODUCT], gain * error)
    assign(vectors, PENDING, PRODUCT, np.sqrt(gain))
    scalars.scale /= 1 - forget
    if error_variance < 0:
        condition(factor, REPAIR_LOADING)


@kernel
def solve_regularised(factor: Factor, control: StepControl, error: float, confidence: float, level: float) -> None:
    """Eqs. (8)-(13). Delta grows in double talk, and with the time since the path last changed.

    Each weight has its own delta, in proportion to its own regressor's energy: the components differ
    in size by orders of magnitude, and one delta for all would freeze the small ones.
    """
    scalars, vectors = factor.scalars[0], factor.vectors
    scalars.scale = max(scalars.scale * (1 - scalars.forget), TINY)
    grown = min(scalars.extra_delta + DELTA_GROWTH * scalars.forget, MAX_EXTRA_DELTA)
    scalars.extra_delta = grown * (1 - control.path_change)
    slowing, floor = (1 + scalars.extra_delta) / confidence, scalars.regularisation * level
    unit = np.sqrt(dot(vectors[REGRESSOR], vectors[REGRESSOR]) + TINY)
    for at in range(0, vectors.shape[1], WIDTH):
        x = read(vectors, REGRESSOR, at)
        energy = (1 - scalars.forget) * read(vectors, ENERGY, at) + x * x + TINY
        write(vectors, ENERGY, at, energy)
        write(vectors, PENDING, at, x * scalars.scale**-0.5)
        write(vectors, RESIDUAL, at, x * (1 / unit))
    size = 0.0
    for iteration in range(ITERATIONS):  # conjugate gradients, preconditioned by the diagonal
        size, last_size = 0.0, size
        for at in range(0, vectors.shape[1], WIDTH):
            scaled = read(vectors, RESIDUAL, at) / (floor + slowing * read(vectors, ENERGY, at))
            size += total(scaled * read(vectors, RESIDUAL, at))
            write(vectors, PRODUCT, at, scaled)
        assign(vectors, DIRECTION, DIRECTION, size / last_size if last_size else 0.0)
        add_scaled(vectors[DIRECTION], vectors[PRODUCT], 1.0)
        update_and_multiply(factor.matrix, vectors, DIRECTION, 1.0 if iteration == 0 else 0.0)
        for at in range(0, vectors.shape[1] - WIDTH, WIDTH):
            delta = floor + (slowing - 1) * read(vectors, ENERGY, at)
            product = scalars.scale * read(vectors, PRODUCT, at) + delta * read(vectors, DIRECTION, at)
            write(vectors, PRODUCT, at, product)
        curvature = dot(vectors[DIRECTION], vectors[PRODUCT])
        if not curvature > 0:
            break
        add_scaled(vectors[WEIGHTS], vectors[DIRECTION], size / curvature * error * unit)
        add_scaled(vectors[RESIDUAL], vectors[PRODUCT], -size / curvature)
    assign(vectors, PENDING, PENDING, 0.0)
