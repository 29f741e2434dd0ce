"""The noise of a room: what nobody makes on purpose."""

import numpy as np

from echocancel.samples import Audio
from echocancel.simulate.sources import convolve

from .sounds import Sounds, levelled


def room_noise(sounds: Sounds, has_rumble: bool = False) -> Audio:
    noise = sounds.steady_noise()
    if sounds.chance(0.55):
        noise += sounds.scale(0.5, 20) * (recorded_noise(sounds) if sounds.chance(0.75) else knocks(sounds))
    if has_rumble:
        noise = levelled(noise) + sounds.scale(1, 15) * rumble(sounds)
    return levelled(noise)


def recorded_noise(sounds: Sounds) -> Audio:
    noise = sounds.recording(sounds.noise_files, sounds.scale(0.6, 1.5), sounds.frames)
    looped = np.resize(np.roll(noise, sounds.random.integers(len(noise))), sounds.frames)
    return levelled(convolve(looped, sounds.tone_control(5)))


def knocks(sounds: Sounds) -> Audio:
    """Clicks, taps and bumps."""
    hits, random = np.zeros(sounds.frames, np.float32), sounds.random
    places = random.integers(sounds.frames, size=1 + int(sounds.scale(0.2, 4) * sounds.seconds))
    hits[places] = random.standard_normal(len(places))
    knock = convolve(
        sounds.decaying_noise(sounds.rate // 4, 6, 100), sounds.tone_control(8, tilt_db=random.uniform(-8, 1))
    )
    return levelled(convolve(hits, knock))


def rumble(sounds: Sounds) -> Audio:
    """Traffic, ventilation, wind or handling."""
    hertz = np.fft.rfftfreq(sounds.rate // 8, 1 / sounds.rate)
    gains = (1 + (hertz / sounds.scale(50, 300)) ** 2) ** -sounds.random.uniform(1, 3)
    low_pass = np.fft.fftshift(np.fft.irfft(gains * hertz / (hertz + sounds.scale(5, 80))))
    low_pass *= np.hanning(len(low_pass))
    noise = convolve(sounds.random.standard_normal(sounds.frames, np.float32), low_pass.astype(np.float32))
    if sounds.chance(0.5):  # gusts
        noise *= np.exp(sounds.wander(sounds.scale(0.08, 2), sounds.scale(0.3, 1.3)))
    return levelled(noise)
