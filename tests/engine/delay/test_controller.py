"""The delay controller on its own: its kernels run as plain Python, on made-up reports."""

import pytest

from echocancel.compiled.records import new_records
from echocancel.dsp.stft import HOPS_PER_S
from echocancel.engine.delay import controller
from echocancel.engine.delay.controller import MOVE, RECALL, RESTART, Controller, Decision
from echocancel.engine.delay.estimate import DelayEstimate
from echocancel.engine.linear.interface import Link
from echocancel.engine.reports import DelayReport, FilterReport

HOP = 80
# The error's share of the mic's power, and the overestimate.
CANCELLING, REMOVING_A_LITTLE, REMOVING_NOTHING, LOST = (0.01, 0), (0.5, 0), (1, 0), (2, 0.8)


class Bench:
    """Starts half a second after the far end, which has a power and a peak of 1, with no echo found."""

    def __init__(self):
        kinds = Controller, Link, Decision, DelayReport
        self.state, self.link, self.decision, self.report = (new_records(kind)[0] for kind in kinds)
        self.link.far_peak, self.matches = 1, 0
        self.state.far_power = self.state.mean_far_power = self.state.initial_far_power = 1
        self.state.filter_age_hops, self.state.hangover_hops = HOPS_PER_S // 2, HOPS_PER_S

    def run(self, seconds, filter=REMOVING_NOTHING, peaks=None, repeats=4, far_power=1.0, match=(0, 0, 0)):
        """Stop at the first action, and return it. `peaks` are scores by lag. `match` is a delay and two fits."""
        estimate, monitor = new_records(DelayEstimate)[0], new_records(FilterReport)[0]
        monitor.mic_power, monitor.is_cancelling = 1, filter == CANCELLING
        monitor.error_power, monitor.overestimate = filter
        estimate.match_delay_samples, estimate.match_fit, estimate.old_delay_fit = match
        if peaks:
            estimate.scores[list(peaks)] = list(peaks.values())
            estimate.peak_lag, estimate.peak_repeats = max(peaks, key=peaks.get), repeats
        for hop in range(round(seconds * HOPS_PER_S)):
            estimate.is_new = hop % 4 == 0
            estimate.has_match = controller.observe(self.state, far_power, monitor, self.link)
            self.matches += estimate.has_match
            controller.decide(self.state, estimate, monitor, self.link, HOP, self.decision)
            controller.publish(self.state, estimate, self.report)
            self.is_settled = controller.is_settled(self.state, monitor)
            if self.decision.action != controller.CARRY_ON:
                return self.decision.action
        return None


@pytest.fixture
def locked():
    """It has cancelled an echo at lag 30 for half a second."""
    bench = Bench()
    assert bench.run(0.1, peaks={30: 5}) == MOVE
    assert bench.run(0.5, CANCELLING, {30: 5}) is None
    return bench


@pytest.mark.parametrize(("lag", "delay_hops"), [(30, 26), (2, 0)])
def test_the_first_repeated_peak_places_the_filter_just_ahead_of_it(lag, delay_hops):
    bench = Bench()
    assert bench.run(0.1, peaks={lag: 5}, repeats=3) is None
    assert not bench.report.echo_found
    assert bench.run(0.1, peaks={lag: 5}) == MOVE
    assert (bench.link.delay, bench.link.peak_offset) == (delay_hops * HOP, (lag - delay_hops) * HOP)
    assert bench.decision.replay_hops == 121  # all since the start
    assert bench.decision.saves_signature
    assert bench.report.echo_found


@pytest.mark.parametrize("peaks", [{29: 5}, {32: 5}, {30: 5, 90: 6.4}])
def test_the_filter_stays_for_a_peak_that_it_covers_or_that_is_little_higher(locked, peaks):
    assert locked.run(0.2, CANCELLING, peaks) is None
    assert locked.link.delay == 26 * HOP


@pytest.mark.parametrize(("peaks", "lag"), [({28: 5}, 28), ({33: 5}, 33), ({30: 5, 90: 6.6}, 90)])
def test_the_filter_moves_to_a_clearly_higher_peak_elsewhere(locked, peaks, lag):
    assert locked.run(0.2, CANCELLING, peaks) == MOVE
    assert locked.link.delay == (lag - 4) * HOP


@pytest.mark.parametrize(("lost_s", "replay_hops"), [(0.05, 160), (0.15, 40), (0.4, 81), (2, 160)])
def test_a_moved_filter_replays_only_what_came_after_the_echo_was_lost(locked, lost_s, replay_hops):
    locked.run(lost_s)
    assert locked.run(0.1, peaks={90: 5}) == MOVE
    assert locked.decision.replay_hops == replay_hops


def test_a_jump_is_followed_to_the_sample_with_the_old_path(locked):
    assert locked.run(0.015, LOST, match=(30 * HOP + 123, 0.8, 0.1)) == RECALL
    assert locked.link.delay == 26 * HOP + 123
    assert not locked.report.is_reacquiring


@pytest.mark.parametrize("fits", [(0.45, 0), (0.8, 0.65)], ids=["weak", "little better than the old delay"])
def test_a_poor_match_is_refused_until_reacquisition_ends(locked, fits):
    assert locked.run(0.5, LOST, match=(999, *fits)) is None
    assert locked.report.is_reacquiring
    assert locked.run(0.5, LOST, match=(999, *fits)) is None
    assert not locked.report.is_reacquiring
    assert (locked.matches, locked.link.delay) == (40, 26 * HOP)


def test_double_talk_starts_no_reacquisition(locked):
    assert locked.run(1, REMOVING_NOTHING, match=(999, 1, 0)) is None
    assert locked.matches == 0


def test_on_headphones_the_echo_is_given_up_after_ten_seconds_of_far_end(locked):
    locked.run(9.5)
    locked.run(2, far_power=0)  # a pause does not count
    assert (locked.report.expects_echo, locked.report.echo_found) == (True, True)
    locked.run(0.5)
    assert (locked.report.expects_echo, locked.report.echo_found, locked.report.proven_s) == (False, False, 0)


@pytest.mark.parametrize(("filter", "expects_echo"), [(REMOVING_A_LITTLE, True), (REMOVING_NOTHING, False)])
def test_an_echo_with_no_peak_is_expected_only_while_the_filter_removes_some(filter, expects_echo):
    bench = Bench()
    bench.run(2, filter)
    assert (bench.report.expects_echo, bench.report.echo_found) == (expects_echo, False)


def test_an_echo_that_the_caller_announces_is_expected_at_once_and_for_long():
    bench = Bench()
    bench.run(1.1)
    controller.expect_echo(bench.state, bench.report)
    assert bench.report.expects_echo
    bench.run(2)
    assert bench.report.expects_echo


def test_the_filter_starts_again_when_the_far_end_really_begins():
    bench = Bench()
    assert bench.run(0.1, peaks={30: 5}) == MOVE
    assert bench.run(0.2, far_power=25) is None
    assert bench.run(0.01, far_power=1000) == RESTART
    assert (bench.decision.replay_hops, bench.report.filter_age_s, bench.report.echo_found) == (0, 0, False)
    assert bench.run(1, far_power=1000) is None


def test_a_proven_filter_is_kept_when_the_far_end_gets_louder(locked):
    assert locked.run(0.1, far_power=1000) is None


def test_a_stuck_filter_starts_again_after_three_seconds(locked):
    assert locked.run(2.9, peaks={30: 5}) is None
    assert locked.run(0.2, peaks={30: 5}) == MOVE
    assert locked.link.delay == 26 * HOP


@pytest.mark.parametrize(("filter", "far_power"), [(REMOVING_A_LITTLE, 1), (REMOVING_NOTHING, 1e-4)])
def test_a_filter_is_not_stuck_if_it_removes_some_echo_or_the_far_end_is_faint(locked, filter, far_power):
    assert locked.run(3.5, filter, {30: 5}, far_power=far_power) is None


def test_a_filter_is_settled_after_a_second_of_cancelling_until_it_loses_the_echo(locked):
    assert not locked.is_settled
    locked.run(0.6, CANCELLING)
    assert locked.is_settled
    locked.run(0.005, LOST)
    assert not locked.is_settled


@pytest.mark.parametrize(("samples", "delay"), [(100, 26 * HOP + 100), (-9999, 0)])
def test_a_known_shift_moves_the_delay_but_not_below_zero(locked, samples, delay):
    controller.shift_delay(locked.link, samples)
    assert locked.link.delay == delay
