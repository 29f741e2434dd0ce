"""The virtual mic that a call app picks, and what the rigs of both servers share."""

import fcntl
import os
import re
import tempfile
import time
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from ...errors import EchoCancelError
from ..ports import APP_MIC, Rig, Wiring
from .server import Events, listed, run

SOURCE, LABEL = "echocancel_mic", "echocancel_Microphone"
FALLBACK_RATE = 48000  # while there is no mic
LOOK_AGAIN_S = 0.3  # after a change, as a new device's parts appear one by one
ROUTINE_LOOK_S = 10  # in case an event was missed
NO_LISTENER = "no app is listening, so the mic is closed"


def remove_virtual_mic() -> None:
    ours = rf"(sink_name|source_name)={SOURCE} "
    for number, _, arguments, *_ in (row for row in listed("modules") if len(row) > 2):
        if re.match(ours, arguments):
            with suppress(EchoCancelError):  # it may just have gone
                run("pactl", "unload-module", number)


def real_devices(kind: str) -> dict[str, int]:
    """The rate of each "source" or "sink" that is not ours."""
    rows = (row for row in listed(f"{kind}s") if not row[1].startswith(SOURCE))
    return {name: int(re.findall(r"(\d+)Hz", spec)[0]) for _, name, _, spec, *_ in rows}


def find(kind: str, choice: str, names: Iterable[str]) -> str:
    """By its whole name, or a part. PipeWire itself would take a wrong name to mean the default mic."""
    names = list(names)
    found = [name for name in names if choice.casefold() in name.casefold() and not name.endswith(".monitor")]
    if len(found := [choice] if choice in names else found) != 1:
        raise EchoCancelError(f"{choice!r} must match one of the {kind}s: {', '.join(names) or 'there are none'}")
    return found[0]


def runtime_folder() -> str:
    return os.environ.get("XDG_RUNTIME_DIR", tempfile.gettempdir())


def _only_lock() -> TextIO:
    file = Path(runtime_folder(), f"echocancel-{os.getuid()}.lock")
    lock = file.open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EchoCancelError("another `echocancel live --call` is running") from None
    return lock


class ServerRig(Rig):
    """The virtual mic outlives the streams, and is made again if the server loses it."""

    is_call, far_channels = True, 2

    def __init__(
        self, mic: str | None, speaker: str | None, rate: int | None, make_default: bool, on_demand: bool
    ) -> None:
        self._lock = _only_lock()
        remove_virtual_mic()  # what a crash left
        self._makes_default, self._on_demand = make_default, on_demand
        self._named_mic, self._named_speaker, self._old_default = mic, speaker, ""
        self._events: Events | None = None
        self._refusal: EchoCancelError | None = None  # which holds until something changes
        self._look_at_s = 0.0
        self.devices = {"mic": "", "speaker": "", APP_MIC: LABEL}
        try:
            self.rate = rate or real_devices("source")[self._choose_mic()]
            if speaker:
                find("sink", speaker, real_devices("sink"))
        except EchoCancelError:
            if not on_demand:
                raise
            self.rate = rate or FALLBACK_RATE

    @abstractmethod
    def _offer(self) -> None:
        """Make the virtual mic."""

    @abstractmethod
    def _wiring(self) -> Wiring: ...

    @abstractmethod
    def _follow(self) -> bool:
        """As `keep_up`, after a change."""

    def wire(self) -> Wiring:
        if self._events and self._events.has_ended:
            self._events = None
        if self._refusal and not self._is_due():
            raise self._refusal.with_traceback(None)
        try:
            self._refusal, self._events = None, self._events or Events()
            self._see_to_virtual_mic()
            if not self._is_wanted():
                raise EchoCancelError(NO_LISTENER)
            wiring, self._look_at_s = self._wiring(), 0
        except EchoCancelError as error:
            self._refusal = error
            raise
        return wiring

    def keep_up(self) -> bool:
        if not self._events or self._events.has_ended:
            return False
        return not self._is_due() or (self._is_offered() and self._is_wanted() and self._follow())

    def close(self) -> None:
        if self._events:
            self._events.close()
        with self._lock, suppress(EchoCancelError):  # a server that has died needs no tidying
            with suppress(EchoCancelError):
                if run("pactl", "get-default-source") == SOURCE and self._makes_default:
                    run("pactl", "set-default-source", self._old_default)
            remove_virtual_mic()

    def _is_due(self) -> bool:
        has_changed = not self._events or self._events.take()
        if is_due := has_changed or time.monotonic() > self._look_at_s:
            self._look_at_s = time.monotonic() + (LOOK_AGAIN_S if has_changed else ROUTINE_LOOK_S)
        return is_due

    def _is_offered(self) -> bool:
        return any(row[1] == SOURCE for row in listed("sources"))

    def _see_to_virtual_mic(self) -> None:
        if not self._is_offered():
            remove_virtual_mic()
            with suppress(EchoCancelError):  # there may be none
                self._old_default = run("pactl", "get-default-source")
            self._offer()
            if self._makes_default:
                run("pactl", "set-default-source", SOURCE)

    def _is_wanted(self) -> bool:
        if not self._on_demand:
            return True
        ours = {row[0] for row in listed("sources") if row[1] == SOURCE}
        return any(row[1] in ours for row in listed("source-outputs"))

    def _choose_mic(self) -> str:
        """The default, unless that is ours, or stands in for a missing mic by hearing a loudspeaker."""
        sources = real_devices("source")
        if self._named_mic:
            return find("source", self._named_mic, sources)
        mics = [name for name in sources if not name.endswith(".monitor")]
        for mic in run("pactl", "get-default-source"), self._old_default, *mics:
            if mic in mics:
                return mic
        raise EchoCancelError("there is no mic")
