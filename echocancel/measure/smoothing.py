"""Sums and means over neighbouring frames and bins."""

import numpy as np

from ..samples import Audio


def moving_sum(values: Audio, before: int, after: int) -> Audio:
    """Over each frame and so many on either side."""
    return np.convolve(np.append(values, 0), np.ones(before + after + 1))[after : after + len(values)]


def widened(chosen: Audio, frames: int) -> Audio:
    return moving_sum(chosen, frames, frames) > 0


def closed(chosen: Audio, frames: int) -> Audio:
    """With the gaps of up to twice so many frames filled."""
    filled: Audio = ~widened(~widened(np.pad(chosen, frames), frames), frames)[frames:-frames]
    return filled


def smoothed(cells: Audio, rows: int, columns: int) -> Audio:
    """The mean over so many to either side. Beyond an edge, the edge repeats."""
    for axis, reach in enumerate((rows, columns)):
        if reach:
            length = cells.shape[axis]
            padded = cells.take(np.arange(-reach, length + reach), axis, mode="clip").swapaxes(0, axis)
            total = padded[:length] + padded[1 : length + 1]
            for start in range(2, 2 * reach + 1):
                total += padded[start : start + length]
            cells = total.swapaxes(0, axis) * (1 / (2 * reach + 1))
    return cells
