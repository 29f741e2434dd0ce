"""What the three systems share: files that are marked as ours, and the programs that are told of them."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import EchoCancelError

MARK = "Written by `echocancel autostart on`, and removed by `echocancel autostart off`."
TIMEOUT_S = 60
NOT_TEXT = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")  # XML has no way to hold most of these


def command_line(arguments: Sequence[str]) -> list[str]:
    """With -P, a folder named echocancel in the user's home cannot stand in for the package."""
    words = [sys.executable, "-P", "-m", "echocancel", *arguments]
    check_text(words)
    return words


def check_text(words: Sequence[str]) -> None:
    if word := next(filter(NOT_TEXT.search, words), None):
        raise EchoCancelError(f"{word!r} has a control code or is not valid text")


def folder(variable: str, default: str) -> Path:
    """Named by the environment, or else under the home folder."""
    path = Path(os.environ.get(variable, ""))
    return path if path.is_absolute() else Path.home() / default


def is_written(path: Path) -> bool:
    """Whether our file is there. Someone else's file in its place is an error."""
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or not any(MARK.encode(code) in path.read_bytes() for code in ("ascii", "utf-16-le")):
        raise EchoCancelError(f"{path} was not written by `echocancel autostart`, so it is left alone")
    return True


@contextmanager
def written(path: Path, content: bytes) -> Iterator[None]:
    """The file stays only if the block succeeds. Otherwise the earlier one comes back."""
    earlier = path.read_bytes() if is_written(path) else None
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.write_bytes(content)
        yield
    except BaseException:
        if earlier is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(earlier)
        raise


def run(*command: str, **variables: str) -> None:
    try:
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EchoCancelError(f"autostart needs {command[0]}, which did not run: {error}") from error
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}"
        raise EchoCancelError(f"{command[0]} failed: {reason}")
