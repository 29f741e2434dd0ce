"""The `echocancel` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys
from collections.abc import Sequence

import typer

from ..errors import EchoCancelError
from .autostart import SETTINGS, autostart
from .batch import batch
from .check import check
from .demo import demo
from .devices import devices
from .live import live
from .measure import measure
from .prepare import prepare
from .process import process
from .reproduce import reproduce
from .simulate import simulate
from .terminal import show_compiling, tell

app = typer.Typer(
    help="Remove the loudspeaker's sound from the microphone.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in demo, process, batch, live, check, devices, simulate, measure, reproduce, prepare:
    app.command()(command)
app.command(context_settings=SETTINGS)(autostart)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return app(list(arguments) or ["--help"], prog_name="echocancel", standalone_mode=False) or 0
    except EchoCancelError as error:
        tell(f"error: {error}")
        return 1
    except MemoryError:
        tell("error: there is not enough memory for that")
        return 1
    except typer.TyperException as error:
        tell(f"error: {error.format_message()}")
        return error.exit_code


def main() -> None:
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # unwind, to remove temporary files and virtual devices
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    show_compiling()
    sys.exit(run(sys.argv[1:]))
