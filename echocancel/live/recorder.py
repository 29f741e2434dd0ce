"""Write a session while it happens, so that it is valid at every moment."""

import logging
import queue
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import EchoCancelError
from ..io.audiofile import append_audio, start_audio
from ..io.output import new_folder
from ..io.session import describe_session
from ..samples import Floats
from .callback import JOURNAL_FAR, JOURNAL_MIC, JOURNAL_OUT

WRITE_EVERY_S = 0.25  # about what a crash loses
QUEUE_S = 60  # that the disk may fall behind


class Recorder:
    """Takes the journal's entries. Trouble with the disk ends the recording, and nothing else."""

    def __init__(self, folder: Path, rate: int, far_channels: int, latency: int, settings: Mapping[str, Any]) -> None:
        with new_folder(folder) as draft:
            for name, channels in ("mic", 1), ("out", 1), ("far", far_channels):
                start_audio(draft / f"{name}.wav", rate, channels)
            describe_session(draft, rate, settings, None)
        self.stopped_early = False
        self._folder, self._rate, self._latency_to_skip = folder.absolute(), rate, latency
        self._gathered: list[Floats] = []
        self._queue: queue.Queue[dict[str, Floats] | None] = queue.Queue(round(QUEUE_S / WRITE_EVERY_S))
        self._thread = threading.Thread(target=self._write, name="echocancel recorder", daemon=True)
        self._thread.start()

    def add(self, entries: Floats) -> None:
        self._gathered.append(entries)
        if sum(map(len, self._gathered)) >= WRITE_EVERY_S * self._rate:
            self._hand_over()

    def close(self, last_out: Floats) -> None:
        """`last_out` is what was still inside the canceller."""
        self._hand_over()
        self._queue.put({"out": last_out[self._latency_to_skip :]})
        self._queue.put(None)
        self._thread.join()

    def _hand_over(self) -> None:
        gathered, self._gathered = self._gathered, []
        if gathered and not self.stopped_early:
            entries = np.concatenate(gathered)
            out = entries[self._latency_to_skip :, JOURNAL_OUT]
            parts = {"mic": entries[:, JOURNAL_MIC], "far": entries[:, JOURNAL_FAR:], "out": out}
            self._latency_to_skip = max(self._latency_to_skip - len(entries), 0)
            try:
                self._queue.put_nowait(parts)
            except queue.Full:
                self._give_up("the disk is too slow")

    def _write(self) -> None:
        while (parts := self._queue.get()) is not None:
            try:
                for name, audio in parts.items() if not self.stopped_early else ():
                    append_audio(self._folder / f"{name}.wav", audio)
            except EchoCancelError as error:
                self._give_up(str(error))

    def _give_up(self, cause: str) -> None:
        self.stopped_early = True
        logging.getLogger("echocancel").warning("the recording has stopped, but cancelling goes on: %s", cause)
