"""Talk to PipeWire or PulseAudio through their own programs."""

import os
import re
import shutil
import subprocess
import threading

from ...errors import EchoCancelError

TIMEOUT_S = 5
PACKAGES = {"pactl": "pulseaudio-utils", "pw-dump": "pipewire-bin", "pw-link": "pipewire-bin"}
# Our own questions show as events of clients, and a change of volume must not cost a new look at everything.
EVENT = re.compile(r"'(new|remove)' on (sink|source)|'change' on (server|sink-input|source-output|card)")


def _untranslated() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"}


def run(program: str, *arguments: object) -> str:
    command = [program, *map(str, arguments)]
    try:
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", timeout=TIMEOUT_S, env=_untranslated()
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        message = f"--call needs PipeWire or PulseAudio, and {program} ({PACKAGES[program]}): {error}"
        raise EchoCancelError(message) from error
    if done.returncode:
        raise EchoCancelError(f"{' '.join(command[:2])} failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout.strip()


def listed(kind: str) -> list[list[str]]:
    """The columns of `pactl list short`."""
    return [line.split("\t") for line in run("pactl", "list", "short", kind).splitlines() if "\t" in line]


def is_pipewire() -> bool:
    """Without PipeWire's own programs it is used as PulseAudio, which has more latency."""
    return "PipeWire" in run("pactl", "info") and all(map(shutil.which, PACKAGES))


class Events:
    """Whether the server's devices, defaults or streams have changed."""

    def __init__(self) -> None:
        self._changed = threading.Event()
        self._process = subprocess.Popen(
            ["pactl", "subscribe"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=_untranslated()
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with self._process as process:
            for line in process.stdout or ():
                if EVENT.search(line):
                    self._changed.set()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def take(self) -> bool:
        """Since the last call."""
        if has_changed := self._changed.is_set():
            self._changed.clear()
        return has_changed

    def close(self) -> None:
        self._process.terminate()
