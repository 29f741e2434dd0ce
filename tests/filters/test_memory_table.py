"""`tlms` with a low-rank table over several past samples."""

import equations
import numba
import numpy as np
import pytest
from helpers import erle_db, make_call, stream

from echocancel import EchoCancelError, filters
from echocancel.compiled.records import zeros
from echocancel.filters import memory_table
from echocancel.filters.base import Memory
from echocancel.simulate import Scene, simulate


def test_a_step_is_a_kalman_update_on_eq_19():
    @numba.njit
    def run(table, far, taps, line):
        memory_table.forget(table)
        for n in range(4):
            line[3 - n] = memory_table.look_up(table, far[n], 2.0, 0.9, 3 - n)
        memory_table.learn(table, taps, 0, 0.3, 0.02)
        before = line[:4].copy()
        memory_table.commit(table, line, 0, 4)
        return before

    random, table = np.random.default_rng(0), memory_table.lay_out(Memory(zeros(2**15, "u1")), 2, 2, 4)
    memory_table.start(table)
    table.stage.weights[:] += 0.2 * random.standard_normal(table.stage.weights.shape)
    plain, far, taps = equations.Table(table.stage.weights, 1, True), random.uniform(-2, 2, 4), random.random(4, "f4")
    values = np.array([0, *(2 * plain.forward(x / 2) for x in far)])
    slopes = np.array([np.zeros(36), *(2 * past[0].ravel() for past in plain.past[::-1])])
    values, slopes = ((x[1:] - 0.9 * x[:-1])[::-1] for x in (values, slopes))
    s, p = taps @ slopes, np.diag(table.vectors[memory_table.PRIOR, :36])
    gain = p @ s / (s @ p @ s + 0.02)

    np.testing.assert_allclose(run(table, far, taps, line := zeros(8)), values, atol=1e-5)
    np.testing.assert_allclose((table.stage.weights - plain.weights).ravel(), 0.3 * gain, atol=1e-3)
    np.testing.assert_allclose(line[:4], values + slopes @ (0.3 * gain), atol=1e-3)
    np.testing.assert_allclose(table.covariance[:36, :36], p - np.outer(gain, s @ p), atol=1e-4)


def test_order_2_learns_a_gain_that_depends_on_the_last_sample():
    far = simulate(Scene(seconds=10)).far
    played = far / (1 + (np.roll(far, 1) / (2.5 * far.std())) ** 2)
    call = simulate(Scene(seconds=10, talk=(), far=played))
    plain, table = (
        erle_db(call, stream(call.mic, far, 16000, filter=name, suppress=False), 6)
        for name in ("tlms", "tlms:rank=2,order=2")
    )
    assert table > plain + 5


def test_the_table_costs_a_linear_echo_little():
    call = make_call(path="g168-d2", delay_ms=2, seconds=6)
    plain, table = (filters.EchoTlms(128, rank=n, order=n).process(call.mic, call.far) for n in (1, 3))
    assert erle_db(call, table, 4) > erle_db(call, plain, 4) - 3


def test_a_rank_needs_an_order():
    with pytest.raises(EchoCancelError, match="rank is 2, which needs an order"):
        filters.EchoTlms(rank=2)
