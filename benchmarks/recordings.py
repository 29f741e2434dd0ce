"""Random pairs of tracks with pauses, gaps, offsets and returned voices: is the voice kept, and is the summary true?

python benchmarks/recordings.py [--pairs 200] [--seed 0] [--speech FOLDER] [--rooms FOLDER]
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from echocancel.offline import clean
from echocancel.offline.summary import UNCLEANED
from echocancel.samples import decibels
from echocancel.simulate import Call, Scene, simulate
from echocancel.simulate.faults import recorder
from echocancel.simulate.sources import signal

RATE = 16000
CELL_S = 0.1
ROOMS = "laptop", "office", "living-room", "meeting-room"
VOICE_CELLS, LEFT_CELLS = 20, 10
LEFT_DB = 10  # echo that has fallen by less is left


class Result(NamedTuple):
    voice_lost_db: float  # in the worst 2 s in which only the local person talks
    unlisted_s: float  # the longest stretch that is left uncancelled and not listed
    echo_s: float
    left_s: float  # although the far track holds it
    false_s: float  # listed as "echo is left", where none is


def draw_scene(seed: int, speech: Path | None = None, rooms: Path | None = None) -> Scene:
    """A conversation. The bundled voices loop after half a minute, as a ring tone or a recorded prompt does."""
    random = np.random.default_rng(seed)
    seconds, paths = random.uniform(30, 70), sorted(rooms.rglob("*.*")) if rooms else ROOMS
    turns_s = np.cumsum([0, *random.uniform(2.5, 7, 30)])
    turns = [(start, min(end, seconds)) for start, end in pairwise(turns_s) if start < seconds - 1]
    local = turns[random.integers(2) :: 2]
    settings = {
        "far_pauses": tuple(local),
        "talk": tuple(
            (max(start + random.uniform(-1, 0.7), 0), end + random.uniform(-0.7, 0.7)) for start, end in local
        ),
        "path": paths[random.integers(len(paths))],
        "erl_db": random.uniform(-3, 15),
        "delay_ms": random.uniform(15, 300),
        "talk_db": random.uniform(-6, 12),
        "noise_db": random.uniform(-55, -28),
        "distortion": random.choice([0, 0.5, 1]),
        "drift_ppm": random.choice([0, random.uniform(-150, 150)]),
    }
    settings["talk"] = tuple((start, max(end, start)) for start, end in settings["talk"])
    if speech:
        files = sorted(speech.rglob("*.flac"))
        for name, chosen in zip(("far", "near"), random.choice(files, (2, 7), replace=False), strict=True):
            voices = (signal(file, RATE, 10 * RATE, -26, random) for file in chosen)
            settings[name] = np.concatenate(list(voices))
    if random.random() < 0.5:
        settings |= returned_voice(random, paths, seconds)
    cuts = {"far_cuts": [], "mic_cuts": []}
    if random.random() < 0.5:
        cuts[random.choice(list(cuts))].append((0, random.choice([random.uniform(0, 2), random.uniform(2, 12)])))
    for start in random.uniform(3, seconds - 3, random.integers(4)):
        cuts[random.choice(list(cuts))].append((start, start + random.uniform(0.1, 5)))
    if random.random() < 0.15 and "returned_db" not in settings:  # a loopback that skips silences
        cuts["far_cuts"] += [(start + 0.2, max(end - 0.1, start + 0.2)) for start, end in local]
    return Scene(seconds=seconds, rate=RATE, seed=seed, **settings, **{name: tuple(cut) for name, cut in cuts.items()})


def returned_voice(random: np.random.Generator, paths, seconds: float) -> dict:
    path, kind = paths[random.integers(len(paths))], random.choice(["call", "call", "monitor", "bleed"])
    headphones = {"speaker_off": ((0, seconds),)} if random.random() < 0.5 else {}
    if kind == "call":
        return {
            "returned_db": random.uniform(-25, -3),
            "returned_ms": random.uniform(120, 1000),
            "returned_path": path,
        } | headphones
    if kind == "monitor":
        return {
            "returned_db": random.uniform(-12, 0),
            "returned_ms": random.uniform(3, 40),
            "returned_path": None,
            "returned_plays": False,
        } | headphones
    apart_ms, loss_db = random.uniform(2, 10), random.uniform(8, 20)
    bleed = {"delay_ms": apart_ms, "erl_db": loss_db, "talk_db": loss_db, "distortion": 0, "returned_plays": False}
    return bleed | {"returned_db": -loss_db, "returned_ms": apart_ms, "returned_path": path}


def recorded(call: Call) -> Call:
    """Without the silence that makes up the length of a paused track."""
    mic, far = (
        np.count_nonzero(recorder(np.ones(len(call.mic)), cuts, call.scene))
        for cuts in (call.scene.mic_cuts, call.scene.far_cuts)
    )
    return replace(
        call, far=call.far[:far], **{name: getattr(call, name)[:mic] for name in ("mic", "echo", "near", "noise")}
    )


def cells(audio):
    length = round(CELL_S * RATE)
    return np.square(audio[: len(audio) // length * length], dtype=float).reshape(-1, length).mean(axis=1)


def longest_run(yes, no) -> int:
    """The most cells from one `yes` to another with no `no` between."""
    places, parts = np.flatnonzero(yes), np.cumsum(no)
    return max((np.ptp(places[parts[places] == part]) + 1 for part in set(parts[places])), default=0)


def judge(scene: Scene) -> Result:
    call = recorded(simulate(scene))
    out, summary = clean(call.mic, call.far, RATE)
    near, echo, noise, left = map(cells, (call.near, call.echo, call.noise, out - call.near - call.noise))

    kept = (
        (out[: len(near) * round(CELL_S * RATE)] * call.near[: len(near) * round(CELL_S * RATE)])
        .reshape(len(near), -1)
        .mean(axis=1)
    )
    own_echo = cells(recorded(simulate(replace(scene, returned_db=None))).echo)  # the far talker's
    sums = [np.convolve(x, np.ones(VOICE_CELLS), "valid") for x in (near, kept, own_echo)]
    alone = (sums[0] > 0.1 * near.mean() * VOICE_CELLS) & (sums[2] < 1e-3 * sums[0])
    voice_lost_db = -2 * decibels(sums[1][alone] / sums[0][alone]).min(initial=0)

    # What is left shows only where no voice is over it.
    loud = (echo > 0.1 * echo[echo > noise].mean() if (echo > noise).any() else echo > np.inf) & (echo > 30 * noise)
    loud &= echo > 0.1 * near
    is_left = loud & (decibels(echo / (left + 1e-20)) < LEFT_DB) & (echo > near)
    listed, said_left, no_far = np.zeros((3, len(near)), bool)
    for event in summary.events:
        part = slice(int(event.start_s / CELL_S), int(event.end_s / CELL_S) + 1)
        listed[part] |= event.kind in UNCLEANED
        said_left[part] |= event.kind.value == "echo left" and not (echo[part] < 30 * left[part])[loud[part]].any()
    has_far = recorder(np.ones(scene.frames), scene.far_cuts, scene)
    for start_s, end_s in scene.far_cuts:
        has_far[scene.frame(start_s + scene.delay_ms / 1000) : scene.frame(end_s + scene.delay_ms / 1000 + 0.2)] = -1
    no_far = cells(recorder(has_far == -1, scene.mic_cuts, scene))[: len(near)] > 0
    quiet_for_long = np.convolve(is_left, np.ones(5), "same") == 0
    unlisted = longest_run(is_left & ~listed, (loud & ~is_left) | listed | quiet_for_long)
    counts = unlisted, loud.sum(), (is_left & ~no_far).sum(), said_left.sum()
    return Result(float(voice_lost_db), *(CELL_S * float(count) for count in counts))


def judge_seed(speech: Path | None, rooms: Path | None, seed: int) -> Result:
    return judge(draw_scene(seed, speech, rooms))


def main(pairs: int = 200, seed: int = 0, speech: Path | None = None, rooms: Path | None = None) -> None:
    seeds = range(seed, seed + pairs)
    with ProcessPoolExecutor() as pool:
        results = dict(zip(seeds, pool.map(partial(judge_seed, speech, rooms), seeds), strict=True))
    lost_db, unlisted_s, echo_s, left_s, false_s = np.array(list(results.values())).T
    for number, result in results.items():
        if result.voice_lost_db > 1 or result.unlisted_s > LEFT_CELLS * CELL_S or result.left_s + result.false_s > 2:
            print(f"seed {number}:", *(f"{name} {value:.1f}" for name, value in result._asdict().items()))
    print(f"Pairs that lose over 1 dB of voice: {np.sum(lost_db > 1)} of {pairs} (worst {lost_db.max():.2f} dB)")
    print(f"Pairs with over 1 s left and not listed: {np.sum(unlisted_s > 1)} (longest {unlisted_s.max():.1f} s)")
    print(f"Echo left although the far track holds it: {left_s.sum():.0f} s of {echo_s.sum():.0f} s")
    print(f"Listed as left, where none is: {false_s.sum():.0f} s")


if __name__ == "__main__":
    typer.run(main)
