"""PortAudio's start and end. sounddevice has no public way to steer either, so its private names are used only here."""

import atexit
import gc
import threading
from typing import Any

from ..errors import EchoCancelError

CLOSE_TIMEOUT_S = 2


def sounddevice() -> Any:
    """The import starts PortAudio."""
    try:
        import sounddevice
    except OSError as error:
        raise EchoCancelError(f"{error}; install it (on Debian and Ubuntu, the package is libportaudio2)") from error
    return sounddevice


def rescan() -> None:
    """PortAudio lists the devices only as it starts. Starting again closes every stream, so not while any is open."""
    sd = sounddevice()
    if sd._initialized:  # or else the last start failed
        has_jack = any("JACK" in host["name"] for host in sd.query_hostapis())
        if has_jack or _has_open_streams():  # it aborts the program if JACK's server has died
            return
        sd._terminate()
    try:
        sd._initialize()
    except sd.PortAudioError as error:
        raise EchoCancelError(f"cannot list the devices: {error.args[0]}") from error


def _has_open_streams() -> bool:
    sd = sounddevice()
    kinds = sd.InputStream, sd.OutputStream, sd.RawInputStream, sd.RawOutputStream  # the duplex kinds are of these

    def seems_so() -> bool:
        return any(issubclass(type(thing), kinds) and not thing.closed for thing in gc.get_objects())

    gc.unfreeze()  # frozen objects are not listed
    try:
        if not seems_so():
            return False
        gc.collect()  # a stream that failed to open calls itself open, and only a collection removes it
        return seems_so()
    finally:
        gc.freeze()


def close(stream: Any) -> None:
    """PortAudio can wait for ever on a server that has died, here and again when the program ends."""
    (closing := threading.Thread(target=stream.close, daemon=True)).start()
    closing.join(CLOSE_TIMEOUT_S)
    if closing.is_alive():
        atexit.unregister(sounddevice()._exit_handler)
