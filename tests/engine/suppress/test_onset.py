"""Telling a person from an echo before anything is known."""

import numpy as np
import pytest
from helpers import compiled
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from echocancel.compiled.records import new_records
from echocancel.engine.delay.estimate import SUSPECT_SCORE
from echocancel.engine.reports import DelayReport
from echocancel.engine.suppress.onset import PAUSE_HOPS, PERSON_HOPS, SOUND_OVER_NOISE, Onset, is_person

# The mic's power over the noise's, the short score, and whether there is an echo.
LOUD, FAINT, UNMATCHED = 1.1 * SOUND_OVER_NOISE, 0.9 * SOUND_OVER_NOISE, SUSPECT_SCORE - 0.01
SOUND, QUIET = (LOUD, UNMATCHED, False), (FAINT, UNMATCHED, False)
MATCH, QUIET_MATCH, ECHO = (LOUD, SUSPECT_SCORE, False), (FAINT, SUSPECT_SCORE, False), (LOUD, 0, True)
PERSON = [SOUND] * (PERSON_HOPS + 1)


def verdicts(hops, noise_power=1e-4):
    onset, delay, found = new_records(Onset)[0], new_records(DelayReport)[0], []
    for over_noise, score, has_echo in hops:
        delay.short_score, delay.has_echo = score, has_echo
        found.append(compiled(is_person)(onset, over_noise * noise_power, noise_power, delay))
    return found


def numpy_verdicts(hops):
    """Count the hops with sound since the last match, echo or whole pause."""
    over_noise, scores, has_echo = np.array(hops).T
    has_sound = over_noise > SOUND_OVER_NOISE
    is_pause = np.convolve(~has_sound, np.ones(PAUSE_HOPS))[: len(hops)] == PAUSE_HOPS
    heard = np.cumsum(has_sound)
    forgotten = np.maximum.accumulate(heard * (is_pause | (scores >= SUSPECT_SCORE) | (has_echo > 0)))
    return heard - forgotten > PERSON_HOPS


@given(
    st.lists(st.tuples(st.sampled_from([QUIET, MATCH, QUIET_MATCH, ECHO]), st.integers(1, 2 * PAUSE_HOPS)), max_size=8),
    st.integers(1, 2 * PERSON_HOPS),
    st.floats(1e-9, 1),
)
def test_a_person_is_enough_sound_since_the_last_match_or_pause(breaks, sound_hops, noise_power):
    hops = PERSON + [hop for kind, count in breaks for hop in [kind] * count + [SOUND] * sound_hops]
    assert_array_equal(verdicts(hops, noise_power), numpy_verdicts(hops))


@pytest.mark.parametrize("hop", [QUIET, MATCH, ECHO], ids=["faint", "match", "echo"])
def test_a_sound_that_is_faint_or_may_be_the_echo_is_never_a_person(hop):
    assert not any(verdicts([hop] * 3 * PERSON_HOPS))


@pytest.mark.parametrize("hop", [MATCH, QUIET_MATCH, ECHO], ids=["match", "quiet match", "echo"])
def test_one_hop_that_may_be_the_echo_starts_the_count_again(hop):
    assert verdicts([*PERSON, hop, *PERSON])[PERSON_HOPS:] == [True] + [False] * len(PERSON) + [True]


@pytest.mark.parametrize(("quiet_hops", "is_kept"), [(PAUSE_HOPS - 1, True), (PAUSE_HOPS, False)])
def test_a_person_outlasts_a_gap_but_not_a_pause(quiet_hops, is_kept):
    assert verdicts(PERSON + [QUIET] * quiet_hops + [SOUND])[-2:] == [is_kept] * 2


def test_digital_silence_is_not_a_person():
    assert not any(verdicts(PERSON, noise_power=0.0))


@pytest.mark.parametrize("is_lost", [False, True])
def test_an_echo_that_the_filter_has_lost_may_have_gone(is_lost):
    onset, delay = new_records(Onset)[0], new_records(DelayReport)[0]
    delay.has_echo, delay.is_lost = True, is_lost
    assert [compiled(is_person)(onset, LOUD, 1.0, delay) for _ in PERSON][-1] == is_lost
