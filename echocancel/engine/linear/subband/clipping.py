"""A clipped sample says only that the sound was at least that loud."""

import numpy as np

from ....compiled.jit import kernel
from ....dsp.stft import MIC, Frames, analyse, invert


@kernel
def unclip(frames: Frames, echo_row: int, mic_peak: float) -> None:
    """Where the mic is at its limit and the echo estimate goes beyond, take the estimate's word for it.

    The error is then zero at those samples, so clipping neither misleads the filter nor sounds in its output.
    """
    mic, echo, limit = frames.samples[MIC], frames.samples[echo_row], np.float32(0.95 * mic_peak)
    at_limit = 0
    for i in range(len(mic)):
        at_limit += abs(mic[i]) > limit * frames.window[i]
    if at_limit >= 2:
        invert(frames, echo_row)
        for i in range(len(mic)):
            if abs(mic[i]) > limit * frames.window[i] and echo[i] * mic[i] > mic[i] * mic[i]:
                mic[i] = echo[i]
        analyse(frames, MIC, MIC + 1)
