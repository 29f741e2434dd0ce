"""A trial, boiled down to a few numbers."""

from typing import NamedTuple

import numpy as np

from ..dsp.track import Track
from ..measure import Measurement, measure_tracks
from ..measure.figures import FEWEST_FRAMES, ratio_db
from ..measure.smoothing import moving_sum
from ..samples import Audio, amplitude, decibels
from .heard import Heard
from .probe import REPEAT_S, STEP_DB

FRAME_S = 0.02
LOUD_DB = -10  # against the loudest frames: the vowels of the first passage
FAINT_DB = -13  # and below this, the consonants and the room's ring
CLEAR_DB = 5  # above the noise, for a frame's level to be trusted
MOST_JUMP_MS = 20  # with more, the two passages no longer line up


class Echo(NamedTuple):
    """The levels are of the loud frames."""

    delay_ms: float
    mic_dbfs: float
    out_dbfs: float
    linear_db: float  # what a linear filter can remove
    # By how much the soft passage is louder than a plain mic would give it. None if the noise hides that.
    loud_lift_db: float | None
    faint_lift_db: float | None


class Readings(NamedTuple):
    peak_dbfs: float
    noise_dbfs: float | None  # None if the mic is never free of exact zeros
    clipping_percent: float
    jumps: int
    echo: Echo | None


def read(heard: Heard) -> Readings:
    tracks = {name: Track.of(getattr(heard, name), heard.rate) for name in ("mic", "far", "out")}
    found = measure_tracks(tracks, aligned=True)
    peak_dbfs = float(decibels(float(abs(heard.mic).max()) ** 2))
    return Readings(peak_dbfs, found.noise_dbfs, found.clipping_percent, len(found.jumps), _echo(heard, found))


def _echo(heard: Heard, found: Measurement) -> Echo | None:
    """Nobody should be talking, so every frame counts. `measure` would leave out a leak that sounds like a voice."""
    if found.delay_ms is None:
        return None
    powers, frame_s = found.details.powers, found.details.frame_s
    played = np.roll(powers["far"], round(found.delay_ms / 1000 / frame_s))
    is_loud = moving_sum(decibels(played / _top(played)) > LOUD_DB, 1, 5) > 0
    if (linear_db := ratio_db(powers["mic"], powers["rest"], is_loud)) is None:
        return None
    mic_dbfs, out_dbfs = (float(decibels(powers[name][is_loud].mean())) for name in ("mic", "out"))
    return Echo(found.delay_ms, mic_dbfs, out_dbfs, linear_db, *_lifts_db(heard, found))


def _lifts_db(heard: Heard, found: Measurement) -> tuple[float | None, float | None]:
    """Each frame of the first passage, against the same frame of the second."""
    far, far_again = _passages(np.roll(heard.far, round((found.delay_ms or 0) / 1000 * heard.rate)), heard.rate)
    repeats = (far > 0) & (abs(decibels(far_again) - decibels(far) - STEP_DB) < 1)
    has_jumped = any(abs(jump.size_ms) > MOST_JUMP_MS for jump in found.jumps)
    if has_jumped or np.count_nonzero(repeats) <= np.count_nonzero(far) / 2:
        return None, None
    first, second = _passages(heard.mic, heard.rate)
    step, noise = amplitude(STEP_DB) ** 2, 0 if found.noise_dbfs is None else amplitude(found.noise_dbfs) ** 2
    usable = repeats & (step * first > noise * amplitude(CLEAR_DB) ** 2)
    lifts_db, levels_db = decibels(second) - decibels(step * first + (1 - step) * noise), decibels(first / _top(first))

    def median(chosen: Audio) -> float | None:
        return float(np.median(lifts_db[chosen])) if np.count_nonzero(chosen) >= FEWEST_FRAMES / 2 else None

    return median(usable & (levels_db > LOUD_DB)), median(usable & (levels_db < FAINT_DB))


def _passages(samples: Audio, rate: int) -> tuple[Audio, Audio]:
    """Smoothed powers by frame, from the start and from one repeat later. `measure`'s frames do not divide a repeat."""
    frame, apart = round(FRAME_S * rate), round(REPEAT_S * rate)
    frames = max(len(samples) - apart, 0) // frame
    first, second = (samples[start:][: frames * frame].reshape(frames, frame) for start in (0, apart))
    return _smooth_powers(first), _smooth_powers(second)


def _smooth_powers(frames: Audio) -> Audio:
    return moving_sum(np.square(frames, dtype=float).mean(axis=1), 1, 1) / 3


def _top(powers: Audio) -> float:
    return float(np.percentile(powers, 95)) + 1e-30
