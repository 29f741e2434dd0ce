"""What Windows starts at login. It has no service manager behind it, so it restarts and stops the command itself."""

import json
import os
import subprocess
import sys
import time

from .windows import log_file, settings_file

POLL_S = 0.25
RESTART_S = 5
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def keep_running() -> None:
    """Until the command ends well, or `autostart` removes or rewrites the settings."""
    stamp = _stamp()
    command = [sys.executable, "-P", "-m", "echocancel", *json.loads(settings_file().read_bytes())["arguments"]]
    with log_file().open("wb") as log, open(os.devnull, "r+b") as nothing:
        while _stamp() == stamp:
            with subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=log, creationflags=NO_WINDOW) as child:
                while child.poll() is None and _stamp() == stamp:
                    time.sleep(POLL_S)
                child.terminate()
            if child.returncode == 0 or _stamp() != stamp:
                return
            time.sleep(RESTART_S)


def _stamp() -> int | None:
    try:
        return settings_file().stat().st_mtime_ns
    except FileNotFoundError:
        return None


if __name__ == "__main__":
    keep_running()
