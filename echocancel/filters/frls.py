"""Data-reuse fast RLS, with lambda = 1.

Forward and backward predictors give k = P x in linear time, along with phi = 1 + x' P x. Using the
same sample N times over comes to one step, since each use leaves 1 / phi of the error:

    h += k / phi * e * (1 + 1 / phi + ... + 1 / phi ** (N - 1))
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..compiled.jit import kernel
from ..compiled.records import Record, Records
from ..samples import Audio
from .base import Memory, SampleFilter, add_scaled, dot, push
from .step_control import LEVEL_JUMP, StepControl, update_step_control

TAPS, FORWARD, BACKWARD, GAIN, EXTENDED = range(5)
MIN_PHI, MAX_PHI = 0.999, 1e12  # phi is at least 1 in exact arithmetic; outside these, rounding has taken over
NO_PROGRESS = 1e-9  # where a use removes less of the error than this, the series is taken to sum to N
DEFAULT_TAPS_PER_DELTA = 20  # the default regularisation is the taps over this


class FrlsScalars(Record):
    reuses: int
    regularisation: float
    newest: int
    age: int  # of the predictors in samples, which must take all before their start for silence
    level: float  # the far end's, when they started
    phi: float
    forward_energy: float
    backward_energy: float


class FrlsState(NamedTuple):
    scalars: Records[FrlsScalars]
    vectors: Audio
    line: Audio

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        scalars, vectors, length = self.scalars[0], self.vectors, self.vectors.shape[1]
        scalars.newest = push(self.line, length + 1, scalars.newest, far)
        x = self.line[scalars.newest :]
        error = mic - dot(vectors[TAPS], x)
        confidence = update_step_control(control, mic, far, error)
        # Rounding slowly ruins fast RLS, and phi shows it. The predictors then start again; the taps stay.
        is_sound = MIN_PHI < scalars.phi < MAX_PHI
        if not is_sound or control.far_level > LEVEL_JUMP * scalars.level or control.recent_change == 1:
            scalars.age, scalars.level, scalars.phi = 0, control.far_level, 1
            scalars.forward_energy = scalars.backward_energy = scalars.regularisation * control.far_level
            for row in FORWARD, BACKWARD, GAIN:
                add_scaled(vectors[row], vectors[row], -1.0)
        predict(scalars, vectors, x)
        left = 1 / max(scalars.phi, 1)
        reuse = scalars.reuses if left > 1 - NO_PROGRESS else (1 - left**scalars.reuses) / (1 - left)
        add_scaled(vectors[TAPS], vectors[GAIN], confidence * error * left * reuse)
        return error


@kernel
def predict(scalars: FrlsScalars, vectors: Audio, x: Audio) -> None:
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

    def _lay_out(self, memory: Memory) -> FrlsState:
        vectors, line = memory.take(5, self.taps, dtype=float), memory.take(2 * self.taps + 2, dtype=float)
        return FrlsState(memory.take_record(FrlsScalars), vectors, line)

    def _start(self, state: FrlsState) -> None:
        state.scalars[0].reuses = self.reuses
        state.scalars[0].regularisation = self.regularisation or self.taps / DEFAULT_TAPS_PER_DELTA

    def _response(self, state: FrlsState) -> Audio:
        response: Audio = state.vectors[TAPS]
        return response
