"""A Numba type that holds 16 neighbouring bands, real or complex, in SIMD registers.

Kernels written with it read like the maths for one band and always run vectorised, which plain
loops that write several rows do not. Sixteen bands make a tile. Lanes support `+ - * /` with each
other and with numbers (a divisor must be real), and the functions below.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .jit import kernel

WIDTH = 16
LANE_NUMBERS = np.arange(WIDTH, dtype=np.float32)
Parts: TypeAlias = list[Any]  # the LLVM vectors of one value: [real] or [real, imaginary]

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FLAGS = ("contract", "nsz")


class Lanes(Protocol):
    """As mypy sees them. Such values exist only inside kernels."""

    def __add__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __sub__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __mul__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __truediv__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __radd__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __rsub__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __rmul__(self, other: "Lanes | float", /) -> "Lanes": ...

    def __rtruediv__(self, other: "Lanes | float", /) -> "Lanes": ...


def real_field(*shape: int) -> np.dtype[np.void]:
    """A record field for `get` and `put`: real lanes, or an array of them."""
    return np.dtype((np.float32, (*shape, WIDTH)))


def complex_field(*shape: int) -> np.dtype[np.void]:
    return real_field(*shape, 2)


def scratch(field: np.dtype[np.void]) -> Any:
    """A function that gives a kernel such a field of its own, unset, which the compiler may keep in registers."""
    kind = from_dtype(field)

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(_VECTOR, field.itemsize // (4 * WIDTH)))
        shape, strides = ([context.get_constant(types.intp, n) for n in sizes] for sizes in (kind.shape, kind.strides))
        array, data = context.make_array(kind)(context, builder), builder.bitcast(memory, ir.FloatType().as_pointer())
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return array._getvalue()

    return intrinsic(lambda _: (kind(), lower))


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, parts: int) -> None:
        self.parts = parts
        super().__init__(f"Lanes{parts}")


_REAL, _COMPLEX = _LanesType(1), _LanesType(2)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.parts))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _split(context: Any, builder: Any, kind: Any, value: Any) -> Parts:
    if isinstance(kind, _LanesType):
        return list(cgutils.unpack_tuple(builder, value, kind.parts))
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return [_shuffle(builder, first, first, [0] * WIDTH)]


def _lowering(emit: Callable[..., Parts]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_split(context, builder, *operand) for operand in zip(signature.args, values, strict=True))
        return cgutils.pack_array(builder, emit(builder, *operands))

    return lower


def _llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=("reassoc",))


def _add(builder: Any, a: Parts, b: Parts) -> Parts:
    # Regrouping lets a complex product go into a sum in four steps, not six. A real sum keeps its order, and its floor.
    flags = _FLAGS + ("reassoc",) * (len(a) == len(b) == 2)
    common = [builder.fadd(x, y, flags=flags) for x, y in zip(a, b, strict=False)]
    return common + a[len(b) :] + b[len(a) :]


def _subtract(builder: Any, a: Parts, b: Parts) -> Parts:
    return _add(builder, a, [builder.fneg(x) for x in b])


def _multiply(builder: Any, a: Parts, b: Parts) -> Parts:
    products = [builder.fmul(x, y, flags=_FLAGS) for x in a for y in b]
    if len(products) < 4:
        return products
    return _add(builder, products[:2], [builder.fneg(products[3]), products[2]])


def _divide(builder: Any, a: Parts, b: Parts) -> Parts:
    (divisor,) = b
    return [builder.fdiv(x, divisor) for x in a]


def _define_operator(function: Any, emit: Callable[..., Parts]) -> None:
    def result(a: Any, b: Any) -> Any:
        lanes = [kind for kind in (a, b) if isinstance(kind, _LanesType)]
        return max(lanes, key=lambda kind: kind.parts, default=None)

    type_callable(function)(lambda context: result)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(_lowering(emit))


for _name, _emit in {"add": _add, "sub": _subtract, "mul": _multiply, "truediv": _divide}.items():
    _define_operator(getattr(operator, _name), _emit)
    _define_operator(getattr(operator, f"i{_name}"), _emit)


def _giving_lanes(typer: Callable[..., Any]) -> Callable[..., Lanes]:
    return cast(Callable[..., Lanes], intrinsic(typer))


def _function(result: _LanesType, emit: Callable[..., Parts]) -> Callable[..., Lanes]:
    """A function of one or two operands, each lanes or a number."""
    lower = _lowering(emit)
    unary = emit.__code__.co_argcount == 2
    return _giving_lanes((lambda _, a: (result(a), lower)) if unary else (lambda _, a, b: (result(a, b), lower)))


def _reordering(result: _LanesType, order: list[int]) -> Callable[..., Lanes]:
    return _function(result, lambda builder, parts: [_shuffle(builder, x, x, order) for x in parts])


def _pick(builder: Any, comparison: str, a: Parts, b: Parts) -> Parts:
    return [builder.select(builder.fcmp_ordered(comparison, a[0], b[0]), a[0], b[0])]


def _inner(builder: Any, a: Parts, b: Parts) -> Parts:
    return _add(builder, _multiply(builder, a[:1], b[:1]), _multiply(builder, a[1:], b[1:]))


spread = _function(_REAL, lambda builder, number: number)  # a number in every lane
pair = _function(_COMPLEX, lambda builder, re, im: re + im)  # re + j im
conj = _function(_COMPLEX, lambda builder, z: [z[0], builder.fneg(z[1])])
real = _function(_REAL, lambda builder, z: z[:1])
imaginary = _function(_REAL, lambda builder, z: z[1:])
inner = _function(_REAL, _inner)  # Re(a conj(b))
power = _function(_REAL, lambda builder, z: _inner(builder, z, z))
root = _function(_REAL, lambda builder, x: [_llvm(builder, "sqrt", _VECTOR, *x)])
larger = _function(_REAL, lambda builder, a, b: _pick(builder, ">", a, b))
smaller = _function(_REAL, lambda builder, a, b: _pick(builder, "<", a, b))
exceeds = _function(_REAL, lambda builder, a, b: [builder.uitofp(builder.fcmp_ordered(">", *a, *b), _VECTOR)])  # 1 or 0
# The sums of neighbouring pairs: a's in the first eight lanes, and b's in the rest.
fold = _function(
    _REAL,
    lambda builder, a, b: [
        builder.fadd(*(_shuffle(builder, a[0], b[0], list(range(i, 2 * WIDTH, 2))) for i in (0, 1)))
    ],
)
stretch_low, stretch_high = (  # each of the first eight lanes twice, or of the last eight
    _reordering(_REAL, half.tolist()) for half in np.arange(WIDTH).repeat(2).reshape(2, WIDTH)
)
flip = _reordering(_COMPLEX, list(reversed(range(WIDTH))))
swap_pairs = _reordering(_REAL, [lane ^ 1 for lane in range(WIDTH)])
_bits = _function(
    _REAL, lambda builder, x: [builder.sitofp(builder.bitcast(*x, ir.VectorType(ir.IntType(32), WIDTH)), _VECTOR)]
)


@kernel
def log2(x: Lanes) -> Lanes:
    """To within 0.05: a float's bits, read as a whole number, are nearly its logarithm."""
    return _bits(x) * 2.0**-23 - 126.957


def _reduction(name: str, *start: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _llvm(builder, f"vector.reduce.{name}", ir.FloatType(), *start, builder.extract_value(values[0], 0))

    return intrinsic(lambda _, lanes: (types.float32(_REAL), lower))


total = _reduction("fadd", ir.FloatType()(0))
largest = _reduction("fmax")


def address(context: Any, builder: Any, kind: Any, value: Any, indices: list[Any], target: Any) -> Any:
    array = context.make_array(kind)(context, builder, value)
    indices = indices + [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    if context.enable_boundscheck:
        last_lane = builder.add(indices[-1], indices[-1].type(WIDTH - 1))
        cgutils.do_boundscheck(context, builder, last_lane, builder.extract_value(array.shape, kind.ndim - 1))
    item = cgutils.get_item_pointer(context, builder, kind, array, indices, boundscheck=context.enable_boundscheck)
    return builder.bitcast(item, target.as_pointer())


def _field_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    field, index = signature.args[0], signature.args[-1]
    indices = [
        context.cast(builder, value, kind, types.intp)
        for kind, value in zip(index, cgutils.unpack_tuple(builder, values[-1], len(index)), strict=True)
    ]
    first = address(context, builder, field, values[0], indices, _VECTOR)
    return [cgutils.gep(builder, first, part) for part in range(field.ndim - len(index))]


@_giving_lanes
def get(_: Any, field: Any, *index: Any) -> Any:
    """The lanes at `field[index]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _field_vectors(context, builder, signature, values)
        return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return _LanesType(field.ndim - len(index))(field, types.StarArgTuple.from_types(index)), lower


@intrinsic
def put(_: Any, field: Any, lanes: Any, *index: Any) -> Any:
    """Set `field[index]` to lanes, or a real field to a number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = _field_vectors(context, builder, signature, values)
        for part, pointer in zip(_split(context, builder, lanes, values[1]), pointers, strict=True):
            builder.store(part, pointer, align=4)

    return types.void(field, lanes, types.StarArgTuple.from_types(index)), lower


def _row_vector(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = signature.args[0]
    floats = WIDTH * rows.dtype.bitwidth // 32
    return address(context, builder, rows, values[0], list(values[1:3]), ir.VectorType(ir.FloatType(), floats))


@_giving_lanes
def read(_: Any, rows: Any, row: Any, band: Any) -> Any:
    """The lanes at `rows[row, band : band + 16]`, of an ordinary float32 or complex64 matrix."""
    parts = rows.dtype.bitwidth // 32

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = builder.load(_row_vector(context, builder, signature, values), align=4)
        orders = (list(range(part, parts * WIDTH, parts)) for part in range(parts))
        return cgutils.pack_array(builder, [_shuffle(builder, floats, floats, order) for order in orders])

    return _LanesType(parts)(rows, types.intp, types.intp), lower


@intrinsic
def write(_: Any, rows: Any, row: Any, band: Any, lanes: Any) -> Any:
    """The reverse of `read`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = _split(context, builder, lanes, values[3])
        order = [lane + part * WIDTH for lane in range(WIDTH) for part in range(len(parts))]
        floats = _shuffle(builder, parts[0], parts[-1], order)
        builder.store(floats, _row_vector(context, builder, signature, values), align=4)

    return types.void(rows, types.intp, types.intp, lanes), lower


@intrinsic
def transpose(_: Any, source: Any, target: Any) -> Any:
    """Copy the first 8 by 8 complex numbers of a matrix, transposed. In a float32 matrix, two floats count as one."""
    size, i64 = WIDTH // 2, ir.IntType(64)
    row_type = ir.VectorType(ir.DoubleType(), size)

    def row_pointers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        array = context.make_array(kind)(context, builder, value)
        if context.enable_boundscheck:
            for axis, length in enumerate((size, 32 * WIDTH // kind.dtype.bitwidth)):
                cgutils.do_boundscheck(context, builder, i64(length - 1), builder.extract_value(array.shape, axis))
        start, stride = builder.bitcast(array.data, cgutils.voidptr_t), builder.extract_value(array.strides, 0)
        starts = (builder.gep(start, [builder.mul(stride, i64(row))]) for row in range(size))
        return [builder.bitcast(pointer, row_type.as_pointer()) for pointer in starts]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        sources, targets = (row_pointers(context, builder, *a) for a in zip(signature.args, values, strict=True))
        rows = [builder.load(pointer, align=4) for pointer in sources]
        for bit in 1, 2, 4:  # exchange that bit of the row's number with the same bit of the column's
            orders = [[(c & ~bit | r & bit) + size * bool(c & bit) for c in range(size)] for r in range(size)]
            rows = [_shuffle(builder, rows[r & ~bit], rows[r | bit], orders[r]) for r in range(size)]
        for row, pointer in zip(rows, targets, strict=True):
            builder.store(row, pointer, align=4)

    return types.void(source, target), lower
