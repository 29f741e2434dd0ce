"""State that kernels and Python share: classes whose annotations lay out an aligned structured array.

class Meter(Record):
    hops: int
    power: Annotated[Floats, real_field(4)]

meters = new_records(Meter, 2)  # meters[0].hops works in a kernel and in Python, and mypy checks both
"""

from collections.abc import Iterator
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, Protocol, TypeAlias, TypeVar, cast, get_args, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE_BYTES = 64

Float32: TypeAlias = Annotated[float, np.float32]
_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


class Record:
    """A field is a bool, an int, a float, another record, or `Annotated[type, dtype]`.

    The record, and each array in it, starts on a cache line. No instance is ever made: the class only describes one.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        fields = {name: _dtype_of(kind) for name, kind in get_annotations(cls).items()}
        if hidden := fields.keys() & dir(np.record):
            raise TypeError(f"NumPy's own attribute would hide the field {cls.__name__}.{min(hidden)}")
        offsets, end = [], 0
        for field in fields.values():
            offsets.append(end + -end % (CACHE_LINE_BYTES if field.kind == "V" else field.alignment))
            end = offsets[-1] + field.itemsize
        size = end + -end % CACHE_LINE_BYTES
        layout = {"names": list(fields), "formats": list(fields.values()), "offsets": offsets, "itemsize": size}
        cls.dtype = np.dtype((np.record, np.dtype(cast(Any, layout), align=True)))


Kind = TypeVar("Kind", bound=Record)
Kind_co = TypeVar("Kind_co", bound=Record, covariant=True)


class Records(Protocol[Kind_co]):
    """A structured array, as mypy sees it."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Kind_co]: ...

    @overload
    def __getitem__(self, index: int, /) -> Kind_co: ...

    @overload
    def __getitem__(self, index: slice, /) -> "Records[Kind_co]": ...


def new_records(kind: type[Kind], count: int = 1) -> Records[Kind]:
    """With every field zero."""
    return cast(Records[Kind], zeros(count, kind.dtype))


def array_field(dtype: DTypeLike, *shape: int) -> np.dtype[np.void]:
    return np.dtype((dtype, shape))


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Any:
    """Like `np.zeros`, starting on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def arrays_of(state: Any) -> list[NDArray[Any]]:
    """All the arrays in a state, which is an array or a tuple of states."""
    return [state] if isinstance(state, np.ndarray) else [array for part in state for array in arrays_of(part)]


def copy_arrays(arrays: list[NDArray[Any]], state: Any) -> None:
    """Fill a new state in place, which keeps its alignment, and keeps the arrays that are views of others so."""
    for source, target in zip(arrays, arrays_of(state), strict=True):
        if source is not target:  # constants are shared
            target[...] = source


def _dtype_of(annotation: Any) -> np.dtype[Any]:
    """NumPy takes a record's class for its `dtype`."""
    return np.dtype(get_args(annotation)[1] if get_args(annotation) else _SCALARS.get(annotation, annotation))
