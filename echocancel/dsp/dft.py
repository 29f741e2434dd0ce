"""One inverse DFT, on lanes. An FFT library is fast only on a batch, and the output has but one frame to transform.

It is one step of Cooley and Tukey (1965), for N = R C with C at most 16, and w(M) = exp(2 pi j / M):

    y[r, c] = w(N)^(r c) * sum over k of X[r + R k] w(C)^(k c)      (1)
    x[C n + c] = sum over r of y[r, c] w(R)^(r n) / N               (2)

Eq. (2) for n and for R - n shares its products, as their factors are conjugates.
"""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..compiled.jit import kernel
from ..compiled.lanes import WIDTH, Lanes, complex_field, get, pair, put, write
from ..compiled.records import Record, Records, new_records
from ..samples import Floats

Spectra: TypeAlias = NDArray[np.complex64]


class Row(Record):
    """Lanes are c. There is a row for each r, and for each k."""

    column_factors: Annotated[Floats, complex_field()]  # w(C)^(k c)
    twiddles: Annotated[Floats, complex_field()]  # w(N)^(r c) / N
    y: Annotated[Floats, complex_field()]
    x: Annotated[Floats, complex_field()]  # scratch, like y
    cosine: Annotated[float, np.float32]  # of w(R)^r
    sine: Annotated[float, np.float32]
    count: int  # R


def new_dft(length: int, scale: float) -> Records[Row]:
    """The result is multiplied by `scale`."""
    columns = max(divisor for divisor in range(1, WIDTH + 1) if length % divisor == 0)
    count, lanes = length // columns, np.arange(WIDTH)
    rows = new_records(Row, max(count, columns))
    index, table = np.arange(len(rows))[:, None], np.asarray(rows)
    for name, period, size in ("column_factors", columns, 1), ("twiddles", length, scale / length):
        angles = 2 * np.pi * index * lanes / period
        table[name] = size * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    angles = 2 * np.pi * index[:, 0] / count
    table["cosine"], table["sine"], table["count"] = np.cos(angles), np.sin(angles), count
    return rows


@kernel
def inverse_dft(rows: Records[Row], spectrum: Spectra, out: Spectra, out_row: int) -> None:
    """`out` is a matrix, whose rows must reach a tile beyond the length."""
    count = rows[0].count
    columns = len(spectrum) // count
    for r in range(0, count, 2):  # two at a time, as each sum waits for its last term
        other = min(r + 1, count - 1)
        sums = other_sums = pair(0, 0), pair(0, 0)
        for k in range(columns):
            value, other_value, factors = (
                spectrum[r + count * k],
                spectrum[other + count * k],
                get(rows[k].column_factors),
            )
            sums = add_parts(sums, value.real, value.imag, factors)
            other_sums = add_parts(other_sums, other_value.real, other_value.imag, factors)
        for row, (by_real, by_imaginary) in (rows[r], sums), (rows[other], other_sums):
            put(row.y, (by_real + pair(0, 1) * by_imaginary) * get(row.twiddles))
    for n in range(0, count // 2 + 1, 2):
        sums = other_sums = pair(0, 0), pair(0, 0)
        turn = other_turn = 0
        for r in range(count):
            sums = add_parts(sums, rows[turn].cosine, rows[turn].sine, get(rows[r].y))
            other_sums = add_parts(other_sums, rows[other_turn].cosine, rows[other_turn].sine, get(rows[r].y))
            turn = turn + n - count if turn + n >= count else turn + n
            other_turn = other_turn + n + 1 - count if other_turn + n + 1 >= count else other_turn + n + 1
        for index, (by_cosine, by_sine) in (n, sums), (n + 1, other_sums):
            put(rows[index].x, by_cosine + pair(0, 1) * by_sine)
            put(rows[count - index if index else 0].x, by_cosine - pair(0, 1) * by_sine)
    for n in range(count):  # in order, as each tile's spare lanes run into the next
        write(out, out_row, columns * n, get(rows[n].x))


@kernel
def add_parts(sums: tuple[Lanes, Lanes], real: float, imaginary: float, lanes: Lanes) -> tuple[Lanes, Lanes]:
    """Add the products of a complex number's two parts to their own sums."""
    return sums[0] + real * lanes, sums[1] + imaginary * lanes
