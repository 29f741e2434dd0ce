"""One inverse DFT, on lanes. The FFT in fft.py needs a batch, and the output has but one frame to transform.

It is one step of Cooley and Tukey (1965), for N = R C with C at most 16, and w(M) = exp(2 pi j / M):

    y[r, c] = w(N)^(r c) * sum over k of X[r + R k] w(C)^(k c)      (1)
    x[C n + c] = sum over r of y[r, c] w(R)^(r n) / N               (2)

In eq. (2), r and R - r share their products, and so do n and R - n, as their factors are conjugates.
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
    even: Annotated[Floats, complex_field()]  # scratch: y[r] + y[R - r]
    odd: Annotated[Floats, complex_field()]  # scratch: y[r] - y[R - r]
    x: Annotated[Floats, complex_field()]  # scratch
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
    half = rows[: count // 2 + 1]
    for r, row in enumerate(half):
        y = transform_column(rows, spectrum, r)
        mirrored = transform_column(rows, spectrum, count - r) if 0 < 2 * r < count else pair(0, 0)
        put(row.even, y + mirrored)
        put(row.odd, y - mirrored)
    for n in range(len(half)):
        by_cosine, by_sine, turn = pair(0, 0), pair(0, 0), 0
        for row in half:
            by_cosine += rows[turn].cosine * get(row.even)
            by_sine += rows[turn].sine * get(row.odd)
            turn = turn + n - count if turn + n >= count else turn + n
        put(rows[n].x, by_cosine + pair(0, 1) * by_sine)
        put(rows[count - n if n else 0].x, by_cosine - pair(0, 1) * by_sine)
    for n in range(count):  # in order, as each tile's spare lanes run into the next
        write(out, out_row, len(spectrum) // count * n, get(rows[n].x))


@kernel
def transform_column(rows: Records[Row], spectrum: Spectra, r: int) -> Lanes:
    """Eq. (1). Each part of X has its own sum, as a sum must wait for its last term."""
    by_real = by_imaginary = pair(0, 0)
    for k, value in enumerate(spectrum[r :: rows[0].count]):
        by_real += value.real * get(rows[k].column_factors)
        by_imaginary += value.imag * get(rows[k].column_factors)
    y: Lanes = (by_real + pair(0, 1) * by_imaginary) * get(rows[r].twiddles)
    return y
