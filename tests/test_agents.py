"""What a voice agent asks of a canceller: a queue, PCM bytes, a barge-in signal, and advice when it is fed wrongly."""

import numpy as np
import pytest
from helpers import make_call
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError, EchoCanceller
from echocancel.compiled import jit
from echocancel.dsp import ring
from echocancel.far_queue import ADVICE, FarQueue
from echocancel.samples import from_floats
from echocancel.voicing import is_voiced

RATE, BLOCK, PCM = 16000, 160, np.dtype(np.int16)


def near_talks(mic, far):
    """After each 10 ms."""
    canceller, talks = EchoCanceller(RATE), []
    for at in range(0, len(mic), BLOCK):
        canceller.process(mic[at : at + BLOCK], far[at : at + BLOCK])
        talks.append(canceller.near_talks)
    return np.array(talks)


@pytest.mark.parametrize(
    "settings",
    [{"delay_ms": 50}, {"delay_ms": 700}, {"distortion": 2}, {"lost_share": 0.1}, {"jumps": ((4, 200),)}],
    ids=str,
)
def test_an_echo_alone_is_no_barge_in(settings):
    call = make_call(**settings)
    assert not near_talks(call.mic, call.far).any()


@pytest.mark.parametrize("settings", [{}, {"talk_db": -12}, {"speaker_off": ((0, 8),)}, {"far_pauses": ((1, 8),)}])
def test_a_voice_is_heard_soon_and_until_it_ends(settings):
    call = make_call(talk=((4, 6),), **settings)
    talks, onset = near_talks(call.mic, call.far), np.argmax(abs(call.near) > 0.1 * call.near.max()) // BLOCK
    assert 400 <= np.argmax(talks) <= onset + 30
    assert talks[onset:600].mean() > 0.4  # the rest is pauses, and words too low and rough to show a pitch
    assert not talks[700:].any()


def test_noise_is_no_barge_in():
    random = np.random.default_rng(0)
    bursts = np.where(np.arange(4 * RATE) % RATE > 0.7 * RATE, 0.05, 1e-4) * random.standard_normal(4 * RATE)
    assert not near_talks(bursts, 0 * bursts).any()


@given(st.sampled_from([8000, 16000, 44100]), st.floats(85, 350))
def test_a_pitch_is_voiced_and_a_dull_knock_is_not(rate, hertz):
    time_s, random = np.arange(rate // 5) / rate, np.random.default_rng(0)
    vowel = sum(np.sin(2 * np.pi * hertz * k * time_s) / k for k in range(1, 11))
    assert is_voiced(vowel, rate)
    thud = np.convolve(random.standard_normal(len(time_s)), np.hanning(round(rate / hertz / 4)), "same")
    assert not is_voiced(thud * np.exp(-20 * time_s), rate)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_give_what_int16_gives(kind):
    call = make_call(seconds=1)
    mic, far = from_floats(call.mic, PCM), from_floats(call.far, PCM)
    canceller, wanted = EchoCanceller(RATE), EchoCanceller(RATE).process(mic, far).tobytes()
    assert EchoCanceller(RATE).process(kind(mic.tobytes()), kind(far.tobytes())) == wanted
    canceller.queue_far(kind(far.tobytes()))
    assert canceller.process(kind(mic.tobytes())) == wanted


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tobytes])
def test_short_pcm_blocks_give_what_floats_give(kind):
    call = make_call(seconds=1, mic_gain_db=30, talk=((0, 1),))
    mic, far = from_floats(call.mic, PCM), from_floats(call.far, PCM)
    wanted, canceller = from_floats(EchoCanceller(RATE).process(mic / 2**15, far / 2**15), PCM), EchoCanceller(RATE)
    blocks = zip(*(np.split(x, [1, 1, 161, 321, 5000]) for x in (mic, far)), strict=True)
    assert b"".join(canceller.process(kind(heard), kind(played)) for heard, played in blocks) == wanted.tobytes()


def test_half_a_frame_is_refused():
    with pytest.raises(EchoCancelError, match="mic has 3 bytes"):
        EchoCanceller(RATE).process(b"abc")
    with pytest.raises(EchoCancelError, match="multiple of 4"):
        EchoCanceller(RATE, far_channels=2).queue_far(b"abcdef")


def test_the_queue_says_how_much_it_holds_and_needs_no_compiling(monkeypatch):
    ring.compiled.cache_clear()
    canceller = EchoCanceller(RATE)
    monkeypatch.setattr(jit, "_entry_points", None)
    canceller.queue_far(bytes(2 * 24000), 24000)
    canceller.process(np.zeros(RATE // 4))
    assert canceller.queued_s == pytest.approx(0.75, abs=0.002)
    assert canceller.drop_far() == pytest.approx(0.75, abs=0.002)
    assert canceller.queued_s == 0


@pytest.mark.parametrize(
    ("frames_given", "level", "echo_found", "advice"),
    [
        (800, 0.1, True, []),
        (800, 0.0, False, []),
        (800, 0.1, False, ["no echo"]),
        (600, 0.1, True, ["dry"]),
        (4000, 0.0, False, ["grows"]),
        (4000, 0.1, True, []),
    ],
)
def test_a_wrongly_fed_queue_gives_its_advice_once(frames_given, level, echo_found, advice, caplog):
    queue = FarQueue(8000, 1)
    for _ in range(500):
        queue.put(np.full(frames_given, level), 8000)
        queue.take(800)
        if queue.is_review_due:
            queue.review(echo_found)
    assert caplog.messages == [f"echocancel: {ADVICE[fault]}" for fault in advice]


def test_a_far_end_at_the_wrong_rate_is_reported(caplog):
    call = make_call(seconds=45)
    for rate, count in (RATE, 0), (12000, 1):
        canceller = EchoCanceller(RATE)
        canceller.queue_far(call.far, rate)
        for block in call.mic.reshape(-1, RATE // 10):
            canceller.process(block)
        assert sum("wrong rate" in message for message in caplog.messages) == count
