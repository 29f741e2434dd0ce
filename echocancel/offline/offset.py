"""Find the offset between two recordings that were started apart.

It correlates how each band's level rises and falls. Unlike the waveform, that survives clock
drift and distortion, and 10 ms is close enough for the canceller's own search to take over.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..limits import MAX_OFFSET_S
from ..samples import Floats
from ..track import Cursor, Track

RATE = 8000
HOP, FRAME = 80, 200
BANDS = slice(5, 85)  # 200 to 3400 Hz
REACH = (MAX_OFFSET_S + 1) * RATE // HOP  # hops searched either way; the echo's own delay is on top of the offset
STRETCH = 2 * REACH // 3  # hops of mic tried at a time
CLEAR = 7  # a peak, in standard deviations of the correlation at the other offsets


class Offset(NamedTuple):
    delay_s: float  # by which the echo lags the far end; negative if the mic leads
    first_echo_s: float  # where in the mic the echo was first heard
    likeness: float  # of the two signals, from 0 to 1


def find_offset(mic: Track, far: Track) -> Offset | None:
    """From the first stretch of the mic that clearly holds an echo, if any does."""
    mic, far = mic.mono().at_rate(RATE), far.mono().at_rate(RATE)
    mic_cursor, far_cursor = Cursor(mic), Cursor(far)
    behind, ahead = (min(track.frames // HOP + 1, REACH) for track in (mic, far))
    stretch, far_power = min(behind, STRETCH), _band_power(far_cursor, -behind, behind + ahead)
    for start in range(0, min(mic.frames, far.frames + REACH * HOP) // HOP, stretch):
        far_power = np.concatenate([far_power[-behind - ahead :], _band_power(far_cursor, start + ahead, stretch)])
        heard, played = _changes(_band_power(mic_cursor, start, stretch)), _changes(far_power)
        if (peak := _clear_peak(heard, played, behind)) is not None:
            played, loudness = played[peak : peak + stretch], far_power[peak : peak + stretch].sum(axis=1)
            loudness *= heard.any(axis=1)
            first = start + np.argmax(loudness > 0.05 * loudness.max())
            likeness = np.vdot(heard, played) / (np.linalg.norm(heard) * np.linalg.norm(played))
            return Offset((behind - peak) * HOP / RATE, float(first * HOP / RATE), float(likeness))
    return None


def _band_power(cursor: Cursor, first_hop: int, hops: int) -> Floats:
    samples = cursor.read(first_hop * HOP, (hops - 1) * HOP + FRAME)[:, 0]
    frames = sliding_window_view(samples, FRAME)[::HOP] * np.hanning(FRAME).astype(np.float32)
    return np.square(abs(np.fft.rfft(frames)[:, BANDS]), dtype=np.float32)


def _changes(power: Floats) -> Floats:
    """Each band's change over two hops, from -1 to 1, less what all bands share: any two onsets look alike."""
    earlier = np.concatenate([power[:2], power[:-2]])
    change: Floats = (power - earlier) / (power + earlier + 1e-6 * power.mean() + np.float32(1e-30))
    change -= change.mean(axis=1, keepdims=True)
    return change


def _correlate(short: Floats, long: Floats) -> Floats:
    size = 1 << len(long).bit_length()
    cross = np.fft.rfft(long.T, size) * np.fft.rfft(short.T, size).conj()
    return np.fft.irfft(cross.sum(axis=0))[: len(long) - len(short) + 1].astype(np.float32)


def _clear_peak(heard: Floats, played: Floats, in_step: int) -> int | None:
    chance = _correlate(*(np.square(x).sum(axis=1, keepdims=True) for x in (heard, played)))
    if chance.max() < 1:
        return None
    score = _correlate(heard, played) / np.sqrt(np.maximum(chance, 0.1 * chance.max()))
    if score.max() < CLEAR * 1.48 * np.median(abs(score[chance > 0.1 * chance.max()])):
        return None
    # Looped audio matches in several places; the nearest is the likeliest.
    peaks = np.flatnonzero((score > 0.85 * score.max()) & (score >= np.roll(score, 1)) & (score >= np.roll(score, -1)))
    return int(peaks[np.argmin(abs(peaks - in_step))])
