"""Calls on Linux, where the audio server makes the virtual mic."""

from ..ports import Rig
from .pipewire_rig import PipeWireRig
from .pulse_rig import PulseRig
from .server import is_pipewire


def server_rig(mic: str | None, speaker: str | None, rate: int | None, make_default: bool, on_demand: bool) -> Rig:
    return (PipeWireRig if is_pipewire() else PulseRig)(mic, speaker, rate, make_default, on_demand)
