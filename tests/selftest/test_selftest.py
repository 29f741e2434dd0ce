"""`check`, on simulated laptops and in the JACK room."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import make_call
from rooms import room

from echocancel import EchoCanceller
from echocancel.cli import run
from echocancel.selftest.heard import Heard
from echocancel.selftest.probe import SECONDS, probe
from echocancel.selftest.verdict import ALL_WELL, Grade, judge

RATE = 16000
BLOCK_S = 0.05
WHOLE = ((0, SECONDS),)


def hear(rate=RATE, **faults):
    call = make_call(
        **{"seconds": SECONDS, "rate": rate, "far": probe(rate), "path": "laptop", "noise_db": -40} | faults
    )
    canceller, blocks, talk_s = EchoCanceller(rate), [], 0
    for mic, far in zip(*(np.array_split(x, round(SECONDS / BLOCK_S)) for x in (call.mic, call.far)), strict=True):
        blocks.append(canceller.process(mic, far))
        talk_s += BLOCK_S * canceller.near_talks
    late = canceller.latency
    return Heard(call.mic[:-late], call.far[:-late], np.concatenate(blocks)[late:], rate, talk_s, 0)


def flagged(verdict):
    return [finding for finding in verdict.findings if finding.grade >= Grade.WARNING]


@pytest.mark.parametrize("laptop", [{"rate": 44100, "drift_ppm": 100}, {"path": "hall", "distortion": 0.5}])
def test_a_plain_laptop_is_ready(laptop):
    verdict = judge(hear(**laptop))
    assert {finding.grade for finding in verdict.findings} == {Grade.GOOD}
    assert (verdict.is_ready, verdict.next_step) == (True, ALL_WELL)


@pytest.mark.parametrize(
    ("fault", "words", "is_ready"),
    [
        ({"mic_gain_db": 28}, "clips", False),
        ({"mic_gain_db": -40}, "very quiet", False),
        ({"noise_db": 0}, "too close to the room", False),
        ({"agc": True}, "gain control", True),
        ({"gate": True}, "gate", True),
        ({"mic_denoiser": 1}, "denoiser", True),
        ({"mic_canceller_db": 20}, "another canceller", True),
        ({"delay_ms": 700}, "slow", True),
    ],
)
def test_a_fault_is_named_and_nothing_else_is(fault, words, is_ready):
    verdict = judge(hear(**fault))
    (finding,) = flagged(verdict)
    assert words in finding.text
    assert verdict.next_step.startswith(finding.advice)
    assert verdict.is_ready == is_ready


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"speaker_off": WHOLE}, "No echo was heard"),
        ({"talk": ((4, 6),), "talk_db": 0}, "Other sounds"),
        ({"talk": ((3, 7),), "speaker_off": WHOLE}, "Other sounds"),
    ],
)
def test_no_figure_is_given_for_an_echo_that_was_not_measured(fault, words):
    verdict = judge(hear(**fault))
    assert not verdict.is_ready
    assert words in verdict.findings[-1].text
    assert not any("removed" in finding.text for finding in verdict.findings)


def test_a_sound_like_a_voice_does_not_fail_a_test_that_went_well():
    heard = hear(talk=((4, 6),), talk_db=-20)
    assert heard.talk_s > 1
    assert judge(heard).is_ready


def test_noise_that_would_hide_a_gate_is_not_called_a_plain_mic():
    verdict = judge(hear(noise_db=-12))
    assert verdict.is_ready
    assert {finding.topic: finding.grade for finding in verdict.findings}["Processing"] == Grade.UNKNOWN


def test_echo_that_is_left_and_dropouts_are_said():
    heard = hear()
    verdict = judge(heard._replace(out=heard.mic / 4.2, dropouts=3))
    delay, echo = flagged(verdict)
    assert "3 times" in delay.text
    assert "Only 12 dB" in echo.text
    assert not verdict.is_ready


def test_a_mic_of_zeros_points_to_the_permission_and_fails_the_command(monkeypatch, capsys):
    zeros = np.zeros(SECONDS * RATE, np.float32)
    muted = SimpleNamespace(
        run=lambda _: Heard(zeros, probe(RATE), zeros, RATE, 0, 0), devices={"mic": "A", "speaker": "B"}
    )
    monkeypatch.setattr("echocancel.selftest.trial.Trial", lambda **_: muted)
    assert run(["check"]) == 1
    assert "Not ready.\nNext: Unmute the mic" in capsys.readouterr().out


def test_the_command_finds_the_room_ready_and_keeps_no_audio(tmp_path):
    devices = "--input-device", "room", "--output-device", "room"
    with room("jack", RATE=RATE) as jack:
        process = jack.start(sys.executable, "-m", "echocancel", "check", *devices, cwd=tmp_path)
        lines, errors = process.communicate(timeout=180)
    assert process.returncode == 0, lines + errors
    for words in "The mic is room", "after 22 ms", "No gate", "dB was removed", "\nReady.\n":
        assert words in lines
    assert not list(tmp_path.iterdir())
