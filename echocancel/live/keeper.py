"""Keep the streams open: close them when one stops or the devices change, and open them again when that can be done."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from ..errors import EchoCancelError
from .ports import Callback, Port, Rig, Wiring

Streams: TypeAlias = list[tuple[Port, Callback]]

# Time is counted in rounds, so that a process that was suspended does not blame its devices.
ROUND_S = 0.05
STOPPED_S, STARTING_S = 0.5, 3  # with no callback, after which a stream has stopped; and the same before its first
RETRY_S = 0.2


class Keeper:
    def __init__(self, rig: Rig, connect: Callable[[Wiring], Streams], patience_s: float) -> None:
        self._rig, self._connect, self._patience_s = rig, connect, patience_s
        self._streams, self._stop, self._is_open = ExitStack(), threading.Event(), False
        self._silent_s: dict[Port, float] = {}  # since each stream's last callback
        self._age_s = self._waited_s = 0.0
        self.trouble: str | None = None
        self.failure: EchoCancelError | None = None

    @contextmanager
    def keeping(self, waits: bool) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self._rig.close)
            stack.callback(self._streams.close)
            if waits:
                self.trouble = "starting"
            else:
                self._open()
            (thread := threading.Thread(target=self._keep, name="echocancel devices", daemon=True)).start()
            stack.callback(thread.join)
            stack.callback(self._stop.set)
            yield

    def fail(self, message: str, cause: Exception | None = None) -> None:
        if not self.failure:
            self.failure = EchoCancelError(message)
            self.failure.__cause__ = cause

    def _keep(self) -> None:
        while not (self._stop.wait(round_s := ROUND_S if self._is_open else RETRY_S) or self.failure):
            try:
                if self._is_open:
                    self._watch()
                else:
                    self._open()
            except EchoCancelError as error:
                self._close(str(error))
            except Exception as error:
                self.fail(f"keeping the devices open failed: {error!r}", error)
            self._waited_s = (self._waited_s + round_s) * bool(self.trouble)
            if self._waited_s > self._patience_s:
                self.fail(
                    f"a device was unplugged or stopped, and is not back after {self._patience_s:g} s: {self.trouble}"
                )

    def _open(self) -> None:
        streams = self._connect(self._rig.wire())
        self._silent_s = {port: math.inf for port, _ in streams}
        for port, callback in streams:
            self._streams.enter_context(port.open(self._noting(port, callback)))
        self._is_open, self._age_s, self.trouble = True, 0.0, self.trouble or self._rig.lack

    def _close(self, trouble: str) -> None:
        self.trouble, self._is_open = trouble, False
        self._streams.close()

    def _watch(self) -> None:
        if not self._rig.keep_up():
            self._close("changing devices")
            self._open()
            return
        self._age_s += ROUND_S
        for port, silent_s in self._silent_s.items():
            if self._age_s > STARTING_S if silent_s == math.inf else silent_s > STOPPED_S:
                raise EchoCancelError(f"{port.name} has stopped")
            self._silent_s[port] += ROUND_S
        if math.inf not in self._silent_s.values():
            self.trouble = self._rig.lack

    def _noting(self, port: Port, callback: Callback) -> Callback:
        def noting(*arguments: Any) -> None:
            self._silent_s[port] = 0
            callback(*arguments)

        return noting
