"""Does its own echo interrupt a voice agent, and does a person? By `near_talks`, and by Pipecat's Silero detector.

python benchmarks/barge_in.py CLIPS [--speech FOLDER] [--calls 20]
"""

import asyncio
from pathlib import Path

import numpy as np
import soxr
import typer
from compare import RATE, real_echoes, recordings
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADState
from systems import PCM, aec3, stream
from tables import show

from echocancel import EchoCanceller
from echocancel.samples import from_floats
from echocancel.simulate import Scene, simulate
from echocancel.simulate.sources import signal

BLOCK = RATE // 100
STARTS_S, LEVELS_DBFS, TALK_S = (0.4, 0.8, 4, 7), (-26, -38), 1.5  # of the interruptions
ROOMS = "laptop", "office", "living-room", "meeting-room"
GREETING_DELAYS_MS = 50, 120, 200, 400, 700, 1500


def near_talks(mic, far):
    """After each block."""
    canceller, talks = EchoCanceller(RATE), []
    for at in range(0, len(mic) - BLOCK, BLOCK):
        canceller.process(mic[at : at + BLOCK], far[at : at + BLOCK])
        talks.append(canceller.near_talks)
    return np.array(talks)


def silero_after(system):
    async def talks(mic, far):
        detector, out = SileroVADAnalyzer(), from_floats(system(mic, far, RATE), PCM)
        detector.set_sample_rate(RATE)
        states = [await detector.analyze_audio(out[at : at + BLOCK].tobytes()) for at in range(0, len(out), BLOCK)]
        return np.array([state in (VADState.SPEAKING, VADState.STOPPING) for state in states])

    return lambda mic, far: asyncio.run(talks(mic, far))


def interruptions(clips, speech):
    """Each real echo with a voice that starts in mid-word: the mic, the far end, and the block at which it does."""
    random, voices = np.random.default_rng(0), sorted(speech.rglob("*.flac")) if speech else ["talker"]
    for echo, far in real_echoes(clips):
        for dbfs in LEVELS_DBFS:
            for start_s in STARTS_S:
                voice = signal(voices[random.integers(len(voices))], RATE, 6 * RATE, dbfs, random)
                voice = voice[np.argmax(abs(voice) > voice.std()) :][: round(TALK_S * RATE)]
                near = np.pad(voice, (round(start_s * RATE), 0))
                yield echo[: len(near)] + near, far[: len(near)], round(100 * start_s)


def greetings(calls, speech):
    """Each is followed by a second turn, whose delay differs by up to 300 ms."""
    random, voices = np.random.default_rng(1), sorted(speech.rglob("*.flac")) if speech else [Scene.far]
    for delay_ms in GREETING_DELAYS_MS:
        for seed in range(calls):
            settings = {"far": voices[random.integers(len(voices))], "path": ROOMS[seed % len(ROOMS)], "talk": ()}
            jump_ms = max(random.uniform(-300, 300), 20 - delay_ms)
            turns = {"far_pauses": ((0, 0.5), (3, 5.5)), "jumps": ((5.2, jump_ms),)}
            call = simulate(Scene(seconds=9, seed=seed, delay_ms=delay_ms, **turns, **settings))
            yield call.mic, call.far


def main(clips: Path, speech: Path | None = None, calls: int = 20) -> None:
    logger.remove()
    far_only = [[soxr.resample(x, rate, RATE) for x in pair] for kind, *pair, rate in recordings(clips) if kind == "st"]
    greeted, interrupted = list(greetings(calls, speech)), list(interruptions(clips, speech))
    rows = [
        (
            "",
            f"False alarms in {len(far_only)} real clips",
            f"Of {len(greeted)} simulated calls, those with one",
            f"Of {len(interrupted)} interruptions, those heard",
            "Median time to hear one, s",
        )
    ]
    for name, detect in {
        "`near_talks`": near_talks,
        "Silero": silero_after(stream),
        "Silero after AEC3": silero_after(aec3),
    }.items():
        alarms = sum(np.sum(np.diff(1 * detect(*pair), prepend=0) == 1) for pair in far_only)
        talks = [detect(mic, far)[start:] for mic, far, start in interrupted]
        times_s = [(np.argmax(heard) + 1) / 100 for heard in talks if heard.any()]
        greeted_alarms = sum(detect(*pair).any() for pair in greeted)
        rows.append((name, str(alarms), str(greeted_alarms), str(len(times_s)), f"{np.median(times_s):.2f}"))
    show(rows)


if __name__ == "__main__":
    typer.run(main)
