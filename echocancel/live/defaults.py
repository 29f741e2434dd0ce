"""The default devices on Windows and macOS: notice a change, and make a mic the default."""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import EchoCancelError
from . import mixer
from .endpoints import soundcard

POLL_S = 0.3
# From Core Audio's AudioHardware.h: the system's object, and the address of its default input.
SYSTEM_OBJECT, DEFAULT_INPUT = 1, (int.from_bytes(b"dIn "), int.from_bytes(b"glob"), 0)


class DefaultsWatch:
    """On Linux there is nothing to watch, as the audio server moves PortAudio's default streams by itself."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_on = is_wanted and sys.platform in ("win32", "darwin")
        self._polled_s, self._defaults = time.monotonic(), _defaults() if self._is_on else None

    def has_changed(self) -> bool:
        if not self._is_on or time.monotonic() < self._polled_s + POLL_S:
            return False
        self._polled_s, last, self._defaults = time.monotonic(), self._defaults, _defaults()
        return self._defaults != last


def _defaults() -> tuple[Any, Any] | None:
    try:
        return soundcard().default_microphone().id, soundcard().default_speaker().id
    except RuntimeError:  # there is none
        return None


@contextmanager
def as_default_mic(name: str, real_name: str) -> Iterator[None]:
    """The old default comes back afterwards, unless the user has chosen another meanwhile.

    If it is the default already, as after a run that was killed, the real mic takes the old one's place.
    """
    cards = soundcard()
    try:
        old, new = cards.default_microphone().id, cards.get_microphone(name).id
        old = cards.get_microphone(real_name).id if old == new else old
        _set_default_mic(new)
    except (IndexError, OSError, RuntimeError) as error:
        raise EchoCancelError(f"cannot make {name} the default mic: {error}") from error
    try:
        yield
    finally:
        with suppress(OSError, RuntimeError):  # the old one may have been unplugged
            if soundcard().default_microphone().id == new:
                _set_default_mic(old)


def _set_default_mic(device_id: Any) -> None:
    if sys.platform == "win32":
        mixer.set_default(device_id)
    elif sys.platform == "darwin":
        core_audio = ctypes.CDLL("/System/Library/Frameworks/CoreAudio.framework/CoreAudio")
        address, value = (ctypes.c_uint32 * 3)(*DEFAULT_INPUT), ctypes.c_uint32(device_id)
        if status := core_audio.AudioObjectSetPropertyData(SYSTEM_OBJECT, address, 0, None, 4, ctypes.byref(value)):
            raise OSError(f"Core Audio's status is {status}")
    else:
        raise OSError("on Linux that works only with echocancel's own virtual mic")
