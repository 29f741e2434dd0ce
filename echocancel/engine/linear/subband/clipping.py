"""Declipping of the mic, since a clipped sample says only that the sound was at least that loud.

In: the mic's frame, and the echo estimate's spectrum. Out: the mic's frame and spectrum, with clipped peaks restored.
"""

import numpy as np

from ....compiled.jit import kernel
from ....dsp.stft import MIC, Frames, analyse, invert

CLIP_SHARE = 0.95  # of the mic's recent peak, above which a sample may have clipped
MIN_CLIPPED_SAMPLES = 2  # in a frame; one alone may be just the peak itself


@kernel
def unclip(frames: Frames, echo_row: int, mic_peak: float) -> None:
    """Where the mic is at its limit and the echo estimate goes beyond, use the estimate as the mic.

    The error is then zero at those samples, so clipping neither misleads the filter nor sounds in its output.
    """
    mic, echo, limit = frames.samples[MIC], frames.samples[echo_row], np.float32(CLIP_SHARE * mic_peak)
    at_limit = np.float32(0)  # counted in the samples' own width, which vectorises best
    for i in range(len(mic)):
        at_limit += np.float32(abs(mic[i]) > limit * frames.window[i])
    if at_limit < MIN_CLIPPED_SAMPLES:
        return
    invert(frames, echo_row)
    restored = 0
    for i in range(len(mic)):
        if abs(mic[i]) > limit * frames.window[i] and echo[i] * mic[i] > mic[i] * mic[i]:
            mic[i], restored = echo[i], restored + 1
    if restored:  # a second transform rounds differently, which the suppressor would take for a faint echo estimate
        analyse(frames, MIC, MIC + 1)
