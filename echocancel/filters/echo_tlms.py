"""TLMS made fit for speech in a room: the same table ahead of a FIR filter, with two changes to the learning.

The FIR filter learns from pre-emphasised signals, because speech is far from white. The table's gradient
S (tensor-LMS paper, eq. 19) drives a Kalman filter in place of eq. (20), because loud samples are rare
and a plain step either never learns the outer knots or shakes the inner ones.

From order 2 up, the low-rank table of `memory_table.py` adds v, the part of the distortion that has memory.

    z = x + sum over knots of c[knot] hat[knot](x) + v
    w += step z e / (z' z + delta),   c += P S e / (S' P S + noise)
"""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from ..compiled.jit import TINY, kernel
from ..compiled.lanes import WIDTH, Lanes, get, larger, put, real_field, smaller, spread, total
from ..compiled.records import Record, Records
from ..errors import EchoCancelError
from ..samples import Audio, Floats
from . import memory_table
from .base import Memory, SampleFilter, dot, push
from .memory_table import MemoryTable
from .step_control import StepControl, update_step_control

# Closer together where samples are common. The knot at zero is left out, which holds the table there.
_SIDE = np.array([0.03, 0.07, 0.13, 0.21, 0.32, 0.47, 0.68, 1], np.float32)
KNOTS = np.concatenate([-_SIDE[::-1], _SIDE])
BELOW = np.concatenate([[-1e9], -_SIDE[:0:-1], [0], _SIDE[:-1]]).astype(np.float32)
ABOVE = -BELOW[::-1].copy()
PRIOR = (0.1 * KNOTS) ** 2  # a knot's variance at the start: it may be a tenth off the straight line
PROCESS_NOISE = 1e-9 * KNOTS**2  # on each step; more follows a changing loudspeaker, and leaves a noisier table
HEAD_TAPS = 512  # the first taps, which hold most of the echo; only they give the table's gradient
REFRESH_SAMPLES = 32  # between updates of the taps' shares, and passes of past samples through the latest table
HEADROOM, MIN_LIMIT = 1.3, 1e-6  # the table's range, over the sample that exceeded it, and at least
ERROR_SMOOTHING = 0.01  # of the error's power: 100 samples
MIN_REGULARISATION = 0.005  # delta over the far end's energy at its peak level, with no error; more learns more slowly
NOISE_INFLATION = 3.0  # on the error's power as the table's measurement noise; more is steadier and slower
EVEN_SHARE, PROPORTIONATE_SHARE = 0.2, 0.8  # of the step; the even part lets a tap at zero grow
ROUNDING_MARGIN = 1.001  # on S' P S, which keeps P positive in float32
MIN_ERROR = 1e-15  # below this the de-emphasis is cut to zero, since denormal numbers are slow


class Curve(Record):
    covariance: Annotated[Floats, real_field(WIDTH)]
    offsets: Annotated[Floats, real_field()]  # c, in units of the limit
    last_hats: Annotated[Floats, real_field()]
    direction: Annotated[Floats, real_field()]
    step: float
    emphasis: float
    limit: float
    last_mic: float
    last_far: float
    last_error: float
    error_power: float
    newest: int
    samples: int


class EchoTlmsState(NamedTuple):
    curve: Records[Curve]
    taps: Floats
    shares: Floats  # of the step, for each tap
    played: Floats  # z, and below x + v and the hats: delay lines, all pre-emphasised
    plain: Floats
    hats: Floats
    table: MemoryTable

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        curve, length = self.curve[0], len(self.taps)
        store_far(curve, self.played, self.plain, self.hats, self.table, far)
        played = self.played[curve.newest : curve.newest + length]
        white_error = mic - curve.emphasis * curve.last_mic - dot(self.taps, played)
        error: float = white_error + curve.emphasis * curve.last_error
        curve.last_mic, curve.last_error = mic, error if abs(error) > MIN_ERROR else 0
        confidence = update_step_control(control, mic, far, error)
        curve.error_power += ERROR_SMOOTHING * (white_error**2 + TINY - curve.error_power)
        if confidence:
            # As in a Kalman filter, a large error is partly noise, and earns a smaller step.
            noise = length * control.far_level * (curve.error_power / control.mic_level + MIN_REGULARISATION)
            if curve.samples % REFRESH_SAMPLES == 1:
                update_shares(self.taps, self.shares)
            learn_taps(self.taps, self.shares, played, curve.step * confidence * white_error, noise)
            noise = NOISE_INFLATION * curve.error_power / confidence
            if curve.samples % 2:
                learn_table(curve, self.taps, self.hats, white_error, noise)
            elif self.table.slopes.size:
                memory_table.learn(self.table, self.taps[:HEAD_TAPS], curve.newest, white_error, noise)
        return error


@kernel
def update_shares(taps: Floats, shares: Floats) -> None:
    """Proportionate steps: a share for each group of 16 taps, growing with its norm. Their mean is one."""
    whole = 0.0
    for start in range(0, len(taps), WIDTH):
        group = taps[start : start + WIDTH]
        shares[start] = np.sqrt(dot(group, group) + TINY)
        whole += shares[start] * len(group) / len(taps)
    for start in range(0, len(taps), WIDTH):
        share, group = EVEN_SHARE + PROPORTIONATE_SHARE * shares[start] / whole, shares[start : start + WIDTH]
        for i in range(len(group)):
            group[i] = share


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
def store_far(curve: Curve, played: Floats, plain: Floats, hats: Floats, table: MemoryTable, far: float) -> None:
    if abs(far) > curve.limit:  # the table follows the far end's level, and learns its new shape afresh
        curve.limit = max(HEADROOM * abs(far), MIN_LIMIT)
        for knot in range(WIDTH):
            put(curve.covariance, 0, knot)
            curve.covariance[knot, knot] = PRIOR[knot]
        memory_table.forget(table)
    now, length = curve.limit * hat_values(far / (curve.limit + TINY)), len(plain) // 2
    newest = curve.newest = push(plain, length, curve.newest, far - curve.emphasis * curve.last_far)
    put(hats, now - curve.emphasis * get(curve.last_hats), newest)
    put(curve.last_hats, now)
    curve.last_far, curve.samples = far, curve.samples + 1
    lags = 1 if curve.samples % REFRESH_SAMPLES else min(HEAD_TAPS, length)
    if table.slopes.size:
        value = memory_table.look_up(table, far, curve.limit, curve.emphasis, newest)
        plain[newest] = plain[newest + length] = plain[newest] + value
        if curve.samples % REFRESH_SAMPLES == 0:
            memory_table.commit(table, plain, newest, lags)
    for lag in range(lags):
        at = newest + lag - length * (newest + lag >= length)
        played[at] = played[at + length] = plain[at] + total(get(hats, at) * get(curve.offsets))


@kernel
def learn_table(curve: Curve, taps: Floats, hats: Floats, error: float, noise: float) -> None:
    slopes, length = spread(0), len(taps)
    for lag in range(min(HEAD_TAPS, length)):
        slopes += taps[lag] * get(hats, curve.newest + lag - length * (curve.newest + lag >= length))
    put(curve.direction, slopes * (1 / np.sqrt(noise)))
    direction = spread(0)
    for knot in range(WIDTH):
        direction += curve.direction[knot] * get(curve.covariance, knot)
    scale = 1 / np.sqrt(1 + ROUNDING_MARGIN * max(total(direction * get(curve.direction)), 0))
    put(curve.direction, scale * direction)
    put(curve.offsets, get(curve.offsets) + get(curve.direction) * (scale * error / np.sqrt(noise)))
    for knot in range(WIDTH):
        put(curve.covariance, get(curve.covariance, knot) - curve.direction[knot] * get(curve.direction), knot)
        curve.covariance[knot, knot] += PROCESS_NOISE[knot] * (curve.covariance[knot, knot] < PRIOR[knot])


@dataclass(eq=False)
class EchoTlms(SampleFilter):
    """The filter behind `filter="tlms"`. Its curve has 16 knots, and finds its own range.

    An `order` above 1 adds a table of that `rank` over so many samples: the paper's M and R.
    """

    taps: int = 2048
    step: float = 0.5
    emphasis: float = 0.9
    rank: int = field(default=1, kw_only=True)
    order: int = field(default=1, kw_only=True)

    @property
    def length(self) -> int:
        return self.taps

    @property
    def _controls_step(self) -> bool:
        return True

    def _check(self) -> None:
        self._require("taps", 1, whole=True)
        self._require("step", 0, 1.99)
        self._require("emphasis", 0, 0.99)
        self._require("rank", 1, whole=True)
        self._require("order", 1, whole=True)
        if self.rank > 1 == self.order:
            raise EchoCancelError(f"EchoTlms: rank is {self.rank}, which needs an order of 2 or more")

    def _lay_out(self, memory: Memory) -> EchoTlmsState:
        taps, shares, played, plain = (memory.take(times * self.taps) for times in (1, 1, 2, 2))
        hats, table = memory.take(self.taps, WIDTH), memory_table.lay_out(memory, self.rank, self.order, self.taps)
        return EchoTlmsState(memory.take_record(Curve), taps, shares, played, plain, hats, table)

    def _start(self, state: EchoTlmsState) -> None:
        state.shares[:] = 1
        memory_table.start(state.table)
        state.curve[0].step, state.curve[0].emphasis = self.step, self.emphasis

    def _response(self, state: EchoTlmsState) -> Audio:
        return state.taps
