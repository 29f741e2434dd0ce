"""Random calls in which the echo comes, goes, moves or doubles: how much gets through, and is the voice kept?

python benchmarks/changes.py [--calls 20] [--seed 0] [--speech FOLDER] [--rooms FOLDER] [--filter NAME] [--aec3]
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import typer
from tables import show

from echocancel.samples import decibels
from echocancel.simulate import Scene, simulate
from echocancel.simulate.sources import signal

RATE, CELL = 16000, 320
ROOMS = "laptop", "office", "living-room", "meeting-room"
CHANGE_S, END_S = 8, 12
LEAK, CUT, ERLE = "seconds of loud echo that fall by under 20 dB", "% of loud voice that falls by over 6 dB", "ERLE, dB"


def kinds(random, path):
    """By name: the measure, the time from which it is taken, and the scene's settings."""
    before, after, whole = ((0, CHANGE_S),), ((CHANGE_S, END_S),), ((0, END_S),)
    second = {"second_path": path, "second_delay_ms": random.uniform(450, 900), "second_db": random.uniform(-12, 0)}
    greeting = {"far_pauses": ((0, 1), (3, END_S))}
    return {
        "a greeting": (LEAK, 0, greeting | {"delay_ms": random.uniform(20, 1900)}),
        "the speaker is unmuted": (LEAK, CHANGE_S, {"speaker_off": before}),
        "the same after a mute": (LEAK, CHANGE_S, {"speaker_off": ((3, CHANGE_S),)}),
        "another speaker takes over": (LEAK, CHANGE_S, second | {"speaker_off": after, "second_off": before}),
        "a second speaker joins": (LEAK, CHANGE_S, second | {"second_off": before}),
        "the delay jumps": (LEAK, CHANGE_S, {"jumps": ((CHANGE_S, random.uniform(5, 1200)),)}),
        "talk over a greeting, on headphones": (
            CUT, 0, greeting | {"speaker_off": whole, "talk": ((random.uniform(1, 1.6), 3),)}
        ),
        "talk as the speaker is muted": (CUT, CHANGE_S, {"speaker_off": after, "talk": after}),
        "talk on headphones": (CUT, 3, {"speaker_off": whole, "talk": whole}),
        "talk under two echoes": (CUT, CHANGE_S, second | {"talk": after}),
        "two echoes": (ERLE, 5, second | {"second_drift_ppm": random.uniform(-100, 100)}),
        "lost packets": (ERLE, 5, {"lost_share": random.uniform(0.05, 0.25)}),
        "a codec both ways": (ERLE, 5, {"far_codec": "opus", "mic_codec": "opus"}),
        "a mic that the system has cancelled": (ERLE, 5, {"mic_canceller_db": 20}),
        "speakers out of phase": (ERLE, 5, {"right_path": path, "right_multiple": -1}),
    }  # fmt: skip


def draw_scene(name, seed, speech, rooms):
    random = np.random.default_rng(seed)
    paths = random.permutation(sorted(rooms.rglob("*.wav")) if rooms else ROOMS).tolist()
    settings = {"path": paths[0], "delay_ms": random.uniform(15, 300), "distortion": random.choice([0, 0, 0.5])}
    if speech:
        for end, file in zip(("far", "near"), random.choice(sorted(speech.rglob("*.flac")), 2, False), strict=True):
            voice = signal(file, RATE, 2 * END_S * RATE, -26, random)
            start = np.argmax(abs(voice) > 0.1 * abs(voice).max())  # so that a turn begins with a word
            settings[end] = np.roll(voice, -start + (end == "far") * RATE)
    measure, start_s, changes = kinds(random, paths[1])[name]
    return measure, start_s, Scene(seconds=END_S, rate=RATE, seed=seed, **{"talk": ()} | settings | changes)


def falls_db(source, out):
    """In each 20 ms in which the source is loud."""
    before, after = (np.mean(np.square(x, dtype=float).reshape(-1, CELL), axis=1) + 1e-14 for x in (source, out))
    return decibels(before / after)[before > 0.1 * before[before > 1e-10].mean()]


def judge(name, speech, rooms, filter, aec3, seed):
    measure, start_s, scene = draw_scene(name, seed, speech, rooms)
    call, part = simulate(scene), slice(start_s * RATE, None)
    if aec3:
        import systems

        out = systems.aec3(call.mic, call.far.reshape(len(call.far), -1)[:, 0], RATE)[part]
    else:
        out = call.run(filter=filter)[part]
    if measure == LEAK:
        return CELL / RATE * np.sum(falls_db(call.echo[part], out) < 20)
    if measure == CUT:
        return 100 * np.mean(falls_db(call.near[part], out) > 6)
    return decibels(np.sum(call.mic[part] ** 2) / max(np.sum(out**2), np.sum(call.noise[part] ** 2)))


def main(
    calls: int = 20,
    seed: int = 0,
    speech: Path | None = None,
    rooms: Path | None = None,
    filter: str = "subband",
    aec3: bool = False,
) -> None:
    rows = [["Call", "Measure", "Mean", "Worst"]]
    judge("a greeting", speech, rooms, filter, False, seed)  # compiles, once for all the processes
    with ProcessPoolExecutor() as pool:
        for name, (measure, *_) in kinds(np.random.default_rng(), ROOMS[0]).items():
            values = list(pool.map(partial(judge, name, speech, rooms, filter, aec3), range(seed, seed + calls)))
            rows.append([name, measure, f"{np.mean(values):.3g}", f"{(min if measure == ERLE else max)(values):.3g}"])
    show(rows)


if __name__ == "__main__":
    typer.run(main)
