"""Cascades of tables and FIR filters: the tensor-LMS paper's four, its tensor-only model, and spline filters."""

from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import ClassVar, NamedTuple, cast

import numpy as np

from ..compiled.records import Record, Records
from ..errors import EchoCancelError
from ..samples import Audio
from . import stages
from .base import MAX_WHOLE, Memory, SampleFilter
from .stages import Stage
from .step_control import StepControl, update_step_control

MOST_STAGES = 3
MAX_BINS = 2**24  # a knot's index is kept as a float32
INTERPOLATIONS = "nearest", "linear", "cubic"  # in the order of `stages.NEAREST` and the two after it
START_NOISE = 0.1  # the deviation that makes a table's components differ at the start


class CascadeScalars(Record):
    count: int  # of stages
    regularisation: float
    delta: float  # absolute; zero if `regularisation` applies


class CascadeState(NamedTuple):
    scalars: Records[CascadeScalars]
    stages: tuple[Stage, ...]  # the last is repeated up to MOST_STAGES, so that all cascades compile as one

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        scalars, echo = self.scalars[0], far
        for i in range(scalars.count):
            echo = stages.forward(self.stages[i], echo)
        confidence = update_step_control(control, mic, far, mic - echo)
        for i in range(scalars.count - 1, -1 if confidence else scalars.count, -1):
            stage = self.stages[i]
            if i:
                stages.backpropagate(stage, self.stages[i - 1].sensitivity)
            # The size that the gradient's square will have.
            usual = control.far_level * stage.weights.size
            if stage.scalars[0].is_table:
                usual = control.mic_level / control.far_level if i < scalars.count - 1 else 1.0
            stages.learn(stage, confidence * (mic - echo), scalars.delta or scalars.regularisation * usual)
        return mic - echo


@dataclass(eq=False)
class Cascade(SampleFilter):
    """Each table has `rank` and `order` (R and M), and `bins` rows from -`limit` to +`limit`.

    `taps`, `taps_step` and `table_step` take a pair where there are two such stages. The paper's own settings are
    `interpolation="nearest"`, `start="random"`, and `normalised=False` or an absolute `delta`. With `scaled`, the
    signals are brought to the paper's level, at which the far end stays within 4.
    """

    layout: ClassVar[str]  # "T" for a table and "F" for a FIR filter, from the input on
    _tuple_settings = "taps", "taps_step", "table_step"

    taps: int | tuple[int, int] = 7
    rank: int = 1
    order: int = 1
    bins: int = 32
    limit: float = 1
    _: KW_ONLY
    taps_step: float | tuple[float, float] = 0.01
    table_step: float | tuple[float, float] = 0.01
    normalised: bool = True
    regularisation: float = 0.05
    delta: float | None = None
    interpolation: str = "linear"
    start: str = "identity"
    seed: int = 0
    scaled: bool = False

    @property
    def length(self) -> int:
        return sum(self._spans) - len(self.layout) + 1

    @property
    def tables(self) -> list[Audio]:
        """Each table's factors, as [mode, bin, rank]."""
        return [stage.weights.copy() for stage in self._of_kind(cast(CascadeState, self._built.state), "T")]

    @property
    def _spans(self) -> list[int]:
        taps = iter(np.broadcast_to(self.taps, self.layout.count("F")).tolist())
        return [self.order if kind == "T" else next(taps) for kind in self.layout]

    @property
    def _is_scaled(self) -> bool:
        return self.scaled

    def _of_kind(self, state: CascadeState, kind: str) -> list[Stage]:
        return [stage for stage, own in zip(state.stages, self.layout, strict=False) if own == kind]

    def _check(self) -> None:
        self._choose("normalised", (True, False))
        self._choose("scaled", (False, True))
        for name, low in ("taps", 1), ("rank", 1), ("order", 1), ("bins", 2), ("seed", 0):
            self._require(name, low, MAX_BINS if name == "bins" else MAX_WHOLE, whole=True)
        for name, kind in ("taps", "F"), ("taps_step", "F"), ("table_step", "T"):
            self._require(name, 0, 2 if name != "taps" and self.normalised else 1e18)
            if np.size(getattr(self, name)) not in (1, self.layout.count(kind)):
                raise EchoCancelError(f"{type(self).__name__}: {name} needs one value, or one for each such stage")
        for name in ["limit", "regularisation"] + ["delta"] * (self.delta is not None):
            self._require(name, 1e-12, 1e12)
        self._choose("interpolation", INTERPOLATIONS)
        self._choose("start", ("identity", "random", "ones"))

    def _lay_out(self, memory: Memory) -> CascadeState:
        made: list[Stage] = []
        delays = 1
        for kind, span in zip(self.layout[::-1], self._spans[::-1], strict=True):
            shape = (self.order, self.bins, self.rank) if kind == "T" else (1, 1, span)
            made.insert(0, stages.lay_out(memory, shape, span, delays, kind == "T"))
            delays += span - 1
        return CascadeState(memory.take_record(CascadeScalars), (*made, *made[-1:] * (MOST_STAGES - len(made))))

    def _start(self, state: CascadeState) -> None:
        scalars = state.scalars[0]
        scalars.count, scalars.regularisation, scalars.delta = len(self.layout), self.regularisation, self.delta or 0
        state.stages[-1].sensitivity[:] = 1
        random = np.random.default_rng(self.seed)
        for kind, steps in ("F", self.taps_step), ("T", self.table_step):
            chosen = self._of_kind(state, kind)
            for stage, step in zip(chosen, np.broadcast_to(steps, len(chosen)), strict=True):
                stage.scalars[0].is_table, stage.scalars[0].normalised = kind == "T", self.normalised
                stage.scalars[0].step = step * self._step_factor(kind == "F" and stage is state.stages[-1])
                if kind == "T":
                    self._start_table(stage, random)
        if self.layout == "FTF" and self.start != "random":  # from zero, neither filter would have a gradient
            for stage in self._of_kind(state, "F"):
                stage.weights[0, 0, 0] = 1

    def _step_factor(self, is_last_fir: bool) -> int:
        """The paper writes 2 mu in every update but that of a final FIR filter."""
        return 1 if is_last_fir else 2

    def _start_table(self, stage: Stage, random: np.random.Generator) -> None:
        stage.scalars[0].limit = self.limit
        stage.scalars[0].interpolation = INTERPOLATIONS.index(self.interpolation)
        noise = random.standard_normal(stage.weights.shape)
        stage.weights[:] = noise if self.start == "random" else 1 + START_NOISE * noise
        if self.start == "ones":
            stage.weights[0] = START_NOISE * noise[0] / self.rank
        elif self.start == "identity":  # the first component is the identity; the others add nothing yet, but differ
            stage.weights[:, :, 0], stage.weights[0] = 1, 0
            stage.weights[0, :, 0] = stages.knot_places(stage)

    def _response(self, state: CascadeState) -> Audio:
        """The FIR filters in series, without the tables' own gain."""
        return reduce(np.convolve, (stage.weights[0, 0] for stage in self._of_kind(state, "F")), np.ones(1))


@dataclass(eq=False)
class TensorLms(Cascade):
    """TLMS: a table, then a FIR filter (Algorithm 1)."""

    layout = "TF"


@dataclass(eq=False)
class LmsTensor(Cascade):
    """LMST: a FIR filter, then a table (Algorithm 2)."""

    layout = "FT"


@dataclass(eq=False)
class LmsTensorLms(Cascade):
    """LMSTLMS: a table between two FIR filters (Algorithm 3)."""

    layout = "FTF"


@dataclass(eq=False)
class TensorLmsTensor(Cascade):
    """TLMST: a FIR filter between two tables (Algorithm 4)."""

    layout = "TFT"


@dataclass(eq=False)
class TensorOnly(Cascade):
    """One table over the last `order` inputs, learned by stochastic gradient descent (eq. 11). It has no taps."""

    layout = "T"

    _: KW_ONLY
    start: str = "ones"


@dataclass(eq=False)
class Spline(Cascade):
    """A spline adaptive filter (after Scarpiniti et al.): tables are Catmull-Rom curves, and steps have no 2."""

    bins: int = 23
    _: KW_ONLY
    interpolation: str = "cubic"

    def _step_factor(self, is_last_fir: bool) -> int:
        return 1


class HammersteinSpline(Spline):
    layout = "TF"


class WienerSpline(Spline):
    layout = "FT"


class FirSplineFir(Spline):
    layout = "FTF"


class SplineFirSpline(Spline):
    layout = "TFT"
