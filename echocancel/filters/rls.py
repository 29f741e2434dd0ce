"""Conventional recursive least squares, and the settings that the whole family shares."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..compiled.jit import Record
from ..samples import Audio, Floats
from . import factor
from .base import Memory, SampleFilter, dot, push
from .factor import REGRESSOR, WEIGHTS, Factor
from .step_control import judge

VARIABLE = None, "forgetting", "regularisation"  # in the order of `factor.FIXED` and its fellows


@dataclass(eq=False)
class LeastSquares(SampleFilter):
    """`regularisation` is delta over the input's power. An absolute `delta` gives the textbook recursion instead.

    `variable` is "forgetting" or "regularisation": either slows down in double talk and speeds up after a change.
    """

    regularisation: float = field(default=10, kw_only=True)
    delta: float | None = field(default=None, kw_only=True)
    variable: str | None = field(default=None, kw_only=True)

    def _check(self) -> None:
        self._require("regularisation", 1e-3, 1e9)
        self._require("memory", 2)
        self._choose("variable", VARIABLE)
        if self.delta is not None:
            self._require("delta", 1e-18, 1e18)

    @property
    def _is_careful(self) -> bool:
        return self.variable is not None

    def _start_factor(self, part: Factor, size: int, memory: float) -> None:
        factor.start(part, size, memory, VARIABLE.index(self.variable), self.regularisation, self.delta)


class RlsTicker(NamedTuple):
    taps: Factor
    line: Floats
    newest: Audio

    def tick(self, watch: Record, mic: float, far: float) -> float:
        length, vectors = len(self.line) // 2, self.taps.vectors
        self.newest[0] = push(self.line, length, self.newest[0], far)
        recent = self.line[self.newest[0] :]
        for i in range(length):
            vectors[REGRESSOR, i] = recent[i]
        error = mic - dot(vectors[WEIGHTS], vectors[REGRESSOR])
        trust = judge(watch, mic, far, error)
        if trust:
            factor.adapt(self.taps, watch, error, trust, watch.far_level)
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

    def _lay_out(self, memory: Memory) -> RlsTicker:
        return RlsTicker(factor.lay_out(memory, self.taps), memory.take(2 * self.taps), memory.take(1, dtype=np.int64))

    def _start(self, ticker: RlsTicker) -> None:
        self._start_factor(ticker.taps, self.taps, self.memory)

    def _response(self, ticker: RlsTicker) -> Audio:
        return ticker.taps.vectors[WEIGHTS, : self.taps]
