"""Make output files safely: whole or not at all, and never over something that the user needs."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..errors import EchoCancelError


def check_output(path: Path, *, replace: bool, inputs: Iterable[Path] = ()) -> None:
    if not os.path.isdir(path.parent):
        raise EchoCancelError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.path.exists(path):
        return
    if any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise EchoCancelError(f"cannot write {path}: it is one of the inputs")
    if not path.is_file():
        raise EchoCancelError(f"cannot write {path}: it is not a regular file")
    if not replace:
        raise EchoCancelError(f"{path} already exists; pass --force to replace it")


@contextmanager
def new_file(path: Path, *, replace: bool) -> Iterator[BinaryIO]:
    """A file under a temporary name, which becomes `path` if the block succeeds."""
    check_output(path, replace=replace)
    temporary = path.with_name(f".echocancel-{secrets.token_hex(6)}.part")
    try:
        with temporary.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        check_output(path, replace=replace)  # the work may have taken long
        temporary.replace(path)
    except OSError as error:
        raise EchoCancelError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EchoCancelError(f"cannot make the folder {path}: {error.strerror}") from error


def check_folder(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_dir() and os.access(path, os.R_OK) and not any(path.iterdir())):
        raise EchoCancelError(f"{path} already exists and is not an empty folder; choose another name")


def unused_name(path: Path) -> Path:
    """`path`, or the first of `path-2`, `path-3` and so on that is free for a folder."""
    for number in count(2):
        with suppress(EchoCancelError):
            check_folder(candidate := path if number == 2 else path.parent / f"{path.name}-{number - 1}")
            break
    return candidate


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, whose files move to `path` if the block succeeds."""
    check_folder(path)
    make_folder(path)
    try:
        with TemporaryDirectory(".part", ".echocancel-", path) as draft:
            yield Path(draft)
            for file in sorted(Path(draft).iterdir()):
                file.rename(path / file.name)
    except OSError as error:
        raise EchoCancelError(f"cannot write {path}: {error.strerror}") from error
