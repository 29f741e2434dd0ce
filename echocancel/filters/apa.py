"""The affine projection algorithm (Ozeki and Umeda, 1984), and normalised LMS, which is its first order.

With X the last `order` regressors as columns, and e their errors under the current taps:

    h += step X inverse(X' X + delta I) e
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel
from ..compiled.records import Record, Records
from ..samples import Audio, Floats
from .base import Memory, SampleFilter, add_scaled, dot, push
from .step_control import StepControl, update_step_control

DEFAULT_TAPS_PER_DELTA = 20  # the default regularisation is the taps times the order, over this


class ApaScalars(Record):
    step: float
    regularisation: float
    newest: int  # indices into the two delay lines
    newest_mic: int


class ApaState(NamedTuple):
    scalars: Records[ApaScalars]
    taps: Floats
    line: Floats
    mic_line: Floats
    gram: Audio  # X' X, upper triangle
    system: Audio

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        scalars, length, order = self.scalars[0], len(self.taps), len(self.gram)
        scalars.newest = push(self.line, length + order, scalars.newest, far)
        scalars.newest_mic = push(self.mic_line, order, scalars.newest_mic, mic)
        x, gram, system = self.line[scalars.newest :], self.gram, self.system
        for i in range(order - 1, 0, -1):
            for j in range(i, order):
                gram[i, j] = gram[i - 1, j - 1]
        for j in range(order):
            gram[0, j] += far * x[j] - np.float64(x[length]) * x[length + j]
            system[j, order] = self.mic_line[scalars.newest_mic + j] - dot(self.taps, x[j:])
        error: float = system[0, order]
        confidence = update_step_control(control, mic, far, error)
        solve(gram, scalars.regularisation * control.far_level, system)
        for j in range(order):
            add_scaled(self.taps, x[j:], scalars.step * confidence * system[j, order])
        return error


@kernel
def solve(gram: Audio, delta: float, system: Audio) -> None:
    """Replace the last column of `system` by inverse(gram + delta I) times it."""
    order = len(gram)
    for i in range(order):
        for j in range(i, order):
            system[i, j] = gram[i, j] + delta * (i == j)
    for row in range(order):
        for i in range(row + 1, order):
            for j in range(i, order + 1):
                system[i, j] -= system[row, i] * system[row, j] / system[row, row]
    for row in range(order - 1, -1, -1):
        for j in range(row + 1, order):
            system[row, order] -= system[row, j] * system[j, order]
        system[row, order] /= system[row, row]


@dataclass(eq=False)
class Apa(SampleFilter):
    """`regularisation` is delta over the input's power; by default, a twentieth of the taps for each order."""

    taps: int = 2048
    order: int = 8
    step: float = 0.2
    regularisation: float | None = field(default=None, kw_only=True)

    @property
    def length(self) -> int:
        return self.taps

    def _check(self) -> None:
        self._require("taps", 1, whole=True)
        self._require("order", 1, self.taps, whole=True)
        self._require("step", 0, 1.99)
        if self.regularisation is not None:
            self._require("regularisation", 1e-6, 1e12)

    def _lay_out(self, memory: Memory) -> ApaState:
        line, mic_line = memory.take(2 * (self.taps + self.order)), memory.take(2 * self.order)
        gram, system = (memory.take(self.order, self.order + extra, dtype=float) for extra in (0, 1))
        return ApaState(memory.take_record(ApaScalars), memory.take(self.taps), line, mic_line, gram, system)

    def _start(self, state: ApaState) -> None:
        state.scalars[0].step = self.step
        state.scalars[0].regularisation = self.regularisation or self.taps * self.order / DEFAULT_TAPS_PER_DELTA

    def _response(self, state: ApaState) -> Audio:
        return state.taps


@dataclass(eq=False)
class Nlms(Apa):
    """h += step x e / (x' x + delta)"""

    order: int = field(default=1, init=False, repr=False)
    step: float = 0.5
