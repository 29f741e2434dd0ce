"""Time every way of calling echocancel, on short and long inputs. Needs Linux. docs/results.md explains the tables."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from tables import best_seconds, show

from echocancel import EchoCanceller, cancel, cancel_both
from echocancel.filters.names import NAMES
from echocancel.simulate import Scene, simulate

RATES = 8000, 16000, 44100, 48000
FILTERS = *NAMES[1:], "tlms:rank=2,order=2"
LENGTHS_S = {"1 s": 1, "1 min": 60, "1 h": 3600}
PROCESS, MEASURE = "process mic.wav far.wav --force -o out.wav", "measure --mic mic.wav --far far.wav --out out.wav"
COMMANDS = {
    "`process`": PROCESS,
    "`process` to M4A": "process mic.wav far.wav -o out.m4a",
    "`process --both`": "process mic.wav far.wav --both -o both.wav",
    "`measure`": MEASURE,
    "`measure --report`": f"{MEASURE} --report report.html",
    "`simulate`": "simulate call --seconds {}",
}
# A child's peak memory starts from its parent's, so a small process stands in between.
LAUNCH = """
import os, sys, time
start_s = time.perf_counter()
child = os.spawnl(os.P_NOWAIT, sys.executable, sys.executable, "-m", "echocancel", *sys.argv[1:])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start_s, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def signals(rate, seconds, is_stereo=False):
    """A call of up to a minute, which is repeated for longer ones."""
    scene = Scene(rate=rate, seconds=min(seconds, 60), seed=7, distortion=0.5, right_path=(None, "laptop")[is_stereo])
    call = simulate(scene)
    return [np.concatenate([x] * max(seconds // 60, 1)) for x in (call.mic, call.far)]


def in_blocks(mic, far, rate, block, **options):
    canceller = EchoCanceller(rate, far_channels=far.ndim, **options)
    for at in range(0, len(mic), block):
        canceller.process(mic[at : at + block], far[at : at + block])


def in_bytes(mic, far, rate):
    canceller, (mic, far) = EchoCanceller(rate), (x.tobytes() for x in (mic, far))
    for at in range(0, len(mic), 320):
        canceller.process(mic[at : at + 320], far[at : at + 320])


def as_agent(mic, far, rate):
    """The far end is queued a second ahead, and `near_talks` is read after each block."""
    canceller = EchoCanceller(rate)
    for at in range(0, len(mic), 160):
        if at % rate < 160:
            canceller.queue_far(far[at - at % rate :][:rate])
        _ = canceller.process(mic[at : at + 160]), canceller.near_talks


def as_pcm(*tracks):
    return [(32767 * x).astype("i2") for x in tracks]


def cost(work, seconds):
    return f"{1000 * best_seconds(work, 3 if seconds < 600 else 1) / seconds:.1f}"


def library():
    yield "CPU ms per s", *(f"{rate / 1000:g} kHz" for rate in RATES)
    rows = [(f"`process`, blocks of {block}", 60, partial(in_blocks, block=block)) for block in (137, 160, 4800)]
    rows.insert(0, ("`process`, blocks of 1", 2, partial(in_blocks, block=1)))
    usual = partial(in_blocks, block=160)
    rows += [
        ("blocks of 160, int16", 60, usual, as_pcm),
        ("blocks of 160, bytes", 60, in_bytes, as_pcm),
        ("blocks of 160, `queue_far` and `near_talks`", 60, as_agent),
        ("blocks of 160, `suppress=False`", 60, partial(usual, suppress=False)),
        ("blocks of 160, `denoise=True`", 60, partial(usual, denoise=True)),
        ("blocks of 160, 1 s in all", 1, usual),
        ("blocks of 160, silent far end", 60, usual, lambda mic, far: (mic, 0 * far)),
        ("blocks of 160, two equal far channels", 60, usual, lambda mic, far: (mic, np.stack([far, far], axis=1))),
        ("blocks of 160, stereo", 60, usual),
        *((f"`cancel`, {name}", seconds, cancel) for name, seconds in LENGTHS_S.items()),
        ("`cancel`, 1 min, stereo", 60, cancel),
        ("`cancel_both`, 1 min", 60, cancel_both),
        *((f"blocks of 160, `{name}`", 4, partial(usual, filter=name)) for name in FILTERS),
    ]
    for name, seconds, work, *changes in rows:
        cells = []
        for rate in RATES:
            mic, far = signals(rate, seconds, name.endswith("stereo"))
            for change in changes:
                mic, far = change(mic, far)
            cells.append(cost(partial(work, mic, far, rate), seconds))
        yield name, *cells


def run(command, folder):
    """Seconds from start to exit, and peak megabytes."""
    done = subprocess.run([sys.executable, "-c", LAUNCH, *command.split()], cwd=folder, capture_output=True, check=True)
    return tuple(map(float, done.stdout.split()[-2:]))


def save(folder, rate, seconds, is_stereo=False, start=""):
    for name, audio in zip(("mic", "far"), signals(rate, seconds, is_stereo), strict=True):
        soundfile.write(Path(folder, f"{start}{name}.wav"), audio, rate)


def commands():
    yield "Seconds; peak MB", *LENGTHS_S
    cases = [("16 kHz", 16000, False, COMMANDS), ("48 kHz, stereo", 48000, True, {"`process`": PROCESS})]
    for label, rate, is_stereo, chosen in cases:
        columns = []
        for seconds in LENGTHS_S.values():
            with tempfile.TemporaryDirectory() as folder:
                save(folder, rate, seconds, is_stereo)
                engine_s = best_seconds(partial(in_blocks, *signals(rate, seconds, is_stereo), rate, rate), 1)
                cells = ["{:.1f}; {:.0f}".format(*run(command.format(seconds), folder)) for command in chosen.values()]
                columns.append([f"{engine_s:.2f}", *cells])
        names = ["the engine alone", *chosen]
        yield from ((f"{name}, {label}", *cells) for name, *cells in zip(names, *columns, strict=True))


def others():
    yield "Command", "Seconds"
    with tempfile.TemporaryDirectory() as folder:
        for command in "--help", "demo":
            yield f"`{command}`", f"{min(run(command, folder)[0] for _ in range(3)):.2f}"
        for number in range(40):
            save(folder, 16000, 300, start=f"{number}_")
        for workers in 1, len(os.sched_getaffinity(0)):
            seconds, _ = run(f"batch . -o out{workers} --workers {workers}", folder)
            yield f"`batch --workers {workers}`, 40 calls of 5 min", f"{seconds:.1f}"


def cores():
    yield "Cores", "`process` on an hour: seconds; peak MB"
    allowed = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        save(folder, 16000, 3600)
        for count in sorted({1, 2, len(allowed)}):
            os.sched_setaffinity(0, allowed[:count])
            yield str(count), "{:.1f}; {:.0f}".format(*run(PROCESS, folder))


def starts():
    """Of a copy of the package, which has nothing compiled."""
    yield "Start", "Seconds"
    with tempfile.TemporaryDirectory() as folder:
        for part in "echocancel", "assets":
            shutil.copytree(
                Path(__file__).parents[1] / part, Path(folder, part), ignore=shutil.ignore_patterns("*.nb?")
            )
        save(folder, 16000, 1)
        for name, command in (
            ("the first `process`", PROCESS),
            ("`prepare`, after that", "prepare"),
            ("`process`", PROCESS),
        ):
            yield name, f"{run(command, folder)[0]:.1f}"


if __name__ == "__main__":
    tables = {table.__name__: table for table in (library, commands, others, cores, starts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(tables)}; by default, all")
    EchoCanceller(16000)  # compiles, if need be
    for name in parser.parse_args().tables or tables:
        show(tables[name]())
