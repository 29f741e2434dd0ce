"""A call on PulseAudio: a stream from the mic, one from a loudspeaker's monitor, and one into the virtual mic."""

from ...errors import EchoCancelError
from ..ports import Wiring
from .pulse_stream import pulse_port
from .server import listed, run
from .virtual_mic import LABEL, SINK, SOURCE, ServerRig, find, real_devices


class PulseRig(ServerRig):
    """PulseAudio has no source that can be written to, so the virtual mic is the monitor of a sink."""

    def _offer(self) -> None:
        mono, default = (
            f"format=float32le rate={self.rate} channels=1 channel_map=mono",
            run("pactl", "get-default-sink"),
        )
        sink = f"sink_name={SINK} {mono} norewinds=1 sink_properties='device.description={SINK} device.class=filter'"
        source = f"source_name={SOURCE} master={SINK}.monitor {mono} source_properties=device.description={LABEL}"
        run("pactl", "load-module", "module-null-sink", sink)
        run("pactl", "load-module", "module-remap-source", source)
        if run("pactl", "get-default-sink") == SINK and default in real_devices("sink"):  # some desktops switch to it
            run("pactl", "set-default-sink", default)

    def _wiring(self) -> Wiring:
        mic, speaker = self._choose_mic(), self._choose_speaker()
        self.devices |= {"mic": mic, "speaker": speaker}
        far = pulse_port(f"{speaker}.monitor", self.rate, self.far_channels, plays=False)
        return Wiring(pulse_port(SINK, self.rate, 1, plays=True), pulse_port(mic, self.rate, 1, plays=False), far)

    def _follow(self) -> bool:
        return (self._choose_mic(), self._choose_speaker()) == (self.devices["mic"], self.devices["speaker"])

    def _choose_speaker(self) -> str:
        """Where the newest stream plays, or else the default. A sink whose sound becomes a mic is no loudspeaker."""
        sinks = real_devices("sink")
        if self._named_speaker:
            return find("sink", self._named_speaker, sinks)
        modules = " ".join(f"{row[2]} " for row in listed("modules") if len(row) > 2)
        default = run("pactl", "get-default-sink")
        speakers = [name for name in sinks if name == default or f"master={name}.monitor " not in modules]
        names = {row[0]: row[1] for row in listed("sinks")}
        blocks = run("pactl", "list", "sink-inputs").split("Sink Input #")[1:]
        playing = [names.get(block.partition("Sink: ")[2].split()[0]) for block in blocks if "Corked: no" in block]
        for name in *reversed(playing), default, *speakers:
            if name and name in speakers:
                return name
        raise EchoCancelError("there is no loudspeaker")
