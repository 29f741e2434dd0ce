"""Sound cards, through PortAudio."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from ..errors import EchoCancelError
from ..limits import check_rate
from . import portaudio
from .ports import BLOCK_S, Callback, Port

WASAPI = "Windows WASAPI"  # Windows' default host API is MME, which adds about 100 ms

Kind: TypeAlias = Literal["input", "output"]


class Device(NamedTuple):
    number: int
    name: str
    host: str
    rate: int
    channels: dict[Kind, int]
    default_for: list[Kind]


Choice: TypeAlias = int | str | Device | None  # a number, part of a name, one that was found before, or the default


def list_devices() -> list[Device]:
    sd, kinds = portaudio.sounddevice(), ("input", "output")
    wasapi = [host for host in sd.query_hostapis() if host["name"] == WASAPI and host["devices"]]
    defaults = {kind: wasapi[0][f"default_{kind}_device"] if wasapi else sd.default.device[kind] for kind in kinds}
    return [
        Device(
            number,
            info["name"],
            sd.query_hostapis(info["hostapi"])["name"],
            round(info["default_samplerate"]),
            {"input": info["max_input_channels"], "output": info["max_output_channels"]},
            [kind for kind in kinds if defaults[kind] == number],  # type: ignore[misc]
        )
        for number, info in enumerate(sd.query_devices())
    ]


def find_device(choice: Choice, kind: Kind) -> Device:
    """Windows lists each device once for each host API; then WASAPI's is meant."""
    devices, wanted = [device for device in list_devices() if device.channels[kind]], str(choice).casefold()
    defaults = [device for device in devices if kind in device.default_for]
    if choice is None:
        found = defaults
    elif isinstance(choice, Device):
        found = [device for device in devices if (device.name, device.host) == (choice.name, choice.host)][:1]
        choice = choice.name
    elif wanted.isdecimal():
        found = [device for device in devices if str(device.number) == wanted]
    else:
        found = [device for device in devices if wanted in device.name.casefold()]
        found = [device for device in found if wanted == device.name.casefold()] or found
        found = [device for device in found if device.host in {default.host for default in defaults}] or found
    if len(found) > 1:
        listed = ", ".join(f"{device.number} ({device.name})" for device in found)
        raise EchoCancelError(f"{choice!r} matches several {kind} devices: {listed}")
    if not found:
        missing = f"default {kind} device" if choice is None else f"{kind} device {choice!r}"
        raise EchoCancelError(f"there is no {missing}; `echocancel devices` lists them")
    return found[0]


def pinned(choice: Choice, found: Device) -> Choice:
    """What to look for the next time. Numbers change as devices come and go."""
    return None if choice is None else found


def port(device: Device, kind: Kind | Literal["duplex"], channels: int, rate: int | None) -> Port:
    rate = check_rate(device.rate if rate is None else rate, f"the sample rate of {device.name}")
    channels = min(channels, device.channels["input" if kind == "input" else "output"])
    return Port(device.name, rate, channels, partial(_stream, device, kind, channels, rate))


@contextmanager
def _stream(device: Device, kind: str, channels: int, rate: int, callback: Callback) -> Iterator[None]:
    sd = portaudio.sounddevice()
    settings = {"device": device.number, "samplerate": rate, "blocksize": round(BLOCK_S * rate), "latency": "low"}
    if device.host == WASAPI:  # which otherwise takes only the device's own rate and channels
        settings["extra_settings"] = sd.WasapiSettings(auto_convert=True)

    def one_way(block: Any, _frames: int, _times: Any, flags: Any) -> None:
        callback(block, bool(flags))

    def both_ways(mic: Any, block: Any, _frames: int, _times: Any, flags: Any) -> None:
        callback(block, bool(flags), mic)

    try:
        if kind == "duplex":
            stream = sd.Stream(channels=(1, channels), callback=both_ways, **settings)
        else:
            stream = (sd.InputStream if kind == "input" else sd.OutputStream)(
                channels=channels, callback=one_way, **settings
            )
        try:
            stream.start()
            yield
        finally:
            portaudio.close(stream)
    except sd.PortAudioError as error:
        raise EchoCancelError(f"cannot open {device.name} at {rate} Hz: {error.args[0]}") from error
