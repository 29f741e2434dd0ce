"""RLS-TOT (Fîciu et al., "Design of Third-Order Tensorial RLS Adaptive Filtering Algorithms") and RLS-NKP.

    h = sum over l, p of h2[l] (x) h12[l, p] (x) h11[l, p]                               (2)

With the recent far end folded into X[k, j, i], of shape (L2, L12, L11), each factor's regressor is X
contracted with the other two (Table I). All three then take one RLS step on the same error.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel
from ..compiled.lanes import LANE_NUMBERS, WIDTH, Lanes, exceeds, get, read, spread, total, write
from ..compiled.records import Record, Records
from ..errors import EchoCancelError
from ..samples import Audio, Floats
from . import factor
from .base import Memory, dot, push
from .factor import REGRESSOR, WEIGHTS, Factor
from .rls import LeastSquares
from .step_control import StepControl, is_cancelling, update_step_control

# h11 carries the echo's gain, so the other two regressors have the echo's level. Their regularisation is relative to
# this share of the mic's; more is steadier at the start, and converges more slowly.
ECHO_LEVEL_SHARE = 0.03
# What h2 learned before the other factors had converged leaves a faint copy of the path in the wrong part of the taps.
# So it forgets for a while once the filter cancels. If it went on, it would wander during a tone.
SETTLING_MEMORY_SAMPLES = 4000  # about that of the other factors on a line
SETTLING_SAMPLES = 10 * SETTLING_MEMORY_SAMPLES


class Sizes(Record):
    l11: int
    l12: int
    l2: int
    rank: int
    newest: int  # the index into the delay line
    phase: int  # that index modulo L11
    row: int  # and over L11
    forget_2: float  # 1 - lambda2
    settling_samples: int  # that are left


class TotState(NamedTuple):
    sizes: Records[Sizes]
    h11: Factor
    h12: Factor
    h2: Factor
    line: Floats  # one row, in which X's index i runs fastest
    phases: Floats  # the same samples, with a row for each i
    starts: Audio  # where X[:, :, i] starts in `phases`, taken as one row

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        sizes = self.sizes[0]
        store_far(sizes, self.line, self.phases, self.starts, far)
        regress(sizes, self.h11.vectors, self.h12.vectors, self.h2.vectors, self.line, self.phases, self.starts)
        error = mic - dot(self.h2.vectors[WEIGHTS], self.h2.vectors[REGRESSOR])  # eq. (3)
        confidence = update_step_control(control, mic, far, error)
        if confidence:
            factor.adapt(self.h11, control, error, confidence, control.far_level)
            factor.adapt(self.h12, control, error, confidence, ECHO_LEVEL_SHARE * control.mic_level)
            if sizes.l2 > 1:
                is_settling = sizes.settling_samples > 0 and is_cancelling(control)
                sizes.settling_samples -= is_settling
                self.h2.scalars[0].forget = max(sizes.forget_2, is_settling / SETTLING_MEMORY_SAMPLES)
                factor.adapt(self.h2, control, error, confidence, ECHO_LEVEL_SHARE * control.mic_level)
        return error


@kernel
def store_far(sizes: Sizes, line: Floats, phases: Floats, starts: Audio, far: float) -> None:
    rows = sizes.l12 * sizes.l2
    sizes.newest = push(line[0], sizes.l11 * rows, sizes.newest, far)
    sizes.phase, sizes.row = sizes.newest % sizes.l11, sizes.newest // sizes.l11
    start = 2 * rows * sizes.phase + sizes.row
    phases[0, start] = phases[0, start + rows] = far
    for i in range(sizes.l11):
        wraps = sizes.phase + i >= sizes.l11
        starts[i] = start + 2 * rows * (i - wraps * sizes.l11) + wraps


@kernel
def accumulate(vectors: Floats, at: int, lanes: Lanes) -> None:
    write(vectors, REGRESSOR, at, read(vectors, REGRESSOR, at) + lanes)


@kernel
def regress(sizes: Sizes, h11: Floats, h12: Floats, h2: Floats, line: Floats, phases: Floats, starts: Audio) -> None:
    """Table I."""
    l11, l12, l2 = sizes.l11, sizes.l12, sizes.l2
    for vectors in h11, h12, h2:
        for at in range(0, vectors.shape[1], WIDTH):
            write(vectors, REGRESSOR, at, spread(0))
    for k in range(l2):
        for part in range(l2):
            share, overlap = h2[WEIGHTS, part * l2 + k], spread(0)
            for component in range(part * sizes.rank, (part + 1) * sizes.rank):
                inner, middle = h11[WEIGHTS, component * l11 :], h12[WEIGHTS, component * l12 :]
                for at in range(0, l11, WIDTH):
                    lanes, first = spread(0), sizes.newest + k * l11 * l12 + at
                    for j in range(l12):
                        lanes += middle[j] * read(line, 0, first + j * l11)
                    accumulate(h11, component * l11 + at, share * lanes * exceeds(l11 - at, get(LANE_NUMBERS)))
                for at in range(0, l12, WIDTH):
                    lanes = spread(0)
                    for i in range(l11):
                        lanes += inner[i] * read(phases, 0, starts[i] + k * l12 + at)
                    lanes *= exceeds(l12 - at, get(LANE_NUMBERS))
                    accumulate(h12, component * l12 + at, share * lanes)
                    overlap += lanes * read(h12, WEIGHTS, component * l12 + at)
            h2[REGRESSOR, part * l2 + k] = total(overlap)


@dataclass(eq=False)
class RlsTot(LeastSquares):
    """`shape` is (L11, L12, L2), `rank` is P, and `memory` is K in eq. (4).

    `memory_2` is K for the shortest factor; infinity, the default, is the paper's lambda2 = 1. `start` is
    "orthonormal" (the safest), "front" (all rank in the first part, best in rooms) or "printed" (the paper's).
    With `settles`, the shortest factor forgets what it learned before the filter began to cancel.
    """

    shape: tuple[int, ...] = (16, 16, 2)
    rank: int = 3
    memory: float = 45
    memory_2: float = field(default=math.inf, kw_only=True)
    start: str = field(default="orthonormal", kw_only=True)
    settles: bool = field(default=False, kw_only=True)

    @property
    def length(self) -> int:
        return math.prod(self.shape)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return tuple(self.shape)

    def _check(self) -> None:
        super()._check()
        self._require("shape", 1, whole=True)
        if np.ndim(self.shape) != 1 or len(self._sizes) != 3:
            raise EchoCancelError(
                f"{type(self).__name__}: shape is {self.shape!r}, which has the wrong number of lengths"
            )
        self._require("rank", 1, self.shape[1], whole=True)
        self._require("memory_2", 2)
        self._choose("start", ("orthonormal", "front", "printed"))
        self._choose("settles", (False, True))

    def _lay_out(self, memory: Memory) -> TotState:
        l11, l12, l2 = self._sizes
        factors = (factor.lay_out(memory, size) for size in (self.rank * l11 * l2, self.rank * l12 * l2, l2 * l2))
        line, phases = (memory.take(1, 2 * self.length + WIDTH) for _ in range(2))
        h11, h12, h2 = factors
        return TotState(memory.take_record(Sizes), h11, h12, h2, line, phases, memory.take(l11, dtype=np.int64))

    def _factors(self, state: TotState) -> tuple[Floats, Floats, Floats]:
        (l11, l12, l2), count = self._sizes, self.rank * self._sizes[2]
        return (
            state.h11.vectors[WEIGHTS, : count * l11].reshape(l2, self.rank, l11),
            state.h12.vectors[WEIGHTS, : count * l12].reshape(l2, self.rank, l12),
            state.h2.vectors[WEIGHTS, : l2 * l2].reshape(l2, l2),
        )

    def _start(self, state: TotState) -> None:
        sizes = state.sizes[0]
        (sizes.l11, sizes.l12, sizes.l2), sizes.rank = self._sizes, self.rank
        h11, h12, h2 = self._factors(state)
        self._start_factor(state.h11, h11.size, self.memory)
        self._start_factor(state.h12, h12.size, self.memory)
        self._start_factor(state.h2, h2.size, self.memory_2)
        sizes.forget_2, sizes.settling_samples = state.h2.scalars[0].forget, SETTLING_SAMPLES * self.settles
        if self.start == "printed":  # all components alike: only rounding can part them
            h11[..., 0] = h12[..., 0] = h2[:, 0] = 1
        elif self.start == "front":
            h12[:] = np.resize(np.eye(min(h12.shape[2], len(h2) * self.rank), h12.shape[2]), h12.shape)
            h2[:, 0] = 1
        else:
            random = np.random.default_rng(0).standard_normal((len(h2), h12.shape[2], self.rank))
            h12[:], h2[:] = np.linalg.qr(random)[0].transpose(0, 2, 1), np.eye(len(h2))

    def _response(self, state: TotState) -> Audio:
        response: Audio = np.einsum("lpi,lpj,lk->kji", *self._factors(state), dtype=float).ravel()
        return response


@dataclass(eq=False)
class RlsNkp(RlsTot):
    """Two factors: h = sum over p of h2[p] (x) h1[p], with `shape` (L1, L2): RLS-TOT with a third length of one."""

    shape: tuple[int, ...] = (32, 16)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return *self.shape, 1
