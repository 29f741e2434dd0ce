"""Figures that follow from the survey's numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Audio, decibels
from .reference import Reference
from .result import Jump
from .smoothing import closed, moving_sum
from .talk import DOUBLE_TALK, FAR_ONLY, SILENCE

BANDS = 160  # of the survey's spectra: up to 8 kHz
MOST_DB = 100  # digital silence has no level
FEWEST_FRAMES = 25  # half a second
JUMP_MS = 2
SETTLED_SHARE = 1 / 3  # of the far end's time alone, at its end
# Echo is left where the output holds this share of it, over the noise; under a voice, only a larger one shows.
LEFT_SHARE, LEFT_SHARE_UNDER_VOICE, OVER_NOISE = 0.1, 0.5, 4
ADDED = 2  # times the mic's power: an output with more holds a sound of its own
BLIP_FRAMES = 2  # echo that is left for twice so many frames or fewer does not count
LEFT_FRAMES, JOINED_FRAMES = 7, 25  # to either side: that are summed; and between two times that count as one


class EchoBands(NamedTuple):
    """The octaves that hold echo, together: by frame, the power of the mic, the output and the noise."""

    heard: Audio
    left: Audio
    noise: Audio
    is_explained: bool  # by a linear filter; if not, these are all the octaves


def ratio_db(above: Audio, below: Audio, chosen: Audio) -> float | None:
    """None if too few frames are chosen to say."""
    top, bottom = (float(power[chosen].sum(dtype=float)) for power in (above, below))
    if np.count_nonzero(chosen) < FEWEST_FRAMES or top == 0:
        return None
    return float(decibels(top / max(bottom, top * 10 ** (-MOST_DB / 10))))


def erle_db(mic: Audio, out: Audio, who: Audio) -> float | None:
    """What the output adds to a silent mic counts too, as when a filter subtracts an echo that has stopped."""
    added = np.maximum(out - ADDED * mic, 0) * (who == SILENCE)
    return ratio_db(mic, out + added.sum() / max(np.count_nonzero(who == FAR_ONLY), 1), who == FAR_ONLY)


def voice_lost_db(values: Mapping[str, Audio], talking: Audio, noise: float) -> float | None:
    """The mean over frames of clear voice, so that losing the quiet syllables counts too."""
    clear = talking & (values["voice"] > 10 * BANDS * noise)
    kept = values["voice_kept"][clear] / values["voice"][clear]
    return abs(float(np.mean(decibels(np.maximum(kept, 1e-6))))) if len(kept) >= 10 else None


def erle_over_time_db(values: Mapping[str, Audio], far_only: Audio) -> Audio:
    """Over the last 0.3 s."""
    mic, out = (moving_sum(values[name].astype(float) * far_only, 14, 0) for name in ("mic", "out"))
    return np.where(far_only, np.minimum(decibels(mic / (out + 1e-30)), MOST_DB), np.nan)


def convergence_frames(values: Mapping[str, Audio], far_only: Audio) -> int | None:
    """Frames of echo before the ERLE of the half second to come is within 3 dB of its median."""
    mic, out = (moving_sum(values[name][far_only].astype(float), 0, 24) for name in ("mic", "out"))
    coming_db = np.minimum(decibels(mic / (out + 1e-30)), MOST_DB)
    if len(coming_db) < 4 * FEWEST_FRAMES or np.median(coming_db) < 3:
        return None
    return int(np.argmax(coming_db > np.median(coming_db) - 3))


def settled_erle_db(values: Mapping[str, Audio], who: Audio) -> float | None:
    is_late = np.cumsum(who == FAR_ONLY) > (1 - SETTLED_SHARE) * np.count_nonzero(who == FAR_ONLY)
    return erle_db(values["mic"][is_late], values["out"][is_late], who[is_late])


def echo_left(values: Mapping[str, Audio], who: Audio, bands: EchoBands) -> Audio:
    """By frame."""

    def summed(power: Audio, state: int) -> Audio:
        return moving_sum(power.astype(float) * (who == state), LEFT_FRAMES, LEFT_FRAMES)

    out = values["out"]
    alone = summed(bands.left - OVER_NOISE * bands.noise, FAR_ONLY) > LEFT_SHARE * summed(bands.heard, FAR_ONLY)
    echo, beyond_voice = (summed(power, DOUBLE_TALK) for power in (values["echo_estimate"], out - values["rest"]))
    is_clear = echo > LEFT_SHARE_UNDER_VOICE * summed(values["rest"], DOUBLE_TALK)
    under_voice = is_clear & (beyond_voice > LEFT_SHARE_UNDER_VOICE * echo)
    is_left = (alone & (who == FAR_ONLY)) | (under_voice & (who == DOUBLE_TALK))
    return ~closed(~is_left, BLIP_FRAMES)


def spans_s(chosen: Audio, frame_s: float) -> tuple[tuple[float, float], ...]:
    edges_s = frame_s * np.flatnonzero(np.diff(closed(chosen, JOINED_FRAMES), prepend=False, append=False))
    return tuple((start_s, end_s) for start_s, end_s in edges_s.reshape(-1, 2).tolist())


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
