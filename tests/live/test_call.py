"""`live --call` on real servers, with paplay and parec as the call app."""

import signal
import time

import numpy as np
import pytest
import soundfile as sf
from helpers import make_call, ratio_db
from rooms import ROOT, await_second, room, until

RAW = "--raw", "--format=float32le", "--channels=1", "--rate=16000", "--latency-msec=20"


@pytest.fixture(params=["pipewire", "pulse"])
def server(request):
    with room(request.param) as made:
        yield made


def ours(server):
    return [line for line in server.output("pactl", "list", "short", "modules").splitlines() if "echocancel" in line]


def listen(server, source, file):
    with file.open("wb") as stream:
        return server.start("parec", "-d", source, *RAW, stdout=stream)


def test_the_app_hears_the_voice_and_no_echo_even_after_a_stall(server, tmp_path):
    sf.write(tmp_path / "near.wav", make_call(seconds=2, talk=((0, 2),)).near, 16000)
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    recorders = [listen(server, source, tmp_path / source) for source in ("mic", "echocancel_mic")]
    player = server.start("paplay", "--latency-msec=200", ROOT / "assets/speech/far.flac")
    await_second(call, 6)
    call.send_signal(signal.SIGSTOP)
    time.sleep(0.2)
    call.send_signal(signal.SIGCONT)
    await_second(call, 10)
    player.kill()
    server.output("paplay", "-d", "air", tmp_path / "near.wav")
    for recorder in recorders:
        recorder.terminate()
        recorder.wait()
    mic, out = (np.fromfile(tmp_path / source, np.float32) for source in ("mic", "echocancel_mic"))
    assert ratio_db(mic, out, 16000, 3, 4.5) > 30
    assert ratio_db(mic, out, 16000, 7.2, 8.7) > 30
    assert abs(ratio_db(mic, out, 16000, 9.8)) < 2


def test_the_virtual_mic_goes_on_sigterm_and_after_a_crash(server):
    crashed = server.start(*server.live("--call"))
    await_second(crashed, 1)
    assert "is running" in server.run(*server.live("--call"))[0].stderr
    crashed.kill()
    crashed.wait()
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    assert len(ours(server)) == 2
    call.terminate()
    call.wait()
    assert ours(server) == []


def test_the_mic_never_reaches_the_speaker_when_the_virtual_mic_vanishes(server, tmp_path):
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    server.start("paplay", "-d", "air", ROOT / "assets/speech/near.flac")
    recorder = listen(server, "speaker.monitor", tmp_path / "speaker")
    server.output("pactl", "unload-module", next(line for line in ours(server) if "null-sink" in line).split()[0])
    assert call.wait(30) == 1
    recorder.terminate()
    played = np.fromfile(tmp_path / "speaker", np.float32)
    assert len(played) > 16000
    assert not played.any()
    assert "has stopped" in call.stderr.read()
    assert ours(server) == []


def test_the_far_end_follows_the_default_speaker(server):
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    server.output("pactl", "load-module", "module-null-sink", "sink_name=headset", "norewinds=1")
    server.output("pactl", "set-default-sink", "headset")
    server.start("paplay", "-d", "headset", ROOT / "assets/speech/far.flac")
    until(lambda: "talking far end" in await_second(call, 0))


def test_cables_and_loopback_by_name(tmp_path):
    """As on Windows: the far end through soundcard, and the rest through PortAudio."""
    with room("pulse") as server:
        server.output("pactl", "load-module", "module-null-sink", "sink_name=cable", "norewinds=1")
        (tmp_path / "alsa").write_text('pcm.cable { type pulse device "cable" hint { show on description "cable" } }')
        server.environment["ALSA_CONFIG_PATH"] = f"/usr/share/alsa/alsa.conf:{tmp_path / 'alsa'}"
        call = server.start(*server.live("--call", "--loopback", "--send-device", "cable", "--rate", 48000))
        await_second(call, 1)
        server.start("paplay", "--latency-msec=200", ROOT / "assets/speech/far.flac")
        await_second(call, 6)
        recorders = [listen(server, source, tmp_path / source) for source in ("mic", "cable.monitor")]
        await_second(call, 9)
        for recorder in recorders:
            recorder.terminate()
    mic, out = (np.fromfile(tmp_path / source, np.float32)[:32000] for source in ("mic", "cable.monitor"))
    assert out.any()
    assert ratio_db(mic, out) > 20
