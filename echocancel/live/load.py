"""Refuse a filter that this machine cannot run in real time."""

import time

import numpy as np

from ..canceller import EchoCanceller
from ..errors import EchoCancelError

MAX_LOAD = 0.7  # a filter that starts again replays the past, and needs the rest
BLOCKS_PER_S = 100
MIN_BLOCKS = 4  # are timed, however slow
NOISE_RMS = 0.05
ECHO_DELAY_BLOCKS = 3


def check_load(canceller: EchoCanceller) -> None:
    """Times a second of noise and its echo, or as much as fits in a second, and leaves the canceller as new."""
    shape = BLOCKS_PER_S, canceller.rate // BLOCKS_PER_S, canceller.far_channels
    far = NOISE_RMS * np.random.default_rng(0).standard_normal(shape, np.float32)
    times_s = []
    for mic_block, far_block in zip(np.roll(far.mean(axis=2), ECHO_DELAY_BLOCKS, axis=0), far, strict=True):
        start_s = time.thread_time()
        canceller.process(mic_block, far_block)
        times_s.append(time.thread_time() - start_s)
        if sum(times_s) > 1 and len(times_s) >= MIN_BLOCKS:
            break
    canceller.reset()
    # Windows counts CPU time in steps longer than a block, so the median could be zero.
    if (load := BLOCKS_PER_S * float(np.mean(times_s))) > MAX_LOAD:
        raise EchoCancelError(
            f"this filter needs {load:.0%} of a core at {canceller.rate} Hz; live use allows {MAX_LOAD:.0%}"
        )
