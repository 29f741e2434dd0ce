"""Private audio servers, whose mic hears their loudspeaker."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NEEDS = {
    "jack": (["jackd"], "libportaudio2 jackd2"),
    "pulse": (["pulseaudio", "pactl"], "libportaudio2 pulseaudio pulseaudio-utils libasound2-plugins"),
    "pipewire": (
        ["pipewire", "pipewire-pulse", "wireplumber", "dbus-daemon", "pactl"],
        "libportaudio2 pipewire pipewire-pulse wireplumber dbus-daemon pulseaudio-utils libasound2-plugins",
    ),
}
HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


class Room:
    def __init__(self, server):
        self.server, self.started = server, []
        self.environment = json.loads(server.stdout.readline())
        self.device = self.environment["ROOM_DEVICE"]

    def start(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        self.started.append(subprocess.Popen(list(map(str, command)), env=self.environment, **options))
        return self.started[-1]

    def run(self, *command):
        process = self.start(*command)
        return subprocess.CompletedProcess(command, None, *process.communicate(timeout=180)), process.returncode

    def output(self, *command):
        done, status = self.run(*command)
        assert status == 0, done.stderr
        return done.stdout

    def live(self, *options):
        """The command, on the room's devices unless it is a call."""
        devices = [] if "--call" in options else ["--input-device", self.device, "--output-device", self.device]
        return sys.executable, "-m", "echocancel", "live", *devices, *options

    def close(self):
        self.server.stdin.close()
        self.server.wait()


def await_second(process, second):
    """Read a live command's lines until it has run that long."""
    for line in process.stdout:
        if int(line.split()[0]) >= second:
            return line
    raise AssertionError(process.stderr.read())


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def lacks(packages):
    (pytest.fail if os.environ.get("ECHOCANCEL_REQUIRE_AUDIO") else pytest.skip)(f"apt-get install {packages}")


@contextmanager
def room(backend, **settings):
    programs, packages = NEEDS[backend]
    if not (all(map(shutil.which, programs)) and ctypes.util.find_library("portaudio")):
        lacks(packages)
    environment = os.environ | {"PYTHON": sys.executable} | {name: str(value) for name, value in settings.items()}
    command = [ROOT / "tools/room.sh", backend, sys.executable, "-c", HOLD]
    made = Room(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    try:
        yield made
    finally:
        for process in made.started:
            process.kill()
            process.wait()
        made.close()
