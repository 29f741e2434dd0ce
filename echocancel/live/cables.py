"""Virtual cables on Windows and macOS: which devices they are, and which of them a call uses.

A cable's two ends can have different names, such as "CABLE Input" and "CABLE Output", and Windows' MME cuts a name at
31 characters. So a cable is known by the part of the name that both ends have.
"""

import re
import sys
from typing import NamedTuple

from ..errors import EchoCancelError
from .devices import Choice, Device, Kind, find_device, list_devices

CABLES = (  # a pattern whose group, if any, tells one cable from another, and the product's name
    (r"cable-([a-d]) |vb-audio cable ([a-d])\b", "VB-Cable"),
    (r"hi-fi cable|vb-audio hi-fi", "Hi-Fi Cable"),
    (r"vb-audio (?:virtual|point)|^vb-cable$", "VB-Cable"),
    (r"line (\d+) \(virtual (?:audio )?cable", "Virtual Audio Cable"),
    (r"blackhole ?(\d+ch)", "BlackHole"),
    (r"soundflower \((\d+ch)", "Soundflower"),
)
# Outputs that play wherever the system's default does, and the usual names of real ones.
AUDIBLE = r"^(default|sysdefault|pulse|pipewire|dmix|system)$|sound mapper|primary sound|speaker|headphone|multi-output"
# Inputs that stand for the system's default, and those that hear what is played.
DEFAULT_INPUTS, MIXES = r"sound mapper|primary sound", r"stereo mix|what u hear"
CUT_NAME_LENGTH = 31
WHAT_TO_INSTALL = {
    "win32": "install VB-Cable, from vb-audio.com/Cable",
    "darwin": "install two: `brew install blackhole-2ch blackhole-16ch`",
}


class CallDevices(NamedTuple):
    mic: Device
    send: Device
    far: Device | None  # None for loopback
    app_mic: str  # the other end of `send`


def cable_named(name: str) -> str:
    """The same for both ends of a cable, and empty for any other device."""
    for pattern, product in CABLES:
        if found := re.search(pattern, name.casefold()):
            return " ".join([product, *filter(None, found.groups())])
    return ""


def choose_devices(mic: Choice, send: Choice, far: Choice, has_loopback: bool, last_mic: str = "") -> CallDevices:
    """What is not named is found. Without `has_loopback` the far end takes a cable too."""
    named_send = None if send is None else find_device(send, "output")
    far_device = None if far is None else find_device(far, "input")
    if far_device is None and not has_loopback:
        far_device = _free_cable("input", named_send)
    send_device = named_send or _free_cable("output", far_device)
    _check_send(send_device)
    mic_device = _real_mic([send_device, far_device], last_mic) if mic is None else find_device(mic, "input")
    for device in filter(None, (mic_device, far_device)):
        if _is_same(_resolved(device), send_device):
            raise EchoCancelError(f"{device.name} would feed the canceller its own output; sending needs its own cable")
    if far_device and _is_same(_resolved(mic_device), far_device):
        raise EchoCancelError(f"{mic_device.name} is the far end, so it cannot be the mic too")
    other_ends = (device.name for device in _preferred("input") if _is_same(device, send_device))
    return CallDevices(mic_device, send_device, far_device, next(other_ends, f"the other end of {send_device.name}"))


def _is_same(one: Device, other: Device) -> bool:
    return (cable_named(one.name) or one.name) == (cable_named(other.name) or other.name)


def _preferred(kind: Kind) -> list[Device]:
    """Those of the default host API, the default first."""
    devices = list_devices()
    hosts = {device.host for device in devices if device.default_for}
    usable = [device for device in devices if device.channels[kind] and (device.host in hosts or not hosts)]
    return sorted(usable, key=lambda device: kind not in device.default_for)


def _resolved(device: Device) -> Device:
    return find_device(None, "input") if re.search(DEFAULT_INPUTS, device.name, re.IGNORECASE) else device


def _free_cable(kind: Kind, taken: Device | None) -> Device:
    """The one with the fewest channels, which suits a Mac's Multi-Output Device."""
    cables = [one for one in _preferred(kind) if cable_named(one.name) and not (taken and _is_same(one, taken))]
    if not cables:
        advice = WHAT_TO_INSTALL.get(sys.platform, "name it with --send-device or --far-device")
        raise EchoCancelError(f"--call needs {'another' if taken else 'a'} virtual cable: {advice}")
    return min(cables, key=lambda device: ("output" in device.default_for and kind == "output", device.channels[kind]))


def _real_mic(avoided: list[Device | None], last_name: str) -> Device:
    """Installing a cable can make it the default. A cable that this call does not use may be wanted, though."""
    for device in sorted(_preferred("input"), key=lambda one: ("input" not in one.default_for, one.name != last_name)):
        is_used = any(other and _is_same(device, other) for other in avoided)
        is_virtual = cable_named(device.name) or re.search(f"{DEFAULT_INPUTS}|{MIXES}", device.name, re.IGNORECASE)
        if not is_used and ("input" in device.default_for or not is_virtual):
            return device
    raise EchoCancelError("there is no mic; `echocancel devices` lists the devices")


def _check_send(send: Device) -> None:
    """Windows lists the default loudspeaker again for each host API, some of which cut its name short."""
    defaults = [device for device in list_devices() if "output" in device.default_for]
    if cable_named(send.name):
        if any(_is_same(default, send) for default in defaults):
            raise EchoCancelError(f"{send.name} is the system's output; choose your loudspeaker in the sound settings")
        return
    cut = len(send.name) >= CUT_NAME_LENGTH
    is_default = any(default.name == send.name or (cut and default.name.startswith(send.name)) for default in defaults)
    if is_default or re.search(AUDIBLE, send.name, re.IGNORECASE):
        raise EchoCancelError(f"{send.name} would play the mic aloud; --send-device must be a virtual cable")
