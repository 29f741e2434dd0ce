"""`--delay-hint-ms`, in each command that has it."""

import json
import os
from importlib import import_module
from pathlib import Path

import pytest
import soundfile as sf
from helpers import erle_db, make_call

from echocancel import EchoCancelError, cancel, cancel_both
from echocancel.cli import run

CALL = make_call(seconds=3)
COMMANDS = {
    "live": "live",
    "simulate": "simulate new --seconds 3",
    "process": "process a_mic.wav a_far.wav -o out.wav",
    "batch": "batch . -o out",
    "measure": "measure --mic a_mic.wav --far a_far.wav",
}


@pytest.fixture(autouse=True)
def _recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.write("a_mic.wav", CALL.mic, 16000)
    sf.write("a_far.wav", CALL.far, 16000)


@pytest.mark.parametrize(
    ("command", "receiver"),
    [
        ("live", "live.canceller.LiveCanceller"),
        ("simulate", "simulate.call.EchoCanceller"),
        ("process", "offline.files.FileCleaning"),
        ("batch", "batch.run.run_jobs"),
        ("measure", "measure.measure_tracks"),
    ],
)
@pytest.mark.parametrize("hint_ms", [None, 0, 120.5])
def test_the_hint_is_passed_on_only_when_given(command, receiver, hint_ms, monkeypatch):
    received = {}

    def receive(*arguments, **options):
        received.update(arguments[1] if command == "batch" else options)
        raise EchoCancelError("that is far enough")

    module, _, name = f"echocancel.{receiver}".rpartition(".")
    monkeypatch.setattr(import_module(module), name, receive)
    run([*COMMANDS[command].split(), *[f"--delay-hint-ms={hint_ms}"] * (hint_ms is not None)])
    assert received["filter"] == "subband"
    assert received.get("delay_hint_ms", "absent") == ("absent" if hint_ms is None else hint_ms)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@pytest.mark.parametrize("value", ["-1", "2001", "nan", "inf", "soon"])
def test_a_bad_hint_gets_one_line_and_writes_nothing(command, value, capsys):
    assert run([*command.split(), "--delay-hint-ms", value]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--delay-hint-ms" in line
    assert value == "soon" or f"{value} is not from 0 to 2000 ms" in line
    assert sorted(os.listdir()) == ["a_far.wav", "a_mic.wav"]


@pytest.mark.parametrize("hint_ms", ["40", "2000"])
def test_a_recording_is_cleaned_whether_the_hint_is_right_or_wrong(hint_ms):
    assert run([*COMMANDS["process"].split(), "--delay-hint-ms", hint_ms]) == 0
    assert erle_db(CALL, sf.read("out.wav")[0]) > 25


def test_a_session_records_its_hint_and_takes_no_other(capsys):
    assert run([*COMMANDS["simulate"].split(), "--delay-hint-ms", "40"]) == 0
    assert json.loads(Path("new/session.json").read_text())["settings"]["delay_hint_ms"] == 40
    assert run(["measure", "new", "--delay-hint-ms", "0"]) == 1
    assert "--delay-hint-ms apply only where there is no output yet" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_gives_the_range(command, capsys):
    assert run([command, "--help"]) == 0
    assert "from 0 to 2000" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("command", ["process", "batch"])
def test_a_hint_with_an_offset_gets_one_line_and_writes_nothing(command, capsys):
    assert run([*COMMANDS[command].split(), "--delay-hint-ms", "0", "--offset", "0"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "--offset already says where the echo is, so --delay-hint-ms does not go with it" in line
    assert sorted(os.listdir()) == ["a_far.wav", "a_mic.wav"]


@pytest.mark.parametrize("function", [cancel, cancel_both])
def test_a_hint_with_an_offset_is_refused_in_python_too(function):
    with pytest.raises(EchoCancelError, match="delay_hint_ms does not go with it"):
        function(CALL.mic, CALL.far, 16000, offset_s=0, delay_hint_ms=0)
