"""What the per-sample filters have in common: their interface, their checks and their memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from ..compiled.jit import dispatched, entry_point, kernel, release_gil, take_gil
from ..compiled.lanes import WIDTH
from ..compiled.records import CACHE_LINE_BYTES, Record, Records, zeros
from ..errors import EchoCancelError
from ..samples import Audio, Floats, check_audio, from_floats, to_floats, without_faults
from .step_control import MIN_SMOOTHING_SAMPLES, StepControl, is_cancelling, needs_restart

MAX_BYTES = 2 * 10**9
MAX_WHOLE = 2**62  # of a whole-number setting, which must fit a 64-bit integer
LONG_BLOCK_SAMPLES = 4096  # a longer block releases the GIL
PAPER_PEAK = 4.0  # about the largest sample of the papers' inputs, which have unit power
SCALE_HEADROOM = 1.5  # full scale over the sample that exceeded it; more restarts less often, and wastes a table's rows

Kind = TypeVar("Kind", bound=Record)


class FilterState(Protocol):
    """A named tuple of arrays, with this kernel."""

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        """Take one sample, learn from it as far as the step control allows, and return the a priori error."""


tick = dispatched(FilterState.tick)


class Memory:
    """Hands out a filter's arrays from one block, so that the whole filter can be kept and put back by one copy.

    With no block it only adds up the size, and the arrays take no room.
    """

    def __init__(self, block: Audio | None) -> None:
        self.block, self.size = block, 0

    def take(self, *shape: int, dtype: DTypeLike = np.float32) -> Any:
        start, size = self.size, math.prod(shape) * np.dtype(dtype).itemsize
        self.size += size + -size % CACHE_LINE_BYTES
        if 2 * self.size > MAX_BYTES:  # a copy is kept, to start again from
            raise MemoryError
        return None if self.block is None else self.block[start : start + size].view(dtype).reshape(shape)

    def take_record(self, kind: type[Kind]) -> Records[Kind]:
        return cast(Records[Kind], self.take(1, dtype=kind.dtype))


class Built(NamedTuple):
    state: FilterState
    control: Records[StepControl]
    block: Audio  # all of the filter's memory, which ends with the step control
    start: Audio  # the block as it began, without the step control


class SampleFilter(ABC):
    """An adaptive filter that works sample by sample, with no latency. Subclasses are dataclasses of settings.

    Each has its own kind of `FilterState`, which `_lay_out` makes and `_start` and `_response` are given.
    """

    _tuple_settings: ClassVar[tuple[str, ...]] = ("shape",)

    def __post_init__(self) -> None:
        for name, setting in list(vars(self).items()):
            setattr(self, name, _plain(setting))
        self._check()
        try:
            self._lay_out(sizing := Memory(None))
        except MemoryError:
            raise EchoCancelError(f"{self} would need over {MAX_BYTES / 1e9:.0f} GB") from None
        self._bytes = sizing.size

    def __getstate__(self) -> dict[str, Any]:
        """The settings and the block. Views of the block would come apart, and compiled code cannot be pickled."""
        saved = {name: value for name, value in vars(self).items() if name not in ("_built", "_run")}
        return saved | {"_block": self._built.block if "_built" in vars(self) else None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        if (block := vars(self).pop("_block")) is not None:
            self._built.block[:] = block

    @property
    @abstractmethod
    def length(self) -> int:
        """How many far-end samples affect the output."""

    @property
    def impulse_response(self) -> Audio:
        """The linear part, as it now stands."""
        return np.array(self._response(self._built.state), float)

    def process(self, mic: Audio, far: Audio) -> Audio:
        """Return `mic` less the estimate of `far`'s echo, and go on learning. Both have one channel."""
        mic, far = np.asarray(mic), np.asarray(far)
        for name, audio in ("mic", mic), ("far", far):
            check_audio(audio, name)
            if audio.size != len(audio) or len(audio) != len(mic):
                raise EchoCancelError(
                    f"{name} has shape {audio.shape}; a standalone filter takes two equally long channels"
                )
        error = np.empty(mic.shape, np.float32)
        inputs = (without_faults(to_floats(audio)).ravel() for audio in (mic, far))
        self._run(self._built, *inputs, error.ravel())
        return from_floats(error, mic.dtype)

    def reset(self) -> None:
        vars(self).pop("_built", None)

    def build(self) -> Built:
        """New state, with these settings."""
        memory = Memory(block := zeros(self._bytes + StepControl.dtype.itemsize, np.uint8))
        state, control = self._lay_out(memory), block[self._bytes :].view(StepControl.dtype)
        control[0].smoothing, control[0].is_enabled = 1 / max(self.length, MIN_SMOOTHING_SAMPLES), self._controls_step
        control[0].is_scaled = self._is_scaled
        self._start(state)
        start = block[: self._bytes * (self._follows_level or control[0].is_scaled)].view(np.int64).copy()
        return Built(state, control, block.view(np.int64), start)

    def raising(self, compiled: Callable[..., None]) -> Callable[..., None]:
        """An entry point that runs this filter, made to raise what the filter's Python code did, if it has any."""
        return compiled

    @cached_property
    def _built(self) -> Built:
        return self.build()

    @cached_property
    def _run(self) -> Any:
        return self.raising(entry_point(run, self._built, *np.zeros((3, 2), np.float32)))

    @property
    def _controls_step(self) -> bool:
        return False

    @property
    def _is_scaled(self) -> bool:
        return False

    @property
    def _follows_level(self) -> bool:
        """False with the papers' absolute settings."""
        return getattr(self, "delta", None) is None and getattr(self, "normalised", True)

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def _lay_out(self, memory: Memory) -> Any: ...

    @abstractmethod
    def _start(self, state: Any) -> None: ...

    @abstractmethod
    def _response(self, state: Any) -> Audio: ...

    def _require(self, name: str, low: float, high: float = math.inf, *, whole: bool = False) -> None:
        """Check a setting, or each of its values if it may have several. With no `high`, a float may be infinite."""
        setting = getattr(self, name)
        high = min(high, MAX_WHOLE) if whole else high
        for value in setting if isinstance(setting, tuple) and name in self._tuple_settings else [setting]:
            is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
            if not (is_number and low <= value <= high):
                wanted = f"{'a whole number' if whole else 'a number'} from {low:g}"
                wanted += f" to {high:g}" if high < MAX_WHOLE or (is_number and value > high) else " up"
                raise EchoCancelError(f"{type(self).__name__}: {name} is {setting!r}; it takes {wanted}")

    def _choose(self, name: str, choices: tuple[object, ...]) -> None:
        setting = getattr(self, name)
        if not any(isinstance(setting, type(choice)) and setting == choice for choice in choices):
            listed = ", ".join(map(str, choices))
            raise EchoCancelError(f"{type(self).__name__}: {name} is {setting!r}; choose from {listed}")


def _plain(setting: Any) -> Any:
    """NumPy's numbers as Python's, which cannot overflow, and a list as a tuple."""
    if isinstance(setting, tuple | list):
        return tuple(map(_plain, setting))
    return setting.item() if isinstance(setting, np.generic) else setting


def padded(length: int) -> int:
    return length + -length % WIDTH


@kernel
def run(built: Built, mic: Floats, far: Floats, error: Floats) -> None:
    control, is_long = built.control[0], len(mic) > LONG_BLOCK_SAMPLES
    if is_long:
        thread = release_gil()
    for i in range(len(mic)):
        error[i] = advance(built.state, control, built.start, built.block, np.float64(mic[i]), np.float64(far[i]))
        if not control.is_scaled and needs_restart(control):
            copy(built.start, built.block)
    if is_long:
        take_gil(thread)


@kernel
def advance(state: FilterState, control: StepControl, start: Audio, block: Audio, mic: float, far: float) -> float:
    """One `tick`. A scaled filter gets both signals times one gain, which changes only when it starts again."""
    gain = 1.0
    if control.is_scaled:
        if abs(far) > control.full_scale and not (control.full_scale and is_cancelling(control)):
            control.full_scale, control.samples = SCALE_HEADROOM * abs(far), 0
            copy(start, block)
        if not control.full_scale:
            return mic
        gain = PAPER_PEAK / control.full_scale
    return tick(state, control, gain * mic, gain * far) / gain


@kernel
def push(line: Audio, length: int, newest: int, sample: float) -> int:
    """A delay line holds its ring twice, so `line[result:]` is the last `length` samples, newest first."""
    newest = newest - 1 if newest else length - 1
    line[newest] = line[newest + length] = sample
    return newest


@kernel
def copy(source: Audio, target: Audio) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def dot(a: Audio, b: Audio) -> float:
    """Over the length of `a`."""
    result = a.dtype.type(0)
    for i in range(len(a)):
        result += a[i] * b[i]
    return np.float64(result)


@kernel
def add_scaled(a: Audio, b: Audio, scale: float) -> None:
    """Over the length of `a`."""
    factor = a.dtype.type(scale)
    for i in range(len(a)):
        a[i] += factor * b[i]
