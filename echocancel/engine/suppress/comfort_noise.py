"""Comfort noise: where the gain removes the room's noise along with the echo, put as much noise back.

In: one tile's error spectrum, its gain, the estimated noise power, and random phasors.
Out: the tile's output spectrum.

    missing = max(min(share noise, ERROR_SHARE error) - kept, 0) * min(CUT_SLOPE (1 - gain^2), 1)        (1)
    out = gain * error + sqrt(missing) * phasor                                                             (2)

Eq. (1) is in smoothed powers, and `kept` is what passes the gain. The minimum stops the comfort noise from being
louder than the error when the noise estimate is too high.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, Lanes, get, larger, power, put, read, real_field, root, smaller
from ...compiled.records import Record
from ...dsp.dft import Spectra
from ...dsp.stft import OVERLAP, Frames
from ...samples import Floats

NOISE_SHARE = 2  # of the estimated noise power, to restore; over 1, as the estimate of a real noise is low
HIDDEN_NOISE_SHARE = 0.2  # the same under a loud residual echo, some of which the estimate is likely to hold
HIDDEN_RATIO = 2.5  # the error over the noise, beyond which the share falls from the first towards the second
ERROR_SHARE = 1.8  # the same of the error's smoothed power, which dips under the noise's half of the time
CUT_SLOPE = 4  # so the noise is restored in full once the gain takes a quarter of the power
ERROR_SMOOTHING = 0.2  # per hop (22 ms)
KEPT_SMOOTHING = 0.3  # per hop (14 ms)
MAX_KEPT_OVER_NOISE = 3  # a power ratio, so that a loud sound does not hold the comfort noise off after it ends

PHASOR_BITS = 10  # the table has 2^10 places at which a tile can start
LCG_MULTIPLIER, LCG_INCREMENT, LCG_BITS = 1664525, 1013904223, 32  # the generator of Numerical Recipes


class ComfortNoise(Record):
    """What all tiles share."""

    random_state: Annotated[int, np.uint32]


class ComfortTile(Record):
    error_power: Annotated[Floats, real_field()]
    kept_power: Annotated[Floats, real_field()]


def new_phasor_table(frames: Frames) -> Spectra:
    """One row of random phases, with the magnitude that keeps the power of unrelated frames through the synthesis."""
    length = len(frames.window)
    magnitude = np.sqrt(length * (length // OVERLAP) / np.sum(frames.dual_window**2))
    phases = np.random.default_rng(0).random((1, 2**PHASOR_BITS + WIDTH))
    table: Spectra = (magnitude * np.exp(2j * np.pi * phases)).astype(np.complex64)
    return table


@kernel
def draw_phasors(comfort: ComfortNoise, table: Spectra) -> Lanes:
    """A tile's worth, from a place in the table that a linear congruential generator chooses."""
    comfort.random_state = comfort.random_state * LCG_MULTIPLIER + LCG_INCREMENT
    phasors: Lanes = read(table, 0, comfort.random_state >> (LCG_BITS - PHASOR_BITS))
    return phasors


@kernel
def apply_gain_with_comfort_noise(
    tile: ComfortTile, error: Lanes, gain: Lanes, noise_power: Lanes, phasors: Lanes
) -> Lanes:
    """Eqs. (1) and (2)."""
    kept = gain * error
    error_power = (1 - ERROR_SMOOTHING) * get(tile.error_power) + ERROR_SMOOTHING * power(error) + TINY
    kept_power = (
        (1 - KEPT_SMOOTHING) * get(tile.kept_power)
        + KEPT_SMOOTHING * smaller(power(kept), MAX_KEPT_OVER_NOISE * noise_power)
        + TINY
    )
    put(tile.error_power, error_power)
    put(tile.kept_power, kept_power)
    share = HIDDEN_NOISE_SHARE + (NOISE_SHARE - HIDDEN_NOISE_SHARE) * smaller(
        HIDDEN_RATIO * noise_power / error_power, 1
    )
    wanted_power = smaller(share * noise_power, ERROR_SHARE * error_power)
    missing_power = larger(wanted_power - kept_power, 0) * smaller(CUT_SLOPE * (1 - gain * gain), 1)
    out: Lanes = kept + root(missing_power) * phasors
    return out
