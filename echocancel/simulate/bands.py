"""Gains that change with time and frequency, as in a device's own signal processing.

Spectra are [frame, bin], and a run is a slice of their frames.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Audio, Floats
from .tape import AnySound, Sound, blank, excerpt, pieces

HOP_S = 0.01  # frames are twice as long, so bins are 50 Hz wide


def shape(sound: AnySound, rate: int) -> tuple[int, int]:
    """Of all its spectra."""
    return len(sound) // _hop(rate) + 2, _hop(rate) + 1


def split(sound: AnySound, rate: int, run: slice | None = None) -> Audio:
    hop, run = _hop(rate), run or slice(0, shape(sound, rate)[0])
    samples = excerpt(sound, slice((run.start - 1) * hop, run.stop * hop))
    return np.fft.rfft(sliding_window_view(samples, 2 * hop)[::hop] * _window(hop))


def join(spectra: Audio, length: int, rate: int) -> Floats:
    """The inverse of `split`."""
    hop = _hop(rate)
    frames: Audio = np.fft.irfft(spectra) * _window(hop)
    sound: Floats = (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length]
    return sound


def reshaped(change: Callable[[Audio, slice], Audio], sounds: Sequence[Sound], rate: int) -> list[Sound]:
    """`change` gets a run's spectra as [sound, frame, bin], and returns those of as many sounds or fewer."""
    hop, length, outs = _hop(rate), len(sounds[0]), list[Sound]()
    for hops in pieces(sounds[0], stop=shape(sounds[0], rate)[0] - 1, unit=hop):
        run, start = slice(hops.start, hops.stop + 1), hops.start * hop
        changed = change(np.stack([split(sound, rate, run) for sound in sounds]), run)
        outs = outs or [blank(sounds[0]) for _ in changed]
        for out, spectra in zip(outs, changed, strict=True):
            out[start : hops.stop * hop] = join(spectra, length - start, rate)
    return outs


def sampled_powers(sound: AnySound, most_frames: int, rate: int) -> Audio:
    """As [frame, bin], of all frames or else of evenly spaced ones."""
    stride = -(-shape(sound, rate)[0] // most_frames)
    return np.concatenate(
        [abs(split(sound, rate, run)[-run.start % stride :: stride]) ** 2 for run in _runs(sound, rate)]
    )


def band_powers(sound: AnySound, edges: Sequence[int], rate: int) -> Audio:
    """As [band, frame]. The edges are in bins."""
    runs = (np.split(abs(split(sound, rate, run)) ** 2, edges, axis=1) for run in _runs(sound, rate))
    return np.hstack([[band.sum(axis=1) for band in run] for run in runs])


def weigh_bands(sound: Sound, edges: Sequence[int], gains: Audio, rate: int) -> Sound:
    """`gains` is as `band_powers` gives."""
    band_of_bin = np.searchsorted(edges, np.arange(shape(sound, rate)[1]), "right")
    return reshaped(lambda spectra, run: (spectra * gains[band_of_bin, run].T).astype(spectra.dtype), [sound], rate)[0]


def _runs(sound: AnySound, rate: int) -> list[slice]:
    return list(pieces(sound, stop=shape(sound, rate)[0], unit=_hop(rate)))


def _hop(rate: int) -> int:
    return round(HOP_S * rate)


def _window(hop: int) -> Floats:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
