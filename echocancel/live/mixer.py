"""What only Windows' own mixer can do, through `pycaw`. A thread calls `endpoints.soundcard` first, for COM."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any


def peak(device_id: str) -> float:
    """Of what a loudspeaker plays just now, from 0 to 1. It opens no stream, which might wake a Bluetooth headset."""
    with _mixer() as (pycaw, comtypes):
        device, meter = pycaw.AudioUtilities.GetDeviceEnumerator().GetDevice(device_id), pycaw.IAudioMeterInformation
        return float(device.Activate(meter._iid_, comtypes.CLSCTX_ALL, None).QueryInterface(meter).GetPeakValue())


def set_default(device_id: str) -> None:
    with _mixer() as (pycaw, _):
        roles = pycaw.ERole.eConsole, pycaw.ERole.eMultimedia, pycaw.ERole.eCommunications
        pycaw.AudioUtilities.SetDefaultDevice(device_id, roles)


@contextmanager
def _mixer() -> Iterator[tuple[Any, Any]]:
    """Every failure becomes an OSError."""
    pycaw, comtypes = _modules()
    try:
        yield pycaw, comtypes
    except comtypes.COMError as error:
        raise OSError(str(error)) from error


@cache
def _modules() -> tuple[Any, Any]:
    """On a new thread: importing comtypes starts single-threaded COM, and fails where soundcard's kind is running."""
    with ThreadPoolExecutor(1) as thread:
        pycaw, comtypes = thread.map(import_module, ("pycaw.pycaw", "comtypes"))
    return pycaw, comtypes
