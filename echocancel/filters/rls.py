"""Conventional recursive least squares, and the settings that the whole family shares."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..samples import Audio, Floats
from . import factor
from .base import Memory, SampleFilter, dot, push
from .factor import REGRESSOR, WEIGHTS, Factor
from .step_control import StepControl, update_step_control

VARIABLE = None, "forgetting", "regularisation"  # in the order of `factor.FIXED` and the two after it


@dataclass(eq=False)
class LeastSquares(SampleFilter):
    """`regularisation` is delta over the input's power. An absolute `delta` gives the textbook recursion instead.

    `variable` is "forgetting" or "regularisation": either slows down in double talk and speeds up after a change.
    With `scaled`, the signals are brought to the papers' level, so that an absolute `delta` suits any input.
    """

    regularisation: float = field(default=10, kw_only=True)
    delta: float | None = field(default=None, kw_only=True)
    variable: str | None = field(default=None, kw_only=True)
    scaled: bool = field(default=False, kw_only=True)

    def _check(self) -> None:
        self._require("regularisation", 1e-3, 1e9)
        self._require("memory", 2)
        self._choose("variable", VARIABLE)
        self._choose("scaled", (False, True))
        if self.delta is not None:
            self._require("delta", 1e-18, 1e18)

    @property
    def _controls_step(self) -> bool:
        return self.variable is not None

    @property
    def _is_scaled(self) -> bool:
        return self.scaled

    def _start_factor(self, part: Factor, size: int, memory: float) -> None:
        factor.start(part, size, memory, VARIABLE.index(self.variable), self.regularisation, self.delta)
        if self.scaled:  # speech would ruin a float32 P, which is no fault of the printed recursion
            part.scalars[0].loading = factor.ROUNDING_LOADING


class RlsState(NamedTuple):
    taps: Factor
    line: Floats
    newest: Audio

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        length, vectors = len(self.line) // 2, self.taps.vectors
        self.newest[0] = push(self.line, length, self.newest[0], far)
        recent = self.line[self.newest[0] :]
        for i in range(length):
            vectors[REGRESSOR, i] = recent[i]
        error = mic - dot(vectors[WEIGHTS], vectors[REGRESSOR])
        confidence = update_step_control(control, mic, far, error)
        if confidence:
            factor.adapt(self.taps, control, error, confidence, control.far_level)
        return error


@dataclass(eq=False)
class Rls(LeastSquares):
    """`memory` is K in lambda = 1 - 1 / (K taps)."""

    taps: int = 512
    memory: float = 5

    @property
    def length(self) -> int:
        return self.taps

    def _check(self) -> None:
        super()._check()
        self._require("taps", 1, whole=True)

    def _lay_out(self, memory: Memory) -> RlsState:
        return RlsState(factor.lay_out(memory, self.taps), memory.take(2 * self.taps), memory.take(1, dtype=np.int64))

    def _start(self, state: RlsState) -> None:
        self._start_factor(state.taps, self.taps, self.memory)

    def _response(self, state: RlsState) -> Audio:
        return state.taps.vectors[WEIGHTS, : self.taps]
