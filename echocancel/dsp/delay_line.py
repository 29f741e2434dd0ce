"""The last few seconds of a signal, from which a frame can be cut at any delay.

A delay line is a ring with its first frame repeated after its end, so that no frame is ever in two pieces.
"""

from typing import Any

import numpy as np

from ..compiled.jit import kernel
from ..compiled.lanes import WIDTH, get, larger, largest, power
from ..samples import LOUDEST, Floats

QUIETEST = 1e-12  # a smaller sample counts as zero, as its square would be denormal and slow


@kernel
def store(block: Any, line: Floats, position: int, frame_length: int) -> None:
    """Write a block that lies within one hop. This is where faulty samples stop."""
    ahead = line[position:]
    for i in range(len(block)):
        ahead[i] = block[i] if QUIETEST < abs(block[i]) < LOUDEST else np.float32(0)
    if position < frame_length:
        again = line[len(line) - frame_length + position :]
        for i in range(len(block)):
            again[i] = ahead[i]


@kernel
def peak(samples: Floats) -> float:
    """The largest size, of 16 samples or more."""
    most = power(get(samples[len(samples) - WIDTH :]))
    for at in range(0, len(samples) - WIDTH, WIDTH):
        most = larger(most, power(get(samples[at:])))
    return float(np.sqrt(largest(most)))


@kernel
def mix(channels: Floats, mixed: Floats) -> None:
    """From [frame, channel]: the mean in one row, and half the difference of the first two channels in the next."""
    share = np.float32(1 / channels.shape[1])
    for i in range(len(channels)):
        mixed[0, i] = mixed[1, i] = 0
        for channel in range(channels.shape[1]):
            sample = channels[i, channel] if abs(channels[i, channel]) < LOUDEST else np.float32(0)
            mixed[0, i] += share * sample
            mixed[1, i] += np.float32(0.5 - channel) * sample if channel < 2 else np.float32(0)


@kernel
def frame_start(line: Floats, end: int, frame_length: int) -> int:
    return (end - frame_length) % (len(line) - frame_length)


@kernel
def cut(line: Floats, end: int, window: Floats, frame: Floats) -> bool:
    """Window the frame that ends at `end`, and return whether there is any sound in it.

    A constant counts as zeros: some drivers mute to one, and A-law has no code for zero.
    """
    samples, size = line[frame_start(line, end, len(window)) :], np.float32(0)
    for i in range(len(window)):
        frame[i] = samples[i] * window[i]
        size += abs(samples[i] - samples[0])
    if size == 0:
        for i in range(len(window)):
            frame[i] = 0
    return bool(size > 0)
