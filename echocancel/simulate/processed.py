"""A mic that the system has already put through an echo canceller of its own."""

import numpy as np

from ..samples import Audio, Floats, amplitude
from . import bands
from .scene import Scene

LAPSE_S = 0.1, 0.7  # from a syllable to a word or two
WANDER_HZ = 400  # how far apart two frequencies are treated differently


def cancelled(
    echo: Floats, near: Floats, noise: Floats, scene: Scene, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """A filter that never quite fits, then a suppressor or a gate. The seed chooses the make."""
    spectra = np.stack([bands.split(part, scene.rate) for part in (echo, near, noise)])
    frames, bins = spectra.shape[1:]
    is_working = 1 - _lapses(frames, scene.mic_canceller_lapses, random)[:, None]

    def wander(step_s: float) -> Audio:
        return _smooth_noise(frames, bins, step_s, random)

    filter_db = random.uniform(0, 0.7) * scene.mic_canceller_db
    misfit = wander(random.uniform(0.1, 2)) + 1j * wander(random.uniform(0.1, 2))
    spectra[0] *= 1 + is_working * (amplitude(-filter_db) * misfit - 1)

    powers = abs(spectra) ** 2
    local, feared = powers[1] + powers[2], powers[0] * amplitude(random.uniform(0, 20) + 12 * wander(0.08))
    if random.random() < 0.35:  # a gate treats all bands alike
        local, feared = (power.sum(axis=1, keepdims=True) for power in (local, feared))
    gains = np.maximum((local + 1e-30) / (local + feared + 1e-30), amplitude(filter_db - scene.mic_canceller_db))
    spectra *= 1 + is_working * (gains - 1)
    echo, near, noise = (bands.join(part, scene.frames, scene.rate) for part in spectra)
    return echo, near, noise


def _lapses(frames: int, share: float, random: np.random.Generator) -> Audio:
    """For each frame, from 0 while the canceller works to 1 while it lets everything through."""
    lengths = np.rint(random.uniform(*LAPSE_S, frames // 10 + 1) / bands.HOP_S).astype(int)
    depths = (random.random(len(lengths)) < share) * np.minimum(random.uniform(0.2, 1.6, len(lengths)), 1)
    return np.repeat(depths.astype(np.float32), lengths)[:frames]


def _smooth_noise(frames: int, bins: int, step_s: float, random: np.random.Generator) -> Audio:
    """As [frame, bin], with a power of about a half."""
    times, places = np.arange(frames) * bands.HOP_S / step_s, np.arange(bins) / (2 * bands.HOP_S * WANDER_HZ)
    knots = random.standard_normal((int(places[-1]) + 2, int(times[-1]) + 2), np.float32)
    return _rows_at(_rows_at(knots, places).T, times)


def _rows_at(rows: Audio, places: Audio) -> Audio:
    below, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
    between: Audio = (1 - share) * rows[below] + share * rows[below + 1]
    return between
