"""The far end by loopback. PortAudio's releases have none for WASAPI."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..errors import EchoCancelError
from .endpoints import soundcard
from .ports import BLOCK_S, Callback, Port

CLOSE_TIMEOUT_S = 1  # the reading thread may be blocked on a device that has gone
BUFFER_S = 0.1  # Windows' is emptied as soon as it has anything, so a long one adds no latency and loses nothing
FAULTS = AssertionError, RuntimeError  # the first is for a format that the package does not know


def loopback_port(speaker_name: str | None, rate: int) -> Port:
    """`speaker_name` is PortAudio's, which may be cut short."""
    cards = soundcard()
    try:
        speakers = [cards.default_speaker()] if speaker_name is None else cards.all_speakers()
        named = [one for one in speakers if (speaker_name or "").casefold() in one.name.casefold()]
        if not (speaker := min(named, key=lambda one: len(one.name), default=None)):
            raise EchoCancelError(f"there is no loudspeaker {speaker_name!r}")
        monitors = [mic for mic in cards.all_microphones(include_loopback=True) if mic.isloopback]
        if not (monitor := next((mic for mic in monitors if mic.id in (speaker.id, f"{speaker.id}.monitor")), None)):
            raise EchoCancelError(f"{speaker.name} has no loopback")
        channels = min(monitor.channels, 2)
    except FAULTS as error:
        raise EchoCancelError(f"cannot take the loopback of {speaker_name or 'the loudspeaker'}: {error!r}") from error
    return Port(speaker.name, rate, channels, partial(_stream, monitor, rate, channels))


@contextmanager
def _stream(monitor: Any, rate: int, channels: int, callback: Callback) -> Iterator[None]:
    stop, has_opened, errors = threading.Event(), threading.Event(), list[Exception]()
    buffer_s = BUFFER_S if sys.platform == "win32" else BLOCK_S
    warnings.filterwarnings("ignore", "data discontinuity")  # it comes after every silence

    def read() -> None:
        try:
            soundcard()
            with monitor.recorder(rate, channels, round(buffer_s * rate)) as recorder:
                has_opened.set()
                while not stop.is_set():
                    callback(np.ascontiguousarray(recorder.record(None), np.float32), False)
        except FAULTS as error:  # once it is open, the keeper notices that it has stopped
            errors.append(error)
        finally:
            has_opened.set()

    (thread := threading.Thread(target=read, daemon=True)).start()
    try:
        has_opened.wait(CLOSE_TIMEOUT_S)
        if errors:
            raise EchoCancelError(f"cannot open the loopback of {monitor.name}: {errors[0]!r}")
        yield
    finally:
        stop.set()
        thread.join(CLOSE_TIMEOUT_S)
