"""The streaming contract."""

import copy
import pickle

import numpy as np
import pytest
from helpers import erle_db, make_call, ratio_db, stream
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError, EchoCanceller

CALL = make_call(seconds=3, talk=((2, 3),), jumps=((1.5, 30),), drift_ppm=300)
LATENCIES_MS = st.floats(8, 20)


@given(st.lists(st.integers(0, 700), min_size=1, max_size=20).filter(lambda sizes: sum(sizes) > 50), LATENCIES_MS)
def test_the_output_does_not_depend_on_the_block_sizes(sizes, latency_ms):
    cuts = np.cumsum(np.resize(sizes, len(CALL.mic)))
    blocks = zip(*(np.split(x, cuts[cuts < len(x)]) for x in (CALL.mic, CALL.far)), strict=True)
    canceller = EchoCanceller(16000, latency_ms=latency_ms)
    out = np.concatenate([canceller.process(*block) for block in blocks])
    np.testing.assert_array_equal(out, EchoCanceller(16000, latency_ms=latency_ms).process(CALL.mic, CALL.far))


@given(st.integers(8000, 192000), LATENCIES_MS)
def test_with_a_silent_far_end_the_mic_passes_to_the_bit_within_the_latency(rate, latency_ms):
    canceller = EchoCanceller(rate, latency_ms=latency_ms)
    mic = (0.2 + 0.1 * np.random.default_rng(0).standard_normal(rate // 4)).astype(np.float32)
    out = canceller.process(mic, np.zeros_like(mic))
    assert canceller.latency <= latency_ms * rate / 1000
    np.testing.assert_array_equal(out, np.pad(mic, (canceller.latency, 0))[: len(mic)])


def test_reset_equals_a_new_canceller():
    canceller = EchoCanceller(16000)
    first = canceller.process(CALL.mic, CALL.far)
    canceller.reset()
    assert not canceller.stats.echo_found
    np.testing.assert_array_equal(canceller.process(CALL.mic, CALL.far), first)


@pytest.mark.parametrize(("dtype", "scale"), [("i2", 2**15), (">i2", 2**15), ("i4", 2**31), ("f8", 1)])
def test_the_output_has_the_type_of_the_mic(dtype, scale):
    mic, far = (np.rint(x * 2**15) / 2**15 for x in (CALL.mic, CALL.far))
    out = stream((mic * scale).astype(dtype), (far * scale).astype(dtype), 16000)
    assert out.dtype.str[1:] == np.dtype(dtype).str[1:]
    np.testing.assert_allclose(out / scale, stream(mic, far, 16000), atol=0.51 / 2**15)


def test_each_mic_channel_is_cleaned_alone_whatever_its_layout():
    mic = np.stack([CALL.mic, CALL.mic[::-1]], axis=1)
    mic.flags.writeable = False
    out = EchoCanceller(16000).process(mic, CALL.far[:, None])
    for channel in range(2):
        np.testing.assert_array_equal(out[:, channel], EchoCanceller(16000).process(mic[:, channel], CALL.far))


def test_two_equal_far_channels_are_as_good_as_one():
    stereo = np.stack([CALL.far, CALL.far], axis=1)
    np.testing.assert_array_equal(stream(CALL.mic, stereo, 16000), stream(CALL.mic, CALL.far, 16000))


@pytest.mark.parametrize("fault", [np.nan, np.inf, -1e30, 9e4, 1.0])
@pytest.mark.parametrize("signal", ["mic", "far"])
@pytest.mark.parametrize("at_s", [0, 2])
def test_it_recovers_from_faulty_samples(signal, fault, at_s):
    call = make_call(seconds=20)
    signals = {"mic": call.mic.copy(), "far": call.far.copy()}
    signals[signal][16000 * at_s :][:800] = fault
    out = stream(**signals, rate=16000)
    assert np.isfinite(out).all()
    assert erle_db(call, out, 16 if 1 < fault < 1e5 else 5) > 35  # a bang 99 dB over full scale takes longest


@pytest.mark.parametrize("part", ["covariance", "taps", "scale", "rotation", "near_power", "direction"])
@pytest.mark.parametrize("right_path", [None, "laptop"])
def test_it_recovers_if_the_filter_blows_up(part, right_path):
    call = make_call(right_path=right_path)
    canceller = EchoCanceller(16000, far_channels=call.far.ndim)
    canceller.process(call.mic[:32000], call.far[:32000])
    canceller.state.filter.first.tiles["main"][part] = np.nan
    out = stream(call.mic[32000:], call.far[32000:], 16000, canceller)
    assert np.isfinite(out).all()
    assert ratio_db(call.mic[32000:], out, 16000, 2) > 35


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: EchoCanceller(1), "1 Hz"),
        (lambda: EchoCanceller("16000"), "'16000' Hz"),
        (lambda: EchoCanceller(None), "None Hz"),
        (lambda: EchoCanceller(np.nan), "nan Hz"),
        (lambda: EchoCanceller(16000, far_channels="2"), "'2' channels"),
        (lambda: EchoCanceller(16000, far_channels=1.5), "1.5 channels"),
        (lambda: EchoCanceller(16000).queue_far(np.zeros(4), "8000"), "'8000' Hz"),
        (lambda: EchoCanceller(16000).shift_delay("3"), "number of samples"),
        (lambda: EchoCanceller(16000).talk_evidence(None), "number of samples"),
        (lambda: EchoCanceller(16000.5), "whole number"),
        (lambda: EchoCanceller(16000, filter="magic"), "no filter 'magic'"),
        (lambda: EchoCanceller(16000, far_channels=1000), "1000 channels"),
        (lambda: EchoCanceller(16000, delay_hint_ms=-1), "hint is -1 ms"),
        (lambda: EchoCanceller(16000, delay_hint_ms=2001), "from 0 to 2000"),
        (lambda: EchoCanceller(16000, delay_hint_ms=np.nan), "hint is nan ms"),
        (lambda: EchoCanceller(16000, delay_hint_ms=np.inf), "hint is inf ms"),
        (lambda: EchoCanceller(16000, delay_hint_ms="40"), "hint is '40' ms"),
        (lambda: EchoCanceller(16000, delay_hint_ms=True), "hint is True ms"),
        (lambda: EchoCanceller(16000, suppress=False, denoise=True), "suppressor"),
        (lambda: EchoCanceller(16000).process(np.zeros(4), np.zeros(5)), "equally long"),
        (lambda: EchoCanceller(16000).process(np.zeros((2, 160)), np.zeros((2, 160))), "frames, channels"),
        (lambda: EchoCanceller(16000).process(np.zeros(4), np.zeros((4, 2))), "far_channels=2"),
        (lambda: EchoCanceller(16000).process(np.zeros(4, np.uint8), np.zeros(4)), "uint8"),
    ],
)
def test_bad_use_is_refused_by_name(use, cause):
    with pytest.raises(EchoCancelError, match=cause):
        use()


def test_numbers_may_be_of_any_type_that_is_whole():
    assert EchoCanceller(np.array(16000), far_channels=2.0).process(np.zeros(4), np.zeros((4, 2))).shape == (4,)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda canceller: pickle.loads(pickle.dumps(canceller))])
@pytest.mark.parametrize(("filter", "right_path"), [("subband", None), ("subband", "laptop"), ("nlms", None)])
def test_a_copy_goes_on_to_the_bit_and_shares_nothing(duplicate, filter, right_path):
    call = make_call(seconds=4, rate=48000, right_path=right_path)
    mic, half = np.stack([call.mic, -call.mic], axis=1), len(call.mic) // 2 + 7
    canceller = EchoCanceller(48000, filter, far_channels=call.far.ndim)
    canceller.queue_far(call.far)
    canceller.process(mic[:half])
    twin = duplicate(canceller)
    out = twin.process(mic[half:])
    np.testing.assert_array_equal(out, canceller.process(mic[half:]))
    assert ratio_db(mic[half:], out) > 10
    assert twin.stats == canceller.stats


def test_a_pickle_of_another_version_is_refused(monkeypatch):
    saved = pickle.dumps(EchoCanceller(16000))
    monkeypatch.setattr("echocancel.canceller.version", lambda _: "99")
    with pytest.raises(EchoCancelError, match="loads only in that version"):
        pickle.loads(saved)


def test_talk_evidence_covers_the_last_second_at_most():
    call, canceller = make_call(seconds=4, talk=((3.5, 4),)), EchoCanceller(16000)
    canceller.process(call.mic, call.far)
    evidence = canceller.talk_evidence(3 * 16000)
    np.testing.assert_array_equal(evidence, canceller.talk_evidence(16000))
    assert len(evidence) == 200
    assert evidence[:90].max() < 0.1 < evidence[110:].max()


def test_a_frozen_canceller_neither_learns_nor_forgets():
    call, canceller = make_call(seconds=9), EchoCanceller(16000, suppress=False)
    other = make_call(seconds=9, path="living-room").mic[96000:112000]
    canceller.process(call.mic[:96000], call.far[:96000])
    canceller.advise(frozen=True)
    assert ratio_db(other, canceller.process(other, call.far[96000:112000])) < 8
    assert (
        ratio_db(call.mic[113000:128000], canceller.process(call.mic[112000:128000], call.far[112000:128000])[1000:])
        > 20
    )
