"""SIMD values."""

import numba
import numpy as np
import pytest
from helpers import as_field, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled import lanes
from echocancel.compiled.lanes import get, pair, put


def test_lanes_do_complex_arithmetic():
    @numba.njit
    def run(a, b, out, rows):
        x, y = get(a), get(b)
        put(out, (2 - x * lanes.conj(y)) / lanes.root(lanes.power(y)) + lanes.inner(x, y) * pair(0, 1))
        lanes.write(rows, 1, 3, lanes.read(rows, 0, 1) * lanes.exceeds(lanes.power(x), 1))
        return lanes.total(lanes.larger(lanes.smaller(lanes.power(x), 2), 0.5))

    (x, y), out, rows = gaussian(2, 16), np.zeros((2, 16), "f4"), gaussian(2, 20, seed=1).astype("c8")
    assert run(as_field(x), as_field(y), out, rows) == pytest.approx(np.clip(abs(x) ** 2, 0.5, 2).sum(), rel=1e-5)
    assert_allclose(from_field(out), (2 - x * y.conj()) / abs(y) + 1j * (x * y.conj()).real, atol=1e-5)
    assert_allclose(rows[1, 3:19], rows[0, 1:17] * (abs(x) > 1))
