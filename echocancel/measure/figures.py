"""Figures that follow from the survey's numbers."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Audio, decibels
from .reference import Reference
from .result import Jump
from .survey import BANDS
from .talk import SURE, moving_sum

MOST_DB = 100  # digital silence has no level
FEWEST_FRAMES = 25  # half a second
JUMP_MS = 2


def ratio_db(above: Audio, below: Audio, chosen: Audio) -> float | None:
    """None if too few frames are chosen to say."""
    top, bottom = (float(power[chosen].sum(dtype=float)) for power in (above, below))
    if np.count_nonzero(chosen) < FEWEST_FRAMES or top == 0:
        return None
    return float(decibels(top / max(bottom, top * 10 ** (-MOST_DB / 10))))


def voice_lost_db(values: Mapping[str, Audio], talking: Audio, noise: float) -> float | None:
    """The mean over frames of clear voice, so that losing the quiet syllables counts too."""
    clear = talking & (values["evidence"] > SURE) & (values["voice"] > 10 * BANDS * noise)
    kept = values["voice_kept"][clear] / values["voice"][clear]
    return abs(float(np.mean(decibels(np.maximum(kept, 1e-6))))) if len(kept) >= 10 else None


def erle_over_time_db(values: Mapping[str, Audio], far_only: Audio) -> Audio:
    """Over the last 0.3 s."""
    mic, out = (moving_sum(values[name].astype(float) * far_only, 14, 0) for name in ("mic", "out"))
    return np.where(far_only, np.minimum(decibels(mic / (out + 1e-30)), MOST_DB), np.nan)


def convergence_frames(values: Mapping[str, Audio], far_only: Audio) -> int | None:
    """Frames of echo before the ERLE of the half second to come is within 3 dB of its median."""
    mic, out = (moving_sum(values[name][far_only].astype(float), 0, 24) for name in ("mic", "out"))
    erle_db = np.minimum(decibels(mic / (out + 1e-30)), MOST_DB)
    if len(erle_db) < 4 * FEWEST_FRAMES or np.median(erle_db) < 3:
        return None
    return int(np.argmax(erle_db > np.median(erle_db) - 3))


def delay_track_ms(reference: Reference, frames: int) -> Audio:
    """By frame. Stray values, from a reflection that was briefly the strongest, are smoothed away."""
    known = [(end, stats.delay_ms) for end, stats in reference.found.items()]
    ends, delays_ms = np.array(known).T
    steady = np.median(sliding_window_view(np.pad(delays_ms, 1, "edge"), 3), axis=1)
    return steady[np.minimum(np.searchsorted(ends, np.arange(frames), "right"), len(ends) - 1)]


def find_jumps(delays_ms: Audio, frame_s: float) -> tuple[Jump, ...]:
    steps = np.diff(delays_ms)
    return tuple(Jump(float((i + 1) * frame_s + 0.25), float(steps[i])) for i in np.flatnonzero(abs(steps) > JUMP_MS))


def clipping_percent(values: Mapping[str, Audio]) -> float:
    peak = values["peak"]
    flat = values["flat_top"] & (peak > 0.9 * peak.max()) & (peak > 0.01)
    return float(100 * np.mean(flat | ((peak > 0.99) & (peak.max() <= 1))))


def dropouts(values: Mapping[str, Audio]) -> int:
    """Gaps of exact zeros, under half a second long, that cut into a signal well above the last bit."""
    edges = np.flatnonzero(np.diff(values["has_gap"], prepend=True, append=True))[1:-1]
    starts, ends = edges[::2], edges[1::2]
    loud = np.minimum(values["peak"][starts - 1], values["peak"][ends]) > 5e-4
    return int(np.count_nonzero(loud & (ends - starts < FEWEST_FRAMES)))
