"""TLMS made fit for speech in a room: the same table ahead of a FIR filter, with two changes to the learning.

The FIR filter learns from pre-emphasised signals, because speech is far from white. The table's gradient
S (tensor-LMS paper, eq. 19) drives a Kalman filter in place of eq. (20), because loud samples are rare
and a plain step either never learns the outer knots or shakes the inner ones.

    z = x + sum over knots of c[knot] hat[knot](x)
    w += step z e / (z' z + delta),   c += P S e / (S' P S + noise)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..compiled.jit import TINY, Record, kernel, record
from ..compiled.lanes import WIDTH, Lanes, get, larger, put, real_field, smaller, spread, total
from ..compiled.records import Records
from ..samples import Audio, Floats
from .base import Memory, SampleFilter, dot, push
from .step_control import judge

# Closer together where samples are common. The knot at zero is left out, which holds the table there.
_SIDE = np.array([0.03, 0.07, 0.13, 0.21, 0.32, 0.47, 0.68, 1], np.float32)
KNOTS = np.concatenate([-_SIDE[::-1], _SIDE])
BELOW = np.concatenate([[-1e9], -_SIDE[:0:-1], [0], _SIDE[:-1]]).astype(np.float32)
ABOVE = -BELOW[::-1].copy()
PRIOR, WANDER = (0.1 * KNOTS) ** 2, 1e-9 * KNOTS**2
HEAD = 512  # the taps that teach the table
REFRESH_SAMPLES = 32

CURVE = record(
    covariance=real_field(WIDTH),
    offsets=real_field(),  # c, in units of the limit
    last_hats=real_field(),
    direction=real_field(),
    step=np.float64,
    emphasis=np.float64,
    limit=np.float64,
    last_mic=np.float64,
    last_far=np.float64,
    last_error=np.float64,
    error_power=np.float64,
    newest=np.int64,
    samples=np.int64,
)


class EchoTlmsTicker(NamedTuple):
    curve: Records
    taps: Floats
    shares: Floats  # of the step, for each tap
    played: Floats  # z, and below x and the hats: delay lines, all pre-emphasised
    plain: Floats
    hats: Floats

    def tick(self, watch: Record, mic: float, far: float) -> float:
        curve, length = self.curve[0], len(self.taps)
        take_in(curve, self.played, self.plain, self.hats, far)
        played = self.played[curve.newest : curve.newest + length]
        white_error = mic - curve.emphasis * curve.last_mic - dot(self.taps, played)
        error: float = white_error + curve.emphasis * curve.last_error
        curve.last_mic, curve.last_error = mic, error if abs(error) > 1e-15 else 0
        trust = judge(watch, mic, far, error)
        curve.error_power += 0.01 * (white_error**2 + TINY - curve.error_power)
        if trust:
            # As in a Kalman filter, a large error is partly noise, and earns a smaller step.
            noise = length * watch.far_level * (curve.error_power / watch.mic_level + 0.005)
            if curve.samples % REFRESH_SAMPLES == 1:
                share_out(self.taps, self.shares)
            learn_taps(self.taps, self.shares, played, curve.step * trust * white_error, noise)
            if curve.samples % 2:
                learn_table(curve, self.taps, self.hats, white_error, 3.0 * curve.error_power / trust)
        return error


@kernel
def share_out(taps: Floats, shares: Floats) -> None:
    """A share for each stretch of taps, in proportion to its size; their mean is one."""
    whole = 0.0
    for start in range(0, len(taps), WIDTH):
        stretch = taps[start : start + WIDTH]
        shares[start] = np.sqrt(dot(stretch, stretch) + TINY)
        whole += shares[start] * len(stretch) / len(taps)
    for start in range(0, len(taps), WIDTH):
        share, stretch = 0.2 + 0.8 * shares[start] / whole, shares[start : start + WIDTH]
        for i in range(len(stretch)):
            stretch[i] = share


@kernel
def learn_taps(taps: Floats, shares: Floats, played: Floats, error: float, noise: float) -> None:
    energy = np.float32(0)
    for i in range(len(taps)):
        energy += shares[i] * played[i] * played[i]
    step = np.float32(error / (energy + noise))
    for i in range(len(taps)):
        taps[i] += step * shares[i] * played[i]


@kernel
def hat_values(place: float) -> Lanes:
    """Each knot's share in the table's value, by linear interpolation."""
    knots = get(KNOTS)
    rising, falling = (place - get(BELOW)) / (knots - get(BELOW)), (get(ABOVE) - place) / (get(ABOVE) - knots)
    return larger(smaller(rising, falling), 0)


@kernel
def take_in(curve: Record, played: Floats, plain: Floats, hats: Floats, far: float) -> None:
    if abs(far) > curve.limit:  # the table follows the far end's level, and learns its new shape afresh
        curve.limit = max(1.3 * abs(far), 1e-6)
        for knot in range(WIDTH):
            put(curve.covariance, 0, knot)
            curve.covariance[knot, knot] = PRIOR[knot]
    now, length = curve.limit * hat_values(far / (curve.limit + TINY)), len(plain) // 2
    newest = curve.newest = push(plain, length, curve.newest, far - curve.emphasis * curve.last_far)
    put(hats, now - curve.emphasis * get(curve.last_hats), newest)
    put(curve.last_hats, now)
    curve.last_far, curve.samples = far, curve.samples + 1
    for lag in range(1 if curve.samples % REFRESH_SAMPLES else min(HEAD, length)):
        at = newest + lag - length * (newest + lag >= length)
        played[at] = played[at + length] = plain[at] + total(get(hats, at) * get(curve.offsets))


@kernel
def learn_table(curve: Record, taps: Floats, hats: Floats, error: float, noise: float) -> None:
    slopes, length = spread(0), len(taps)
    for lag in range(min(HEAD, length)):
        slopes += taps[lag] * get(hats, curve.newest + lag - length * (curve.newest + lag >= length))
    put(curve.direction, slopes * (1 / np.sqrt(noise)))
    direction = spread(0)
    for knot in range(WIDTH):
        direction += curve.direction[knot] * get(curve.covariance, knot)
    scale = 1 / np.sqrt(1 + 1.001 * max(total(direction * get(curve.direction)), 0))
    put(curve.direction, scale * direction)
    put(curve.offsets, get(curve.offsets) + get(curve.direction) * (scale * error / np.sqrt(noise)))
    for knot in range(WIDTH):
        put(curve.covariance, get(curve.covariance, knot) - curve.direction[knot] * get(curve.direction), knot)
        curve.covariance[knot, knot] += WANDER[knot] * (curve.covariance[knot, knot] < PRIOR[knot])


@dataclass(eq=False)
class EchoTlms(SampleFilter):
    """The filter behind `filter="tlms"`. Its table has 16 knots, and finds its own range."""

    taps: int = 2048
    step: float = 0.5
    emphasis: float = 0.9

    @property
    def length(self) -> int:
        return self.taps

    @property
    def _is_careful(self) -> bool:
        return True

    def _check(self) -> None:
        self._require("taps", 1, whole=True)
        self._require("step", 0, 1.99)
        self._require("emphasis", 0, 0.99)

    def _lay_out(self, memory: Memory) -> EchoTlmsTicker:
        taps, shares, played, plain = (memory.take(times * self.taps) for times in (1, 1, 2, 2))
        return EchoTlmsTicker(memory.take(1, dtype=CURVE), taps, shares, played, plain, memory.take(self.taps, WIDTH))

    def _start(self, ticker: EchoTlmsTicker) -> None:
        ticker.shares[:] = 1
        ticker.curve["step"], ticker.curve["emphasis"] = self.step, self.emphasis

    def _response(self, ticker: EchoTlmsTicker) -> Audio:
        return ticker.taps
