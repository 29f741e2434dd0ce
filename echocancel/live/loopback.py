"""The far end by loopback, through the optional `soundcard` package. PortAudio's releases have no WASAPI loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from ..errors import EchoCancelError
from .ports import BLOCK_S, Callback, Port

CLOSE_TIMEOUT_S = 1  # the reading thread may be blocked on a device that has gone


def loopback_port(speaker_name: str | None, rate: int) -> Port:
    try:
        import soundcard
    except ImportError:
        raise EchoCancelError("--loopback needs the soundcard package: install echocancel's `loopback` extra") from None
    try:
        speaker = soundcard.get_speaker(speaker_name) if speaker_name else soundcard.default_speaker()
    except IndexError as error:
        raise EchoCancelError(f"there is no loudspeaker {speaker_name!r}") from error
    monitors = [mic for mic in soundcard.all_microphones(include_loopback=True) if mic.isloopback]
    monitor = next((mic for mic in monitors if mic.id in (speaker.id, f"{speaker.id}.monitor")), None)
    if monitor is None:
        raise EchoCancelError(f"{speaker.name} has no loopback")
    frames, channels = round(BLOCK_S * rate), min(monitor.channels, 2)

    @contextmanager
    def stream(callback: Callback) -> Iterator[None]:
        stop = threading.Event()

        def read() -> None:
            # The engine reports a stream that has gone silent.
            with suppress(RuntimeError), monitor.recorder(rate, channels, frames) as recorder:
                while not stop.is_set():
                    callback(np.ascontiguousarray(recorder.record(None), np.float32), False)

        (thread := threading.Thread(target=read, daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join(CLOSE_TIMEOUT_S)

    return Port(f"the loopback of {speaker.name}", rate, channels, stream)
