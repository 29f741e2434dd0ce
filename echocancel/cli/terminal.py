"""Lines and progress bars. Results go to standard output, and all else to standard error."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, cast

from ..text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def say(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for label, *values in cells:
        say("  ".join([label.ljust(widths[0]), *map(str.rjust, values, widths[1:])]).rstrip())


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, which goes when the work is done. Call the result with each amount done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    bars = _bars()
    task = bars.add_task(label, total=total)
    bars.start()
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        if len(bars.tasks) == 1:
            bars.stop()
        bars.remove_task(task)


@cache
def _bars() -> "Progress":
    """A terminal has room for one live display, and a first run compiles under another bar."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True)


def show_compiling() -> None:
    """From now on, with a bar."""
    if sys.stderr.isatty():
        logger = logging.getLogger("echocancel.compiling")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(_CompilingBar())


class _CompilingBar(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._bar, self._done = ExitStack(), 0.0

    def emit(self, record: logging.LogRecord) -> None:
        (share,) = cast(tuple[float], record.args)
        if not self._done:
            self._advance = self._bar.enter_context(progress("Compiling", 1))
        self._advance(share - self._done)
        self._done = share % 1
        if share == 1:
            self._bar.close()
