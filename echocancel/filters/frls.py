"""Data-reuse fast RLS, with lambda = 1.

Forward and backward predictors give k = P x in linear time, along with phi = 1 + x' P x. Using the
same sample N times over comes to one step, since each use leaves 1 / phi of the error:

    h += k / phi * e * (1 + 1 / phi + ... + 1 / phi ** (N - 1))
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..compiled.jit import Record, kernel, record
from ..compiled.records import Records
from ..samples import Audio
from .base import Memory, SampleFilter, add_scaled, dot, push
from .step_control import judge

TAPS, FORWARD, BACKWARD, GAIN, EXTENDED = range(5)
SCALARS = record(
    reuses=np.int64,
    regularisation=np.float64,
    newest=np.int64,
    age=np.int64,  # of the predictors, which must take all before their start for silence
    level=np.float64,
    phi=np.float64,
    forward_energy=np.float64,
    backward_energy=np.float64,
)


class FrlsTicker(NamedTuple):
    scalars: Records
    vectors: Audio
    line: Audio

    def tick(self, watch: Record, mic: float, far: float) -> float:
        scalars, vectors, length = self.scalars[0], self.vectors, self.vectors.shape[1]
        scalars.newest = push(self.line, length + 1, scalars.newest, far)
        x = self.line[scalars.newest :]
        error = mic - dot(vectors[TAPS], x)
        trust = judge(watch, mic, far, error)
        # Rounding slowly ruins fast RLS, and phi shows it. The predictors then start again; the taps stay.
        if not 0.999 < scalars.phi < 1e12 or watch.far_level > 10 * scalars.level or watch.alarm == 1:
            scalars.age, scalars.level, scalars.phi = 0, watch.far_level, 1
            scalars.forward_energy = scalars.backward_energy = scalars.regularisation * watch.far_level
            for row in FORWARD, BACKWARD, GAIN:
                add_scaled(vectors[row], vectors[row], -1.0)
        predict(scalars, vectors, x)
        left = 1 / max(scalars.phi, 1)
        reuse = scalars.reuses if left > 1 - 1e-9 else (1 - left**scalars.reuses) / (1 - left)
        add_scaled(vectors[TAPS], vectors[GAIN], trust * error * left * reuse)
        return error


@kernel
def predict(scalars: Record, vectors: Audio, x: Audio) -> None:
    """Update GAIN and phi."""
    forward, backward, gain, extended = vectors[FORWARD], vectors[BACKWARD], vectors[GAIN], vectors[EXTENDED]
    length = len(gain)
    forward_error = x[0] - dot(forward[: min(scalars.age, length)], x[1:])
    first = forward_error / scalars.forward_energy
    last = gain[length - 1] - first * forward[length - 1]
    extended[0] = first
    for i in range(length - 1):
        extended[i + 1] = gain[i] - first * forward[i]
    add_scaled(forward, gain, forward_error / scalars.phi)
    scalars.forward_energy += forward_error**2 / scalars.phi
    backward_error = scalars.backward_energy * last
    scalars.phi += forward_error * first - backward_error * last
    for i in range(length):
        gain[i] = extended[i] + last * backward[i]
    add_scaled(backward, gain, backward_error / scalars.phi)
    scalars.backward_energy += backward_error**2 / scalars.phi
    scalars.age += 1


@dataclass(eq=False)
class DrFrls(SampleFilter):
    """`reuses` is N. `regularisation` is delta over the input's power; by default, a twentieth of the taps."""

    taps: int = 2048
    reuses: int = 12
    regularisation: float | None = field(default=None, kw_only=True)

    @property
    def length(self) -> int:
        return self.taps

    def _check(self) -> None:
        self._require("taps", 1, whole=True)
        self._require("reuses", 1, 10**6, whole=True)
        if self.regularisation is not None:
            self._require("regularisation", 1e-3, 1e12)

    def _lay_out(self, memory: Memory) -> FrlsTicker:
        vectors, line = memory.take(5, self.taps, dtype=float), memory.take(2 * self.taps + 2, dtype=float)
        return FrlsTicker(memory.take(1, dtype=SCALARS), vectors, line)

    def _start(self, ticker: FrlsTicker) -> None:
        ticker.scalars["reuses"], ticker.scalars["regularisation"] = self.reuses, self.regularisation or self.taps / 20

    def _response(self, ticker: FrlsTicker) -> Audio:
        response: Audio = ticker.vectors[TAPS]
        return response
