"""Windows and macOS, on a stand-in for PortAudio. Names and channels are as those systems list them."""

import re
import sys
import threading
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import numpy as np
import pytest
from rooms import until

from echocancel import EchoCancelError, LiveCanceller
from echocancel.live import cables, call, defaults, endpoints, loopback, mixer, playing, portaudio
from echocancel.live.call import CallOptions, call_rig
from echocancel.live.ports import APP_MIC

MME, WASAPI = "MME", "Windows WASAPI"
MIC, SPEAKER = "Microphone Array (Realtek(R) Audio)", "Speakers (Realtek(R) Audio)"
CABLE_OUT, CABLE_IN = "CABLE Output (VB-Audio Virtual Cable)", "CABLE Input (VB-Audio Virtual Cable)"
ODD_CABLE_IN, HEADSET = "Speakers (VB-Audio Virtual Cable)", "Headset (AirPods Pro Hands-Free)"
TV, ODD_HEADSET = "LG TV (NVIDIA High Definition Audio)", "Headset (of a format that soundcard refuses)"
MAC_MIC, MAC_SPEAKER = "MacBook Pro Microphone", "MacBook Pro Speakers"


def windows(inputs=(MIC, CABLE_OUT), outputs=(SPEAKER, "CABLE In 16ch (VB-Audio Virtual Cable)", CABLE_IN)):
    """The first of each kind is the default. A row is a name, a host API, and the inputs and outputs."""
    rows = [(name, 2, 0) for name in inputs] + [(name, 0, 16 if "16ch" in name else 2) for name in outputs]
    mappers = [("Microsoft Sound Mapper - Input", MME, 2, 0), ("Microsoft Sound Mapper - Output", MME, 0, 2)]
    return [(name[:31], MME, *rest) for name, *rest in rows] + mappers + [(name, WASAPI, *rest) for name, *rest in rows]


def mac(*names):
    channels = {MAC_MIC: (1, 0), "BlackHole 2ch": (2, 2), "BlackHole 16ch": (16, 16), "ZoomAudioDevice": (2, 2)}
    return [(name, "Core Audio", *channels.get(name, (0, 2))) for name in names]


class Stream:
    closed = True

    def __init__(self, device, blocksize, channels, callback, **settings):
        system = self._system
        if system.listed[device] not in system.present:
            raise system.PortAudioError("Invalid device")
        self.closed, self.row, self.settings = False, system.listed[device], settings
        self._run = lambda: callback(np.full((blocksize, channels), 0.01, np.float32), blocksize, None, 0)
        system.streams.append(self)

    def start(self):
        threading.Thread(target=self._play, daemon=True).start()

    def _play(self):
        while not self.closed and self.row in self._system.present:
            self._run()
            time.sleep(0.01)

    def close(self):
        self.closed = True


class Endpoint:
    """A loopback gives its loudspeaker's peak as every sample."""

    def __init__(self, system, name, isloopback):
        self._system, self.name, self.id, self.isloopback, self.channels = system, name, name, isloopback, 2

    def recorder(self, *_):
        assert self.name != ODD_HEADSET
        return nullcontext(self)

    def record(self, _):
        time.sleep(0.005)
        return np.full((240, 2), self._system.peaks.get(self.id, 0))


class System:
    """As in PortAudio, the list is that of the last start."""

    PortAudioError, RawInputStream, RawOutputStream, WasapiSettings = OSError, Stream, Stream, dict

    def __init__(self, rows):
        self.present, self.streams, self.mic_ids, self.peaks = rows, [], [], {}
        self.InputStream = self.OutputStream = type("Stream", (Stream,), {"_system": self})
        self._initialize()

    def _terminate(self):
        assert all(stream.closed for stream in self.streams)
        self._initialized = 0

    def _initialize(self):
        self.listed, self._initialized = list(self.present), 1
        self.default = SimpleNamespace(device=self._defaults(self.listed[0][1]))

    def _defaults(self, host):
        numbers = [number for number, row in enumerate(self.listed) if row[1] == host]
        return {kind: next((n for n in numbers if self.listed[n][i]), -1) for kind, i in (("input", 2), ("output", 3))}

    def query_hostapis(self, number=None):
        hosts = [
            {"name": host, "devices": [0]} | {f"default_{kind}_device": n for kind, n in self._defaults(host).items()}
            for host in dict.fromkeys(row[1] for row in self.listed)
        ]
        return hosts if number is None else hosts[number]

    def query_devices(self):
        hosts, keys = list(dict.fromkeys(row[1] for row in self.listed)), ("max_input_channels", "max_output_channels")
        return [
            {"name": name, "hostapi": hosts.index(host), "default_samplerate": 44100 if host == MME else 48000}
            | dict(zip(keys, channels, strict=True))
            for name, host, *channels in self.listed
        ]

    def all_microphones(self, include_loopback=False):
        """This and the rest are soundcard's."""
        rows = [row for row in self.present if row[1] != MME and (row[2] or include_loopback)]
        return [Endpoint(self, row[0], not row[2]) for row in rows]

    def all_speakers(self):
        return [one for one in self.all_microphones(True) if one.isloopback]

    def default_speaker(self):
        return self.all_speakers()[0]

    def default_microphone(self):
        if not self.all_microphones():
            raise RuntimeError
        return self.get_microphone(self.mic_ids[-1]) if self.mic_ids else self.all_microphones()[0]

    def get_microphone(self, name):
        return next(one for one in self.all_microphones() if one.name == name)


@pytest.fixture
def desktop(monkeypatch):
    def install(rows):
        system, platform = System(rows), "darwin" if rows[0][1] == "Core Audio" else "win32"
        monkeypatch.setattr(portaudio, "sounddevice", lambda: system)
        monkeypatch.setitem(sys.modules, "soundcard", system)
        monkeypatch.setattr(defaults, "_set_default_mic", system.mic_ids.append)
        monkeypatch.setattr(mixer, "peak", lambda device_id: system.peaks.get(device_id, 0))
        for module in call, defaults, loopback, cables:
            monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))
        return system

    return install


@pytest.mark.parametrize(
    ("rows", "options", "mic", "send", "speaker", "app_mic"),
    [
        (windows(), {}, MIC, CABLE_IN, SPEAKER, CABLE_OUT),
        (windows(), {"send_device": "cable input", "loopback": True}, MIC, CABLE_IN, SPEAKER, CABLE_OUT),
        (windows(inputs=(CABLE_OUT, "Stereo Mix (Realtek)", MIC)), {}, MIC, CABLE_IN, SPEAKER, CABLE_OUT),
        (windows(outputs=(SPEAKER, ODD_CABLE_IN)), {}, MIC, ODD_CABLE_IN, SPEAKER, CABLE_OUT),
        (windows(outputs=(SPEAKER, ODD_CABLE_IN)), {"send_device": "vb-audio"}, MIC, ODD_CABLE_IN, SPEAKER, CABLE_OUT),
        (windows(outputs=(SPEAKER, HEADSET, CABLE_IN)), {"output_device": "3"}, MIC, CABLE_IN, HEADSET, CABLE_OUT),
        (windows(outputs=(SPEAKER, HEADSET, CABLE_IN)), {"output_device": "airp"}, MIC, CABLE_IN, HEADSET, CABLE_OUT),
        (
            mac("Multi-Output Device", MAC_MIC, "ZoomAudioDevice", "BlackHole 16ch", "BlackHole 2ch"),
            {},
            MAC_MIC,
            "BlackHole 16ch",
            "BlackHole 2ch",
            "BlackHole 16ch",
        ),
        (
            mac(MAC_SPEAKER, "BlackHole 2ch", MAC_MIC, "BlackHole 16ch"),
            {},
            MAC_MIC,
            "BlackHole 16ch",
            "BlackHole 2ch",
            "BlackHole 16ch",
        ),
    ],
)
def test_a_call_finds_its_devices(desktop, rows, options, mic, send, speaker, app_mic):
    desktop(rows)
    rig = call_rig(CallOptions(**options))
    assert rig.devices == {"mic": mic, "speaker": speaker, APP_MIC: app_mic}
    assert (rig.wire().output.name, rig.rate) == (send, 48000)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (windows(inputs=[MIC], outputs=[SPEAKER]), {}, "install VB-Cable"),
        (mac(MAC_SPEAKER, MAC_MIC, "BlackHole 2ch"), {}, "another virtual cable: install two"),
        (windows(outputs=(CABLE_IN, SPEAKER)), {}, "choose your loudspeaker"),
        (windows(), {"send_device": "realtek"}, "would play the mic aloud"),
        (windows(), {"send_device": "mapper"}, "would play the mic aloud"),
        (windows(), {"input_device": "CABLE Output"}, "its own output"),
        (windows(), {"input_device": "1"}, "its own output"),
        (windows(inputs=(CABLE_OUT, MIC)), {"input_device": "mapper"}, "its own output"),
        (windows(), {"far_device": "CABLE Output", "send_device": "CABLE Input"}, "its own output"),
        (windows(inputs=[CABLE_OUT]), {}, "there is no mic"),
        (mac(MAC_SPEAKER, "BlackHole 2ch", "BlackHole 16ch"), {"input_device": "2ch"}, "cannot be the mic too"),
    ],
)
def test_a_call_that_would_hear_itself_or_lacks_a_cable_is_refused(desktop, rows, options, cause):
    desktop(rows)
    with pytest.raises(EchoCancelError, match=re.escape(cause)):
        call_rig(CallOptions(**options))


@pytest.mark.parametrize("inputs", [(MIC, CABLE_OUT), (CABLE_OUT, MIC)])  # the second is left by a killed run
def test_the_default_mic_is_the_cable_only_while_the_call_runs(desktop, inputs):
    system = desktop(windows(inputs))
    rig = call_rig(CallOptions(make_default=True))
    assert system.mic_ids == []
    rig.wire()
    assert system.mic_ids == [CABLE_OUT]
    rig.close()
    assert system.mic_ids == [CABLE_OUT, MIC]


@pytest.mark.parametrize(
    ("options", "peaks", "heard"),
    [
        ({}, {TV: 0.25, HEADSET: 0.125}, TV),
        ({}, {SPEAKER: 0.125, TV: 0.25}, SPEAKER),
        ({}, {CABLE_IN: 0.25, ODD_CABLE_IN: 0.25}, SPEAKER),
        ({}, {ODD_HEADSET: 0.25}, SPEAKER),
        ({"send_device": "LG TV"}, {TV: 0.25}, SPEAKER),
        ({"output_device": "realtek"}, {TV: 0.25}, SPEAKER),
    ],
)
def test_on_windows_the_far_end_moves_to_the_loudspeaker_that_plays(desktop, monkeypatch, options, peaks, heard):
    system, samples = desktop(windows(outputs=(SPEAKER, TV, HEADSET, ODD_HEADSET, CABLE_IN, ODD_CABLE_IN))), []
    monkeypatch.setattr(playing, "MOVE_S", 0)
    rig, system.peaks = call_rig(CallOptions(**options)), peaks
    with rig.wire().far.open(lambda block, _: samples.append(block[0, 0])):
        for _ in range(2):
            assert rig.keep_up()  # with no new streams
            samples.clear()
            until(lambda: len(samples) > 2)
    assert (rig.devices["speaker"], samples[-1]) == (heard, peaks.get(heard, 0))


def test_a_click_on_another_loudspeaker_does_not_draw_the_far_end_away(desktop):
    system, watch = desktop(windows(outputs=(SPEAKER, TV))), playing.SpeakerWatch()
    system.peaks = {TV: 0.25}
    assert watch.better_than(system.default_speaker(), CABLE_IN) is None


def test_pycaw_is_not_imported_on_a_thread_that_may_have_com(monkeypatch):
    monkeypatch.setattr(mixer, "import_module", lambda _: threading.current_thread())
    assert threading.current_thread() not in mixer._modules.__wrapped__()


def test_com_is_started_once_on_each_thread(monkeypatch):
    threads = []
    ole32 = SimpleNamespace(CoInitializeEx=lambda *_: threads.append(threading.current_thread().name))
    monkeypatch.setitem(sys.modules, "soundcard", SimpleNamespace())
    monkeypatch.setattr(endpoints, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(endpoints, "ctypes", SimpleNamespace(windll=SimpleNamespace(ole32=ole32)))
    for name in "ab":
        (thread := threading.Thread(target=lambda: [endpoints.soundcard() for _ in "12"], name=name)).start()
        thread.join()
    assert threads == ["a", "b"]


def test_a_live_canceller_follows_the_default_mic_and_waits_for_one_that_is_gone(desktop):
    system = desktop(windows())
    with suppress(EchoCancelError), LiveCanceller(patience_s=1) as live:
        assert {stream.row[1] for stream in system.streams} == {WASAPI}
        assert system.streams[0].settings["extra_settings"] == {"auto_convert": True}
        for mics in (HEADSET, MIC), (MIC,):
            system.present = windows(inputs=mics)
            until(lambda mics=mics: live.status.devices["mic"] == mics[0] and not live.status.trouble)
            assert len(live.read(1600)) == 1600
        system.present = windows(inputs=())
        sum(map(len, live))
    with pytest.raises(EchoCancelError, match="is not back after 1 s"):
        live.engine.check()
