"""A mic that the system has already put through an echo canceller of its own."""

from collections.abc import Callable

import numpy as np

from ..samples import Audio, amplitude
from . import bands
from .scene import Scene
from .tape import Sound

LAPSE_S = 0.1, 0.7  # from a syllable to a word or two
WANDER_HZ = 400  # how far apart two frequencies are treated differently


def cancelled(parts: list[Sound], scene: Scene, random: np.random.Generator) -> list[Sound]:
    """Of echo, talker and noise. A filter that never quite fits, then a suppressor or a gate. The seed is the make."""
    frames, bins = bands.shape(parts[0], scene.rate)
    is_working = 1 - _lapses(frames, scene.mic_canceller_lapses, random)[:, None]
    filter_db = random.uniform(0, 0.7) * scene.mic_canceller_db
    real_misfit, imaginary_misfit = (_smooth_noise(frames, bins, random.uniform(0.1, 2), random) for _ in range(2))
    fear_db, wander = random.uniform(0, 20), _smooth_noise(frames, bins, 0.08, random)
    is_gate = random.random() < 0.35

    def cancel(spectra: Audio, run: slice) -> Audio:
        misfit = real_misfit(run) + 1j * imaginary_misfit(run)
        spectra[0] *= 1 + is_working[run] * (amplitude(-filter_db) * misfit - 1)
        powers = abs(spectra) ** 2
        local, feared = powers[1] + powers[2], powers[0] * amplitude(fear_db + 12 * wander(run))
        if is_gate:  # which treats all bands alike
            local, feared = (power.sum(axis=1, keepdims=True) for power in (local, feared))
        gains = np.maximum((local + 1e-30) / (local + feared + 1e-30), amplitude(filter_db - scene.mic_canceller_db))
        spectra *= 1 + is_working[run] * (gains - 1)
        return spectra

    return bands.reshaped(cancel, parts, scene.rate)


def _lapses(frames: int, share: float, random: np.random.Generator) -> Audio:
    """For each frame, from 0 while the canceller works to 1 while it lets everything through."""
    lengths = np.rint(random.uniform(*LAPSE_S, frames // 10 + 1) / bands.HOP_S).astype(int)
    depths = (random.random(len(lengths)) < share) * np.minimum(random.uniform(0.2, 1.6, len(lengths)), 1)
    return np.repeat(depths.astype(np.float32), lengths)[:frames]


def _smooth_noise(frames: int, bins: int, step_s: float, random: np.random.Generator) -> Callable[[slice], Audio]:
    """For a run of frames, as [frame, bin], with a power of about a half."""
    times, places = np.arange(frames) * bands.HOP_S / step_s, np.arange(bins) / (2 * bands.HOP_S * WANDER_HZ)
    knots = random.standard_normal((int(places[-1]) + 2, int(times[-1]) + 2), np.float32)

    def noise_of(run: slice) -> Audio:
        first, last = int(times[run][0]), int(times[run][-1])
        return _rows_at(_rows_at(knots[:, first : last + 2], places).T, times[run] - first)

    return noise_of


def _rows_at(rows: Audio, places: Audio) -> Audio:
    below, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
    between: Audio = (1 - share) * rows[below] + share * rows[below + 1]
    return between
