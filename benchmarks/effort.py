"""The CPU that each kind of call takes beside AEC3, and its longest 10 ms block.

python benchmarks/effort.py
"""

import time
from functools import partial

import numpy as np
from systems import aec3, stream
from tables import best_seconds, show

from echocancel import EchoCanceller
from echocancel.simulate import Scene, simulate

SECONDS, TRIES = 20, 5
WHOLE, TWO = ((0, SECONDS),), {"second_path": "laptop", "second_delay_ms": 500}
CALLS = {
    "settled": {},
    "searching, on headphones": {"speaker_off": WHOLE, "talk": WHOLE},
    "two echoes": TWO,
    "a change every 3 s": TWO
    | {"speaker_off": ((0, 3), (9, 12)), "second_off": ((0, 15),), "jumps": ((6, 700), (18, -300))},
}


def longest_block_ms(call):
    """Each block counts with its best of several tries, which leaves out the system's own interruptions."""
    blocks = list(zip(*(x.reshape(-1, call.rate // 100) for x in (call.mic, call.far)), strict=True))
    times_s = np.zeros((TRIES, len(blocks)))
    for row in times_s:
        canceller = EchoCanceller(call.rate)
        for number, block in enumerate(blocks):
            start_s = time.perf_counter()
            canceller.process(*block)
            row[number] = time.perf_counter() - start_s
    return 1000 * times_s.min(axis=0).max()


def main():
    rows = [["Call", "Rate", "CPU over AEC3's", "Longest block, ms"]]
    for name, settings in CALLS.items():
        for rate in 16000, 48000:
            call = simulate(Scene(seconds=SECONDS, rate=rate, **settings))
            ours, theirs = (best_seconds(partial(run, call.mic, call.far, rate), TRIES) for run in (stream, aec3))
            rows.append([name, f"{rate // 1000} kHz", f"{ours / theirs:.2f}", f"{longest_block_ms(call):.2f}"])
    show(rows)


if __name__ == "__main__":
    main()
