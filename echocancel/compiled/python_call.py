"""Let a kernel call a Python function, which is found by the address of an array in the kernel's state.

The compiled code holds only a symbol's name, so it can be cached, and it never holds an old copy of the function.
"""

import ctypes
import weakref
from collections.abc import Callable

import llvmlite.binding
from numba import types

from ..samples import Audio
from .jit import kernel

Function = Callable[[float, float], float]

_SYMBOL = "echocancel_call_python"
_functions: dict[int, Function] = {}
_external = types.ExternalFunction(_SYMBOL, types.float64(types.uintp, types.float64, types.float64))


@ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_size_t, ctypes.c_double, ctypes.c_double)
def _dispatch(address: int, first: float, second: float) -> float:
    """ctypes takes the GIL for this."""
    return _functions[address](first, second)


llvmlite.binding.add_symbol(_SYMBOL, ctypes.cast(_dispatch, ctypes.c_void_p).value)


def attach(anchor: Audio, function: Function) -> None:
    """For as long as that array lives. The function must not raise, since no exception can cross compiled code."""
    _functions[anchor.ctypes.data] = function
    weakref.finalize(anchor, _functions.pop, anchor.ctypes.data, None)


@kernel
def call_python(anchor: Audio, first: float, second: float) -> float:
    result: float = _external(anchor.ctypes.data, first, second)
    return result
