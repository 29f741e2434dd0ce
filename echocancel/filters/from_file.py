"""Find a user's filter class in a Python file, which is run as a module."""

import hashlib
import inspect
import sys
from pathlib import Path
from types import ModuleType

from ..errors import EchoCancelError
from .base import SampleFilter


def filter_class(file: str, name: str) -> type[SampleFilter]:
    kind = getattr(_module(Path(file).expanduser()), name, None)
    if not (isinstance(kind, type) and issubclass(kind, SampleFilter)):
        raise EchoCancelError(f"{file} has no subclass of OwnFilter named {name!r}")
    if inspect.isabstract(kind):
        raise EchoCancelError(f"{name} in {file} lacks {', '.join(sorted(kind.__abstractmethods__))}")
    return kind


def _module(path: Path) -> ModuleType:
    """Each version of the text runs once. Python's own cache would miss an edit made within a second."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise EchoCancelError(f"cannot read the filter's file {path}: {error.strerror}") from None
    name = f"echocancel_own_{hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # where dataclasses and pickle look for it
        module.__file__ = str(path.resolve())
        try:
            exec(compile(source, module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
