"""A call on PulseAudio: a stream from the mic, one from a loudspeaker's monitor, and a pipe to the virtual mic."""

from pathlib import Path

from ...errors import EchoCancelError
from ..ports import Wiring
from .pipe import Pipe
from .pulse_stream import pulse_port
from .server import listed, run
from .virtual_mic import LABEL, SOURCE, ServerRig, find, real_devices, runtime_folder


class PulseRig(ServerRig):
    """The virtual mic reads a pipe. The monitor of a sink would do too, but that sink is offered as a loudspeaker."""

    _pipe: Pipe | None = None

    def close(self) -> None:
        super().close()
        self._close_pipe()

    def _close_pipe(self) -> None:
        pipe, self._pipe = self._pipe, None
        if pipe:
            pipe.close()

    def _offer(self) -> None:
        self._close_pipe()
        self._pipe = Pipe(runtime_folder(), self.rate, self._load_module)

    def _load_module(self, pipe: Path) -> None:
        source = f'source_name={SOURCE} file="{pipe}" source_properties=device.description={LABEL}'
        mono = f"format=float32le rate={self.rate} channels=1 channel_map=mono"
        run("pactl", "load-module", "module-pipe-source", f"{source} {mono}")

    def _is_offered(self) -> bool:
        return self._pipe is not None and super()._is_offered()

    def _is_wanted(self) -> bool:
        is_wanted = super()._is_wanted()
        if self._pipe:
            (self._pipe.is_wanted.set if is_wanted else self._pipe.is_wanted.clear)()
        return is_wanted

    def _wiring(self) -> Wiring:
        assert self._pipe
        mic, speaker = self._choose_mic(), self._choose_speaker()
        self.devices |= {"mic": mic, "speaker": speaker}
        far = pulse_port(f"{speaker}.monitor", self.rate, self.far_channels)
        return Wiring(self._pipe.port(SOURCE), pulse_port(mic, self.rate, 1), far)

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
