"""The delay controller and its first path, on made-up evidence."""

import pytest
from controller_bench import (
    CANCELLING,
    COLLAPSED,
    DELAY,
    HOP,
    LAG,
    MISSING,
    ONE_HOP_S,
    ONSET_HOPS,
    OTHER_DELAY,
    OTHER_LAG,
    REMOVING_A_LITTLE,
    REMOVING_NOTHING,
    STRIDE_HOPS,
    SUSPECT,
    Bench,
    acquiring,
    tracking,
    with_second,
)

from echocancel.engine.delay import controller, placing, states
from echocancel.engine.delay.decision import MOVE, RECALL, RESTART
from echocancel.engine.delay.estimate import SUSPECT_SCORE
from echocancel.engine.delay.placing import LEAD_HOPS
from echocancel.engine.delay.states import ABSENT, ACQUIRING, LOST, TRACKING, UNDECIDED, UNPLACED


@pytest.mark.parametrize("state", [ABSENT, UNDECIDED, UNPLACED])
@pytest.mark.parametrize(
    ("kind", "repeats", "signature", "hangover_s"),
    [
        ("short", 1, controller.SHORT_SIGNATURE, states.GLIMPSED_S),
        ("long", controller.LONG_REPEATS, controller.LONG_SIGNATURE, states.SEEN_S),
        ("envelope", controller.ENVELOPE_REPEATS, controller.LONG_SIGNATURE, states.GLIMPSED_S),
    ],
)
def test_the_first_repeated_peak_places_the_filter_just_ahead_of_it(state, kind, repeats, signature, hangover_s):
    bench = Bench(state)
    assert bench.run(0.8, repeats=repeats - 1, **{kind: {LAG: 2}}) is None
    assert not bench.report.echo_found
    assert bench.run(0.1, repeats=repeats, **{kind: {LAG: 2}}) == MOVE
    assert (bench.link.delay, bench.link.peak_offset) == (DELAY, LEAD_HOPS * HOP)
    assert (bench.decision.signature, bench.decision.signature_lag) == (signature, LAG)
    assert (bench.belief.state, bench.report.echo_found) == (ACQUIRING, True)
    assert bench.has_hangover(hangover_s)


def test_a_peak_near_zero_gives_no_bulk_delay():
    bench = Bench()
    assert bench.run(0.1, long={2: 5}) == MOVE
    assert (bench.link.delay, bench.link.peak_offset) == (0, 2 * HOP)
    assert bench.run(0.2, CANCELLING, long={2: 5}) is None


def test_a_new_echo_is_learned_only_from_its_onset():
    assert acquiring().decision.replay_hops == ONSET_HOPS


def test_a_glimpse_that_nothing_confirms_is_soon_given_up():
    bench = acquiring()
    bench.run(states.GLIMPSED_S - 0.05)
    assert bench.report.has_echo
    bench.run(0.1)
    assert (bench.belief.state, bench.report.expects_echo, bench.report.has_echo) == (ABSENT, False, False)


@pytest.mark.parametrize(
    ("filter", "peaks", "state", "hangover_s"),
    [
        (REMOVING_NOTHING, {"envelope": {OTHER_LAG: 2}}, ACQUIRING, states.GLIMPSED_S),
        (REMOVING_NOTHING, {"long": {LAG: 2}}, ACQUIRING, states.SEEN_S),
        (REMOVING_NOTHING, {"long": {LAG: SUSPECT}}, ACQUIRING, states.CONFIRMED_S),
        (REMOVING_NOTHING, {"envelope": {LAG: SUSPECT}}, ACQUIRING, states.CONFIRMED_S),
        (REMOVING_A_LITTLE, {}, ACQUIRING, states.CONFIRMED_S),
        (CANCELLING, {}, TRACKING, states.CONFIRMED_S),
        (REMOVING_NOTHING, {"long": {OTHER_LAG: SUSPECT}}, ABSENT, 0),
        ((0.5, 0.5, 1), {}, ABSENT, 0),
    ],
)
def test_each_kind_of_evidence_renews_its_own_hangover(filter, peaks, state, hangover_s):
    bench = acquiring()
    assert bench.run(0.3, (0.8, 0, 0.2), short={LAG: 2}) is None  # which carries it through the filter's startup
    assert bench.run(0.8, filter, **peaks) is None
    assert bench.belief.state == state
    assert bench.has_hangover(hangover_s)


@pytest.mark.parametrize(("filter", "state"), [(CANCELLING, UNPLACED), (REMOVING_A_LITTLE, ABSENT)])
def test_an_echo_with_no_peak_is_believed_only_once_the_filter_plainly_removes_it(filter, state):
    bench = Bench()
    bench.run(controller.PLAINLY_REMOVING_S, filter)
    assert bench.belief.state == ABSENT
    bench.run(0.02, filter)
    assert (bench.belief.state, bench.report.has_echo, bench.report.echo_found) == (state, state == UNPLACED, False)


@pytest.mark.parametrize("peaks", [{LAG - 1: 5}, {LAG + 2: 5}, {LAG: 5, OTHER_LAG: 4.9 * placing.MOVE_SCORE_RATIO}])
def test_the_filter_stays_for_a_peak_that_it_covers_or_that_is_little_higher(peaks):
    bench = tracking(allows_second=False)
    assert bench.run(0.2, CANCELLING, long=peaks) is None
    assert bench.link.delay == DELAY


@pytest.mark.parametrize("lag", [LAG - 2, LAG + 3])
def test_the_filter_moves_to_a_clearly_higher_peak_elsewhere(lag):
    bench = tracking(allows_second=False)
    assert bench.run(0.2, CANCELLING, long={LAG: 5, lag: 5.1 * placing.MOVE_SCORE_RATIO}) == MOVE
    assert (bench.link.delay, bench.belief.state) == ((lag - LEAD_HOPS) * HOP, ACQUIRING)


@pytest.mark.parametrize(
    ("lost_s", "replay_hops"),
    [
        (0.05, controller.MAX_REPLAY_HOPS),
        (0.15, controller.MIN_REPLAY_HOPS),
        (0.4, 81),
        (2, controller.MAX_REPLAY_HOPS),
    ],
)
def test_a_moved_filter_replays_only_what_came_after_the_echo_was_lost(lost_s, replay_hops):
    bench = tracking(allows_second=False)
    bench.run(0.5, CANCELLING)
    bench.run(lost_s)
    assert bench.run(0.1, long={OTHER_LAG: 5}) == MOVE
    assert bench.decision.replay_hops == replay_hops


def test_an_estimate_that_stops_fitting_is_a_loss_and_voids_the_long_memory():
    bench = tracking()
    assert bench.run(ONE_HOP_S, MISSING, long={LAG: 5}) is None
    assert (bench.belief.state, bench.decision.forgets_long) == (LOST, True)
    assert (bench.report.is_lost, bench.report.is_reacquiring, bench.report.has_echo) == (True, True, True)
    assert not controller.trusts_filter(bench.state)
    bench.run(states.LOST_S - 0.05, MISSING)
    assert bench.belief.state == LOST
    bench.run(0.1, MISSING)
    assert bench.belief.state == ABSENT


@pytest.mark.parametrize(
    ("filter", "peaks", "action", "state"),
    [
        (CANCELLING, {}, None, TRACKING),
        (MISSING, {"long": {LAG: 5}}, None, ACQUIRING),
        (MISSING, {"long": {OTHER_LAG: 5}}, MOVE, ACQUIRING),
        (MISSING, {"short": {OTHER_LAG: 2}}, MOVE, ACQUIRING),
        (COLLAPSED, {"short": {LAG: 2}}, MOVE, ACQUIRING),
        (MISSING, {"short": {LAG: 2}}, None, LOST),
    ],
)
def test_a_lost_echo_is_found_again(filter, peaks, action, state):
    bench = tracking()
    bench.run(0.1, MISSING)
    assert bench.run(0.04, filter, **peaks) == action
    assert bench.belief.state == state


def test_a_jump_is_followed_to_the_sample_with_the_old_path():
    bench = tracking()
    assert bench.run(0.015, MISSING, match=(OTHER_DELAY + 123, 0.8, 0.1)) == RECALL
    assert (bench.link.delay, bench.belief.state, bench.decision.forgets_long) == (OTHER_DELAY + 123, TRACKING, True)
    assert not bench.report.is_reacquiring


@pytest.mark.parametrize(
    "fits",
    [(controller.MIN_MATCH_FIT - 0.05, 0), (0.8, 0.85 - controller.MATCH_FIT_MARGIN)],
    ids=["weak", "little better than the old delay"],
)
def test_a_poor_match_is_refused_until_reacquisition_ends(fits):
    bench = tracking()
    bench.matches = 0
    assert bench.run(controller.REACQUISITION_S, MISSING, match=(999, *fits)) is None
    assert bench.report.is_reacquiring
    assert bench.run(0.2, MISSING, match=(999, *fits)) is None
    assert not bench.report.is_reacquiring
    assert (bench.matches, bench.link.delay) == (controller.REACQUISITION_HOPS // controller.MATCH_INTERVAL_HOPS, DELAY)


def test_a_path_that_has_collapsed_is_recalled_at_its_own_delay():
    bench = tracking()
    bench.run(ONE_HOP_S, MISSING)
    assert bench.run(0.05, COLLAPSED, match=(DELAY, 0.8, 0.8)) == RECALL


@pytest.mark.parametrize(("score", "action"), [(SUSPECT, RECALL), (SUSPECT_SCORE - 0.05, None)])
def test_with_no_echo_a_suspect_score_is_enough_to_try_the_remembered_paths(score, action):
    assert Bench().run(0.1, short={LAG: score}, match=(DELAY, 0.8, 0)) == action


def test_double_talk_starts_no_reacquisition():
    bench = tracking()
    assert bench.run(1, short={LAG: SUSPECT}, match=(999, 1, 0)) is None
    assert bench.belief.state == TRACKING


def test_a_path_is_kept_only_during_unbroken_cancelling():
    def keeps(filter, hops):
        return [hop for hop in range(1, hops + 1) if not bench.run(ONE_HOP_S, filter) and bench.decision.keeps_path]

    bench, first, period = acquiring(), controller.KEEP_AFTER_HOPS, controller.KEEP_PERIOD_HOPS
    assert keeps(CANCELLING, first - 1) == keeps(REMOVING_A_LITTLE, period) == []
    assert keeps(CANCELLING, 2 * period) == [first, first + period]


@pytest.mark.parametrize(("filter", "is_renewed"), [(CANCELLING, True), (REMOVING_A_LITTLE, False)])
def test_the_signature_is_renewed_only_while_cancelling(filter, is_renewed):
    bench = tracking()
    bench.run(ONE_HOP_S, filter, long={LAG + 1: 5})
    assert (
        bench.decision.signature == controller.LONG_SIGNATURE and bench.decision.signature_lag == LAG + 1
    ) == is_renewed


def test_an_echo_that_was_seen_is_given_up_after_its_hangover_of_far_end():
    bench = tracking()
    bench.run(states.SEEN_S - 0.5)
    bench.run(2, far_power=0)  # a pause does not count
    assert (bench.report.expects_echo, bench.report.echo_found) == (True, True)
    bench.run(0.6)
    assert (bench.report.expects_echo, bench.report.echo_found, bench.state.proven_hops) == (False, False, 0)


def test_an_echo_that_the_caller_announces_is_expected_at_once_and_for_long():
    bench = Bench()
    controller.expect_echo(bench.state, bench.report)
    assert (bench.report.expects_echo, bench.report.has_echo) == (True, True)
    bench.run(states.SEEN_S - 0.1)
    assert bench.belief.state == UNPLACED


def test_an_echo_that_is_announced_before_the_far_end_begins_is_still_expected():
    bench = Bench()
    controller.expect_echo(bench.state, bench.report)
    assert bench.run(0.01, far_power=1000) == RESTART
    bench.run(states.LONGEST_DELAY_S + 1, far_power=1000)
    assert bench.report.expects_echo


def test_the_filter_starts_again_when_the_far_end_really_begins():
    bench = Bench()
    assert bench.run(1, long={LAG: 5}) == MOVE
    assert bench.run(0.2, far_power=25) is None
    assert bench.run(0.01, far_power=1000) == RESTART
    assert (bench.decision.replay_hops, bench.report.filter_age_s, bench.belief.state) == (0, 0, UNDECIDED)
    assert (bench.report.expects_echo, bench.report.has_echo, bench.report.echo_found) == (True, False, False)
    assert bench.run(states.LONGEST_DELAY_S, far_power=1000) is None
    assert bench.belief.state == ABSENT


def test_a_proven_filter_is_kept_when_the_far_end_gets_louder():
    assert tracking().run(0.1, far_power=1000) is None


@pytest.mark.parametrize(
    ("kind", "estimates"), [("long", controller.STUCK_LONG_ESTIMATES), ("short", controller.STUCK_SHORT_ESTIMATES)]
)
def test_a_stuck_filter_starts_again(kind, estimates):
    bench = tracking()
    assert bench.run(estimates * STRIDE_HOPS * ONE_HOP_S, **{kind: {LAG: 5}}) is None
    assert bench.run(STRIDE_HOPS * ONE_HOP_S, **{kind: {LAG: 5}}) == MOVE
    assert bench.link.delay == DELAY


@pytest.mark.parametrize(("filter", "far_power"), [(REMOVING_A_LITTLE, 1), (REMOVING_NOTHING, 1e-4)])
def test_a_filter_is_not_stuck_if_it_removes_some_echo_or_the_far_end_is_faint(filter, far_power):
    seconds = 1.2 * controller.STUCK_LONG_ESTIMATES * STRIDE_HOPS * ONE_HOP_S
    assert tracking().run(seconds, filter, long={LAG: 5}, far_power=far_power) is None


def test_a_filter_is_settled_after_a_spell_of_cancelling_until_it_loses_the_echo():
    bench = acquiring()
    bench.run(controller.SETTLED_S, CANCELLING)
    assert not bench.is_settled
    bench.run(0.05, CANCELLING)
    assert bench.is_settled
    bench.run(ONE_HOP_S, MISSING)
    assert not bench.is_settled


def test_a_filter_is_not_said_to_miss_just_after_an_action():
    bench = with_second()
    assert bench.run(controller.RECALL_REPLAY_S, MISSING) is None
    assert bench.belief.state == TRACKING
    assert bench.run(ONE_HOP_S, MISSING) is None
    assert bench.belief.state == LOST


@pytest.mark.parametrize(("samples", "delays"), [(100, (DELAY + 100, OTHER_DELAY + 100)), (-9999, (0, 0))])
def test_a_known_shift_moves_the_delays_but_not_below_zero(samples, delays):
    link = with_second().link
    controller.shift_delay(link, samples)
    assert (link.delay, link.second_delay) == delays
