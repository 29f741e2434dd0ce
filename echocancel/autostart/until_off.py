"""Run a command until `autostart` removes or rewrites its settings.

Windows has no signal that asks a process without a console to end, and one that is killed cannot put the default mic
back. So the command sends the signal to itself.
"""

import signal
import sys
import threading
import time

from ..cli import main
from .windows import POLL_S, settings_stamp


def _stop_after(stamp: str) -> None:
    while settings_stamp() == stamp:
        time.sleep(POLL_S)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_after, args=(sys.argv.pop(1),), daemon=True).start()
    main()
