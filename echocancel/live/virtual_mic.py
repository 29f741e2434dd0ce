"""On Linux: make the virtual mic that a call app picks, and take it away again."""

import fcntl
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import EchoCancelError
from .ports import Callback, Wiring
from .pulse import pulse_port

SINK, SOURCE, LABEL = "echocancel_internal", "echocancel_mic", "echocancel_Microphone"
PACTL_TIMEOUT_S = 10
DEFAULT_SINK_POLL_S = 1  # each poll starts a process


def pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["pactl", *arguments], capture_output=True, text=True, errors="replace", timeout=PACTL_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EchoCancelError(f"--call needs PipeWire or PulseAudio, and pactl (pulseaudio-utils): {error}") from error
    if done.returncode:
        raise EchoCancelError(f"pactl {arguments[0]} failed: {done.stderr.strip().partition(chr(10))[0]}")
    return done.stdout.strip()


def _find(kind: str, choice: str | None) -> tuple[str, int]:
    """The name and rate of a "source" or "sink". PipeWire would take a wrong name to mean the default mic."""
    listed = re.findall(r"^\d+\t(\S+)\t.* (\d+)Hz", pactl("list", "short", f"{kind}s"), re.MULTILINE)
    rates = {name: int(rate) for name, rate in listed if not name.startswith((SINK, SOURCE))}
    wanted = choice or pactl(f"get-default-{kind}")
    found = [
        name for name in rates if choice and wanted.casefold() in name.casefold() and not name.endswith(".monitor")
    ]
    found = [wanted] if wanted in rates else found
    if len(found) != 1:
        raise EchoCancelError(f"{wanted!r} must match one of the {kind}s: {', '.join(rates) or 'there are none'}")
    return found[0], rates[found[0]]


def _remove() -> None:
    ours = rf"^(\d+)\tmodule-\S+\t(?:sink_name={SINK}|source_name={SOURCE}) "
    for number in reversed(re.findall(ours, pactl("list", "short", "modules"), re.MULTILINE)):
        with suppress(EchoCancelError):  # it may have gone with its master
            pactl("unload-module", number)


@contextmanager
def virtual_mic(input_device: str | None, output_device: str | None, rate: int | None) -> Iterator[Wiring]:
    lock_file = Path(os.environ.get("XDG_RUNTIME_DIR", tempfile.gettempdir()), f"echocancel-{os.getuid()}.lock")
    with lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EchoCancelError("another `echocancel live --call` is running") from None
        _remove()  # what a crash left
        (mic, mic_rate), (speaker, speaker_rate) = _find("source", input_device), _find("sink", output_device)
        default_sink, rate = pactl("get-default-sink"), rate or mic_rate
        far = pulse_port(f"{speaker}.monitor", speaker_rate, 2, plays=False)
        if output_device is None:
            far = far._replace(open=lambda callback: _following(speaker, speaker_rate, callback))
        mono = f"format=float32le rate={rate} channels=1 channel_map=mono"
        try:
            sink = f"sink_name={SINK} {mono} norewinds=1 sink_properties=device.description={SINK}"
            source = f"source_name={SOURCE} master={SINK}.monitor {mono} source_properties=device.description={LABEL}"
            pactl("load-module", "module-null-sink", sink)
            pactl("load-module", "module-remap-source", source)
            if pactl("get-default-sink") == SINK:  # some desktops switch to any new device
                pactl("set-default-sink", default_sink)
            yield Wiring(pulse_port(SINK, rate, 1, plays=True), pulse_port(mic, rate, 1, plays=False), far)
        finally:
            with suppress(EchoCancelError):  # a server that has died needs no tidying
                _remove()


@contextmanager
def _following(speaker: str, rate: int, callback: Callback) -> Iterator[None]:
    """Listen to whichever loudspeaker is the default."""
    stop = threading.Event()

    def listen(name: str) -> None:
        stream.enter_context(pulse_port(f"{name}.monitor", rate, 2, plays=False).open(callback))

    def follow(name: str) -> None:
        while not stop.wait(DEFAULT_SINK_POLL_S):
            with suppress(EchoCancelError):  # the engine reports a stream that stays silent
                if (default := pactl("get-default-sink")) not in (name, SINK):
                    stream.close()
                    listen(default)
                    name = default

    with ExitStack() as stream:
        listen(speaker)
        (thread := threading.Thread(target=follow, args=(speaker,), daemon=True)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
