"""Typed state records."""

from typing import Annotated

import numba
import numpy as np
import pytest

from echocancel.compiled.records import Float32, Record, array_field, new_records


class Inner(Record):
    is_on: bool
    powers: Annotated[np.ndarray, array_field(np.float32, 3)]


class Outer(Record):
    hops: int
    level: Float32
    inner: Inner
    gain: float


def test_a_kernel_and_python_see_the_same_fields():
    @numba.njit
    def run(states):
        states[1].inner.powers[2] = states[1].hops * states[1].gain

    states = new_records(Outer, 2)
    states[1].hops, states[1].gain, states[1].inner.is_on = 3, 0.5, True
    run(states)
    assert states[1].inner.powers.tolist() == [0, 0, 1.5]
    assert (states[0].inner.is_on, states[1].inner.is_on) == (False, True)
    assert states[1].level.dtype == np.float32


def test_every_array_starts_on_a_cache_line():
    assert [state.inner.powers.ctypes.data % 64 for state in new_records(Outer, 3)] == [0, 0, 0]


def test_a_field_that_numpy_would_hide_is_refused():
    with pytest.raises(TypeError, match=r"Bad\.size"):

        class Bad(Record):
            size: int
