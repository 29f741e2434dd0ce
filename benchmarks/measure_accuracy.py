"""How close `measure` comes to the truth, on seeded calls with faults, whose true parts it is not given.

python benchmarks/measure_accuracy.py [--sessions 200] [--seed 0] [--jobs N]
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import typer
from systems import aec3, speex, stream
from tables import show

from echocancel.measure import measure
from echocancel.samples import decibels, rms
from echocancel.simulate import Scene, simulate

ROOMS = "laptop", "office", "living-room", "meeting-room"
SECONDS, FRAME_S = 20, 0.02


def stops_halfway(mic, far, rate):
    return np.where(np.arange(len(mic)) < len(mic) // 2, stream(mic, far, rate), mic)


OUTPUTS = {"echocancel": stream, "AEC3": aec3, "Speex": speex, "stops halfway": stops_halfway}


def faults(random):
    at_s = random.uniform(4, 15)
    return {
        "none": {},
        "pause": {"far_pauses": ((at_s, at_s + random.uniform(1, 4)),)},
        "jump": {"jumps": ((at_s, random.uniform(20, 600)),)},
        "mute": {"speaker_off": ((at_s, at_s + random.uniform(1, 4)),)},
        "second echo": {"second_path": "office", "second_delay_ms": random.uniform(550, 900), "second_db": -5},
        "returned voice": {"returned_db": random.uniform(-25, -5)},
    }


def random_call(seed):
    random = np.random.default_rng(seed)
    start_s, kinds = random.uniform(2, 13), faults(random)
    fault = list(kinds)[seed // len(OUTPUTS) % len(kinds)]
    scene = Scene(
        path=str(random.choice(ROOMS)),
        seconds=SECONDS,
        seed=seed,
        talk=((start_s, start_s + random.uniform(2, 7)),),
        talk_db=random.uniform(-12, 8),
        noise_db=random.uniform(-65, -35),
        erl_db=random.uniform(0, 20),
        delay_ms=random.uniform(15, 400),
        drift_ppm=random.choice([0, random.uniform(-200, 200)]),
        distortion=random.choice([0, random.uniform(0, 1)]),
        **kinds[fault],
    )
    return simulate(scene)


def errors_db(seed):
    """Against the truth of all the times without the local voice, and of those not within a frame after it.

    NaN is a missing figure, and None one that noise limits.
    """
    call, name = random_call(seed), list(OUTPUTS)[seed % len(OUTPUTS)]
    out = OUTPUTS[name](call.mic, call.far, call.rate)
    alone = call.near == 0
    if rms(out[alone]) < 2 * rms(call.noise):
        return name, None
    found_db = measure(call.mic, call.far, call.rate, out).erle_db
    apart = alone & np.roll(alone, round(FRAME_S * call.rate))
    truths_db = np.array([2 * decibels(rms(call.mic[times]) / rms(out[times])) for times in (alone, apart)])
    return name, (np.nan if found_db is None else found_db) - truths_db


def row(name, errors):
    counts = len(errors), np.sum(abs(errors) <= 1), np.sum(errors > 3)
    return name, *map(str, counts), *(f"{np.nanmax(sign * errors, initial=0):.1f}" for sign in (1, -1))


def main(sessions: int = 200, seed: int = 0, jobs: int | None = None) -> None:
    with ProcessPoolExecutor(jobs) as pool:
        results = [result for result in pool.map(errors_db, range(seed, seed + sessions)) if result[1] is not None]
    rows = [("Output", "Sessions", "Within 1 dB", "Over 3 dB too high", "Most too high, dB", "Most too low, dB")]
    for name in *OUTPUTS, "all":
        rows.append(row(name, np.array([errors[0] for output, errors in results if name in (output, "all")])))
    show([*rows, row("all, without the 20 ms after a voice", np.array([errors[1] for _, errors in results]))])


if __name__ == "__main__":
    typer.run(main)
