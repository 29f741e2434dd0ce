"""Random calls, from clean ones to those with many faults at once.

The numbers here are the distribution of the training data: the probability of each condition, and its range.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from echocancel.samples import Audio, decibels
from echocancel.simulate import Call, PathChange, Scene, simulate
from echocancel.simulate.sources import convolve

from .sounds import Sounds


def draw_call(sounds: Sounds) -> Call:
    random, chance, seconds = sounds.random, sounds.chance, sounds.frames / sounds.rate
    is_clean = chance(0.35)
    loudspeaker = sounds.tone_control(
        1 if is_clean else 5,
        sounds.scale(80, 250 if is_clean else 900),
        tilt_db=0 if is_clean else random.uniform(-1, 3),
    )
    has_headphones, clips = chance(0.14), chance(0.08)
    far = sounds.noise() if chance(0.3 if has_headphones else 0.02) else far_end(sounds)
    near = near_end(sounds, is_early=chance(0.8 if has_headphones else 0.4))
    far_dbfs, erl_db = random.uniform(-40, -16), random.uniform(-8, 20)
    echo_db = random.uniform(-35, -10) if chance(0.1) else random.normal(3, 9)  # against the talker
    loudest_dbfs = random.uniform(-18, -3) if clips else random.uniform(-45, -22)
    noise_db = random.uniform(-62, -38) if is_clean and chance(0.8) else random.uniform(-55, -12)
    scene = Scene(
        rate=sounds.rate,
        seconds=seconds,
        seed=int(random.integers(2**32)),
        far=far,
        far_dbfs=far_dbfs,
        path=echo_path(sounds, loudspeaker),
        erl_db=erl_db,
        delay_ms=sounds.scale(15, 250) if chance(0.85) else random.uniform(0, 950),
        near=near,
        talk=() if chance(0.15) else ((0, seconds),),
        talk_db=float(np.clip(decibels(np.mean(near != 0) / np.mean(far != 0)) - echo_db, -60, 60)),
        noise=sounds.noise(),
        noise_db=-150 if chance(0.02) else noise_db - min(echo_db, 0),
        mic_gain_db=max(loudest_dbfs + min(echo_db, 0) - far_dbfs + erl_db, -80),
        **changes(sounds, loudspeaker),
        **({} if is_clean or has_headphones else device_faults(sounds)),
        **(second_loudspeaker(sounds, far, loudspeaker) if chance(0.08) else {}),
    )
    call = simulate(scene)
    mic = call.near + call.noise if has_headphones else call.mic.copy()
    if chance(0.1):  # devices start with digital silence
        mic[: round(sounds.scale(0.01, 0.5) * sounds.rate)] = 0
    return replace(call, mic=mic)


def far_end(sounds: Sounds) -> Audio:
    random, chance = sounds.random, sounds.chance
    far = sounds.music() if chance(0.18) else sounds.speech()
    if chance(0.08):
        far = far + sounds.scale(0.2, 1) * sounds.speech()
    if chance(0.5):
        far = convolve(
            far, sounds.tone_control(4, sounds.scale(30, 300), sounds.scale(3400, 60000), random.uniform(-1, 3))
        )
    if chance(0.6):
        far = far * sounds.talk_spurts(sounds.scale(2, 8), sounds.scale(0.4, 4), random.uniform(-1, 2))
    if chance(0.4):
        far = far + sounds.scale(1e-4, 0.2) * sounds.steady_noise()
    return far


def near_end(sounds: Sounds, is_early: bool) -> Audio:
    random, chance = sounds.random, sounds.chance
    start_s = random.uniform(-1.5, 1.5) if is_early else random.uniform(0, 0.55 * sounds.frames / sounds.rate)
    activity = sounds.talk_spurts(sounds.scale(0.7, 8), sounds.scale(0.7, 5), start_s + 0.8)
    near = sounds.speech() * activity
    if chance(0.65):
        colour = sounds.tone_control(4, sounds.scale(30, 300), sounds.scale(5000, 40000), random.uniform(-2, 4))
        near = convolve(near, convolve(sounds.room(random.uniform(-18, 2)), colour))
    audible: Audio = near * (abs(near) > 1e-6)
    return audible


def echo_path(sounds: Sounds, loudspeaker: Audio) -> Audio:
    return convolve(sounds.room(sounds.random.uniform(-20, 4)), loudspeaker)


def changes(sounds: Sounds, loudspeaker: Audio) -> dict[str, Any]:
    random, chance, seconds = sounds.random, sounds.chance, sounds.frames / sounds.rate
    settings: dict[str, Any] = {}
    if chance(0.15):
        fade_s = 0 if chance(0.6) else sounds.scale(0.1, 4)
        settings["path_change"] = PathChange(random.uniform(2, seconds - 2), echo_path(sounds, loudspeaker), fade_s)
    if chance(0.12):
        settings["volume"] = tuple((random.uniform(0, seconds), random.uniform(-16, 8)) for _ in range(3))
    if chance(0.14):
        sizes_ms = [sounds.scale(1, 300) if chance(0.6) else -sounds.scale(1, 15) for _ in range(random.integers(1, 4))]
        settings["jumps"] = tuple((random.uniform(2, seconds), size_ms) for size_ms in sizes_ms)
    elif chance(0.07):
        settings |= {"drop_every_s": random.uniform(0.2, 0.4) * seconds}
    if chance(0.35):
        settings["drift_ppm"] = random.choice([-1, 1]) * sounds.scale(5, 3000 if chance(0.3) else 400)
    return settings


def device_faults(sounds: Sounds) -> dict[str, Any]:
    chance, scale = sounds.chance, sounds.scale
    return {
        "distortion": chance(0.55) * scale(0.3, 3),
        "limiter": chance(0.4) * scale(0.4, 5),
        "rattle": chance(0.3) * scale(0.05, 2),
        "movement": chance(0.45) * scale(0.08, 2.5),
        "mic_denoiser": chance(0.35) * scale(0.4, 3),
        "agc": chance(0.15),
        "gate": chance(0.1),
    }


def second_loudspeaker(sounds: Sounds, left: Audio, loudspeaker: Audio) -> dict[str, Any]:
    """It plays something else, nearly the same, or the same with a panning that moves."""
    right = far_end(sounds)
    if sounds.chance(0.4):
        if sounds.chance(0.5):
            right = left * (0.3 + sounds.talk_spurts(4, 4, 3))
        else:
            right = left + sounds.scale(0.02, 0.5) * right
    return {"right": right, "right_path": echo_path(sounds, loudspeaker), "right_db": sounds.random.uniform(-6, 3)}
