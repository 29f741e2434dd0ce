import numba
import numpy as np
import pytest

from echocancel.compiled import dense


@pytest.mark.parametrize("is_x86", [True, False], ids=["x86", "NEON"])
def test_either_form_of_the_product_is_exact(is_x86, monkeypatch):
    monkeypatch.setattr(dense, "IS_X86", is_x86)
    random, outputs = np.random.default_rng(0), dense.GROUP_TILES * dense.WIDTH
    weights = random.integers(-127, 128, (64, outputs, 2), np.int8)
    inputs, out = random.integers(-30000, 30000, (64, 2), np.int16), np.zeros((dense.GROUP_TILES, dense.WIDTH), "f4")
    numba.njit(lambda w, x, y: dense._multiply(w, x, y))(weights.reshape(64, -1), inputs.ravel(), out)
    np.testing.assert_array_equal(out.ravel(), np.einsum("poi,pi->o", weights, inputs, dtype=int).astype("f4"))
