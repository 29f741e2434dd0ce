"""The monitor of the filter's results."""

import numpy as np
import pytest
from helpers import as_field, compiled, gaussian

from echocancel.compiled.records import new_records
from echocancel.engine.linear import monitor
from echocancel.engine.linear.interface import Bands
from echocancel.engine.reports import FilterReport

ECHO, VOICE = gaussian(2, 5, 16)


def results(mic, estimate):
    bands = new_records(Bands, 5)
    bands["mic"], bands["error"], bands["steady_error"] = as_field(mic), *[as_field(mic - estimate)] * 2
    return bands


def report_of(mic, estimate, hops=100, state=None):
    state, report = new_records(monitor.Monitor) if state is None else state, new_records(FilterReport)[0]
    for _ in range(hops):
        compiled(monitor.update)(state[0], results(mic, estimate), report)
    return report


@pytest.mark.parametrize(("share", "is_cancelling"), [(1, True), (0.6, True), (0.5, False), (0, False), (1.3, False)])
def test_cancelling_needs_a_small_error_and_no_overestimate(share, is_cancelling):
    report = report_of(ECHO, share * ECHO)
    assert report.is_cancelling == is_cancelling
    assert report.mic_power == pytest.approx(np.sum(abs(ECHO) ** 2), rel=1e-4)
    assert report.error_power == pytest.approx((1 - share) ** 2 * report.mic_power, rel=1e-4)


@pytest.mark.parametrize(("mic_share", "overestimate"), [(0, 0.83), (0.5, 0.44), (1, 0), (1.5, -0.44)])
def test_the_overestimate_is_the_share_of_the_estimate_that_the_mic_lacks(mic_share, overestimate):
    """The prior shrinks it by a ninth to a sixth."""
    assert report_of(mic_share * ECHO, ECHO).overestimate == pytest.approx(overestimate, abs=0.01)


def test_a_loud_harmonic_of_the_local_voice_is_no_overestimate():
    mic = ECHO.copy()
    mic[0, 5] *= -100
    report = report_of(mic, ECHO)
    assert not report.is_cancelling
    assert abs(report.overestimate) < 0.01


def test_a_muted_mic_is_reported_on_its_first_hop_and_is_not_cancelling():
    state = new_records(monitor.Monitor)
    assert report_of(1e-6 * ECHO, 0 * ECHO, state=state).mic_is_on
    assert not report_of(0 * ECHO, 0 * ECHO, hops=1, state=state).mic_is_on
    report = report_of(0 * ECHO, 0 * ECHO, state=state)
    assert not report.is_cancelling
    assert np.isfinite([report.overestimate, report.safe_share]).all()


def test_the_safe_share_adds_exactly_one_decibel():
    out = VOICE - report_of(VOICE, 3 * ECHO).safe_share * 3 * ECHO
    assert np.sum(abs(out) ** 2) / np.sum(abs(VOICE) ** 2) == pytest.approx(1.25, rel=1e-4)


def test_all_of_a_right_estimate_is_safe():
    assert report_of(VOICE + ECHO, ECHO).safe_share == 1


@pytest.mark.parametrize("field", ["error", "steady_error", "residual_echo_power", "path_echo_power"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_one_wild_result_is_divergence(field, value):
    bands = results(1e5 * ECHO, ECHO)
    assert not compiled(monitor.has_diverged)(bands)
    bands[field][4, ..., 15] = value
    assert compiled(monitor.has_diverged)(bands)
