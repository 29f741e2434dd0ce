"""`latency_ms` and `--latency-ms`: streams take it, and recordings always get the longest."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile as sf
from helpers import compiled, erle_db, make_call, stream, voice_db

from echocancel import EchoCancelError, EchoCanceller, cancel, cancel_both
from echocancel.cli import run
from echocancel.compiled.records import zeros
from echocancel.dsp import stft
from echocancel.engine.suppress.comfort_noise import new_phasor_table
from echocancel.live import canceller as live_canceller
from echocancel.measure import measure

CALL = make_call(seconds=6, talk=((4, 6),))


@pytest.mark.parametrize(
    ("rate", "options", "samples"),
    [
        (8000, {}, 96),
        (16000, {}, 192),
        (44100, {"latency_ms": 12}, 529),
        (192000, {"latency_ms": 12}, 2304),
        (16000, {"suppress": False, "latency_ms": 12}, 192),
        (16000, {"denoise": True, "latency_ms": 12}, 192),
        (8000, {"latency_ms": 8}, 64),
        (48000, {"latency_ms": 10.5}, 504),
        (16000, {"latency_ms": np.int64(20)}, 320),
        (44100, {"latency_ms": 20}, 880),  # a whole frame, which is a little short at this rate
        (16000, {"filter": "rls-tot", "latency_ms": 12}, 192),
        (16000, {"filter": "rls-tot", "suppress": False, "latency_ms": 20}, 0),
        (48000, {"filter": "rls-tot"}, 576 + 240),
        (48000, {"filter": "rls-tot", "suppress": False, "latency_ms": 8}, 384 + 240),
    ],
)
def test_the_latency_is_as_stated(rate, options, samples):
    canceller = EchoCanceller(rate, **options)
    assert canceller.latency == samples
    canceller.bypass = "denoise" in options  # which would change even a mic without echo
    out = canceller.process(CALL.mic[:8000], np.zeros(8000, np.float32))
    np.testing.assert_array_equal(out, np.pad(CALL.mic, (samples, 0))[:8000])


@pytest.mark.parametrize("latency_ms", [8, 12, 15.3, 20])
@pytest.mark.parametrize(("rate", "name"), [(16000, "subband"), (44100, "subband"), (48000, "rls-tot")])
def test_what_is_removed_is_in_step_with_the_mic(rate, name, latency_ms):
    call = make_call(rate=rate, path="laptop", seconds=6, talk=((4, 6),))
    out = stream(call.mic, call.far, rate, filter=name, latency_ms=latency_ms)
    assert erle_db(call, out, 2, 4) > 30
    assert voice_db(call, out, 4) > 15


@pytest.mark.parametrize("value", [7.9, 20.1, 0, -12, np.nan, np.inf, "12", None, True, [12]])
def test_a_bad_latency_is_refused(value):
    with pytest.raises(EchoCancelError, match=r"the latency is .* ms; it must be a number from 8 to 20"):
        EchoCanceller(16000, latency_ms=value)


@pytest.mark.parametrize("command", ["live", "simulate new"])
@pytest.mark.parametrize("value", ["7", "21", "nan"])
def test_a_bad_latency_gets_one_line_and_writes_nothing(command, value, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run([*command.split(), "--latency-ms", value]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--latency-ms" in line
    assert f"{value} is not from 8 to 20 ms" in line
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("arguments", "samples"), [([], 192), (["--latency-ms", "8"], 128)])
def test_live_runs_at_the_latency(arguments, samples, monkeypatch):
    latencies = []

    def stop(live):
        latencies.append(live.engine.canceller.latency)
        raise EchoCancelError("that is far enough")

    monkeypatch.setattr(live_canceller, "SpeakerRig", lambda *_: SimpleNamespace(rate=16000, far_channels=1))
    monkeypatch.setattr(live_canceller.LiveCanceller, "__enter__", stop)
    run(["live", *arguments])
    assert latencies == [samples]


def test_a_simulated_session_records_its_latency_and_is_aligned(tmp_path):
    assert run(["simulate", str(tmp_path), "--seconds", "3", "--latency-ms", "8"]) == 0
    assert json.loads((tmp_path / "session.json").read_text())["settings"]["latency_ms"] == 8
    mic, far, out = (sf.read(tmp_path / f"{name}.wav", dtype="float32")[0] for name in ("mic", "far", "out"))
    np.testing.assert_array_equal(out, stream(mic, far, 16000, latency_ms=8))


@pytest.mark.parametrize("latency_ms", [8, 12, 20])
def test_measure_finds_the_latency(latency_ms):
    out = EchoCanceller(16000, latency_ms=latency_ms).process(CALL.mic, CALL.far)
    assert measure(CALL.mic, CALL.far, 16000, out).latency_ms == latency_ms


def test_every_canceller_on_a_recording_has_the_longest_latency(monkeypatch):
    made, make = [], EchoCanceller.__init__

    def note(canceller, *arguments, **options):
        make(canceller, *arguments, **options)
        made.append(canceller.latency)

    monkeypatch.setattr(EchoCanceller, "__init__", note)
    bleed = {"delay_ms": 4, "erl_db": 12, "talk_db": 12, "returned_db": -12, "returned_ms": 4, "returned_plays": False}
    two_mics = make_call(seconds=12, talk=((0, 4), (8, 12)), far_pauses=((0, 4), (8, 12)), **bleed)
    cancel_both(two_mics.mic, two_mics.far, 16000)  # which cleans each far track first
    cancel(CALL.noise, CALL.far, 16000)  # which has no map, and so runs a trial
    measure(CALL.mic, CALL.far, 16000)
    assert set(made) == {320}


@pytest.mark.parametrize("function", [cancel, cancel_both, measure])
def test_a_recording_takes_no_latency(function):
    with pytest.raises(EchoCancelError, match="latency_ms is only for streams"):
        function(CALL.mic, CALL.far, 16000, latency_ms=12)


@pytest.mark.parametrize("latency_ms", [8, 12, 20])
def test_comfort_noise_is_as_loud_at_any_latency(latency_ms):
    frames = stft.new_frames(80, 16 * latency_ms)
    magnitude, random, pending, out = abs(new_phasor_table(frames)[0, 0]), np.random.default_rng(0), zeros(400), []
    for _ in range(400):
        frames.spectra[0, :161] = magnitude * np.exp(2j * np.pi * random.random(161))
        compiled(stft.overlap_add)(frames, 0, pending, False)
        out.append(pending[:80].copy())
    assert np.mean(np.square(out)) == pytest.approx(1, rel=0.05)  # white noise has its own power in every band
