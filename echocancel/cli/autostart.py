"""`echocancel autostart`"""

import sys
from importlib import import_module
from typing import Annotated, Literal

from typer import Argument, Context, Typer
from typer.main import get_command

from ..errors import EchoCancelError
from .live import live
from .options import canceller_options
from .terminal import say

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}  # the options are `live`'s
SYSTEMS = {"linux": "systemd", "darwin": "launchd", "win32": "windows"}
ALWAYS = "--call", "--on-demand"
NOT_AT_LOGIN = "record", "duration", "play"
USUAL_RATE = 48000


def autostart(context: Context, switch: Annotated[Literal["on", "off"], Argument(metavar="on|off")]) -> None:
    """Start `live --call` now and at each login, with any options of `live` that follow `on`."""
    from ..autostart.files import check_text

    if sys.platform not in SYSTEMS:
        raise EchoCancelError(f"autostart works on Linux, macOS and Windows, and this is {sys.platform}")
    system, options = import_module(f"..autostart.{SYSTEMS[sys.platform]}", __package__), context.args
    try:
        if switch == "on":
            options = [*ALWAYS, *options]
            check_text(options)
            _check(options)
            log = system.on(["live", *options])
            say(f"echocancel is starting, and will start at each login. Any errors go to {log}.")
        elif options:
            raise EchoCancelError(f"`autostart off` takes no options, and was given {options[0]}")
        else:
            say(
                "echocancel no longer starts at login." if system.off() else "echocancel was not set to start at login."
            )
    except OSError as error:
        raise EchoCancelError(f"cannot turn autostart {switch}: {error}") from error


def _check(options: list[str]) -> None:
    """Find a mistake now, while there is someone to read of it. This also compiles the engine ahead of the login."""
    from ..canceller import EchoCanceller

    (parser := Typer(add_completion=False)).command(add_help_option=False)(live)
    given = get_command(parser).make_context("live", list(options)).params
    for name in NOT_AT_LOGIN:
        if given[name] is not None:
            raise EchoCancelError(f"--{name} is for a single run, so it cannot be used at login")
    if given["far_device"] and given["loopback"]:
        raise EchoCancelError("give --far-device or --loopback, not both")
    settings = (given[name] for name in ("filter", "no_suppress", "denoise", "delay_hint_ms", "latency_ms"))
    EchoCanceller(USUAL_RATE if given["rate"] is None else given["rate"], **canceller_options(*settings))
