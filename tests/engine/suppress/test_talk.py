"""The talk detector on its own."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echocancel.compiled.lanes import get
from echocancel.compiled.records import new_records
from echocancel.dsp.stft import HOPS_PER_S, SPEECH_TILES
from echocancel.engine.suppress.talk import LOG_HOPS, TalkDetector, recent_evidence, score_tile, update_presence


@numba.njit
def _hop(state, kept, other):
    for t in range(SPEECH_TILES):
        score_tile(state[0], t, get(kept, t), get(other, t))
    update_presence(state[0])


def detect(kept, other=1.0):
    """From powers by hop, or as [hop, tile, bin]: the detector, and its evidence and presence on each hop."""
    kept = kept if kept.ndim == 3 else kept[:, None, None]
    powers = (np.full((len(kept), SPEECH_TILES, 16), power, "f4") for power in (kept, other))
    state, results = new_records(TalkDetector), []
    for kept_power, other_power in zip(*powers, strict=True):
        _hop(state, kept_power, other_power)
        results.append((state[0].evidence, state[0].presence))
    return state[0], *np.transpose(results)


def fluctuating(power):
    return power * np.random.default_rng(0).exponential(1, (400, SPEECH_TILES, 16))


@pytest.mark.parametrize(
    ("kept", "other"),
    [(fluctuating(0), 1e-18), (fluctuating(1), 1), (fluctuating(1e4 * 0.3**2), 1 + fluctuating(1e4 * 0.7**2))],
    ids=["silence", "steady noise", "loud echo at a gain of 0.3"],
)
def test_without_a_voice_there_is_no_evidence(kept, other):
    _, evidence, presence = detect(kept, other)
    assert evidence.max() < 0.01
    assert not presence.any()


@pytest.mark.parametrize("level", [1e-8, 1, 1e6])
def test_a_voice_is_found_within_10_ms_at_any_level(level):
    _, evidence, presence = detect(np.full(50, 12 * level), level)
    assert evidence[-1] == pytest.approx(0.5, abs=1e-4)
    assert presence[1:].min() == 1


def test_a_voice_counts_for_more_at_low_frequencies():
    voices = [np.ones((50, 1, 1)) * 12 * (np.arange(SPEECH_TILES) == t)[:, None] for t in range(SPEECH_TILES)]
    weights = 0.7 ** np.arange(SPEECH_TILES)
    assert_allclose([detect(voice)[1][-1] for voice in voices], 0.5 * weights / weights.sum(), rtol=1e-4)


@pytest.mark.parametrize("snr", [30, 1e6])
def test_presence_stays_full_for_125_ms_after_clear_evidence_and_then_fades_in_250_ms(snr):
    _, evidence, presence = detect(np.r_[np.full(50, snr), np.zeros(150)])
    last_clear = np.flatnonzero(evidence > 0.16)[-1]
    assert 50 <= last_clear < 50 + 0.06 * HOPS_PER_S  # however loud the word was
    after_s = np.arange(len(presence) - last_clear) / HOPS_PER_S
    assert_allclose(presence[last_clear:], np.interp(after_s, [0.125, 0.375], [1, 0]), atol=1e-9)


@pytest.mark.parametrize("hops", [LOG_HOPS, LOG_HOPS + 1, 3 * LOG_HOPS - 7])
def test_the_log_is_oldest_first_and_never_repeats(hops):
    talk, evidence, _ = detect(np.linspace(10, 90, hops))
    assert (np.diff(evidence.astype("f4")) > 0).all()
    for asked in 0, 1, HOPS_PER_S, LOG_HOPS, 2 * LOG_HOPS:
        assert_array_equal(recent_evidence(talk, asked), evidence[hops - min(asked, LOG_HOPS) :].astype("f4"))


def test_the_log_has_no_evidence_before_the_start():
    talk, evidence, _ = detect(np.full(10, 50))
    assert_array_equal(recent_evidence(talk, 30), np.r_[np.zeros(20), evidence].astype("f4"))
