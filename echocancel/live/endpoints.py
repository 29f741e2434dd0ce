"""The system's own view of its devices, through `soundcard`. PortAudio has no loopback, and no fresh defaults."""

import ctypes
import sys
import threading
from typing import Any

from ..errors import EchoCancelError

COM_MULTITHREADED = 0
FAULTS = AssertionError, RuntimeError  # soundcard's; the first is for a format that it does not know
_thread = threading.local()


def soundcard() -> Any:
    """Ready for use on this thread. On Windows it uses COM, which it starts only on the thread that imports it."""
    try:
        import soundcard
    except ImportError:
        raise EchoCancelError("--loopback needs the soundcard package: install echocancel's `loopback` extra") from None
    if sys.platform == "win32" and not hasattr(_thread, "has_com"):
        ctypes.windll.ole32.CoInitializeEx(None, COM_MULTITHREADED)  # which leaves a thread that has COM as it is
        _thread.has_com = True
    return soundcard
