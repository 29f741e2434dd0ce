"""`echocancel process` and `echocancel demo`."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr
from helpers import erle_db, make_call, ratio_db

from echocancel import EchoCancelError
from echocancel.cli import run
from echocancel.dsp.track import Track
from echocancel.io.audiofile import write_track

CALL = make_call(seconds=5, path="laptop")


@pytest.fixture(autouse=True)
def _recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.write("mic.wav", CALL.mic, 16000)
    sf.write("far.wav", CALL.far, 16000)


@pytest.mark.parametrize(
    ("mic", "subtype", "out", "out_subtype"),
    [
        ("a.wav", "PCM_24", "out.wav", "PCM_24"),
        ("a.wav", "FLOAT", "out.WAV", "FLOAT"),
        ("a.wav", "DOUBLE", "out.flac", "PCM_24"),
        ("a [b] é.flac", "PCM_16", "out.aif", "PCM_16"),
        ("a.ogg", "VORBIS", "out.wav", "PCM_16"),
    ],
)
def test_the_output_takes_after_the_mic(mic, subtype, out, out_subtype, capsys):
    sf.write(mic, np.stack([CALL.mic, 0.5 * np.roll(CALL.mic, 9)], axis=1), 16000, subtype)
    far = soxr.resample(np.pad(CALL.far, (0, 5000)), 16000, 44100)
    sf.write("far.flac", np.stack([far, far], axis=1), 44100)
    assert run(["process", mic, "far.flac", "-o", out]) == 0
    info = sf.info(out)
    assert (info.samplerate, info.frames, info.channels, info.subtype) == (16000, len(CALL.mic), 2, out_subtype)
    assert min(erle_db(CALL, channel) for channel in sf.read(out)[0].T) > 30
    printed = capsys.readouterr()
    assert "delay         40." in printed.out
    assert "warning" not in printed.err


def test_one_file_may_hold_both():
    sf.write("both.wav", np.stack([CALL.far, 0 * CALL.far, CALL.mic], axis=1), 16000)
    assert run(["process", "both.wav", "--mic-channel", "3", "--far-channel", "1", "-o", "out.wav"]) == 0
    assert erle_db(CALL, sf.read("out.wav")[0]) > 35


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW"])
def test_with_nothing_to_cancel_the_samples_are_unchanged(subtype):
    sf.write("mic.wav", np.random.default_rng(0).uniform(-1, 1, 9000), 16000, subtype)
    sf.write("far.wav", np.zeros(100), 8000)
    assert run(["process", "mic.wav", "far.wav", "-o", "out.wav"]) == 0
    np.testing.assert_array_equal(sf.read("out.wav")[0], sf.read("mic.wav")[0])


@pytest.mark.parametrize(
    ("mic", "far", "words"),
    [
        (CALL.far, CALL.mic, "look swapped"),
        (CALL.mic, CALL.mic, "look identical"),
        (0 * CALL.mic, CALL.far, "mic (mic.wav) is silent"),
        (CALL.mic, 0 * CALL.far, "far end (far.wav) is silent"),
        (CALL.mic, CALL.far[::-1], "no echo"),
    ],
    ids=range(5),
)
def test_doubtful_inputs_are_named(mic, far, words, capsys):
    sf.write("mic.wav", mic, 16000)
    sf.write("far.wav", far, 16000)
    assert run(["process", "mic.wav", "far.wav", "-o", "out.wav"]) == 0
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("gone.wav far.wav -o out.wav", "gone.wav: No such file"),
        ("mic.wav empty.wav -o out.wav", "empty.wav: it is empty"),
        ("text.wav far.wav -o out.wav", "text.wav: it is damaged or not audio"),
        ("mic.wav far.wav -o a.wav -o b.wav", "two with --both"),
        ("mic.wav far.wav --both -o a.wav -o ./a.wav", "different names"),
        ("mic.wav --both -o out.wav", "give a FAR file"),
        ("mic.wav far.wav --offset 99 -o out.wav", "do not overlap"),
        ("none.wav far.wav -o out.wav", "none.wav holds no audio"),
        ("slow.wav far.wav -o out.wav", "slow.wav is 100 Hz"),
        (". far.wav -o out.wav", "not a regular file"),
        ("mic.wav -o out.wav", "give a FAR file"),
        ("mic.wav far.wav", "Missing option"),
        ("mic.wav far.wav --mic-channel 2 -o out.wav", "mic.wav has no channel 2"),
        ("mic.wav far.wav -o text.wav", "text.wav already exists"),
        ("mic.wav far.wav -o ./far.wav --force", "one of the inputs"),
        ("mic.wav far.wav -o link.wav --force", "one of the inputs"),
        ("mic.wav far.wav -o gone/out.wav", "out.wav: there is no folder"),
        ("mic.wav far.wav -o out.txt", "out.txt: end its name"),
        ("mic.wav far.wav -o out.wav --filter magic", "no filter 'magic'"),
        ("two\nlines.wav far.wav -o out.wav", "two\\nlines.wav"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(arguments, words, capsys):
    Path("empty.wav").touch()
    Path("text.wav").write_text("not a sound " * 9)
    os.link("mic.wav", "link.wav")
    sf.write("none.wav", np.zeros(0), 16000)
    sf.write("slow.wav", np.zeros(9), 100)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert run(["process", *arguments.split(" ")]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["short.wav", "short.flac"])
def test_a_file_that_was_cut_short_is_cleaned_as_far_as_it_goes(name, capsys):
    sf.write(name, CALL.mic, 16000)
    os.truncate(name, os.path.getsize(name) // 2)
    assert run(["process", name, "far.wav", "-o", "out.wav"]) == 0
    assert "cut short" in capsys.readouterr().err
    assert erle_db(CALL, sf.read("out.wav")[0], 0, 2) > 30


def test_the_summary_gives_the_times_of_a_pause(capsys):
    call = make_call(seconds=16, far_cuts=((6, 9),))
    sf.write("mic.wav", call.mic, 16000)
    sf.write("far.wav", call.far, 16000)
    assert run(["process", "mic.wav", "far.wav", "-o", "out.wav"]) == 0
    printed = capsys.readouterr()
    assert re.search(r"0:0[56]\.\d to 0:09\.\d  the far track lacks time", printed.out)
    assert "realigned to an offset of 3.04" in printed.out
    assert int(re.search(r"echo removed  (\d+) dB", printed.out)[1]) == pytest.approx(
        erle_db(call, sf.read("out.wav")[0]), abs=2
    )
    assert "warning: echo may be left in 3." in printed.err


@pytest.mark.parametrize(
    "arguments", ["both.wav -o out.wav", "mic.wav far.wav -o out.wav", "mic.wav far.wav -o a.wav -o b.flac"]
)
def test_both_cleans_each_track_of_the_other(arguments):
    turns = (0, 3), (6, 9)
    settings = {"seconds": 12, "talk": turns, "far_pauses": turns, "delay_ms": 4, "erl_db": 12, "talk_db": 12}
    call, other = make_call(**settings, returned_db=-12, returned_ms=4, returned_plays=False), make_call(**settings).far
    for name, audio in {"mic": call.mic, "far": call.far, "both": np.stack([call.mic, call.far], axis=1)}.items():
        sf.write(f"{name}.wav", audio, 16000)
    assert run(["process", *arguments.split(), "--both"]) == 0
    out = sf.read("out.wav")[0].T if "out.wav" in arguments else [sf.read(name)[0] for name in ("a.wav", "b.flac")]
    assert min(ratio_db(voice, cleaned - voice) for voice, cleaned in zip((call.near, other), out, strict=True)) > 25


def test_a_header_written_to_a_pipe_is_not_taken_for_damage():
    data = bytearray(Path("mic.wav").read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    Path("mic.wav").write_bytes(data)
    assert run(["process", "mic.wav", "far.wav", "-o", "out.wav"]) == 0
    assert sf.info("out.wav").frames == len(CALL.mic)


def test_force_replaces_the_output_but_only_with_a_whole_file():
    def failing():
        yield np.zeros((100, 1), np.float32)
        raise EchoCancelError("stopped")

    Path("out.wav").write_text("old")
    with pytest.raises(EchoCancelError, match="stopped"):
        write_track(Path("out.wav"), Track(failing, 16000, 200, 1), replace=True)
    assert Path("out.wav").read_text() == "old"
    assert run(["process", "mic.wav", "far.wav", "-o", "out.wav", "--force"]) == 0
    assert sf.info("out.wav").frames == len(CALL.mic)
    assert sorted(os.listdir()) == ["far.wav", "mic.wav", "out.wav"]


def test_the_demo_leaves_files_and_never_replaces_them(capsys):
    assert run(["demo"]) == run(["demo"]) == 0
    assert "before" in capsys.readouterr().out
    for folder in "echocancel-demo", "echocancel-demo-2":
        mic, out = (sf.read(f"{folder}/{name}.wav", frames=80000)[0] for name in ("mic", "out"))
        assert out.std() < 0.02 * mic.std()
