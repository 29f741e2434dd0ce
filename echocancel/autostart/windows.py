"""On Windows: a shortcut in the Startup folder, to `windowless`.

A shortcut expands %NAME% in its arguments and has no escape for it, so the user's options go in a file of their own.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import EchoCancelError
from .files import MARK, folder, is_written, run, written

POLL_S = 0.25  # between two looks at the settings

# The paths come by the environment, so that PowerShell never reads them as code.
MAKE_AND_START = (
    "$ErrorActionPreference = 'Stop'; "
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:ECHOCANCEL_SHORTCUT); "
    "$link.TargetPath = $env:ECHOCANCEL_PYTHON; "
    "$link.Arguments = '-P -m echocancel.autostart.windowless'; "
    "$link.Description = $env:ECHOCANCEL_MARK; "
    "$link.Save(); "
    "Invoke-Item -LiteralPath $env:ECHOCANCEL_SHORTCUT"
)


def on(arguments: Sequence[str]) -> str:
    """Return where the errors will be."""
    python = Path(sys.executable).with_name("pythonw.exe")
    if not python.exists():
        raise EchoCancelError(f"{python} is missing, and only that starts without a console window")
    is_written(_shortcut())  # or PowerShell would rewrite someone else's
    with written(settings_file(), json.dumps({"note": MARK, "arguments": list(arguments)}, indent=2).encode()):
        _shortcut().parent.mkdir(parents=True, exist_ok=True)
        variables = {"ECHOCANCEL_SHORTCUT": str(_shortcut()), "ECHOCANCEL_PYTHON": str(python), "ECHOCANCEL_MARK": MARK}
        run("powershell", "-NoProfile", "-NonInteractive", "-Command", MAKE_AND_START, **variables)
    return str(log_file())


def off() -> bool:
    """Return whether it was on. A running one stops when its settings go."""
    ours = [path for path in (_shortcut(), settings_file()) if is_written(path)]
    for path in ours:
        path.unlink()
    return bool(ours)


def settings_file() -> Path:
    return _app_data() / "echocancel/autostart.json"


def settings_stamp() -> str:
    """It changes when the settings are rewritten or removed."""
    try:
        return str(settings_file().stat().st_mtime_ns)
    except FileNotFoundError:
        return ""


def log_file() -> Path:
    return settings_file().with_suffix(".log")


def _shortcut() -> Path:
    return _app_data() / "Microsoft/Windows/Start Menu/Programs/Startup/echocancel.lnk"


def _app_data() -> Path:
    return folder("APPDATA", "AppData/Roaming")
