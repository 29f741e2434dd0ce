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
    return noise
