"""Rigs on PortAudio, and the one that plays through a loudspeaker itself."""

from abc import abstractmethod

from .defaults import DefaultsWatch
from .devices import Choice, find_device, pinned, port
from .portaudio import rescan
from .ports import Rig, Wiring


class PortAudioRig(Rig):
    def __init__(self, follows_defaults: bool, rate: int | None) -> None:
        self._watch, self._given_rate, self._has_wired = DefaultsWatch(follows_defaults), rate, False
        self._first = self._choose(rate)
        self.rate = self._first.output.rate

    @abstractmethod
    def _choose(self, output_rate: int | None) -> Wiring: ...

    def wire(self) -> Wiring:
        if not self._has_wired:
            self._has_wired = True
            return self._first
        rescan()
        return self._choose(self.rate)

    def keep_up(self) -> bool:
        return not self._watch.has_changed()

    def close(self) -> None:
        """The system is as it was."""


class SpeakerRig(PortAudioRig):
    is_call = False

    def __init__(self, input_device: Choice, output_device: Choice, rate: int | None, far_channels: int) -> None:
        self._mic, self._speaker, self.far_channels = input_device, output_device, far_channels
        super().__init__(None in (input_device, output_device), rate)

    def _choose(self, output_rate: int | None) -> Wiring:
        """One device is one duplex stream, except through ALSA, whose input never catches up after a stall."""
        mic, speaker = find_device(self._mic, "input"), find_device(self._speaker, "output")
        self._mic, self._speaker = pinned(self._mic, mic), pinned(self._speaker, speaker)
        self.devices = {"mic": mic.name, "speaker": speaker.name}
        if mic == speaker and mic.host != "ALSA":
            return Wiring(port(speaker, "duplex", 2, output_rate), None)
        return Wiring(port(speaker, "output", 2, output_rate), port(mic, "input", 1, self._given_rate))
