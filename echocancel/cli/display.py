"""Show a live canceller: a panel with keys on a terminal, or else a plain line each second."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..text import printable
from .terminal import say, tell

if TYPE_CHECKING:
    from ..live.engine import Engine, Status

FLOOR_DBFS = -90
ROUND_S = 0.1


def watch(engine: "Engine", duration_s: float, chore: Callable[[], None], *, fancy: bool) -> None:
    """Until the time is up, or the user quits."""
    with ExitStack() as stack:
        pressed = stack.enter_context(_keys()) if fancy and sys.stdin.isatty() else str
        panel = stack.enter_context(Live(auto_refresh=False)) if fancy else None
        said_s, said_state, waited_s = 0, "", 0.0
        while (status := engine.status).seconds + waited_s < duration_s and "q" not in (keys := pressed().lower()):
            engine.canceller.bypass ^= keys.count("b") % 2 == 1
            if panel:
                panel.update(_panel(status, engine.canceller.bypass), refresh=True)
            elif (state := _state(status)) != said_state:
                tell(said_state := state)
            elif status.seconds >= said_s + 1 and not status.trouble:
                said_s = math.floor(status.seconds)
                facts = {name: f"{dbfs:.0f} dBFS" for name, dbfs in _levels(status).items()} | _facts(status)
                say(f"{said_s:4} s  " + "  ".join(f"{name} {value}" for name, value in facts.items()))
            time.sleep(min(ROUND_S, duration_s - status.seconds + 0.005))
            waited_s += ROUND_S * (bool(status.trouble) and engine.status.seconds == status.seconds)
            engine.check()
            chore()


def _state(status: "Status") -> str:
    if status.trouble:
        return f"waiting: {status.trouble}"
    return "using " + "; ".join(f"{role}: {name or 'none'}" for role, name in status.devices.items())


def _levels(status: "Status") -> dict[str, float]:
    levels = {"far": status.far_dbfs, "mic": status.mic_dbfs, "out": status.out_dbfs}
    return {name: max(dbfs, FLOOR_DBFS) for name, dbfs in levels.items()}


def _facts(status: "Status") -> dict[str, str]:
    delay_ms, drift_ppm, erle_db, found, leaks = status.stats
    return {
        "ERLE": "-" if erle_db is None else f"{min(erle_db, 99):.0f} dB",
        "echo": "GETTING THROUGH" if leaks else "held back" if found else "-",
        "delay": f"{delay_ms:.1f} ms" if found else "no echo found",
        "drift": f"{round(drift_ppm):+} ppm" if found else "-",
        "talking": ("nobody", "far end", "you", "both")[status.far_talks + 2 * status.near_talks],
        "load": f"{status.load:.1%}",
        "dropouts": str(status.dropouts),
    }


def _panel(status: "Status", bypass: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    state = "[reverse]NO SOUND[/]" if status.trouble else "[reverse]BYPASSED[/]" if bypass else "cancelling"
    table.add_row("echocancel", f"{status.seconds:.0f} s, " + state)
    for role, name in ({"waiting": status.trouble} if status.trouble else status.devices).items():
        table.add_row(role, Text(printable(name) or "none"))
    for name, dbfs in _levels(status).items():
        bar = ProgressBar(-FLOOR_DBFS, dbfs - FLOOR_DBFS, width=40, complete_style="green", finished_style="red")
        table.add_row(name, bar, f"{dbfs:3.0f} dBFS")
    for row in _facts(status).items():
        table.add_row(*row)
    table.add_row("keys", "[bold]b[/] bypass   [bold]q[/] quit")
    return table


@contextmanager
def _keys() -> Iterator[Callable[[], str]]:
    """Gives a function that returns the keys pressed since its last call."""
    if sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""
        return
    import select
    import termios
    import tty

    settings = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield lambda: os.read(0, 64).decode("latin-1") if select.select([sys.stdin], [], [], 0)[0] else ""
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
