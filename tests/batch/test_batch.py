"""`echocancel batch`."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile as sf
from distributed import LocalCluster
from helpers import erle_db, make_call

from echocancel.batch.work import Result
from echocancel.cli import run

CALL = make_call(seconds=4, path="laptop")
ON_THIS_MACHINE = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(mic, far, repeats=1):
    for name, audio in (mic, CALL.mic), (far, CALL.far):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        sf.write(name, np.tile(audio, repeats), CALL.rate)


def outputs():
    return sorted(file.relative_to("out").as_posix() for file in Path("out").rglob("*") if file.is_file())


def test_it_cleans_pairs_and_sessions_and_goes_on_past_bad_ones(capsys):
    save("in/a_mic.wav", "in/a_far.wav")
    save("in/more/a.b é_MIC.flac", "in/more/a.b é_lpb.wav")
    save("in/alone_mic.wav", "in/._a_mic.wav")
    save("in/broken_mic.wav", "in/broken_far.wav")
    Path("in/broken_far.wav").write_text("not audio")
    Path("in/notes_mic.txt").touch()
    CALL.save(Path("in/session"))
    assert run(["batch", "in", "-o", "out"]) == 1
    assert outputs() == ["a_out.wav", "more/a.b é_out.wav", "session_out.wav"]
    assert min(erle_db(CALL, sf.read(f"out/{name}")[0]) for name in outputs()) > 35
    printed = capsys.readouterr()
    assert "3 cleaned, 0 kept from before, 2 failed" in printed.out
    assert printed.out.count(" 40.") == 3
    assert "alone_mic.wav has no far end" in printed.err
    assert "broken_far.wav: it is damaged" in printed.err
    assert run(["process", "in/a_mic.wav", "in/a_far.wav", "-o", "one.wav"]) == 0
    # Two compilations may round differently.
    np.testing.assert_allclose(sf.read("one.wav")[0], sf.read("out/a_out.wav")[0], atol=1e-4)


def test_an_output_is_kept_only_if_it_was_made_from_the_same_inputs_and_settings(capsys):
    for name in "abc":
        save(f"in/{name}_mic.wav", f"in/{name}_far.wav")
    assert run(["batch", "in", "-o", "out"]) == 0
    first_row = capsys.readouterr().out.splitlines()[1]
    save("in/b_mic.wav", "in/b_far.wav", repeats=2)
    Path("out/c_out.wav").write_text("mine")
    assert run(["batch", "in", "-o", "out"]) == 1
    assert Path("out/c_out.wav").read_text() == "mine"
    assert capsys.readouterr().out.splitlines()[1].split() == first_row.replace("cleaned", "kept").split()
    assert run(["batch", "in", "-o", "out", "--force"]) == 0
    assert "2 cleaned, 1 kept" in capsys.readouterr().out
    assert run(["batch", "in", "-o", "out", "--denoise"]) == 1
    assert "3 failed" in capsys.readouterr().out


def test_files_that_were_passed_over_are_named_and_counted(capsys):
    save("in/Ep 2 mic.wav", "in/ep 2 Speaker.flac")
    save("in/jingle.wav", "in/ceramic.wav")
    for output, counts in ("in/clean", "1 cleaned, 0 kept"), ("in/clean", "0 cleaned, 1 kept"):
        assert run(["batch", "in", "-o", output]) == 0
        printed = capsys.readouterr()
        assert printed.out.splitlines()[-1] == f"{counts} from before, 0 failed, 2 audio files not used, in {output}"
        assert re.findall(r"(\w+\.wav) was not used", printed.err) == ["ceramic.wav", "jingle.wav"]
    Path("in/Ep 2 mic.wav").unlink()
    assert run(["batch", "in", "-o", "in/clean"]) == 1
    printed = capsys.readouterr()
    assert "ep 2 Speaker.flac has no mic" in printed.err
    assert "1 failed, 2 audio files not used" in printed.out
    Path("in/ep 2 Speaker.flac").unlink()
    assert run(["batch", "in", "-o", "in/clean"]) == 1
    assert re.search(r"(?s)jingle.wav was not used.*has no recordings", capsys.readouterr().err)


def test_one_file_can_hold_both_and_the_choice_of_channels_is_remembered(capsys):
    sf.write("call.wav", np.stack([CALL.far, CALL.mic, CALL.mic], axis=1), CALL.rate)
    command = ["batch", ".", "-o", ".", "--far-channel", "1", "--mic-channel", "2"]
    assert run(command) == 0
    assert erle_db(CALL, sf.read("call_out.wav")[0]) > 35
    assert run(command) == 0
    assert "0 cleaned, 1 kept from before, 0 failed, in" in capsys.readouterr().out
    assert run([*command, "--mic-channel", "3"]) == 1
    assert "call_out.wav was not made from these inputs and settings" in capsys.readouterr().err


@pytest.mark.parametrize(("given", "passed_on"), [([], {}), (["--offset", "-1.5"], {"offset_s": -1.5})])
def test_the_tracks_and_an_offset_reach_the_work(given, passed_on, monkeypatch):
    def run_jobs(jobs, options, **_):
        assert jobs[0].choices == ((), (), 2, 1)
        assert options == {"filter": "subband", "suppress": True, "denoise": False, **passed_on}
        yield jobs[0], Result("cleaned")

    monkeypatch.setattr("echocancel.batch.run.run_jobs", run_jobs)
    Path("call.mkv").touch()
    assert run(["batch", ".", "-o", "out", "--mic-track", "2", "--far-track", "1", *given]) == 0


def test_an_output_that_holds_no_note_is_neither_kept_nor_replaced_unasked(capsys):
    save("m.wav", "f.wav")
    Path("list.csv").write_text("mic;far;out\nm.wav;f.wav;new/a.flac\nm.wav;f.wav;b\n")
    command = ["batch", "list.csv", "-o", "out", "--workers", "1"]
    assert run(command) == 0
    assert capsys.readouterr().out.count(" 40.") == 2
    assert outputs() == ["b.wav", "new/a.flac"]
    assert sf.info("out/new/a.flac").format == "FLAC"
    assert run(command) == 1
    printed = capsys.readouterr()
    assert "0 cleaned, 1 kept from before, 1 failed" in printed.out
    assert "a.flac already exists, and only a .wav output" in printed.err
    assert run([*command, "--force"]) == 0
    assert "1 cleaned, 1 kept" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"a.wav,b.wav", [], "the columns mic and far"),
        ("mic,far".encode("utf-16"), [], "UTF-8"),
        (b"mic,far\na.wav", [], "line 2"),
        (b"mic,far\n", [], "no recordings"),
        (b"mic,far\na,b", ["--filter", "magic"], "no filter"),
        (b"mic,far\na,b", ["--workers", "1000000"], "1024"),
        (b"mic,far\na,b", ["--mic-channel", "0"], "--mic-channel"),
        (b"mic,far\na,b", ["--far-track", "0"], "--far-track"),
        (b"mic,far\na,b", ["--offset", "nan"], "not a number of seconds"),
    ],
)
def test_bad_input_is_refused_in_one_line(content, options, cause, capsys):
    Path("list.csv").write_bytes(content)
    assert run(["batch", "list.csv", "-o", "out", *options]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_workers_and_only_whole_files_and_resumes(stop, capsys):
    for number in range(8):
        save(f"in/{number}_mic.wav", f"in/{number}_far.wav", repeats=20)
    command = [sys.executable, "-m", "echocancel", "batch", "in", "-o", "out", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as child:
        while child.poll() is None and not any(Path("out").glob("*.wav")):
            time.sleep(0.01)
        workers = psutil.Process(child.pid).children()
        (os.killpg if stop == signal.SIGINT else os.kill)(child.pid, stop)
        assert "Traceback" not in child.stderr.read()  # which ends only when every worker has
    assert len(workers) >= 2
    assert child.returncode != 0
    done = outputs()
    assert {sf.info(f"out/{name}").frames for name in done} == {20 * len(CALL.mic)}
    assert run(["batch", "in", "-o", "out"]) == 0
    assert f"{8 - len(done)} cleaned, {len(done)} kept" in capsys.readouterr().out


def test_a_killed_worker_fails_one_recording_and_the_rest_are_cleaned():
    for number in range(4):
        save(f"in/{number}_mic.wav", f"in/{number}_far.wav", repeats=20)
    with start("--workers", "2") as child:
        while child.poll() is None and not (writers := [p for p in psutil.Process(child.pid).children() if writes(p)]):
            time.sleep(0.01)
        writers[0].kill()
        out, errors = child.communicate()
    assert "3 cleaned, 0 kept from before, 1 failed" in out
    assert errors.count("its worker was killed") == 1
    assert len(list(Path("out").glob("*_out.wav"))) == 3


def start(*options):
    command = [sys.executable, "-m", "echocancel", "batch", "in", "-o", "out", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def writes(process):
    return any(file.path.endswith(".part") for file in process.open_files())


def test_a_scheduler_that_shuts_down_ends_the_run_with_a_report_and_one_line():
    for number in range(8):
        save(f"in/{number}_mic.wav", f"in/{number}_far.wav", repeats=20)
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **ON_THIS_MACHINE) as cluster,
        start("--scheduler", cluster.scheduler_address) as child,
    ):
        assert child.stderr.readline().startswith("[1/8] cleaned")
        cluster.close()
        errors, out = child.stderr.read(), child.stdout.read()
    (line,) = (line for line in errors.splitlines() if not line.startswith("["))
    assert line.startswith("error: lost the Dask scheduler at")
    cleaned, unfinished = re.search(r"(\d) cleaned, 0 kept from before, 0 failed, (\d) not finished", out).groups()
    assert int(cleaned) == 8 - int(unfinished) >= 1
    assert child.returncode == 1


def test_it_runs_on_a_dask_cluster():
    save("in/a_mic.wav", "in/a_far.wav")
    save("in/b_mic.wav", "in/other.wav")
    with LocalCluster(n_workers=1, **ON_THIS_MACHINE) as cluster:
        assert run(["batch", "in", "-o", "out", "--scheduler", cluster.scheduler_address]) == 1
    assert outputs() == ["a_out.wav"]
    assert erle_db(CALL, sf.read("out/a_out.wav")[0]) > 35
