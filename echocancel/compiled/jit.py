"""How kernels are compiled and cached."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, reduce, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, overload, register_jitable

from .cache import ProgramCache
from .linking import KernelCompiler, ProgramCompiler
from .notice import reporting

Function = TypeVar("Function", bound=Callable[..., Any])

TINY = 1e-18  # a power far below any signal: it keeps divisions finite and decays out of denormals

_COMPILED = "compiled", "dsp", "engine", "filters", "limits.py", "samples.py"  # what any entry point may be made from
_entry_points: dict[Any, Any] = {}
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # not "nnan" or "ninf": the guards test for those
    "error_model": "numpy",
    "_nrt": False,  # kernels never allocate, so arrays need no reference counts
}
_KERNEL_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}


def kernel(function: Function) -> Function:
    """Mark a function as compiled into whichever entry point calls it."""
    return cast(Function, register_jitable(**_KERNEL_OPTIONS)(function))


def unrolled(times: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make `body(index, ...)` a kernel of the other arguments that runs each iteration, with `index` a constant."""
    inline = register_jitable(**_KERNEL_OPTIONS, forceinline=True)

    def decorate(body: Callable[..., None]) -> Callable[..., None]:
        def extend(earlier: Callable[..., None], index: int) -> Callable[..., None]:
            def iterations(*arguments: Any) -> None:
                earlier(*arguments)
                body(index, *arguments)

            return cast(Callable[..., None], inline(iterations))

        inline(body)
        return reduce(extend, range(times), cast(Callable[..., None], inline(lambda *_: None)))

    return decorate


def dispatched(method: Function) -> Function:
    """From a protocol's method, a kernel `f(state, ...)` that runs the method of that name in the state's own class.

    The state is a named tuple, and its method's parameters must be named as the protocol's are.
    """

    @wraps(method)
    def call(state: Any, *arguments: Any) -> Any:
        return getattr(state, method.__name__)(*arguments)

    @wraps(method)
    def choose(state: Any, *_: Any) -> Any:
        return getattr(state.instance_class, method.__name__)

    overload(call, jit_options=_KERNEL_OPTIONS)(choose)
    return cast(Function, call)


@intrinsic
def release_gil(_: Any) -> Any:
    """Let other threads run until `take_gil` is given the result. No exception may be raised in between."""

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        return (
            context.get_dummy_value() if context.enable_boundscheck else context.get_python_api(builder).save_thread()
        )

    return numba.types.voidptr(), lower


@intrinsic
def take_gil(_: Any, thread: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        if not context.enable_boundscheck:  # a failed check raises
            context.get_python_api(builder).restore_thread(values[0])

    return numba.types.void(thread), lower


def entry_point(function: Function, *example: Any) -> Function:
    """Make a kernel callable from Python, with arguments of exactly the example's types and layouts.

    Numba's own check of the types on every call would cost more than a short block does.
    """
    key = function, _layout(example)
    if key not in _entry_points:
        _entry_points[key] = _compile(function, tuple(map(numba.typeof, example)), _is_ours(example))
    return cast(Function, _entry_points[key])


def _layout(value: Any) -> Any:
    """All that decides a value's Numba type, which itself takes milliseconds to work out."""
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous, value.flags.writeable
    return type(value)


def _is_ours(value: Any) -> bool:
    """False if a state's class, and so its kernels, come from outside the package, where no edit would be noticed."""
    if not isinstance(value, tuple):
        return True
    return type(value).__module__.split(".")[0] in ("builtins", __name__.split(".")[0]) and all(map(_is_ours, value))


def _compile(function: Callable[..., Any], types: tuple[Any, ...], is_cached: bool) -> Any:
    def entry(*arguments: Any) -> Any:
        return function(*arguments)

    # Numba watches only this file, trips over an index of types that have gone, and can mix up two signatures that
    # are compiled at once. So each version and signature has files of its own.
    sources = _sources_digest(function.__module__.split(".")[1])
    signature = hashlib.sha256(f"{types} {numba.config.BOUNDSCHECK}".encode()).hexdigest()
    entry.__qualname__ = f"{function.__module__}.{function.__name__}.{sources[:12]}.{signature[:12]}"
    dispatcher = numba.njit(**_OPTIONS, no_cfunc_wrapper=True, pipeline_class=ProgramCompiler)(entry)
    if is_cached:
        dispatcher._cache = ProgramCache(entry)
    with reporting(dispatcher), _collecting_no_garbage():
        compiled = dispatcher.compile((numba.types.StarArgTuple.from_types(types),))
    return lambda *arguments, _owner=dispatcher: compiled(arguments)  # the code lives as long as its dispatcher


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Compiling makes millions of objects that all stay in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # and back again, which makes them old without a look at each
        gc.unfreeze()
        if was_enabled:
            gc.enable()


@cache
def _sources_digest(own_folder: str) -> str:
    package = Path(__file__).parents[1]
    places = {package / name for name in (*_COMPILED, own_folder)}
    files = sorted(file for place in places for file in ([place] if place.is_file() else place.rglob("*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
