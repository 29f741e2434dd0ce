"""The base class for a user's own per-sample filter, in plain Python or Numba. See docs/filters.md."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..compiled.python_call import Function, attach, call_python
from ..errors import EchoCancelError
from ..samples import Audio
from .base import Memory, SampleFilter
from .step_control import StepControl, update_step_control


class _Failure(threading.local):
    """What a user's method raised on this thread, held until the compiled code has returned."""

    error: BaseException | None = None


_failure = _Failure()


class OwnState(NamedTuple):
    """One type for all such filters, so that they share one compiled engine."""

    predict: Audio  # each of these two stands for a Python function
    learn: Audio
    arrays: Audio  # the bytes of the user's

    def tick(self, control: StepControl, mic: float, far: float) -> float:
        error = mic - call_python(self.predict, far, 0.0)
        confidence = update_step_control(control, mic, far, error)
        if confidence:
            call_python(self.learn, error, confidence)
        return error


@dataclass(eq=False)
class OwnFilter(SampleFilter):
    """Subclass this as a dataclass of settings, with `start`, `predict` and `learn`.

    All that changes must be in the arrays of `start`, and change in place: the pipeline saves and restores them.
    """

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise EchoCancelError(f"{cls.__name__} must be a dataclass of its settings, with no __init__ of its own")

    @abstractmethod
    def start(self) -> tuple[Audio, ...]:
        """The state as it begins: a tuple or named tuple of arrays. The first is the taps, newest sample first."""

    @abstractmethod
    def predict(self, state: Any, far: float) -> float:
        """Take in a far-end sample, and return the estimate of the echo."""

    @abstractmethod
    def learn(self, state: Any, error: float, confidence: float) -> None:
        """`error` is the mic less that estimate. Scale the step by `confidence`, which falls in double talk."""

    def response(self, state: Any) -> Audio:
        """The impulse response. Override this if it is not the state's first array."""
        return np.asarray(state[0])

    @property
    def length(self) -> int:
        return len(self.response(self.start()))

    def raising(self, compiled: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            compiled(*arguments)
            error, _failure.error = _failure.error, None
            if error is not None:
                raise error

        return call

    @property
    def _follows_level(self) -> bool:
        return False

    def _check(self) -> None:
        state, name = self.start(), type(self).__name__
        if not (isinstance(state, tuple) and state and all(map(_holds_numbers, state))):
            raise EchoCancelError(f"{name}.start must return a tuple of NumPy arrays of numbers")
        if np.ndim(self.response(state)) != 1:
            raise EchoCancelError(f"{name}: the first array of its state must be the taps, or it needs a `response`")

    def _lay_out(self, memory: Memory) -> OwnState:
        return OwnState(memory.take(1), memory.take(1), memory.take(self._arrays_in(None)[1], dtype=np.uint8))

    def _start(self, state: OwnState) -> None:
        arrays = self._arrays_in(state.arrays)[0]
        for array, values in zip(arrays, self.start(), strict=True):
            array[...] = values
        own = replace(self)  # `self` may hold the anchors, and would keep them alive for ever

        def learn(error: float, confidence: float) -> float:
            own.learn(arrays, error, confidence)
            return 0.0

        attach(state.predict, _guarded(lambda far, _: float(own.predict(arrays, far))))
        attach(state.learn, _guarded(learn))

    def _response(self, state: OwnState) -> Audio:
        return self.response(self._arrays_in(state.arrays)[0])

    def _arrays_in(self, block: Audio | None) -> tuple[Any, int]:
        """The user's state as views of the block, and its size in bytes."""
        memory, start = Memory(block), self.start()
        arrays = [memory.take(*array.shape, dtype=array.dtype) for array in start]
        return getattr(start, "_make", tuple)(arrays), memory.size


def _holds_numbers(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "biufc"


def _guarded(function: Function) -> Function:
    def call(first: float, second: float) -> float:
        try:
            return function(first, second) if _failure.error is None else 0.0
        except BaseException as error:  # Ctrl-C too
            _failure.error = error
            return 0.0

    return call
