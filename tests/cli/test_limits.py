"""Commands in real processes, with little memory, a full disk or a kill. Needs Linux."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from helpers import make_call

from echocancel import EchoCanceller

CALL = make_call(seconds=5)


@pytest.fixture(autouse=True)
def _recordings(tmp_path, monkeypatch):
    EchoCanceller(16000)  # compiles here, where there are no limits
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves memory
    sf.write("a_mic.wav", CALL.mic, 16000)
    sf.write("a_far.wav", CALL.far, 16000)


def start(command, limit=resource.RLIMIT_AS, size=2 * 10**9):
    return subprocess.Popen(
        [sys.executable, "-B", "-m", "echocancel", *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
    )


def visible_files():
    return {str(file) for file in Path().rglob("*") if file.is_file() and ".echocancel-" not in str(file)}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("process slow.wav a_far.wav -o out.wav", "is 1 Hz"),
        ("process wide.wav a_far.wav -o out.wav", "1000 channels"),
        ("measure --mic a_mic.wav --far wide.wav", "1000 channels"),
        ("process a_mic.wav a_far.wav -o out.wav --filter tlms:taps=1000000000", "over 2 GB"),
        ("process a_mic.wav a_far.wav -o out.wav --filter rls:taps=15000", "not enough memory"),
        ("simulate call --seconds 1e9", "seconds is 1e+09"),
        ("simulate call --rate 1", "is 1 Hz"),
    ],
)
def test_absurd_input_is_refused_within_2_gb(command, cause):
    sf.write("slow.wav", np.zeros(9), 1)
    sf.write("wide.wav", np.zeros((9, 1000)), 16000)
    before = visible_files()
    with start(command) as child:
        (line,) = child.stderr
    assert cause in line
    assert child.returncode == 1
    assert visible_files() == before


@pytest.mark.parametrize(
    "command",
    [
        "process a_mic.wav a_far.wav -o out.wav",
        "process a_mic.wav a_far.wav -o out.flac",
        "process a_mic.wav a_far.wav -o out.ogg",
        "batch . -o out",
        "simulate call --seconds 3",
        "demo",
        "measure --mic a_mic.wav --far a_far.wav --report out.html",
    ],
)
def test_a_full_disk_is_named_and_leaves_no_file(command):
    with start(command, resource.RLIMIT_FSIZE, 9000) as child:
        errors = child.stderr.read()
    assert "File too large" in errors
    assert "Traceback" not in errors
    assert child.returncode == 1
    assert {file.name for file in Path().rglob("*") if file.is_file()} == {"a_mic.wav", "a_far.wav"}


@pytest.mark.parametrize("command", ["process a_mic.wav a_far.wav -o out.wav", "simulate call --seconds 200"])
def test_a_kill_while_writing_leaves_nothing_under_a_final_name(command):
    sf.write("a_mic.wav", np.tile(CALL.mic, 200), 16000)
    with start(command) as child:
        while child.poll() is None and not any(Path().rglob("*.part")):
            time.sleep(0.001)
        child.kill()
    assert child.returncode < 0
    assert visible_files() == {"a_mic.wav", "a_far.wav"}
