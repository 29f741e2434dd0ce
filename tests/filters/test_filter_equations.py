"""The per-sample filters against the equations."""

from dataclasses import replace

import equations
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from echocancel import filters
from echocancel.compiled.records import new_records, zeros
from echocancel.filters import echo_tlms, factor
from echocancel.filters.base import Memory
from echocancel.filters.step_control import StepControl

RANDOM = np.random.default_rng(0)
FAR = RANDOM.standard_normal(300)
FAR[0] = 20  # sets the level, so that regularisation relative to it is known
MIC = np.convolve(np.tanh(FAR), RANDOM.standard_normal(5) / 3)[:300] + 0.05 * RANDOM.standard_normal(300)


@given(st.integers(1, 40))
def test_rls(taps):
    errors = filters.Rls(taps, 20, delta=2).process(MIC, FAR)
    assert_allclose(errors, equations.rls(MIC, FAR, taps, 20, 2), atol=2e-3)


@given(st.integers(2, 20), st.integers(2, 18), st.integers(1, 3), st.integers(1, 2))
def test_rls_tot_and_nkp(l11, l12, l2, rank):
    settings = {"rank": rank, "memory": 50, "memory_2": 200, "delta": 50}
    filter = filters.RlsTot((l11, l12, l2), **settings) if l2 > 1 else filters.RlsNkp((l11, l12), **settings)
    start = [h.astype(float) for h in filter._factors(filter.build().state)]
    expected = equations.rls_tot(MIC[:100], FAR[:100], *start, 50, 200, 50)
    assert_allclose(filter.process(MIC[:100], FAR[:100]), expected, atol=2e-3)
    assert_allclose(filter.impulse_response, np.einsum("lpi,lpj,lk->kji", *start).ravel(), atol=2e-3)


def test_variable_regularisation_solves_eqs_8_to_13():
    @numba.njit
    def run(part, control, regressors, errors):
        for n in range(len(errors)):
            part.vectors[factor.REGRESSOR, :4] = regressors[n]
            factor.adapt(part, control[0], errors[n], 0.5, 1.0)

    part, control, regressors = (
        factor.lay_out(Memory(zeros(4096, "u1")), 4),
        new_records(StepControl),
        FAR[4:].reshape(-1, 4)[:30],
    )
    factor.start(part, 4, 10, factor.REGULARISATION, 3, None)
    run(part, control, regressors, MIC[:30])
    r, h = np.zeros((4, 4)), np.zeros(4)
    for n, (x, e) in enumerate(zip(regressors, MIC, strict=False), 1):
        r = (1 - 1 / 40) * r + np.outer(x, x)
        delta = 3 + ((1 + 0.1 * n / 40) / 0.5 - 1) * np.diag(r)
        h += np.linalg.solve(r + np.diag(delta), x) * e
    assert_allclose(part.vectors[factor.WEIGHTS, :4], h, atol=1e-4)


def levels(filter):
    """The far end's level after each sample."""
    filter = replace(filter)
    return [(filter.process(MIC[n : n + 1], FAR[n : n + 1]), filter._built.control[0].far_level)[1] for n in range(300)]


@pytest.mark.parametrize("filter", [filters.Apa(21, 4, 0.7, regularisation=0.01), filters.Nlms(9, regularisation=0.01)])
def test_apa_and_nlms(filter):
    expected = equations.apa(MIC, FAR, filter.taps, filter.order, filter.step, 0.01 * np.array(levels(filter)))
    assert_allclose(filter.process(MIC, FAR), expected, atol=1e-3)


@pytest.mark.parametrize("reuses", [1, 5])
def test_fast_rls_equals_rls_with_reused_data(reuses):
    errors = filters.DrFrls(12, reuses, regularisation=0.01).process(MIC, FAR)
    assert_allclose(errors, equations.rls(MIC, FAR, 12, np.inf, 0.01 * 20**2, reuses), atol=1e-4)


@pytest.mark.parametrize("delta", [None, 0.5])
@pytest.mark.parametrize(
    "kind",
    [
        *(filters.TensorLms, filters.LmsTensor, filters.LmsTensorLms, filters.TensorLmsTensor, filters.TensorOnly),
        *(filters.HammersteinSpline, filters.WienerSpline, filters.FirSplineFir, filters.SplineFirSpline),
    ],
)
def test_cascades(kind, delta):
    spline = "Spline" in kind.__name__
    settings = {"taps_step": 0.004, "table_step": 0.01, "normalised": bool(delta), "delta": delta, "limit": 2.3}
    filter = kind(4, bins=9, **settings) if spline else kind(4, 3, 2, 8, interpolation="nearest", **settings)
    stages, steps, far = [], [], FAR[1:151] + 0.01
    for letter, stage in zip(kind.layout, filter._built.state.stages, strict=False):
        stage.weights[:] += 0.2 * np.random.default_rng(1).standard_normal(stage.weights.shape)
        is_last = len(stages) == len(kind.layout) - 1
        stages.append(
            equations.Fir(stage.weights[0, 0]) if letter == "F" else equations.Table(stage.weights, 2.3, spline)
        )
        steps.append((0.004 if letter == "F" else 0.01) * (1 if spline or (letter == "F" and is_last) else 2))
    assert_allclose(
        filter.process(MIC[1:151], far), equations.cascade(MIC[1:151], far, stages, steps, delta), atol=1e-3
    )


def test_the_echo_tlms_steps():
    @numba.njit
    def run(curve, taps, shares, played, hats):
        echo_tlms.learn_table(curve[0], taps, hats, 0.3, 0.02)
        echo_tlms.update_shares(taps, shares)
        echo_tlms.learn_taps(taps, shares, played, 0.3, 5.0)

    curve, shares, (w, z), hats = (
        new_records(echo_tlms.Curve),
        zeros(32),
        FAR[1:65].reshape(2, 32),
        np.resize(MIC, (32, 16)),
    )
    curve[0].covariance[:], taps = (p := np.diag(echo_tlms.PRIOR)), w.astype("f4")
    run(curve, taps, shares, z.astype("f4"), hats.astype("f4"))
    s = w @ hats
    assert_allclose(curve[0].offsets, p @ s * 0.3 / (s @ p @ s + 0.02), rtol=2e-3)
    sizes = np.linalg.norm(w.reshape(2, 16), axis=1).repeat(16)
    g = 0.2 + 0.8 * sizes / sizes.mean()
    assert_allclose(taps, w + g * z * 0.3 / (g * z @ z + 5), atol=1e-5)


def test_als_finds_a_product_of_steps():
    far = np.random.default_rng(0).uniform(-1, 1, 4000)
    mic = np.sign(far) * (1 + np.floor(2 * np.r_[0, far[:-1]]))
    assert np.std(filters.fit_tensor(mic, far, rank=2, order=2, bins=4).predict(far) - mic) < 0.02
