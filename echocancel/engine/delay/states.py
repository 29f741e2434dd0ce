"""The delay controller's state machine: what is believed about the echo, and which events change that.

Every belief in an echo has a hangover, which runs down while the far end plays and which evidence renews. A longer one
rides out more double talk, and leaves the suppressor at work for longer after headphones are plugged in.
"""

import numpy as np

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S

(
    ABSENT,  # there is no echo, and the mic passes untouched
    UNDECIDED,  # the far end has only just begun, so its echo may be on its way
    UNPLACED,  # there is an echo, but it shows no delay, as with a steady tone
    ACQUIRING,  # the filter has been placed at an echo, and has yet to cancel it
    TRACKING,  # the filter has cancelled the echo, and its estimate still fits
    LOST,  # its estimate has stopped fitting: the echo has moved or gone
) = STATES = range(6)

(
    FAR_END_BEGINS,
    IS_ANNOUNCED,  # the caller says that there is an echo
    IS_GLIMPSED,  # the short memory or the envelopes show it
    IS_SEEN,  # the long memory shows it
    IS_CONFIRMED,  # the filter removes some of it, or a score at the filter's own delay is suspect
    FILTER_CANCELS,
    FILTER_MISSES,
    FILTER_IS_MOVED,
    PATH_IS_RECALLED,
    HANGOVER_ENDS,
) = EVENTS = range(10)

LONGEST_DELAY_S = 2.0  # all of which must have been heard before the lack of an echo means anything
GLIMPSED_S = 0.4  # short, so that a false alarm does little harm
CONFIRMED_S, SEEN_S = 1.5, 10.0
LOST_S = 1.5  # for the long memory to find the echo again under a voice

# (in these states, this event, leads to this state, with a hangover of at least so many seconds)
_STAYS = -1
_PLACED = ACQUIRING, TRACKING, LOST
TRANSITIONS = (
    ((ABSENT, UNDECIDED, *_PLACED), FAR_END_BEGINS, UNDECIDED, LONGEST_DELAY_S),
    ((UNPLACED,), FAR_END_BEGINS, _STAYS, LONGEST_DELAY_S),
    ((ABSENT, UNDECIDED), IS_ANNOUNCED, UNPLACED, SEEN_S),
    ((UNPLACED, *_PLACED), IS_ANNOUNCED, _STAYS, SEEN_S),
    (_PLACED, IS_GLIMPSED, _STAYS, GLIMPSED_S),
    ((ACQUIRING, TRACKING), IS_SEEN, _STAYS, SEEN_S),
    ((LOST,), IS_SEEN, ACQUIRING, SEEN_S),
    ((ABSENT, UNDECIDED), IS_CONFIRMED, UNPLACED, CONFIRMED_S),
    ((UNPLACED, *_PLACED), IS_CONFIRMED, _STAYS, CONFIRMED_S),
    (_PLACED, FILTER_CANCELS, TRACKING, CONFIRMED_S),
    ((TRACKING,), FILTER_MISSES, LOST, LOST_S),
    (STATES, FILTER_IS_MOVED, ACQUIRING, GLIMPSED_S),
    (STATES, PATH_IS_RECALLED, TRACKING, GLIMPSED_S),
    (STATES, HANGOVER_ENDS, ABSENT, 0),
)


def _tabulate() -> np.ndarray[tuple[int, ...], np.dtype[np.int64]]:
    """[state, event] gives the next state and its hangover in hops."""
    table = np.array([[(state, 0)] * len(EVENTS) for state in STATES])
    for states, event, next_state, hangover_s in TRANSITIONS:
        for state in states:
            table[state, event] = state if next_state == _STAYS else next_state, round(hangover_s * HOPS_PER_S)
    return table


_TABLE = _tabulate()


class Belief(Record):
    state: int
    state_hops: int  # since it was entered
    hangover_hops: int


@kernel
def signal(belief: Belief, event: int) -> None:
    """What was seen before an echo was lost, or before the far end began, no longer counts towards the hangover."""
    state, hangover_hops = _TABLE[belief.state, event, 0], _TABLE[belief.state, event, 1]
    if state != belief.state or event == FAR_END_BEGINS:
        belief.state_hops = 0
        if state in (LOST, UNDECIDED) or belief.state == UNDECIDED:
            belief.hangover_hops = 0
    belief.state, belief.hangover_hops = state, max(belief.hangover_hops, hangover_hops)


@kernel
def advance(belief: Belief, far_is_active: bool) -> None:
    """Move on a hop. An echo is on its way whether or not the far end goes on."""
    belief.state_hops += 1
    belief.hangover_hops = max(belief.hangover_hops - (far_is_active or belief.state == UNDECIDED), 0)
    if belief.hangover_hops == 0:
        signal(belief, HANGOVER_ENDS)


@kernel
def is_placed(belief: Belief) -> bool:
    """Whether the filter sits at an echo that has been found."""
    return belief.state >= ACQUIRING
