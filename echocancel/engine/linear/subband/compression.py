"""Follow a loudspeaker's multiband compressor, which changes the echo's level in a range of bands within a syllable.

In: one tile's error and echo estimate. Out: the error without the part that is a multiple of the estimate.

It is a scalar Kalman filter for the excess gain `a`, which decays towards zero. With `n` a band's noise power:

    information = sum over bands of 2 |echo|^2 / n,   variance = variance / (1 + variance information)      (1)
    a = a + variance * sum over bands of 2 Re(conj(echo) (error - a echo)) / n                              (2)

The spread of `a` is learned too, so on a device that does not compress it stays small and takes little of the voice.
"""

from typing import Annotated

from ....compiled.jit import TINY, kernel
from ....compiled.lanes import Lanes, get, inner, power, put, real_field, total
from ....compiled.records import Record
from ....samples import Floats

DECAY = 0.95  # of the excess gain, a hop: about 100 ms
MIN_SPREAD, MAX_SPREAD = 0.005, 0.3  # its long-term variance
SPREAD_SMOOTHING = 0.02  # a hop: about 250 ms
NOISE_SMOOTHING = 0.2  # a hop: about 25 ms
CURRENT_ERROR_SHARE = 0.5  # of this hop's error power, added to the noise to cover a voice's onset


class Compression(Record):
    noise_power: Annotated[Floats, real_field()]
    excess_gain: float
    variance: float
    spread: float


@kernel
def follow(state: Compression, error: Lanes, echo: Lanes) -> Lanes:
    """Eqs. (1) and (2)."""
    excess, prior = DECAY * state.excess_gain, DECAY**2 * state.variance + (1 - DECAY**2) * state.spread
    left: Lanes = error - excess * echo
    weighted = echo * (2 / (get(state.noise_power) + CURRENT_ERROR_SHARE * power(left) + TINY))
    state.variance = prior / (1 + prior * total(inner(weighted, echo)))
    step: float = state.variance * total(inner(weighted, left))
    state.excess_gain = excess + step + TINY
    spread = state.spread + SPREAD_SMOOTHING * (state.excess_gain**2 + state.variance - state.spread)
    state.spread = min(max(spread, MIN_SPREAD), MAX_SPREAD)
    left -= step * echo
    put(state.noise_power, get(state.noise_power) + NOISE_SMOOTHING * (power(left) + TINY - get(state.noise_power)))
    return left


@kernel
def forget(state: Compression) -> None:
    state.excess_gain = state.variance = state.spread = 0
    put(state.noise_power, 0)
