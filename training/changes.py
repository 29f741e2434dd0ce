"""How the echo of a call comes, goes and moves. Each function gives settings of a `Scene`."""

from typing import Any

import numpy as np

from echocancel.samples import Audio
from echocancel.simulate import PathChange
from echocancel.simulate.sources import convolve

from .sounds import Sounds

Settings = dict[str, Any]

TURN_SPREAD_MS = 600  # the most by which the delays of a voice agent's turns differ
TURN_PAUSE_S = 0.9  # the least between its turns: that spread, and time for the echo to die away


def echo_path(sounds: Sounds, loudspeaker: Audio) -> Audio:
    return convolve(sounds.room(sounds.random.uniform(-20, 4)), loudspeaker)


def delay_ms(sounds: Sounds) -> float:
    if sounds.chance(0.78):
        return sounds.scale(15, 300)
    return sounds.random.uniform(0, 950) if sounds.chance(0.6) else sounds.random.uniform(950, 1980)


def drift_ppm(sounds: Sounds) -> float:
    return sounds.chance(0.35) * sounds.pick([-1, 1]) * sounds.scale(5, 3000 if sounds.chance(0.3) else 400)


def moment_s(sounds: Sounds) -> float:
    return sounds.random.uniform(0.12, 0.88) * sounds.seconds


def small_changes(sounds: Sounds, loudspeaker: Audio) -> Settings:
    """The device moves, its volume is turned, or its delay jumps."""
    random, chance = sounds.random, sounds.chance
    settings: Settings = {}
    if chance(0.07):
        fade_s = 0 if chance(0.6) else sounds.scale(0.1, min(4, sounds.seconds))
        settings["path_change"] = PathChange(moment_s(sounds), echo_path(sounds, loudspeaker), fade_s)
    if chance(0.06):
        settings["volume"] = tuple((moment_s(sounds), random.uniform(-16, 8)) for _ in range(3))
    if chance(0.07):
        sizes_ms = [sounds.scale(1, 300) if chance(0.6) else -sounds.scale(1, 15) for _ in range(random.integers(1, 4))]
        settings["jumps"] = tuple((moment_s(sounds), size_ms) for size_ms in sizes_ms)
    elif chance(0.03):
        settings["drop_every_s"] = random.uniform(0.2, 0.4) * sounds.seconds
    return settings


def muting(sounds: Sounds) -> Settings:
    """The loudspeaker goes off or comes on, up to three times."""
    times_s = sorted(moment_s(sounds) for _ in range(sounds.random.integers(1, 4)))
    edges_s = [0, *times_s, sounds.seconds] if sounds.chance(0.55) else [*times_s, sounds.seconds]
    return {"speaker_off": tuple(zip(edges_s[::2], edges_s[1::2], strict=False))}


def another_loudspeaker(sounds: Sounds) -> Settings:
    """The call moves there, often after a spell on headphones, and at times moves back."""
    leaves_s, arrives_s, returns_s = sorted(moment_s(sounds) for _ in range(3))
    arrives_s = arrives_s if sounds.chance(0.7) else leaves_s
    returns_s = returns_s if sounds.chance(0.35) else sounds.seconds
    return second_device(sounds, sounds.random.uniform(-10, 6)) | {
        "speaker_off": ((leaves_s, returns_s),),
        "second_off": ((0, arrives_s), (returns_s, sounds.seconds)),
    }


def second_echo(sounds: Sounds) -> Settings:
    """Another device plays the call too, throughout or for a part of it."""
    off = muting(sounds)["speaker_off"] if sounds.chance(0.3) else ()
    return second_device(sounds, sounds.random.uniform(-20, 3)) | {"second_off": off}


def second_device(sounds: Sounds, level_db: float) -> Settings:
    return {
        "second_path": echo_path(sounds, sounds.device()),
        "second_delay_ms": delay_ms(sounds) if sounds.chance(0.5) else sounds.random.uniform(100, 800),
        "second_db": level_db,
        "second_drift_ppm": drift_ppm(sounds),
    }


def agent_turns(sounds: Sounds) -> Audio:
    """(start, end) times."""
    turns = sounds.spurts(sounds.scale(1, 4), sounds.scale(0.2, 2), sounds.random.uniform(0, 1.5))
    return np.asarray(turns + TURN_PAUSE_S * np.arange(len(turns))[:, None])


def delay_of_each_turn(sounds: Sounds, turns: Audio) -> Settings:
    """A player that starts afresh on each turn. The delay jumps just before that turn's echo could begin."""
    spread_ms = sounds.scale(40, TURN_SPREAD_MS)
    delays_ms = sounds.scale(20, 400) + sounds.random.uniform(0, spread_ms, len(turns))
    times_s = turns[1:, 0] + np.minimum(delays_ms[:-1], delays_ms[1:]) / 1000
    jumps = np.c_[times_s, np.diff(delays_ms)][times_s < sounds.seconds]
    return {"delay_ms": float(delays_ms[0]), "jumps": tuple(map(tuple, jumps.tolist())), "drift_ppm": 0}
