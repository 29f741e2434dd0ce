"""What each end of a call sends, and when."""

from collections.abc import Callable

import numpy as np

from echocancel.samples import Audio
from echocancel.simulate.sources import convolve

from .noises import room_noise
from .sounds import Sounds
from .tones import any_tones, music


def far_end(sounds: Sounds, turns: Audio | None = None) -> Audio:
    """Given (start, end) times of turns, it is digital silence between them."""
    random, chance = sounds.random, sounds.chance
    kinds: tuple[Callable[[Sounds], Audio], ...] = Sounds.speech, music, any_tones, room_noise
    far = kinds[random.choice(len(kinds), p=[0.69, 0.22, 0.06, 0.03])](sounds)
    if chance(0.08):
        far = far + sounds.scale(0.2, 1) * sounds.speech()
    if chance(0.5):
        colour = sounds.tone_control(4, sounds.scale(30, 300), sounds.scale(3400, 60000), random.uniform(-1, 3))
        far = convolve(far, colour)
    if turns is not None:
        return during(sounds, far, turns)
    if chance(0.6):
        far = during(sounds, far, sounds.spurts(sounds.scale(2, 8), sounds.scale(0.4, 4), random.uniform(-1, 2)))
    if chance(0.4):
        far = far + sounds.scale(1e-4, 0.2) * sounds.steady_noise()
    return far


def near_end(sounds: Sounds, start_s: float) -> Audio:
    """All that the local person does on purpose, from about this time on."""
    random, chance = sounds.random, sounds.chance

    def in_spurts(sound: Audio, start_s: float) -> Audio:
        return during(sounds, sound, sounds.spurts(sounds.scale(0.7, 8), sounds.scale(0.7, 5), start_s))

    if chance(0.82):
        near = in_spurts(sounds.speech(), start_s)
    else:
        near = in_spurts(music(sounds) if chance(0.15) else any_tones(sounds), start_s)
        if chance(0.35):
            near += sounds.scale(0.5, 2) * in_spurts(sounds.speech(), random.uniform(0, sounds.seconds))
    if chance(0.65):
        colour = sounds.tone_control(4, sounds.scale(30, 300), sounds.scale(5000, 40000), random.uniform(-2, 4))
        near = convolve(near, convolve(sounds.room(random.uniform(-18, 2)), colour))
    audible: Audio = near * (abs(near) > 1e-5 * abs(near).max())
    return audible


def during(sounds: Sounds, sound: Audio, spurts: Audio) -> Audio:
    """The sound begins with the first spurt, so that this has a natural onset."""
    late = np.roll(sound, round(max(spurts[0, 0], 0) * sounds.rate))
    return np.asarray(late * sounds.envelope(spurts, sounds.scale(0.01, 0.12)))
