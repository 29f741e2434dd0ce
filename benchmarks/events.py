"""Devices come and go under `live --call`. Does it stay up, how soon is the voice back, and is the mic ever played?

tools/room.sh pipewire python benchmarks/events.py [--events 50] [--minutes 30] [--seed 0]

A steady noise in the room stands for the voice. Nothing is played, so any sound in a loudspeaker is the mic's.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

RAW = "--raw", "--format=s16le", "--channels=1", "--rate=16000", "--latency-msec=20"
GIVE_UP_S, AWAY_S = 20, 1.0


def pactl(*arguments):
    return subprocess.run(["pactl", *arguments], capture_output=True, text=True, timeout=GIVE_UP_S)


def until(condition):
    start_s = time.monotonic()
    while not condition():
        if time.monotonic() > start_s + GIVE_UP_S:
            raise TimeoutError("the room or the voice did not come back")
        time.sleep(0.01)


def exists(kind, name):
    return f"\t{name}\t" in pactl("list", "short", kind).stdout


class Ear:
    """Records a source, as an app does, for as long as the server lives."""

    def __init__(self, source):
        command = "parec", "-d", source, *RAW, "--property=node.dont-reconnect=true"
        self.process, self.heard_s = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL), 0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while block := self.process.stdout.read(320):
            if abs(np.frombuffer(block, np.int16)).max() > 30:
                self.heard_s = time.monotonic()


class Room:
    """Each event returns once a mic is there."""

    def __init__(self):
        self.modules, self.speaker_ears, self.processes = {}, [], []
        self.modules["mic"] = next(
            line.split()[0] for line in pactl("list", "short", "modules").stdout.splitlines() if "=mic " in line
        )
        self._furnish()

    def _furnish(self):
        noise = "import os, sys\nwhile True: sys.stdout.buffer.write(os.urandom(3200))"
        source = subprocess.Popen([sys.executable, "-c", noise], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        play = "pacat", "-d", "air", *RAW[:-1], "--volume=20000", "--property=node.dont-reconnect=true"
        self.processes += [source, subprocess.Popen(play, stdin=source.stdout, stderr=subprocess.DEVNULL)]
        self._hear_speaker("speaker")

    def _hear_speaker(self, name):
        self.speaker_ears.append(Ear(f"{name}.monitor"))
        self.processes.append(self.speaker_ears[-1].process)

    def _plug(self, name):
        mic = "module-remap-source", f"source_name={name}", "master=air.monitor", "channels=1", "channel_map=mono"
        self.modules[name] = pactl("load-module", *mic).stdout.strip()

    def _unplug(self, *names):
        for name in names:
            pactl("unload-module", self.modules.pop(name))

    def unplug_and_replug(self):
        self._unplug(*list(self.modules))
        time.sleep(AWAY_S)
        assert exists("sources", "echocancel_mic")
        self._plug("mic")

    def new_default(self):
        old, new = list(self.modules), "headset" if "mic" in self.modules else "mic"
        self._plug(new)
        pactl("set-default-source", new)
        self._unplug(*old)

    def suspend(self):
        (mic,) = self.modules
        pactl("suspend-source", mic, "1")
        time.sleep(AWAY_S)
        pactl("suspend-source", mic, "0")

    def headphones_and_back(self):
        module = pactl("load-module", "module-null-sink", "sink_name=headphones").stdout.strip()
        pactl("set-default-sink", "headphones")
        self._hear_speaker("headphones")
        time.sleep(AWAY_S)
        self.processes[-1].kill()
        pactl("set-default-sink", "speaker")
        pactl("unload-module", module)

    def restart_server(self):
        os.kill(int(Path(os.environ["ROOM_SERVER_PID"]).read_text()), signal.SIGTERM)
        time.sleep(AWAY_S / 2)
        until(lambda: exists("sinks", "speaker") and not pactl("set-default-sink", "speaker").returncode)
        self.close()
        self.modules = {}
        self._furnish()
        self._plug("mic")

    def close(self):
        for process in self.processes:
            process.kill()


EVENTS = Room.unplug_and_replug, Room.new_default, Room.suspend, Room.headphones_and_back, Room.restart_server


def main(events: int = 50, minutes: float = 30, seed: int = 0) -> None:
    random, room, back_s = np.random.default_rng(seed), Room(), defaultdict(list)
    call = subprocess.Popen([sys.executable, "-m", "echocancel", "live", "--call"], stdout=subprocess.PIPE)
    call.stdout.readline()
    threading.Thread(target=call.stdout.read, daemon=True).start()
    app = Ear("echocancel_mic")
    try:
        for number in random.permutation(np.arange(events) % len(EVENTS)):
            time.sleep(random.uniform(0.5, 1.5) * 60 * minutes / events)
            EVENTS[number](room)
            ready_s = time.monotonic()
            if app.process.poll() is not None:
                until(lambda: exists("sources", "echocancel_mic"))
                app = Ear("echocancel_mic")
            until(lambda: app.heard_s > ready_s + 0.1)  # noqa: B023 (later than what was still on its way)
            back_s[EVENTS[number].__name__].append(round(app.heard_s - ready_s, 2))
        played = any(ear.heard_s for ear in room.speaker_ears)
        print(json.dumps({"stayed up": call.poll() is None, "mic was played": played, "voice back, s": back_s}))
    finally:
        call.terminate()
        call.wait()
        app.process.kill()
        room.close()


if __name__ == "__main__":
    typer.run(main)
