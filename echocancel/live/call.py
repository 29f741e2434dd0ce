"""Wire the canceller between the system's sound and a call app."""

import re
import sys
from contextlib import AbstractContextManager, nullcontext

from ..errors import EchoCancelError
from .devices import Device, find_device, list_devices, port
from .loopback import loopback_port
from .ports import Wiring

# Outputs that play wherever the system's default does, and the usual names of real ones.
AUDIBLE = r"^(default|sysdefault|pulse|pipewire|dmix|system)$|sound mapper|primary sound|speaker|headphone"
CUT_NAME_LENGTH = 31  # the most of a device's name that Windows' MME keeps


def call_wiring(
    input_device: str | None = None,
    output_device: str | None = None,
    far_device: str | None = None,
    send_device: str | None = None,
    loopback: bool = False,
    rate: int | None = None,
) -> AbstractContextManager[Wiring]:
    if sys.platform == "linux" and not (far_device or send_device or loopback):
        from .virtual_mic import virtual_mic

        return virtual_mic(input_device, output_device, rate)
    if not send_device or bool(far_device) == loopback:
        raise EchoCancelError("give --send-device, a virtual cable, and one of --far-device and --loopback")
    mic, send = find_device(input_device, "input"), find_device(send_device, "output")
    if _is_audible(send):
        raise EchoCancelError(f"{send.name} would play the mic aloud; --send-device must be a virtual cable")
    output = port(send, "output", 2, rate)
    far = port(find_device(far_device, "input"), "input", 2, rate) if far_device else None
    if send.name in (mic.name, far and far.name):
        raise EchoCancelError(f"{send.name} would feed the canceller its own output; sending needs a cable of its own")
    return nullcontext(Wiring(output, port(mic, "input", 1, rate), far or loopback_port(output_device, output.rate)))


def _is_audible(device: Device) -> bool:
    """Windows lists the default loudspeaker again for each host API, some of which cut its name short."""
    defaults = [other.name for other in list_devices() if "output" in other.default_for]
    is_default = any(
        device.name == name or (len(name) >= CUT_NAME_LENGTH and device.name.startswith(name)) for name in defaults
    )
    return is_default or bool(re.search(AUDIBLE, device.name, re.IGNORECASE))
