"""Wire the canceller between the system's sound and a call app."""

import sys
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..errors import EchoCancelError
from .cables import choose_devices
from .defaults import as_default_mic
from .devices import Choice, find_device, pinned, port
from .endpoints import FAULTS
from .loopback import Loopback
from .playing import SpeakerWatch
from .ports import APP_MIC, Rig, Wiring
from .speaker import PortAudioRig


class CallOptions(NamedTuple):
    input_device: str | None = None
    output_device: str | None = None
    far_device: str | None = None
    send_device: str | None = None
    loopback: bool = False
    rate: int | None = None
    make_default: bool = False
    on_demand: bool = False


def call_rig(options: CallOptions) -> Rig:
    if options.far_device and options.loopback:
        raise EchoCancelError("the far end comes from --far-device or from --loopback, not from both")
    if sys.platform != "linux" or options.far_device or options.send_device or options.loopback:
        return CableRig(options)
    from .linux import server_rig

    return server_rig(
        options.input_device, options.output_device, options.rate, options.make_default, options.on_demand
    )


class CableRig(PortAudioRig):
    """The cable stays when the streams close, and gives the app silence."""

    is_call, far_channels = True, 2

    def __init__(self, options: CallOptions) -> None:
        self._mic: Choice = options.input_device
        self._send: Choice = options.send_device
        self._far: Choice = options.far_device
        self._speaker, self._makes_default, self._default = options.output_device, options.make_default, ExitStack()
        self._last_mic = self._send_name = ""
        self._speaker_watch = SpeakerWatch() if sys.platform == "win32" and not self._speaker else None
        self._has_loopback = options.loopback or sys.platform != "darwin"
        self._loopback: Loopback | None = None
        if self._speaker and self._speaker.isdecimal():
            self._speaker = find_device(self._speaker, "output").name
        super().__init__(not (options.input_device and (options.output_device or options.far_device)), options.rate)

    def _choose(self, output_rate: int | None) -> Wiring:
        mic, send, far, app_mic = choose_devices(self._mic, self._send, self._far, self._has_loopback, self._last_mic)
        self._mic, self._send, self._far, self._last_mic = pinned(self._mic, mic), send, far, mic.name
        output = port(send, "output", 2, output_rate)
        if far:
            self._loopback, far_port = None, port(far, "input", 2, self._given_rate)
        else:
            self._loopback, self._send_name = Loopback(self._speaker), send.name
            far_port = self._loopback.port(output.rate)
        self.devices = {"mic": mic.name, "speaker": far_port.name, APP_MIC: app_mic}
        return Wiring(output, port(mic, "input", 1, self._given_rate), far_port)

    def wire(self) -> Wiring:
        wiring = super().wire()
        if self._makes_default:
            self._makes_default = False
            self._default.enter_context(as_default_mic(self.devices[APP_MIC], self.devices["mic"]))
        return wiring

    def keep_up(self) -> bool:
        if self._loopback and self._speaker_watch:
            if speaker := self._speaker_watch.better_than(self._loopback.speaker, self._send_name):
                self._loopback.move_to(speaker)
            with suppress(*FAULTS):  # a device that has gone has no name
                self.devices = self.devices | {"speaker": self._loopback.speaker.name}
        return super().keep_up()

    def close(self) -> None:
        self._default.close()
