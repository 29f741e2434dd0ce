"""How close `measure` comes to the truth, on seeded calls with faults, whose true parts it is not given.

python benchmarks/measure_accuracy.py [--sessions 200] [--seed 0]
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
SECONDS = 20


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
    return fault, simulate(scene)


def error_db(seed):
    """The truth is of the times without the local voice. NaN is a missing figure, and None one that noise limits."""
    (fault, call), name = random_call(seed), list(OUTPUTS)[seed % len(OUTPUTS)]
    out = OUTPUTS[name](call.mic, call.far, call.rate)
    alone = call.near == 0
    if rms(out[alone]) < 2 * rms(call.noise):
        return name, fault, None
    found_db = measure(call.mic, call.far, call.rate, out).erle_db
    return (
        name,
        fault,
        (np.nan if found_db is None else found_db) - 2 * decibels(rms(call.mic[alone]) / rms(out[alone])),
    )


def main(sessions: int = 200, seed: int = 0) -> None:
    with ProcessPoolExecutor() as pool:
        results = [result for result in pool.map(error_db, range(seed, seed + sessions)) if result[2] is not None]
    rows = [("Output", "Sessions", "Within 1 dB", "Over 3 dB too high", "Most too high, dB", "Most too low, dB")]
    for name in *OUTPUTS, "all":
        errors = np.array([error for output, _, error in results if name in (output, "all")])
        extremes = (f"{np.nanmax(sign * errors, initial=0):.1f}" for sign in (1, -1))
        rows.append((name, str(len(errors)), str(np.sum(abs(errors) <= 1)), str(np.sum(errors > 3)), *extremes))
    show(rows)


if __name__ == "__main__":
    typer.run(main)
