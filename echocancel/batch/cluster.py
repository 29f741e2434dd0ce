"""Do a task for many items on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from ..errors import EchoCancelError
from .workers import Answer, Item, Lost, RunCutShortError

CONNECT_S = 10
CHECK_EVERY_S = 1  # that the scheduler is still there


def run_on_cluster(
    task: Callable[[Item], Answer], items: Sequence[Item], scheduler: str
) -> Generator[tuple[Item, Answer | Lost], None, None]:
    """In the order in which they end."""
    with _client_of(scheduler) as client:
        try:
            yield from _answers(client, task, items)
        except ConnectionError as error:
            raise RunCutShortError(f"lost the Dask scheduler at {scheduler}; run this again to go on") from error


@contextmanager
def _client_of(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=CONNECT_S)
    except ImportError as error:
        raise EchoCancelError("--scheduler needs Dask: install echocancel[dask]") from error
    except (OSError, ValueError) as error:
        raise EchoCancelError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    disabled = logging.root.manager.disable
    logging.disable()  # Dask, Tornado and asyncio each log tracebacks about a lost scheduler
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close()
        logging.disable(disabled)


def _answers(
    client: Any, task: Callable[[Item], Answer], items: Sequence[Item]
) -> Iterator[tuple[Item, Answer | Lost]]:
    from distributed import KilledWorker

    suspects = []
    for item, future in _ended(client, task, items):
        if isinstance(error := future.exception(), KilledWorker):
            suspects.append(item)
        else:
            yield item, Lost(f"its worker could not run it: {error!r}") if error else future.result()
    if len(suspects) == 1:
        yield suspects[0], Lost("every worker that tried it died, as when memory runs out")
    else:  # Dask blames all that a worker had in hand, so each gets a turn alone
        for item in suspects:
            yield from _answers(client, task, [item])


def _ended(client: Any, task: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[Item, Future[Answer]]]:
    executor, ended, waiting = client.get_executor(pure=False), SimpleQueue[Future[Answer]](), {}
    for item in items:
        try:
            future = executor.submit(partial(task, item))  # Dask would search a bare argument for tasks
        except Exception as error:
            _check_connected(client, error)
            raise
        waiting[future] = item
        future.add_done_callback(ended.put)
    while waiting:
        try:
            future = ended.get(timeout=CHECK_EVERY_S)
        except Empty:
            _check_connected(client)
            continue
        if future.cancelled():  # as Dask does to all when it loses the scheduler
            raise ConnectionError
        yield waiting.pop(future), future


def _check_connected(client: Any, cause: Exception | None = None) -> None:
    stream = client.scheduler_comm
    if client.status != "running" or stream is None or stream.closed():
        raise ConnectionError from cause
