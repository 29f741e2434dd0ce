"""Two laptops in one room, on a call with each other: does the loop howl?

Each plays the other's output 150 ms later, and each mic hears both loudspeakers. One person talks for a while.

python benchmarks/howling.py [--rooms 20] [--seed 0] [--gain-db 0]
"""

import numpy as np
import typer

from echocancel import EchoCanceller
from echocancel.samples import amplitude, decibels, rms
from echocancel.simulate.sources import convolve, echo_path, signal

RATE, BLOCK = 16000, 2400  # a block is the network's delay
TALK_S, CALL_S = 8, 15
ROOMS = "office", "living-room", "meeting-room"
HOWL_DB = -20  # against the talker, from two seconds after the last word


def call(seed, gain_db, new_canceller=lambda: EchoCanceller(RATE)):
    """The two outputs, and the talker's level."""
    random, frames = np.random.default_rng(seed), CALL_S * RATE

    def path(names, lowest_db, highest_db, delay_s):
        response = echo_path(str(random.choice(names)), RATE)[: RATE // 2]
        return np.pad(response, (round(delay_s * RATE), 0)) * amplitude(random.uniform(lowest_db, highest_db))

    delays_s = random.uniform(0.02, 0.06, 2)
    paths = [  # [mic][loudspeaker]
        [
            amplitude(gain_db) * path(*((("laptop",), -3, 3) if mic == speaker else (ROOMS, -9, 0)), delays_s[speaker])
            for speaker in range(2)
        ]
        for mic in range(2)
    ]
    voice = np.pad(signal("talker", RATE, TALK_S * RATE, -26, random), (0, frames - TALK_S * RATE))
    voice = np.pad(voice, (0, RATE))
    mics = np.array([convolve(voice, path(ROOMS, -4, 0, random.uniform(0, 0.005))) for _ in range(2)])
    mics += amplitude(-70) * random.standard_normal(mics.shape)
    cancellers, outs = [new_canceller() for _ in range(2)], np.zeros((2, BLOCK + frames), np.float32)
    for at in range(0, frames, BLOCK):
        played = outs[::-1, at : at + BLOCK]
        for mic in range(2):
            for speaker in range(2):
                mics[mic, at : at + RATE] += convolve(np.pad(played[speaker], (0, RATE - BLOCK)), paths[mic][speaker])
            heard = mics[mic, at : at + BLOCK].clip(-1, 1).astype(np.float32)
            outs[mic, at + BLOCK : at + 2 * BLOCK] = cancellers[mic].process(heard, played[mic]).clip(-1, 1)
    return outs[:, BLOCK:], rms(voice[: TALK_S * RATE])


def main(rooms: int = 20, seed: int = 0, gain_db: float = 0) -> None:
    during_db, after_db = [], []
    for number in range(seed, seed + rooms):
        outs, level = call(number, gain_db)
        during_db.append(2 * decibels(rms(outs[:, : TALK_S * RATE].ravel()) / level))
        after_db.append(2 * decibels(rms(outs[:, (TALK_S + 2) * RATE :].ravel()) / level))
    print("Output over the talker, in dB, while talking:", *(f"{db:.0f}" for db in during_db))
    print("The same from two seconds after:", *(f"{db:.0f}" for db in after_db))
    print(f"Rooms that howl: {np.sum(np.array(after_db) > HOWL_DB)} of {rooms}")


if __name__ == "__main__":
    typer.run(main)
