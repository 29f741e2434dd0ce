"""A named pipe that the server reads as a mic. The server takes what comes when it comes, so the clock is ours."""

import fcntl
import os
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...errors import EchoCancelError
from ..ports import BLOCK_S, Callback, Port

MAX_LATE_S = 0.05  # is caught up; after a longer stall the time is skipped, or the app would keep it as latency
MAX_UNREAD_BLOCKS = 6  # more than a catching up leaves, so the server is not reading, and they are stale


class Pipe:
    """It gives silence while its port is closed, and nothing while `is_wanted` is clear."""

    def __init__(self, parent: str, rate: int, have_made: Callable[[Path], object]) -> None:
        """`have_made` gets the server to make the pipe at that path. PulseAudio refuses one that is there already."""
        with ExitStack() as stack:
            try:
                path = Path(stack.enter_context(TemporaryDirectory(prefix="echocancel-", dir=parent)), "mic")
                have_made(path)
                self._file = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a reader too, it outlives the server
            except OSError as error:
                raise EchoCancelError(f"cannot share a pipe with the audio server: {error}") from error
            self._folder, self._rate = stack.pop_all(), rate
        self._callback: Callback | None = None
        self._in_callback, self.is_wanted, self._is_closed = threading.Lock(), threading.Event(), False
        self._thread = threading.Thread(target=self._keep_writing, name="echocancel mic", daemon=True)
        self._thread.start()

    def port(self, name: str) -> Port:
        return Port(name, self._rate, 1, self._filled_by)

    def close(self) -> None:
        self._is_closed = True
        self.is_wanted.set()
        self._thread.join()
        os.close(self._file)
        self._folder.close()

    @contextmanager
    def _filled_by(self, callback: Callback) -> Iterator[None]:
        self._callback = callback
        try:
            yield
        finally:
            with self._in_callback:
                self._callback = None

    def _keep_writing(self) -> None:
        block, due_s = np.zeros((round(BLOCK_S * self._rate), 1), np.float32), time.monotonic()
        while self.is_wanted.wait() and not self._is_closed:
            if has_stalled := time.monotonic() > due_s + MAX_LATE_S:
                due_s = time.monotonic()
            block.fill(0)
            with self._in_callback:
                if self._callback:
                    self._callback(block, has_stalled)
            self._write(block.tobytes())
            due_s += len(block) / self._rate
            time.sleep(max(due_s - time.monotonic(), 0))

    def _write(self, block: bytes) -> None:
        unread = int.from_bytes(fcntl.ioctl(self._file, termios.FIONREAD, bytes(4)), sys.byteorder)
        with suppress(BlockingIOError):
            if unread >= MAX_UNREAD_BLOCKS * len(block):
                os.read(self._file, unread)
            os.write(self._file, block)
