"""`live --call` on real servers, with paplay and parec as the call app."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile as sf
from helpers import make_call, ratio_db
from rooms import ROOT, await_second, lacks, room, until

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
    for start_s in 3, 7.2:  # by the median, as a busy machine misses cycles
        assert np.median([ratio_db(mic, out, 16000, at_s, at_s + 0.3) for at_s in start_s + 0.3 * np.arange(5)]) > 30
    assert abs(ratio_db(mic, out, 16000, 9.8)) < 2


def test_the_virtual_mic_goes_on_sigterm_and_after_a_crash(server):
    crashed = server.start(*server.live("--call"))
    await_second(crashed, 1)
    assert "is running" in server.run(*server.live("--call"))[0].stderr
    crashed.kill()
    crashed.wait()
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    assert sources(server).count("echocancel_mic") == 1
    assert "echocancel" not in server.output("pactl", "list", "short", "sinks")
    call.terminate()
    call.wait()
    assert ours(server) == []


def sources(server):
    return server.output("pactl", "list", "short", "sources")


def hears_a_voice(server, source, file):
    """Within the next few seconds."""
    recorder = listen(server, source, file)
    until(lambda: np.count_nonzero(np.fromfile(file, np.float32)) > 1600)
    recorder.kill()
    return True


def test_a_virtual_mic_that_vanishes_comes_back_and_never_reaches_the_speaker(server, tmp_path):
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    server.start("paplay", "-d", "air", ROOT / "assets/speech/near.flac")
    recorder, before = listen(server, "speaker.monitor", tmp_path / "speaker"), sources(server)
    server.output("pactl", "unload-module", ours(server)[0].split()[0])
    until(lambda: "echocancel_mic" in sources(server) != before)
    assert hears_a_voice(server, "echocancel_mic", tmp_path / "app")
    until(lambda: len(np.fromfile(tmp_path / "speaker", np.float32)) > 16000)
    recorder.terminate()
    assert not np.fromfile(tmp_path / "speaker", np.float32).any()


@pytest.fixture(scope="module")
def italian(tmp_path_factory):
    """A locale in which pactl translates what it prints. It needs Debian's `locales`."""
    folder = tmp_path_factory.mktemp("locales")
    if subprocess.run(["localedef", "-i", "it_IT", "-f", "UTF-8", folder / "it_IT.UTF-8"]).returncode:
        lacks("locales")
    return {"LOCPATH": str(folder), "LC_ALL": "it_IT.UTF-8"}


def test_what_plays_on_another_speaker_is_heard_in_any_language(server, italian):
    server.environment |= italian
    call = server.start(*server.live("--call"))
    await_second(call, 1)
    server.output("pactl", "load-module", "module-null-sink", "sink_name=television", "norewinds=1")
    server.start("paplay", "-d", "television", ROOT / "assets/speech/far.flac")
    until(lambda: "talking far end" in await_second(call, 0))
    call.terminate()
    assert "television" in call.stderr.read()


def test_a_service_is_the_default_and_opens_the_mic_only_for_an_app(server, tmp_path):
    def mic_is_open():
        mic = next(line.split()[0] for line in sources(server).splitlines() if "\tmic\t" in line)
        streams = [line.split()[1] for line in server.output("pactl", "list", "short", "source-outputs").splitlines()]
        return mic in streams or "echocancel:mic" in server.run("pw-link", "--links")[0].stdout

    server.output("pactl", "load-module", "module-remap-source", "source_name=old", "master=air.monitor")
    server.output("pactl", "set-default-source", "old")
    until(lambda: server.output("pactl", "get-default-source").strip() == "old")
    call = server.start(*server.live("--call", "--on-demand", "--make-default", "--input-device", "mic"))
    until(lambda: "no app is listening" in call.stderr.readline(), 100)
    assert server.output("pactl", "get-default-source").strip() == "echocancel_mic"
    assert not mic_is_open()
    server.start("paplay", "-d", "air", ROOT / "assets/speech/near.flac")
    app = listen(server, "@DEFAULT_SOURCE@", tmp_path / "app")
    until(lambda: np.fromfile(tmp_path / "app", np.float32).any())
    assert mic_is_open()
    app.kill()
    until(lambda: not mic_is_open())
    call.terminate()
    call.wait()
    until(lambda: server.output("pactl", "get-default-source").strip() == "old")


def test_it_stays_up_through_every_kind_of_event():
    with room("pipewire") as server:
        events = sys.executable, ROOT / "benchmarks/events.py", "--events", 5, "--minutes", 0.02
        result = json.loads(server.output(*events))
    assert result["stayed up"]
    assert not result["mic was played"]
    assert len(result["voice back, s"]) == 5


def test_a_mic_that_is_replugged_on_pulseaudio_is_heard_again(tmp_path):
    with room("pulse") as server:
        call = server.start(*server.live("--call"))
        await_second(call, 1)
        (mic,) = (line for line in server.output("pactl", "list", "short", "modules").splitlines() if "=mic " in line)
        server.output("pactl", "unload-module", mic.split()[0])
        until(lambda: "there is no mic" in call.stderr.readline())
        listen(server, "echocancel_mic", tmp_path / "silence")
        until(lambda: len(np.fromfile(tmp_path / "silence", np.float32)) > 3200)
        server.output("pactl", "load-module", "module-remap-source", "source_name=headset", "master=air.monitor")
        server.start("paplay", "-d", "air", ROOT / "assets/speech/near.flac")
        assert hears_a_voice(server, "echocancel_mic", tmp_path / "app")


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
