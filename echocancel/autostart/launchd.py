"""On macOS: a launchd agent."""

import os
import plistlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import sleep

from ..errors import EchoCancelError
from .files import MARK, command_line, is_written, run, written

LABEL = "echocancel"
UNLOAD_POLL_S, UNLOAD_POLLS = 0.25, 100  # launchd kills a job that takes 20 s to stop


def on(arguments: Sequence[str]) -> str:
    """Return where the errors will be."""
    log = Path.home() / "Library/Logs/echocancel.log"
    with written(_agent(), property_list(command_line(arguments), log)):
        log.parent.mkdir(parents=True, exist_ok=True)
        _unload()
        run("launchctl", "bootstrap", _domain(), str(_agent()))
    return str(log)


def off() -> bool:
    """Return whether it was on."""
    if not is_written(_agent()):
        return False
    _unload()
    _agent().unlink()
    return True


def property_list(words: Sequence[str], log: Path) -> bytes:
    agent = {
        "Label": LABEL,
        "ProgramArguments": list(words),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ProcessType": "Interactive",  # other jobs have their CPU throttled
        "StandardErrorPath": str(log),
    }
    return plistlib.dumps(agent).replace(b"<plist", f"<!-- {MARK} -->\n<plist".encode(), 1)


def _unload() -> None:
    """`bootout` may return before the job has gone, and `bootstrap` fails until it has."""
    job = f"{_domain()}/{LABEL}"
    with suppress(EchoCancelError):  # it may not be loaded
        run("launchctl", "bootout", job)
    for _ in range(UNLOAD_POLLS):
        try:
            run("launchctl", "print", job)
        except EchoCancelError:
            return
        sleep(UNLOAD_POLL_S)
    raise EchoCancelError(f"launchctl did not stop {job}")


def _agent() -> Path:
    return Path.home() / f"Library/LaunchAgents/{LABEL}.plist"


def _domain() -> str:
    return f"gui/{os.getuid()}"
