"""Say that a start is slow because it compiles, and log how far that has got."""

import logging
from functools import cache
from typing import Any

from numba.core import event

ENGINE_KERNELS = 310  # roughly
TRANSLATING_SHARE = 0.6  # of the time; the rest is LLVM's, which tells nothing of its progress

_log = logging.getLogger("echocancel.compiling")  # at the debug level, with the share done as its one argument


def reporting(dispatcher: Any) -> Any:
    """A context in which to compile. It says nothing if the cache has the result."""
    return event.install_listener("numba:compile", _Notice(dispatcher))


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher, self.kernels = dispatcher, 0

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self.dispatcher:
            _warn_once()

    def on_end(self, ended: Any) -> None:
        self.kernels += 1
        share = TRANSLATING_SHARE * min(self.kernels / ENGINE_KERNELS, 1)
        _log.debug("%.2f done", 1 if ended.data["dispatcher"] is self.dispatcher else share)


@cache
def _warn_once() -> None:
    logging.getLogger("echocancel").warning("echocancel is compiling for this machine; later runs start at once")
