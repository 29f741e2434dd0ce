"""Score echocancel beside WebRTC AEC3 and SpeexDSP. docs/results.md explains the tables."""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import soundfile as sf
import soxr
from pystoi import stoi
from speechmos import aecmos
from systems import SYSTEMS
from tables import best_seconds, show

from echocancel.samples import decibels, rms
from echocancel.simulate import PathChange, Scene, simulate
from echocancel.simulate.sources import signal

RATE = 16000
KINDS = {"st": ("fest_", "farend"), "nst": ("nest_", "nearend"), "dt": ("dt_", "doubletalk")}
SCENES = {  # settings, and the seconds that are judged
    "steady": ({}, 5, 12),
    "first second": ({}, 0, 1),
    "meeting room": ({"path": "meeting-room"}, 5, 12),
    "800 ms delay": ({"delay_ms": 800}, 5, 12),
    "delay jumps 160 ms": ({"jumps": ((8, 160),)}, 9, 12),
    "10 ms lost every 3 s": ({"delay_ms": 100, "drop_every_s": 3}, 5, 12),
    "path changes": ({"path_change": PathChange(8, "living-room")}, 8.5, 11),
    "200 ppm drift": ({"drift_ppm": 200}, 5, 12),
    "distorting loudspeaker": ({"distortion": 1}, 5, 12),
    "clipped mic": ({"mic_gain_db": 22}, 5, 12),
    "moving laptop": ({"movement": 1}, 5, 12),
}


def recordings(folder):
    """AEC Challenge clips: `NAME_mic.wav` with `NAME_lpb.wav`, or a folder each with `mic.flac` and `far.flac`."""
    pairs = [(file, file.with_name(file.name.replace("_mic.", "_lpb."))) for file in folder.rglob("*_mic.wav")]
    pairs += [(file, file.with_name("far.flac")) for file in folder.rglob("mic.flac")]
    for files in sorted(pairs):
        name = f"{files[0].parent.name}/{files[0].name}"
        kind = next((kind for kind, marks in KINDS.items() if any(mark in name for mark in marks)), None)
        if kind is None:
            continue
        (mic, rate), (far, _) = (sf.read(file, dtype="float32") for file in files)
        yield kind, mic[: len(far)], far[: len(mic)], rate


def rated_part(length, kind):
    """The part that the AEC Challenge rates; its short double-talk clips are rated whole."""
    if kind == "dt" and length > 22 * RATE:
        return slice(length - (length - 15 * RATE) // 2, length)
    return slice(length // 2 if kind == "st" else 0, length)


def real(system, folder):
    rows = {
        "dt": {"double talk: echo": "echo_mos", "double talk: voice": "deg_mos"},
        "st": {"far end only: echo": "echo_mos", "far end only: ERLE (dB)": "erle_db"},
        "nst": {"near end only: voice": "deg_mos"},
    }
    for kind, mic, far, rate in recordings(folder):
        signals = [soxr.resample(x, rate, RATE).clip(-1, 1) for x in (far, mic, system(mic, far, rate))]
        rated = {name: x[rated_part(len(x), kind)] for name, x in zip(("lpb", "mic", "enh"), signals, strict=True)}
        marks = aecmos.run(rated, sr=RATE, talk_type=kind)
        marks["erle_db"] = min(2 * decibels(rms(rated["mic"]) / (rms(rated["enh"]) + 1e-9)), 60)
        yield from ((row, marks[mark]) for row, mark in rows[kind].items())


def real_echoes(folder):
    """The first 10 s of each far-end-only clip, with headroom for a voice."""
    for _, echo, far, rate in (clip for clip in recordings(folder) if clip[0] == "st"):
        echo, far = (soxr.resample(x, rate, RATE)[: 10 * RATE] for x in (echo, far))
        yield echo * min(1, 0.03 / rms(echo)), far


def with_talker(folder):
    """A known voice joins each of those after 3 s."""
    for seed, (echo, far) in enumerate(real_echoes(folder)):
        for db in 0, -10:
            random = np.random.default_rng(seed)
            near = signal("talker", RATE, len(echo) - 3 * RATE, decibels(rms(echo) ** 2) + db, random)
            yield db, echo + np.pad(near, (3 * RATE, 0)), far, near


def talker(system, folder):
    for db, mic, far, near in with_talker(folder):
        yield f"ESTOI, voice at {db} dB", stoi(near, system(mic, far, RATE)[-len(near) :], RATE, extended=True)


def scenes(system, _):
    for name, (settings, start_s, end_s) in SCENES.items():
        for seed in range(3):
            call = simulate(Scene(seconds=12, talk=(), seed=seed, **settings))
            judged = slice(call.scene.frame(start_s), call.scene.frame(end_s))
            left = max(rms(system(call.mic, call.far, RATE)[judged]), rms(call.noise[judged]))
            yield name, 2 * decibels(rms(call.mic[judged]) / left)


def speed(system, _):
    for rate in 16000, 48000:
        call = simulate(Scene(rate=rate, talk=((10, 20),)))
        yield f"{rate} Hz", 1000 * best_seconds(partial(system, call.mic, call.far, rate), 7) / call.scene.seconds


def main():
    tables = {table.__name__: table for table in (real, talker, scenes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("clips", type=Path, nargs="?", help="a folder of AEC Challenge clips, for real and talker")
    arguments = parser.parse_args()
    if arguments.table in ("real", "talker") and not (arguments.clips and any(recordings(arguments.clips))):
        parser.error("this table needs a folder that holds AEC Challenge clips")
    cells = defaultdict(lambda: defaultdict(list))
    for name, system in SYSTEMS.items():
        for row, value in tables[arguments.table](system, arguments.clips):
            cells[row][name].append(value)
    digits = 1 if arguments.table == "scenes" else 2
    rows = [(row, *(f"{np.mean(values):.{digits}f}" for values in columns.values())) for row, columns in cells.items()]
    show([("", *SYSTEMS), *rows])


if __name__ == "__main__":
    main()
