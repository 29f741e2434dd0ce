"""What the delay controller does about a second echo and a loop, on made-up evidence."""

import pytest
from controller_bench import (
    CANCELLING,
    DELAY,
    HOP,
    LAG,
    MISSING,
    ONE_HOP_S,
    OTHER_DELAY,
    OTHER_LAG,
    REMOVING_A_LITTLE,
    Bench,
    acquiring,
    tracking,
    with_second,
)

from echocancel.engine.delay import controller, decision, second_echo, states
from echocancel.engine.delay.decision import ADD_SECOND, MOVE, RECALL
from echocancel.engine.delay.placing import LEAD_HOPS
from echocancel.engine.delay.states import ABSENT, TRACKING, UNPLACED


@pytest.mark.parametrize("peaks", [{"short": {OTHER_LAG: 2}}, {"long": {LAG: 2, OTHER_LAG: 5}}], ids=["short", "long"])
def test_an_echo_out_of_reach_gets_the_second_path_and_the_first_stays(peaks):
    bench = tracking()
    assert bench.run(0.1, **peaks) == ADD_SECOND
    assert (bench.link.delay, bench.link.second_delay, bench.belief.state) == (DELAY, OTHER_DELAY, TRACKING)
    assert (bench.report.has_second, bench.link.second_is_new, bench.link.second_is_loop) == (True, True, False)


def test_no_second_path_starts_within_reach_or_for_a_young_filter_or_where_there_is_none():
    young = acquiring()
    assert young.run(controller.YOUNG_S - 0.05, CANCELLING, short={OTHER_LAG: 2}) is None
    assert tracking().run(0.3, REMOVING_A_LITTLE, short={LAG + 10: 2}) is None
    assert tracking(allows_second=False).run(0.3, REMOVING_A_LITTLE, short={OTHER_LAG: 2}) is None


@pytest.mark.parametrize(("helps", "lasts_s"), [(False, second_echo.TRIAL_S), (True, second_echo.HANGOVER_S)])
def test_the_second_path_stops_unless_it_helps(helps, lasts_s):
    bench = with_second()
    bench.link.second_error_share = 0.1 if helps else 1
    bench.run(ONE_HOP_S, CANCELLING)
    bench.link.second_error_share = 1
    bench.run(lasts_s - 0.05, CANCELLING)
    assert bench.report.has_second
    bench.run(0.1, CANCELLING)
    assert not bench.report.has_second


def test_a_second_path_is_started_again_only_once_it_is_stale():
    bench = with_second()
    assert bench.run(second_echo.STALE_S - 0.05, short={OTHER_LAG: 2}) is None
    assert bench.run(0.1, short={OTHER_LAG: 2}) == ADD_SECOND


@pytest.mark.parametrize(("delay", "has_second"), [(OTHER_DELAY, False), (DELAY + 123, True)])
def test_the_second_path_gives_way_if_the_first_comes_to_its_echo(delay, has_second):
    bench = with_second()
    assert bench.run(controller.RECALL_REPLAY_S, CANCELLING) is None
    assert bench.run(0.015, MISSING, match=(delay, 0.9, 0)) == RECALL
    assert bench.report.has_second == has_second


def test_a_loop_takes_the_second_path_from_an_idle_echo_and_keeps_it():
    bench = with_second()
    assert bench.break_loop(50) == decision.CARRY_ON
    bench.link.second_error_share = 1
    bench.run(second_echo.STALE_S)
    assert bench.break_loop(50) == ADD_SECOND
    assert (bench.link.second_is_loop, bench.link.second_delay) == (True, (50 - LEAD_HOPS - 4) * HOP)
    assert bench.run(1, REMOVING_A_LITTLE, short={OTHER_LAG: 2}) is None
    assert bench.break_loop(50) == decision.CARRY_ON
    second_echo.stop_loop(bench.link)
    assert (bench.link.has_second, bench.link.second_is_loop) == (False, False)


def test_stopping_a_loop_spares_a_second_echo():
    bench = with_second()
    second_echo.stop_loop(bench.link)
    assert bench.link.has_second


@pytest.mark.parametrize(("share", "state"), [(0.1, UNPLACED), (1, ABSENT)])
def test_a_loop_needs_no_echo_and_counts_as_one_while_its_path_helps(share, state):
    bench = Bench()
    bench.break_loop(50)
    assert bench.belief.state == UNPLACED
    bench.link.second_error_share = share
    bench.run(states.SEEN_S + 0.5)
    assert (bench.belief.state, bench.report.has_second) == (state, True)


@pytest.mark.parametrize(("ratio", "action"), [(0.9, None), (1.1, MOVE)])
def test_a_filter_with_one_path_leaves_its_echo_only_for_a_much_stronger_one(ratio, action):
    scores = {LAG: 2, OTHER_LAG: 2 * ratio * controller.STRONGER_ECHO_RATIO}
    assert tracking(allows_second=False).run(0.2, CANCELLING, long=scores) == action


def test_a_filter_with_one_path_stops_going_to_and_fro():
    bench = tracking(allows_second=False)
    for delay, action in (OTHER_DELAY, RECALL), (DELAY, RECALL), (OTHER_DELAY, None):
        assert bench.run(0.1, MISSING, match=(delay, 0.9, 0)) == action


@pytest.mark.parametrize(("first_share", "action"), [(0.1, None), (1, MOVE)])
def test_the_first_path_takes_over_a_second_echo_that_has_long_been_alone(first_share, action):
    bench = with_second()
    bench.link.first_error_share, bench.link.second_error_share = first_share, 0.1
    assert bench.run(second_echo.ALONE_S - 0.1, CANCELLING, long={OTHER_LAG: 5}) is None
    assert bench.run(0.2, CANCELLING, long={OTHER_LAG: 5}) == action
    assert bench.link.has_second == (action is None)


def test_a_shift_of_the_far_end_leaves_a_loop_where_it_is():
    link = with_second().link
    link.second_is_loop = True
    controller.shift_delay(link, 100)
    assert link.second_delay == OTHER_DELAY
