"""`echocancel simulate` and `echocancel measure`."""

import csv
import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
import soxr

from echocancel.cli import run

ODD_NAME = '=HYPERLINK("x")<script>$^_$'


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made") / "call"
    assert run(["simulate", str(folder), "--seconds", "8", "--delay-ms", "90", "--no-suppress"]) == 0
    return folder


@pytest.fixture(autouse=True)
def _folder(session, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(session, "call")
    capsys.readouterr()


def measured(capsys, *arguments):
    capsys.readouterr()
    assert run(["measure", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_simulated_session_holds_its_true_parts(capsys):
    parts = {file.stem: sf.read(file)[0] for file in Path("call").glob("*.wav")}
    assert set(parts) == {"mic", "far", "out", "echo", "near", "noise", "path"}
    np.testing.assert_allclose(parts["mic"], parts["echo"] + parts["near"] + parts["noise"], atol=1e-6)
    description = json.loads(Path("call/session.json").read_text())
    assert (description["format_version"], description["settings"]["suppress"]) == (1, False)
    found = measured(capsys, "call")
    assert found["delay_ms"] == pytest.approx(90.5, abs=0.3)
    assert found["erle_db"] == pytest.approx(found["true_erle_db"], abs=1)


def test_faults_reach_the_scene():
    faults = {
        "compressor": 2, "right_path": "laptop", "right_multiple": -1, "second_path": "hall", "second_delay_ms": 200,
        "second_db": -3, "second_drift_ppm": 40, "lost_share": 0.1, "packet_ms": 30, "concealment": "repeat",
        "far_codec": "opus", "mic_codec": "mulaw", "opus_kbps": 9, "mic_canceller_db": 20, "mic_canceller_lapses": 0.2,
    }  # fmt: skip
    options = [f"--{name.replace('_', '-')}={value}" for name, value in faults.items()]
    assert run(["simulate", "new", "--seconds=3", "--right-missing", "--second-off=1:2", *options]) == 0
    scene = json.loads(Path("new/session.json").read_text())["scene"]
    assert scene == {**scene, **faults, "right_missing": True, "second_off": [[1, 2]]}


def test_a_version_1_session_as_first_written_opens(capsys):
    Path("call/session.json").write_text('{"format_version": 1, "rate": 16000, "settings": {}, "scene": null}')
    os.remove("call/echo.wav")
    found = measured(capsys, "call")
    assert found["erle_db"] > 10
    assert found["true_erle_db"] is None


def test_another_cancellers_file_may_be_late_short_and_at_another_rate(capsys):
    sf.write("theirs.flac", soxr.resample(np.pad(sf.read("call/out.wav")[0], (800, 0))[:-2000], 16000, 44100), 44100)
    found = measured(capsys, "--mic", "call/mic.wav", "--far", "call/far.wav", "--out", "theirs.flac")
    assert found["latency_ms"] == 50
    assert found["erle_db"] == pytest.approx(measured(capsys, "call")["erle_db"], abs=1)
    assert measured(capsys, "--mic", "call/mic.wav", "--far", "call/far.wav")["erle_db"] > 40


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_names_stay_text_in_every_output():
    shutil.copytree("call", ODD_NAME)
    assert run(["measure", ODD_NAME, "call", "--csv", "a.csv", "--plot", "a.png", "--report", "a.html"]) == 0
    rows = list(csv.DictReader(Path("a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["session"] for row in rows] == [f"'{ODD_NAME}", "call"]
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes).get("src", "data:")))
    parser.handle_data = texts.append
    parser.feed(Path("a.html").read_text("utf-8"))
    assert ODD_NAME in texts
    assert [tag for tag, _ in tags if tag in ("audio", "script")] == ["script"] + ["audio"] * 6
    assert all(source.startswith("data:") for _, source in tags)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("session.json", '{"format_version": 2}', "format version 2"),
        ("session.json", "{", "session.json is damaged"),
        ("session.json", "[]", "no valid format_version"),
        ("session.json", None, "not a session"),
        ("out.wav", None, "out.wav: No such file"),
        ("near.wav", "noise", "near.wav: it is damaged"),
    ],
)
def test_a_broken_session_is_named(file, content, words, capsys):
    os.remove(f"call/{file}")
    if content:
        Path("call", file).write_text(content)
    assert run(["measure", "call"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("simulate call", "already exists"),
        ("simulate new --talk 5", "--talk takes two parts"),
        ("simulate new --filter subband --filter magic", "no filter 'magic'"),
        ("simulate new --seconds 1e12", "seconds is"),
        ("simulate new --second-db 0", "--second-db needs --second-path"),
        ("simulate new --right-missing", "--right-missing needs --right-path"),
        ("simulate new --far-codec gsm --opus-kbps 8", "--opus-kbps needs an opus codec"),
        ("simulate new --mic-codec mp3", "one of gsm, opus, mulaw"),
        ("measure", "give either"),
        ("measure call --mic call/mic.wav", "give either"),
        ("measure call --csv call/mic.wav --force", "one of the inputs"),
        ("measure call --plot a.jpg", ".png"),
    ],
)
def test_bad_arguments_get_one_line_and_write_nothing(arguments, words, capsys):
    assert run(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert os.listdir() == ["call"]


def test_several_outputs_are_compared_side_by_side(capsys):
    pair = "--mic", "call/mic.wav", "--far", "call/far.wav"
    outs = "--out", str(Path("call/out.wav").absolute()), "--out", "call/mic.wav"
    cleaned, untouched = measured(capsys, *pair, *outs, "--report", "a.html")
    assert (cleaned["erle_db"] > 15, cleaned["run"], untouched["erle_db"]) == (True, "given", 0)
    page = Path("a.html").read_text("utf-8")
    assert page.count('data-recording="0"') == 4
    assert ">out.wav<" in page
    assert "call/" not in page.partition("base64")[0]
    assert Path.cwd().name not in page


def test_our_own_run_is_named_and_only_a_live_one_converges(capsys):
    pair = "--mic", "call/mic.wav", "--far", "call/far.wav", "--no-suppress"
    whole, live = measured(capsys, *pair), measured(capsys, *pair, "--live", "--filter", "subband", "--filter", "tlms")
    assert (whole["run"], whole["convergence_s"]) == ("whole recording", None)
    assert [(one["session"], one["run"]) for one in live] == [("subband", "live"), ("tlms", "live")]
    assert live[0]["convergence_s"] > 0


def test_it_takes_what_process_and_batch_take(capsys):
    os.mkdir("plain")
    for name in "mic", "far":
        shutil.copy(f"call/{name}.wav", "plain")
    sf.write("both.wav", np.column_stack([sf.read(f"call/{name}.wav")[0] for name in ("far", "mic")]), 16000, "FLOAT")
    Path("list.csv").write_text("mic;far\nplain/mic.wav;plain/far.wav\n")
    inputs = ["plain"], ["list.csv"], ["--mic", "both.wav", "--mic-channel", "2", "--far-channel", "1"]
    (erle_db,) = {measured(capsys, *arguments)["erle_db"] for arguments in inputs}
    assert erle_db > 30
