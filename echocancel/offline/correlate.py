"""Where a window of the mic shows in the far track: peaks of their whitened cross-correlation (after GCC-PHAT)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..samples import Floats
from .spectra import HOP, WINDOW, WINDOW_HOPS, irfft, rfft

RADIUS = 3 * WINDOW // 2  # samples searched either side of a guess
SPAN = WINDOW + 2 * RADIUS
CELL = 8  # lags that are pooled, 1 ms: a loudspeaker smears its peak, and so does drift
REFLECTION_CELLS = 60  # a lesser peak so close to a greater one is taken for a part of it
LEAST_CHANCE = 0.02  # of what chance gives where both sound in full; near silence must not make a peak
PEAKS = 3
FAINTEST = 4.0  # of a peak that is reported; unrelated speech reaches it in under one window of a hundred


class Peak(NamedTuple):
    row: int
    lag: float  # samples by which the mic comes after the guess
    strength: float  # the squared correlation, over what chance gives


def find_peaks(heard: Floats, played: Floats) -> list[Peak]:
    """Both are whitened, with a row for each window. The far end begins `RADIUS` earlier and ends as much later."""
    padded = np.zeros_like(played)
    padded[:, :WINDOW] = heard * np.float32(np.sqrt(SPAN))
    cross = irfft(rfft(played) * rfft(padded).conj())[:, : 2 * RADIUS]
    cells = np.einsum("wci,wci->wc", *[cross.reshape(len(cross), -1, CELL)] * 2)
    strengths = np.pad(cells[:, 1:-1] + 0.5 * (cells[:, :-2] + cells[:, 2:]), ((0, 0), (1, 1)))
    strengths /= _chance(heard, played, cells)
    peaks = []
    for row, strength in enumerate(strengths):
        for _ in range(PEAKS):
            cell = int(strength.argmax())
            if strength[cell] < FAINTEST:
                break
            peaks.append(Peak(row, RADIUS - _summit(cross[row], cell), float(strength[cell])))
            strength[max(cell - REFLECTION_CELLS, 0) : cell + REFLECTION_CELLS] = 0
    return peaks


def _chance(heard: Floats, played: Floats, cells: Floats) -> Floats:
    """What unrelated sounds would give in two cells: more where both sound at once, and more for steady tones."""
    mic, far = (np.einsum("whi,whi->wh", *[x.reshape(len(x), -1, HOP)] * 2) for x in (heard, played))
    overlap = np.einsum("wlh,wh->wl", sliding_window_view(far, WINDOW_HOPS, axis=1), mic)
    overlap = (overlap[:, :-1] + overlap[:, 1:]) * np.float32(CELL / HOP) + np.float32(LEAST_CHANCE * CELL * WINDOW)
    usual = cells.sum(1) / overlap.sum(1) * (2 * CELL / HOP)
    return np.repeat(overlap * np.maximum(usual, 1)[:, None], HOP // CELL, axis=1)


def _summit(cross: Floats, cell: int) -> float:
    """The largest value near a cell, placed between the samples by a parabola."""
    first = min(max((cell - 1) * CELL, 1), len(cross) - 3 * CELL - 1)
    top = first + int(abs(cross[first : first + 3 * CELL]).argmax())
    before, at, after = cross[top - 1 : top + 2].tolist()
    return float(top + min(max(0.5 * (before - after) / (before - 2 * at + after or 1), -0.5), 0.5))
