"""Give one canceller the same troubled hour again and again, so that any change comes from the canceller alone."""

import argparse
import resource
import time
from itertools import cycle, islice

import numpy as np
from tables import show

from echocancel import EchoCanceller
from echocancel.samples import decibels
from echocancel.simulate import PathChange, Scene, simulate

RATE = 16000
ROOMS = "laptop", "office", "living-room"


def music(random):
    """A minute of plucked chords."""
    time_s = np.arange(RATE // 4) / RATE
    hertz = 110 * 2 ** (random.integers(0, 36, (240, 3, 1, 1)) / 12) * np.arange(1, 9)[:, None]
    return (np.sin(2 * np.pi * hertz * time_s) * np.exp(-time_s * hertz / 100)).sum(axis=(1, 2)).ravel()


def minutes():
    """Each is on another device, with its own room and delay. Its noise may ride on a DC offset."""
    random = np.random.default_rng(0)
    troubles = [
        {},
        {"far_pauses": ((2, 58),), "noise_db": -200},
        {"far": np.sin(2 * np.pi * 1004 / RATE * np.arange(RATE))},
        {"far": music(random)},
        {"mic_gain_db": 24},
        {"noise": 1 + 0.01 * random.standard_normal(60 * RATE), "noise_db": -10},
        {"volume": ((15, -30), (30, 6), (45, -10)), "far_dbfs": -45},
        {"drift_ppm": 300, "distortion": 0.7},
        {"path_change": PathChange(20, "meeting-room"), "jumps": ((45, 120),)},
        {"far_dbfs": -100},
        {"speaker_off": ((0, 10), (20, 25), (45, 60))},
        {"second_path": "meeting-room", "second_delay_ms": 600, "second_drift_ppm": 100},
        {"jumps": ((15, 1400), (50, -1400))},
        {"lost_share": 0.1},
        {"mic_denoiser": 1, "agc": True, "compressor": 1},
        {"returned_db": -10},
    ]
    for seed, (trouble, room) in enumerate(islice(zip(cycle(troubles), cycle(ROOMS)), 60)):
        call = simulate(Scene(room, 60, RATE, seed, delay_ms=random.uniform(20, 400), talk=((30, 40),), **trouble))
        yield call.mic, call.far


def soak(hours):
    hour, canceller = list(minutes()), EchoCanceller(RATE)
    judged = slice(5 * RATE, 30 * RATE)  # before the talker, and after the switch of device
    yield "Hour", "ERLE, mean of the minutes (dB)", "Faulty samples", "CPU ms per s", "In the slowest minute", "Peak MB"
    for number in range(1, hours + 1):
        erles_db, costs_ms, faulty = [], [], 0
        for mic, far in hour:
            start_s = time.process_time()
            out = canceller.process(mic, far)
            costs_ms.append(1000 * (time.process_time() - start_s) / 60)
            faulty += np.sum(~np.isfinite(out))
            if far[judged].any():
                erles_db.append(min(decibels(np.var(mic[judged]) / np.var(out[judged])), 60))
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        cells = f"{np.mean(erles_db):.1f}", str(faulty), f"{np.mean(costs_ms):.1f}", f"{max(costs_ms):.1f}"
        yield str(number), *cells, f"{peak_mb:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=10)
    show(soak(parser.parse_args().hours))
