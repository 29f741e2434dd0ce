"""What Windows starts at login. It has no service manager behind it, so it restarts and stops the command itself."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

from .windows import POLL_S, log_file, settings_file, settings_stamp

RESTART_S = 5
TIDY_S = 10  # that the command gets to end by itself, before it is killed
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def keep_running() -> None:
    """Until the command ends well, or `autostart` removes or rewrites the settings."""
    stamp, arguments = settings_stamp(), json.loads(settings_file().read_bytes())["arguments"]
    command = [sys.executable, "-P", "-m", "echocancel.autostart.until_off", stamp, *arguments]
    with log_file().open("wb") as log, open(os.devnull, "r+b") as nothing:
        while settings_stamp() == stamp:
            with subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=log, creationflags=NO_WINDOW) as child:
                while child.poll() is None and settings_stamp() == stamp:
                    time.sleep(POLL_S)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(TIDY_S)
                child.terminate()
            if child.returncode == 0 or settings_stamp() != stamp:
                return
            time.sleep(RESTART_S)


if __name__ == "__main__":
    keep_running()
