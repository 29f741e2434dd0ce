"""Do a task for many items on this machine's cores.

Each worker is a process with one item in hand and a thread of its own that waits for it. In a `ProcessPoolExecutor`,
one death would break all the work, and Windows would allow only 61 workers, as one thread waits for them all.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import NamedTuple, TypeVar, cast

from ..errors import EchoCancelError

TIDY_UP_S = 3  # for which a worker outlives its run, to remove its unfinished file

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_is_abandoned = threading.Event()
_reaping = threading.Lock()  # starting a process also reaps others, and could take the exit code from a `join`


class Lost(NamedTuple):
    """Stands for the answer of a worker that could not give one."""

    cause: str


class RunCutShortError(EchoCancelError):
    """No more items can be done. The answers so far stand."""


def run_locally(
    task: Callable[[Item], Answer], items: Sequence[Item], count: int
) -> Generator[tuple[Item, Answer | Lost], None, None]:
    """In the order in which they end. The workers stop soon after this is closed or this process dies."""
    if not items:
        return
    count = min(count, len(items))
    idle = SimpleQueue[_Worker]()

    def do(item: Item) -> tuple[Item, Answer | Lost]:
        worker = idle.get()
        try:
            return item, worker.do(partial(task, item))
        finally:
            idle.put(worker)

    with ExitStack() as stack:  # which unwinds from the last to the first
        lifeline, holder = multiprocessing.Pipe(duplex=False)
        stack.enter_context(lifeline)
        for _ in range(count):
            idle.put(stack.enter_context(closing(_Worker(lifeline))))
        threads = stack.enter_context(ThreadPoolExecutor(count))
        stack.enter_context(holder)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        for future in as_completed([threads.submit(do, item) for item in items]):
            yield future.result()


def check_still_wanted() -> None:
    if _is_abandoned.is_set():
        raise CancelledError


class _Worker:
    """A process that starts with the first item, and again after a death."""

    def __init__(self, lifeline: Connection) -> None:
        self.lifeline = lifeline
        self.running: tuple[BaseProcess, Connection] | None = None

    def do(self, work: Callable[[], Answer]) -> Answer | Lost:
        if self.running and wait([self.running[0].sentinel], timeout=0):  # it died idle, and no item is to blame
            self.close()
        _, pipe = self.running = self.running or self._start()
        try:
            pipe.send(work)
            return cast(Answer, pipe.recv())
        except (EOFError, OSError):
            return Lost(_cause_of_death(self.close()))

    def close(self) -> int | None:
        """Let the process end, and give its exit code."""
        if not self.running:
            return None
        (process, pipe), self.running = self.running, None
        pipe.close()
        with _reaping:
            process.join()
            return process.exitcode

    def _start(self) -> tuple[BaseProcess, Connection]:
        try:
            ours, theirs = multiprocessing.Pipe()
            with theirs, _reaping:
                process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs, self.lifeline))
                process.start()
        except OSError as error:
            raise RunCutShortError(f"cannot start a worker: {error.strerror}; try fewer --workers") from error
        return process, ours


def _cause_of_death(exit_code: int | None) -> str:
    if exit_code and exit_code < 0 and exit_code == -signal.SIGKILL:  # Windows has neither
        return "its worker was killed, as when memory runs out; try fewer --workers"
    return f"its worker died with exit code {exit_code}"


def _serve(pipe: Connection, lifeline: Connection) -> None:
    def watch() -> None:
        wait([lifeline])  # which closes when the run ends or its process dies
        _is_abandoned.set()
        time.sleep(TIDY_UP_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            work = pipe.recv()
            pipe.send(work())
