"""An event loop whose clock stands still while there is work, and skips the waits.

A call on it is quicker than in real time, and goes the same way however busy the machine is.
"""

import asyncio
import selectors
import time
from concurrent.futures import Future
from unittest.mock import Mock, patch

from echocancel.integrations import duplex

TURN_S = 1e-6  # of the loop, so that one which never waits still gets somewhere


class Selector(selectors.DefaultSelector):
    now_s = 0.0

    def select(self, timeout=None):
        events = super().select(None if timeout is None else 0)
        self.now_s += TURN_S if events or not timeout else timeout + TURN_S
        return events


def at_once(work, *arguments):
    """In place of a thread, which the clock would not wait for."""
    done = Future()
    done.set_result(work(*arguments))
    return done


class Loop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor, work, *arguments):
        return asyncio.wrap_future(at_once(work, *arguments), loop=self)


def run(coroutine):
    selector, began_s = Selector(), time.time()
    with (
        patch.object(time, "monotonic", lambda: selector.now_s),
        patch.object(time, "time", lambda: began_s + selector.now_s),
        patch.object(duplex, "_builder", Mock(submit=at_once)),
        asyncio.Runner(loop_factory=lambda: Loop(selector)) as runner,
    ):
        return runner.run(coroutine)
