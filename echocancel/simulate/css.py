"""G.168-style composite source signals: a voiced sound, shaped noise and a pause, then the same inverted."""

import numpy as np
import soxr

from ..assets import ASSETS
from ..io.audiofile import open_track
from ..samples import Audio, Floats, amplitude

RATE = 44100
NOISE_FRAMES = RATE // 5
SHAPE_HZ = 50, 100, 200, 215, 500, 1000, 2850, 3600, 3660, 3680
SHAPE_DB = -25.8, -12.8, 17.4, 17.8, 12.2, 7.2, 0, -2, -20, -30
KINDS = {"css": (16, 0.10138), "css-double": (14, 0.1273)}  # repeats of the voiced segment, and the pause in seconds


def composite_source(kind: str, rate: int, random: np.random.Generator) -> Floats:
    """One period."""
    repeats, pause_s = KINDS[kind]
    voiced = np.tile(open_track(ASSETS / "speech" / f"{kind}.wav").read()[:, 0], repeats)
    hertz = np.fft.rfftfreq(NOISE_FRAMES, 1 / RATE)
    shape = amplitude(np.interp(np.log(hertz + 1e-9), np.log(SHAPE_HZ), SHAPE_DB, left=-np.inf, right=-np.inf))
    noise = np.fft.irfft(shape * np.exp(2j * np.pi * random.random(len(shape))))
    half: Audio = np.concatenate([voiced, noise * voiced.std() / noise.std(), np.zeros(round(pause_s * RATE))])
    period: Floats = soxr.resample(np.concatenate([half, -half]).astype(np.float32), RATE, rate)
    return period
