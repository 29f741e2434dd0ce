"""Bursts that follow a hole in the far end."""

import numpy as np
import pytest
from helpers import compiled
from numpy.lib.stride_tricks import sliding_window_view

from echocancel.compiled.records import new_records
from echocancel.engine.suppress.dropouts import BURST_HOPS, WORD_HOPS, Dropouts, may_be_burst
from echocancel.engine.suppress.gains import Gains

HOP, HOLE_HOP = 80, 200


def held_hops(last_level=1.0, hole_level=0.0, voice_from_hop=1000, local_turn=0, first_level=0.0):
    """Counted from a hole of 10 ms in steady noise, which has `last_level` just before it.

    An earlier hole has `first_level`.
    """
    levels = np.repeat([1, first_level, 1, last_level, hole_level, 1], [50, 2, HOLE_HOP - 62, 10, 2, 100])
    far = np.repeat(levels, HOP) * np.random.default_rng(0).standard_normal(HOP * len(levels))
    state, gains, held = new_records(Dropouts)[0], new_records(Gains)[0], []
    gains.local_turn = local_turn
    for hop, frame in enumerate(sliding_window_view(far.astype("f4"), 4 * HOP)[::HOP], 3 - HOLE_HOP):
        gains.present_activity = hop >= voice_from_hop
        if compiled(may_be_burst)(state, frame.copy(), gains) and hop > -50:
            held.append(hop)
    return held


def test_a_hole_holds_the_output_back_for_a_moment():
    assert held_hops() == list(range(BURST_HOPS + 1))


def test_a_voice_that_lasts_ends_the_hold():
    assert held_hops(voice_from_hop=5) == list(range(5 + WORD_HOPS))


@pytest.mark.parametrize("case", [{"last_level": 0.01}, {"hole_level": 1e-3}, {"local_turn": 1}], ids=str)
def test_nothing_is_held_after_a_fade_or_a_dip_or_in_the_local_turn(case):
    assert held_hops(**case) == []


def test_the_first_hole_may_be_the_end_of_the_far_end_and_holds_nothing_while_it_lasts():
    assert held_hops(first_level=1) == list(range(2, BURST_HOPS + 1))
