"""The live command and LiveCanceller, through real PortAudio."""

import os
import pty
import signal
import sys

import numpy as np
import pytest
import soundfile as sf
from helpers import make_call, ratio_db, stream
from rooms import ROOT, await_second, room, until

from echocancel import EchoCanceller
from echocancel.io.session import open_session


@pytest.fixture(scope="module")
def jack():
    with room("jack", RATE=16000) as made:
        yield made


def recorded(folder):
    tracks = open_session(folder).tracks
    return [tracks[name].read()[:, 0] for name in ("mic", "far", "out")]


def one_line(done, status):
    (line,) = (line for line in done.stderr.splitlines() if "is compiling" not in line and not line.startswith("using"))
    assert status == 1
    return line


@pytest.mark.parametrize(
    ("rate", "filter", "least_db"),
    [
        (16000, "subband", 35),
        (44100, "subband", 35),
        (48000, "subband", 35),
        (44100, "rls-tot", 25),
        (48000, "tlms", 25),
    ],
)
def test_live_cancels_and_records_what_the_canceller_gives(tmp_path, rate, filter, least_db):
    EchoCanceller(rate, filter)  # this process has translated most kernels already, so it compiles sooner
    with room("jack", RATE=rate) as jack:
        lines = jack.output(*jack.live("--duration", 4.5, "--record", tmp_path, "--filter", filter))
    mic, far, out = recorded(tmp_path)
    assert "delay 22.0 ms" in lines
    assert ratio_db(mic, out, rate, 3) > least_db
    np.testing.assert_allclose(out, stream(mic, far, rate, filter=filter), atol=1e-5)


def test_nothing_is_recorded_unless_asked_for(jack, tmp_path):
    process = jack.start(*jack.live("--duration", 1), cwd=tmp_path)
    assert process.wait() == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_recording_survives_being_stopped(jack, tmp_path, stop, status):
    process = jack.start(*jack.live("--record", tmp_path), preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    await_second(process, 2)
    process.send_signal(stop)
    assert process.wait() == status
    assert min(map(len, recorded(tmp_path))) > 16000


def test_a_full_disk_ends_the_recording_and_not_the_cancelling(jack, tmp_path):
    jack.output(*jack.live("--duration", 0.1))  # compile first: the limit is on every file
    done, status = jack.run("prlimit", "--fsize=70000", *jack.live("--record", tmp_path, "--duration", 2.5))
    assert "cancelling goes on" in one_line(done, status)
    assert "   2 s" in done.stdout
    assert min(map(len, recorded(tmp_path))) > 12000


def test_a_device_that_vanishes_gets_one_line(tmp_path):
    with room("jack", RATE=16000) as jack:
        process = jack.start(*jack.live("--record", tmp_path))
        await_second(process, 1)
        jack.close()
        assert process.wait(30) == 1
        assert "unplugged" in process.stderr.read().splitlines()[-1]
    assert min(map(len, recorded(tmp_path))) >= 16000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rate", 44100], "cannot open room at 44100 Hz"),
        (["--input-device", "webcam"], "no input device 'webcam'"),
        (["--filter", "rls:taps=6000"], "% of a core"),
        (["--record", ROOT / "tests"], "already exists"),
        (["--play", "missing.wav"], "missing.wav"),
        (["--call", "--far-device", "room", "--send-device", "system"], "would play the mic aloud"),
    ],
)
def test_what_cannot_work_is_refused(jack, options, cause):
    assert cause in one_line(*jack.run(*jack.live(*options)))


def test_a_missing_portaudio_gets_one_line(jack):
    hide = "import ctypes.util; ctypes.util.find_library = lambda _: None; from echocancel.cli import main; main()"
    assert "libportaudio2" in one_line(*jack.run(sys.executable, "-c", hide, "devices"))


def test_an_exception_in_the_callback_gets_one_line(jack):
    spoil = (
        "from echocancel.live.engine import Engine; Engine._run_callback = lambda *_: 1 / 0; import echocancel.__main__"
    )
    assert "callback failed: ZeroDivisionError" in one_line(*jack.run(sys.executable, "-c", spoil, *jack.live()[3:]))


def test_a_mic_of_zeros_is_named(jack):
    done, _ = jack.run(*jack.live("--input-device", "system", "--duration", 3.3))
    assert done.stderr.count("only zeros") == 1


def test_devices_are_listed_with_the_defaults(jack):
    lines = jack.output(sys.executable, "-m", "echocancel", "devices")
    assert "room" in lines
    assert lines.count("input and output") == 1


def test_keys_toggle_bypass_and_quit(jack):
    ours, theirs = pty.openpty()
    process, shown = jack.start("env", "TERM=xterm", *jack.live(), stdin=theirs, stdout=theirs), bytearray()
    for text, key in (b"cancelling", b"b"), (b"BYPASSED", b"q"):
        until(lambda text=text: shown.extend(os.read(ours, 9999)) or text in shown, 60)
        os.write(ours, key)
    assert process.wait(20) == 0


def test_the_voice_agent_is_interrupted_by_a_voice_and_not_by_itself(jack, tmp_path):
    sf.write(speech := tmp_path / "speech.wav", make_call(rate=24000, seconds=4).far * 2, 24000)
    agent = sys.executable, ROOT / "examples/voice_agent.py", speech, "room"
    assert "Finished" in jack.output(*agent)
    sf.write(near := tmp_path / "near.wav", make_call(talk=((0, 8),), talk_db=12).near, 16000)
    with room("jack", RATE=16000, NEAR=near) as talking:
        assert "Interrupted" in talking.output(*agent)


def test_separate_streams_read_from_a_thread(tmp_path):
    sf.write(tmp_path / "play.wav", (call := make_call(seconds=6)).far, 16000)
    with room("pipewire") as pipewire:
        pipewire.output(
            sys.executable, ROOT / "examples/listen_in_a_thread.py", tmp_path / "play.wav", tmp_path / "out.wav"
        )
    out, rate = sf.read(tmp_path / "out.wav")
    assert rate == 16000
    assert len(out) > 5.5 * rate
    assert ratio_db(call.far, out, rate, 3, 5.5) > 35
