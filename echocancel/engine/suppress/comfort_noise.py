"""Put the room's noise back where a gain cuts, so that the background stays steady.

    fill = max(share * min(noise, error / FILL) - kept, 0) * (1 - gain^2)      (1)
    out = gain * error + sqrt(fill) * hiss                                 (2)

All of eq. (1) is in smoothed powers.
"""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import WIDTH, Lanes, get, larger, power, put, real_field, root, smaller
from ...dsp.stft import OVERLAP, Spectra

FILL = 0.8  # the share of a noise estimate that may hold some echo
KNOWN_FILL = 1.1  # of a noise that was heard alone; the estimate is a little low
HISS_BITS = 10

COMFORT = record(error_power=real_field(), kept_power=real_field())


def new_hiss() -> Spectra:
    """One row of random phases. Unrelated frames add up in power, not in amplitude, which its size makes up for."""
    phases = np.random.default_rng(0).random((1, 2**HISS_BITS + WIDTH))
    hiss: Spectra = (OVERLAP**0.5 * np.exp(2j * np.pi * phases)).astype(np.complex64)
    return hiss


@kernel
def cut_and_fill(comfort: Record, error: Lanes, gain: Lanes, noise_power: Lanes, share: float, hiss: Lanes) -> Lanes:
    kept = gain * error
    error_power = 0.8 * get(comfort.error_power) + 0.2 * power(error) + TINY
    kept_power = 0.7 * get(comfort.kept_power) + 0.3 * smaller(power(kept), 3 * noise_power) + TINY
    put(comfort.error_power, error_power)
    put(comfort.kept_power, kept_power)
    fill = larger(smaller(share * noise_power, share / FILL * error_power) - kept_power, 0) * (1 - gain * gain)
    return kept + root(fill) * hiss
