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
from .endpoints import FAULTS, soundcard
from .ports import BLOCK_S, Callback, Port

CLOSE_TIMEOUT_S = 1  # the reading thread may be blocked on a device that has gone
BUFFER_S = 0.1  # Windows' is emptied as soon as it has anything, so a long one adds no latency and loses nothing


class Loopback:
    """Of one loudspeaker at a time. It can move to another while the call's other streams go on."""

    def __init__(self, speaker_name: str | None) -> None:
        """`speaker_name` is PortAudio's, which may be cut short."""
        cards = soundcard()
        try:
            speakers = [cards.default_speaker()] if speaker_name is None else cards.all_speakers()
            named = [one for one in speakers if (speaker_name or "").casefold() in one.name.casefold()]
            if not (speaker := min(named, key=lambda one: len(one.name), default=None)):
                raise EchoCancelError(f"there is no loudspeaker {speaker_name!r}")
            self._name, self._channels = speaker.name, min(_monitor(speaker).channels, 2)
        except FAULTS as error:
            message = f"cannot take the loopback of {speaker_name or 'the loudspeaker'}: {error!r}"
            raise EchoCancelError(message) from error
        self.speaker = self._first = speaker
        self._failed_ids: set[str] = set()

    def port(self, rate: int) -> Port:
        return Port(self._name, rate, self._channels, partial(self._stream, rate))

    def move_to(self, speaker: Any) -> None:
        """If that one fails, it goes back to the first, and does not try it again."""
        if speaker.id not in self._failed_ids:
            self.speaker = speaker

    @contextmanager
    def _stream(self, rate: int, callback: Callback) -> Iterator[None]:
        stop, has_opened, errors = threading.Event(), threading.Event(), list[Exception]()
        buffer_s = BUFFER_S if sys.platform == "win32" else BLOCK_S
        warnings.filterwarnings("ignore", "data discontinuity")  # it comes after every silence

        def read(speaker: Any) -> None:
            monitor = _monitor(speaker)
            with monitor.recorder(rate, min(monitor.channels, 2), round(buffer_s * rate)) as recorder:
                has_opened.set()
                while not stop.is_set() and self.speaker is speaker:
                    callback(np.ascontiguousarray(recorder.record(None), np.float32), False)

        def keep_reading() -> None:
            while not (stop.is_set() or errors):
                try:
                    read(speaker := self.speaker)
                except FAULTS as error:
                    if speaker.id == self._first.id:  # once it is open, the keeper notices that it has stopped
                        errors.append(error)
                    self._failed_ids.add(speaker.id)
                    self.speaker = self._first
            has_opened.set()

        (thread := threading.Thread(target=keep_reading, daemon=True)).start()
        try:
            has_opened.wait(CLOSE_TIMEOUT_S)
            if errors:
                raise EchoCancelError(f"cannot open the loopback of {self._name}: {errors[0]!r}")
            yield
        finally:
            stop.set()
            thread.join(CLOSE_TIMEOUT_S)


def _monitor(speaker: Any) -> Any:
    for mic in soundcard().all_microphones(include_loopback=True):
        if mic.isloopback and mic.id in (speaker.id, f"{speaker.id}.monitor"):
            return mic
    raise RuntimeError("it has none")
