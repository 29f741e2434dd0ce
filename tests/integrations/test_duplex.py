"""The adapters' shared part, in calls whose clock the test moves."""

import asyncio
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import soxr

from echocancel import EchoCancelError
from echocancel.integrations import duplex
from echocancel.integrations.timing import ECHO_S, MicClock, Playout
from tests.helpers import ratio_db
from tests.integrations.caller import PACKET_S, RATE, Phone, speech


class Call:
    def __init__(self, monkeypatch, phone, kind=duplex.Duplex):
        self.phone, self.now_s = phone, 0.0
        monkeypatch.setattr(duplex, "time", SimpleNamespace(monotonic=lambda: self.now_s))
        self.aec = kind()

    def start(self):
        self.listen(PACKET_S)
        asyncio.run(self.aec.ready())
        return self

    def say(self, seconds, rate=RATE, channels=1):
        voice = speech(seconds, rate, self.phone.random)
        self.aec.play(np.repeat(voice, channels).tobytes(), rate, channels)
        self.phone.receive(soxr.resample(voice, rate, RATE), self.now_s)

    def listen(self, seconds, is_muted=False, stall_s=0):
        """The mic and the output."""
        mic, out, stalled_to_s = [], [], self.now_s + stall_s
        for _ in range(round(seconds / PACKET_S)):
            arrival_s, samples = self.phone.packet()
            self.now_s = max(self.now_s, arrival_s, stalled_to_s)
            if samples is not None and not is_muted:
                mic.extend(samples)
                out.extend(np.frombuffer(self.aec.clean(samples.tobytes(), RATE), np.int16))
        return np.array(mic), np.array(out)


@pytest.fixture
def call(monkeypatch):
    return Call(monkeypatch, Phone(0.1)).start()


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22050, 1), (48000, 2)])
def test_speech_that_is_sent_all_at_once_is_cancelled(call, rate, channels):
    call.say(4, rate, channels)
    assert ratio_db(*call.listen(4), RATE, 1) > 25
    assert call.aec.stats.delay_ms == pytest.approx(100, abs=5)


def test_near_talks_tells_the_caller_from_the_echo(call):
    call.say(6)
    call.listen(3)
    assert not call.aec.near_talks
    call.phone.talk(2)
    assert any(call.listen(0.1) and call.aec.near_talks for _ in range(10))


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (44100, 2)])
def test_the_mic_may_change_its_rate_and_channels(call, rate, channels):
    voice = np.repeat(speech(1, rate, call.phone.random, "talker"), channels)
    call.aec.clean(b"", rate, channels)
    asyncio.run(call.aec.ready())
    call.now_s += 1
    out = np.frombuffer(call.aec.clean(voice.tobytes(), rate, channels), np.int16)
    assert out.shape == voice.shape
    assert abs(ratio_db(voice, out)) < 1
    assert not np.array_equal(voice, out)


def test_the_delay_is_kept_through_lost_mic_packets(monkeypatch):
    call = Call(monkeypatch, Phone(0.2, lost_share=0.03)).start()
    call.say(12)  # in which more is lost than the delay is long
    assert ratio_db(*call.listen(12), RATE, 9) > 15
    assert 120 < call.aec.stats.delay_ms < 210


@pytest.mark.parametrize("off_s", [1, 5])
def test_a_mic_that_was_off_meets_the_right_far_end(call, off_s):
    call.say(11)
    call.listen(3)
    call.listen(off_s, is_muted=True)
    assert ratio_db(*call.listen(2.5), RATE, 0.5) > 25


def test_a_backlog_after_a_stall_is_not_taken_for_a_loss(call):
    call.say(6)
    call.listen(3)
    assert ratio_db(*call.listen(2, stall_s=1)) > 25


def test_jitter_does_not_move_the_mics_clock():
    clock, random, now_s, errors_s = MicClock(), np.random.default_rng(0), 0, []
    for sent_s in PACKET_S * np.arange(1, 1000):
        now_s = max(now_s, sent_s + random.uniform(0, 0.15))
        clock.advance(PACKET_S, now_s)
        errors_s.append(clock.heard_s - sent_s)
    assert np.ptp(errors_s[100:]) < 0.03


def test_the_turn_after_an_interruption_is_cancelled(call):
    call.say(30)
    call.listen(3)
    call.aec.interrupt()
    call.phone.clear(call.now_s)
    call.listen(0.5)
    call.say(2)
    assert ratio_db(*call.listen(2)) > 25


@pytest.mark.parametrize(("hold_s", "is_heard"), [(0, True), (duplex.HOLD_S, False)])
def test_the_start_of_an_echo_that_comes_early_is_dropped(monkeypatch, hold_s, is_heard):
    call = Call(monkeypatch, Phone(0.4), lambda: duplex.Duplex(hold_s)).start()
    call.say(3)
    call.listen(4)
    call.phone.delay_s = 0.15
    call.say(2)
    assert (ratio_db(*call.listen(1.5)) < 25) == is_heard


def test_a_caller_who_is_held_back_loses_nothing_and_the_delay_is_made_up(call):
    call.say(3)
    call.listen(4)
    call.aec.play(bytes(RATE), RATE)  # silence, so that the mic has the voice alone
    call.listen(0.1)
    for late_s in duplex.HOLD_S, 0:
        call.phone.talk(0.5)
        mic, out = (x.astype(float) for x in call.listen(2))
        assert abs(ratio_db(mic, out)) < 1
        assert (np.correlate(out, mic[:RATE]).argmax()) / RATE == pytest.approx(late_s + 0.012, abs=0.002)


def starts_s(playout):
    return {int(piece.samples[0]): round(piece.start_s, 3) for piece in playout.pieces}


def numbered(first, count):
    return np.repeat(np.arange(first, first + count), 40)  # a piece each, at 1 kHz


def test_an_interruption_spares_what_is_playing_and_what_cannot_be_interrupted():
    playout = Playout()
    playout.play(numbered(0, 4), 1000, True, 0)
    playout.play(numbered(4, 1), 1000, False, 0)
    playout.interrupt(0.05)
    assert starts_s(playout) == {0: 0, 1: 0.04, 4: 0.08}


@pytest.mark.parametrize(("skipped_s", "rest"), [(0, {2: 1, 3: 1.04, 4: 1.08}), (0.05, {3: 1, 4: 1.04})])
def test_a_pause_holds_back_the_rest(skipped_s, rest):
    playout = Playout()
    playout.play(numbered(0, 4), 1000, True, 0)
    playout.pause(skipped_s, 0.05)
    playout.play(numbered(4, 1), 1000, True, 0.5)
    playout.resume(1)
    assert starts_s(playout) == {0: 0, 1: 0.04} | rest


def test_an_interruption_in_a_pause_leaves_nothing_to_resume():
    playout = Playout()
    playout.play(numbered(0, 4), 1000, True, 0)
    playout.pause(0, 0.01)
    playout.interrupt(0.5)
    playout.resume(1)
    assert starts_s(playout) == {0: 0}


def test_far_end_does_not_pile_up_without_a_mic():
    playout = Playout()
    for second in range(100):
        playout.play(numbered(0, 25), 1000, True, second)
    assert len(playout.pieces) < 200


def test_until_the_canceller_is_ready_only_a_mic_that_may_echo_is_silenced(monkeypatch):
    compiled = threading.Event()

    class Slow(duplex.Duplex):
        def _build(self, rate, channels):
            assert compiled.wait(60)
            return super()._build(rate, channels)

    call = Call(monkeypatch, Phone(0.3), Slow)
    try:
        assert np.array_equal(*call.listen(0.5))
        call.say(1)
        assert not call.listen(0.9 + ECHO_S)[1].any()
        assert np.array_equal(*(x[-RATE // 2 :] for x in call.listen(1)))
        assert not call.aec.near_talks
        assert not call.aec.stats.echo_found
        call.say(6)
        call.listen(3)
    finally:
        compiled.set()
    assert ratio_db(*call.start().listen(3), RATE, 1) > 20
    assert call.aec.stats.delay_ms == pytest.approx(300, abs=5)


def test_a_bad_option_is_refused():
    with pytest.raises(EchoCancelError, match="latency"):
        asyncio.run(duplex.Duplex(latency_ms=1).ready())
    with pytest.raises(EchoCancelError, match="hold_s"):
        duplex.Duplex(hold_s=-1)


def test_a_missing_framework_names_its_extra():
    script = """
import importlib, sys
for name in "pipecat", "livekit":
    sys.modules[name] = None
    try:
        importlib.import_module("echocancel.integrations." + name)
    except ImportError as error:
        print(error)
"""
    pipecat, livekit = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert pipecat.endswith('pip install "echocancel[pipecat]"')
    assert livekit.endswith('pip install "echocancel[livekit]"')
