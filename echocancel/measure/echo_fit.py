"""The echo by least squares along the time map, in short-time spectra. Nothing adapts, so there is no lock to lose.

Each block gets its own fit, which is also tried on the blocks beside it. Every hop takes the fit that leaves the
least, so a change of path is explained from both sides.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..dsp.track import Cursor, Track
from ..offline.spectra import HOP, RATE, SILENT, powers, rfft
from ..samples import Audio, Floats
from .arrivals import BLOCK_HOPS, HOP_S, Arrival, Block
from .smoothing import smoothed

FRAME = 3 * HOP  # 48 ms, which resolves a low voice's harmonics; with less overlap, aliasing would limit the fit
BINS = slice(4, 180)  # 80 to 3750 Hz
EARLY_TAPS, TAPS = 2, 16  # hops before the echo's peak, and in all
SAMPLED_TAPS = slice(1, None, 4)  # enough to tell how loud the far end is
PASSES = 2
TRUSTED = 0.01  # of a bin's mean power: a smaller misfit earns no more weight
LOADING = 1e-3  # of the mean diagonal of the normal equations
PATCH = 3, 4  # hops and bins to either side, which share a correction of gain and phase
USUAL_MISFIT, LEAST_ECHO = 0.03, 1e-3  # of the echo's power; and of the misfit's, for an echo that can be corrected
COMPARED_HOPS = 2  # to either side, over which two fits compete

_TAPER = np.hanning(FRAME + 2)[1:-1].astype(np.float32)
_RADIANS = (2 * np.pi * np.arange(FRAME)[BINS] / FRAME).astype(np.float32)  # by sample


class Split(NamedTuple):
    """Powers, as [hop, bin]."""

    echo: Floats
    rest: Floats
    played: Floats  # the far end, at the time of its echo


def split(mic: Track, far: Track, blocks: list[Block]) -> Iterator[Split]:
    """One for each block. Hop `i` is centred on `i * HOP_S`."""
    heard, played = (Cursor(track.at_rate(RATE), lookback=6 * BLOCK_HOPS * HOP) for track in (mic, far))
    tried: list[tuple[int, Audio]] = []  # by each of the last fits: its first hop, and the parts of its split
    for index, block in enumerate(blocks):
        hops = range(blocks[max(index - 1, 0)].hops.start, blocks[min(index + 1, len(blocks) - 1)].hops.stop)
        tried = [*tried[-2:], (hops.start, _explain(_spectra(heard, HOP * np.array(hops)), played, hops, block))]
        if index:
            yield _best(tried, blocks[index - 1].hops)
    yield _best(tried[-2:], blocks[-1].hops)


def _best(tried: list[tuple[int, Audio]], hops: range) -> Split:
    splits = np.stack([parts[:, hops.start - first : hops.stop - first] for first, parts in tried], axis=1)
    costs = smoothed(np.log(Split(*splits).rest + SILENT).mean(axis=2), 0, COMPARED_HOPS)
    return Split(*splits[:, costs.argmin(axis=0), np.arange(len(hops))])


def _explain(heard: Audio, far: Cursor, hops: range, block: Block) -> Audio:
    """Fit on the block, and split all these hops."""
    echo, played = np.zeros_like(heard), np.zeros_like(heard.real)
    if block.arrivals:
        each = [_taps(far, arrival, hops) for arrival in block.arrivals]
        taps, own = np.concatenate(each, axis=2), slice(block.hops.start - hops.start, block.hops.stop - hops.start)
        echo = _corrected(np.ascontiguousarray((taps @ _fit(taps[:, own], heard[own].T))[..., 0].T), heard)
        played += sum(powers(one[..., -1 - EARLY_TAPS]).T for one in each)
    return np.stack(Split(powers(echo), powers(heard - echo), played))


def _spectra(cursor: Cursor, centres: Audio) -> Audio:
    """[hop, bin], at places that need not be whole samples."""
    whole = np.rint(centres).astype(int)
    samples = cursor.read(whole[0] - FRAME // 2, whole[-1] - whole[0] + FRAME)[:, 0]
    angles = (centres - whole).astype(np.float32)[:, None] * _RADIANS
    bins: Audio = rfft(sliding_window_view(samples, FRAME)[whole - whole[0]] * _TAPER)[:, BINS]
    bins *= np.cos(angles) + 1j * np.sin(angles)
    return bins


def _taps(far: Cursor, arrival: Arrival, hops: range) -> Audio:
    """[bin, hop, tap], the oldest first."""
    times_s = HOP_S * np.arange(hops.start + EARLY_TAPS + 1 - TAPS, hops.stop + EARLY_TAPS)
    return sliding_window_view(_spectra(far, RATE * arrival.far_times_s(times_s)).T.copy(), TAPS, axis=1)


def _fit(taps: Audio, heard: Audio) -> Audio:
    """A cell's weight is the inverse of what the last pass left there, so that a voice hardly counts.

    The first pass also fears a loud far end, or a few cells in which the mic is muted would rule the fit.
    """
    played, level = powers(taps[..., SAMPLED_TAPS]).mean(axis=2), powers(heard).mean(axis=1, keepdims=True)
    misfit = powers(heard) + level * (played / (played.mean(axis=1, keepdims=True) + SILENT))
    conjugates, floor = taps.conj(), TRUSTED * level + SILENT
    for _ in range(PASSES):
        weights = floor / (smoothed(misfit, 1, 1) + floor)
        weighted = (conjugates * weights.astype(taps.dtype)[..., None]).mT
        gram = weighted @ taps
        diagonal = np.einsum("bii->bi", gram)
        diagonal += LOADING * diagonal.real.mean(axis=1, keepdims=True) + SILENT
        path: Audio = np.linalg.solve(gram, weighted @ heard[..., None])
        misfit = powers(heard - (taps @ path)[..., 0])
    return path


def _corrected(echo: Audio, heard: Audio) -> Audio:
    """For what changes within a block: movement, a gain control, a mute."""
    power = powers(echo)
    weights = 1 / (smoothed(powers(heard - echo), 1, 1) + USUAL_MISFIT * power + SILENT)
    gains = smoothed(weights * heard * echo.conj(), *PATCH) * (1 / (smoothed(weights * power, *PATCH) + LEAST_ECHO))
    corrected: Audio = gains * echo
    return corrected
