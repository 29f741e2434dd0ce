"""Each transition of the state machine, against a table that is written out here."""

import pytest

from echocancel.compiled.records import new_records
from echocancel.dsp.stft import HOPS_PER_S
from echocancel.engine.delay import states

# A cell is the next state and the hangover that it is given. A dash is no change.
TABLE = """
event            ABSENT          UNDECIDED       UNPLACED        ACQUIRING       TRACKING        LOST
FAR_END_BEGINS   UNDECIDED/wait  UNDECIDED/wait  UNPLACED/wait   UNDECIDED/wait  UNDECIDED/wait  UNDECIDED/wait
IS_ANNOUNCED     UNPLACED/seen   UNPLACED/seen   UNPLACED/seen   ACQUIRING/seen  TRACKING/seen   LOST/seen
IS_GLIMPSED      -               -               -               ACQUIRING/brief TRACKING/brief  LOST/brief
IS_SEEN          -               -               -               ACQUIRING/seen  TRACKING/seen   ACQUIRING/seen
IS_CONFIRMED     UNPLACED/sure   UNPLACED/sure   UNPLACED/sure   ACQUIRING/sure  TRACKING/sure   LOST/sure
FILTER_CANCELS   -               -               -               TRACKING/sure   TRACKING/sure   TRACKING/sure
FILTER_MISSES    -               -               -               -               LOST/lost       -
FILTER_IS_MOVED  ACQUIRING/brief ACQUIRING/brief ACQUIRING/brief ACQUIRING/brief ACQUIRING/brief ACQUIRING/brief
PATH_IS_RECALLED TRACKING/brief  TRACKING/brief  TRACKING/brief  TRACKING/brief  TRACKING/brief  TRACKING/brief
HANGOVER_ENDS    -               ABSENT/none     ABSENT/none     ABSENT/none     ABSENT/none     ABSENT/none
"""
HANGOVERS_S = {
    "none": 0,
    "brief": states.GLIMPSED_S,
    "sure": states.CONFIRMED_S,
    "lost": states.LOST_S,
    "wait": states.LONGEST_DELAY_S,
    "seen": states.SEEN_S,
}
(_, *NAMES), *ROWS = (line.split() for line in TABLE.strip().splitlines())
CELLS = {(state, event): cell for event, *cells in ROWS for state, cell in zip(NAMES, cells, strict=True)}


def belief_in(state, hangover_hops=0):
    belief = new_records(states.Belief)[0]
    belief.state, belief.state_hops, belief.hangover_hops = getattr(states, state), 7, hangover_hops
    return belief


def test_the_table_has_every_state_and_event():
    assert {(getattr(states, state), getattr(states, event)) for state, event in CELLS} == {
        (state, event) for state in states.STATES for event in states.EVENTS
    }


@pytest.mark.parametrize(("state", "event"), CELLS)
def test_each_transition(state, event):
    next_state, hangover = CELLS[state, event].replace("-", f"{state}/none").split("/")
    belief = belief_in(state)
    states.signal(belief, getattr(states, event))
    assert belief.state == getattr(states, next_state)
    assert belief.hangover_hops == round(HANGOVERS_S[hangover] * HOPS_PER_S)
    assert belief.state_hops == (7 if next_state == state and event != "FAR_END_BEGINS" else 0)


@pytest.mark.parametrize(
    ("state", "event", "is_kept"),
    [
        ("TRACKING", "IS_GLIMPSED", True),
        ("TRACKING", "FILTER_IS_MOVED", True),
        ("ACQUIRING", "FILTER_CANCELS", True),
        ("LOST", "IS_GLIMPSED", True),
        ("UNDECIDED", "IS_GLIMPSED", True),
        ("TRACKING", "FILTER_MISSES", False),
        ("ACQUIRING", "FAR_END_BEGINS", False),
        ("UNDECIDED", "FAR_END_BEGINS", False),
        ("UNDECIDED", "FILTER_IS_MOVED", False),
    ],
)
def test_a_longer_hangover_is_kept_unless_its_evidence_no_longer_counts(state, event, is_kept):
    belief = belief_in(state, 99999)
    states.signal(belief, getattr(states, event))
    assert (belief.hangover_hops == 99999) == is_kept


@pytest.mark.parametrize("state", NAMES[1:])
@pytest.mark.parametrize("far_is_active", [False, True])
def test_a_hangover_runs_down_while_the_far_end_plays_or_its_echo_is_on_its_way(state, far_is_active):
    belief = belief_in(state, 2)
    states.advance(belief, far_is_active)
    assert (belief.state, belief.state_hops) == (getattr(states, state), 8)
    states.advance(belief, far_is_active)
    assert (belief.state == states.ABSENT) == (far_is_active or state == "UNDECIDED")


def test_only_a_found_echo_is_placed():
    assert [state for state in NAMES if states.is_placed(belief_in(state))] == ["ACQUIRING", "TRACKING", "LOST"]
