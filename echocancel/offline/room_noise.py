"""A sample of the room's noise, which a canceller hears first so that it can fill its cuts from the start."""

import numpy as np

from ..dsp.track import Cursor, Track
from ..samples import Floats
from .spectra import LEVEL_S

SEARCHED_S = 60
SAMPLE_S = 2.0
PIECES = 8
GLITCH = 0.1  # this far under the other quiet moments, a moment holds a mute or a fade
SPREAD = 1.5  # this far over the quietest, it holds more than noise
GAP_S, GAPS = 0.016, 2  # the quietest gap alone may be partly muted
GAP_MARGIN = 1.5  # a power ratio, by which the quietest gaps of a steady noise may lie under its mean


def room_noise(mic: Track, levels: Floats) -> Floats:
    """The quietest moments of the first minute, faded into each other. Empty if the mic is silent there."""
    levels = levels[: round(min(SEARCHED_S, mic.frames / mic.rate - LEVEL_S) / LEVEL_S)]
    quietest = np.flatnonzero(levels > 1e-13)
    quietest = quietest[np.argsort(levels[quietest])][:PIECES]
    if not len(quietest):
        return np.zeros((0, mic.channels), np.float32)
    quietest = quietest[levels[quietest] > GLITCH * np.median(levels[quietest])]
    quietest = quietest[levels[quietest] < SPREAD * levels[quietest[0]]]
    cursor, half = Cursor(mic), int(LEVEL_S * mic.rate / 2)
    fade = np.sin(np.pi * (np.arange(2 * half) + 0.5) / (2 * half)).astype(np.float32)[:, None]
    pieces = np.stack([fade * cursor.read(round(cell * LEVEL_S * mic.rate), 2 * half) for cell in sorted(quietest)])
    pieces = pieces[np.arange(round(2 * SAMPLE_S / LEVEL_S)) % len(pieces)]
    noise: Floats = (pieces[:-1, half:] + pieces[1:, :half]).reshape(-1, mic.channels)
    return noise * np.float32(_room_share(mic, noise) ** 0.5)


def _room_share(mic: Track, noise: Floats) -> float:
    """Of the sample's power. If the far end never pauses for long, the rest is echo, which shorter gaps show."""
    searched = Cursor(mic.channel(0)).read(0, min(mic.frames, SEARCHED_S * mic.rate))
    gaps = np.sort(_treble_powers(searched, mic.rate))
    gaps = gaps[gaps > 1e-13][:GAPS]
    return min(GAP_MARGIN * gaps[-1] / (_treble_powers(noise, mic.rate).mean() + 1e-20), 1) if len(gaps) else 1


def _treble_powers(sound: Floats, rate: int) -> Floats:
    """In each GAP_S. The power of rumble would vary too much in so short a time."""
    steps, length = np.diff(sound[:, 0]), round(GAP_S * rate)
    powers: Floats = np.square(steps[: len(steps) // length * length]).reshape(-1, length).mean(axis=1)
    return powers
