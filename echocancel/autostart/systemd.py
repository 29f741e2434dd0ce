"""On Linux: a systemd user unit."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import EchoCancelError
from .files import MARK, command_line, folder, is_written, run, written

NAME = "echocancel.service"
UNIT = """\
# {mark}
[Unit]
Description=A microphone without echo
After=pipewire.service pipewire-pulse.service pulseaudio.service

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=5
# The command's status after SIGTERM.
SuccessExitStatus=143
# The status lines are dropped, and warnings and errors are kept.
StandardOutput=null
StandardError=journal

[Install]
WantedBy=default.target
"""


def on(arguments: Sequence[str]) -> str:
    """Return where the errors will be."""
    with written(_unit(), UNIT.format(mark=MARK, command=exec_line(command_line(arguments))).encode()):
        _systemctl("daemon-reload")
        _systemctl("restart", NAME)  # `start` would leave a running one with its old options
        _systemctl("enable", NAME)
    return f"`journalctl --user -u {NAME}`"


def off() -> bool:
    """Return whether it was on."""
    if not is_written(_unit()):
        return False
    _systemctl("disable", "--now", NAME)
    _unit().unlink()
    with suppress(EchoCancelError):  # it is off already
        _systemctl("daemon-reload")
    return True


def exec_line(words: Sequence[str]) -> str:
    """By "Command lines" in systemd.service(5). A colon before the program keeps every $ as it is."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%"})
    return " ".join(f'"{word.translate(escapes)}"' for word in (f":{words[0]}", *words[1:]))


def _unit() -> Path:
    return folder("XDG_CONFIG_HOME", ".config") / "systemd/user" / NAME


def _systemctl(*arguments: str) -> None:
    run("systemctl", "--user", *arguments)
