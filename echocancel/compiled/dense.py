"""A dense layer with 8-bit weights and 16-bit inputs, which processors multiply two pairs at a time.

y = scale * (W round(FIXED_POINT_ONE * x)) + bias
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..samples import Floats
from .cache import IS_X86
from .jit import kernel
from .lanes import WIDTH, address, get, larger, put, real_field, smaller
from .records import Record, array_field

Quantised: TypeAlias = NDArray[np.int16]

FIXED_POINT_ONE = 2048  # the integer that stands for an input of 1
MAX_INPUT = 15  # either way; 16 would overflow 16 bits
GROUP_TILES = 8  # of outputs, whose weights lie together
PASS_TILES = 4  # whose sums stay in registers, even with AVX2 or NEON


class Layer(Record):
    """The fields of a layer of any size. `layer_field` gives them their shapes."""

    weights: Annotated[NDArray[np.int8], np.int8]  # [group of outputs, pair of inputs, 2 * output + input]
    scale: Annotated[Floats, np.float32]  # by output
    bias: Annotated[Floats, np.float32]


def layer_field(inputs: int, outputs: int) -> np.dtype[np.void]:
    """A record field with room for a `Layer` of up to this size. Inputs are whole tiles, and outputs whole groups."""
    group = GROUP_TILES * WIDTH

    class SizedLayer(Layer):
        weights: Annotated[NDArray[np.int8], array_field(np.int8, outputs // group, inputs // 2, 2 * group)]
        scale: Annotated[Floats, real_field(outputs // WIDTH)]
        bias: Annotated[Floats, real_field(outputs // WIDTH)]

    return SizedLayer.dtype


def set_weights(layer: Layer, weights: NDArray[np.int8], scale: Floats, bias: Floats) -> None:
    """`weights` is [output, input], and the others have a value for each output."""
    tiles, pairs = len(weights) // WIDTH, weights.shape[1] // 2
    by_pair = weights.reshape(tiles // GROUP_TILES, GROUP_TILES * WIDTH, pairs, 2).transpose(0, 2, 1, 3)
    layer.weights[: len(by_pair), :pairs] = by_pair.reshape(len(by_pair), pairs, -1)
    layer.scale[:tiles], layer.bias[:tiles] = scale.reshape(-1, WIDTH) / FIXED_POINT_ONE, bias.reshape(-1, WIDTH)


@kernel
def quantise(values: Floats, out: Quantised) -> None:
    for tile in range(len(values)):
        limited = smaller(larger(get(values, tile), -MAX_INPUT), MAX_INPUT)
        _round_into(out[tile * WIDTH : (tile + 1) * WIDTH], FIXED_POINT_ONE * limited)


@kernel
def dense(layer: Layer, inputs: Quantised, out: Floats) -> None:
    """The lengths of `inputs` and `out` give the layer's size."""
    for group in range(len(out) // GROUP_TILES):
        _multiply(layer.weights[group][: len(inputs) // 2], inputs, out[group * GROUP_TILES :])
    for tile in range(len(out)):
        put(out, get(out, tile) * get(layer.scale, tile) + get(layer.bias, tile), tile)


@intrinsic
def _round_into(_: Any, out: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        floats, shorts = builder.extract_value(values[1], 0), ir.VectorType(ir.IntType(16), WIDTH)
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(floats.type, [floats.type]), f"llvm.rint.v{WIDTH}f32"
        )
        target = address(context, builder, out, values[0], [], shorts)
        builder.store(builder.fptosi(builder.call(rint, [floats]), shorts), target, align=2)

    return types.void(out, lanes), lower


@intrinsic
def _multiply(_: Any, weights: Any, inputs: Any, out: Any) -> Any:
    """out[:GROUP_TILES].flat[o] = the sum over pair and i of weights[pair, 2 o + i] inputs[2 pair + i]"""
    i8, i16, i32, i64 = map(ir.IntType, (8, 16, 32, 64))
    products, sums = ir.VectorType(i32, 2 * WIDTH), ir.VectorType(i32, WIDTH)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows, pairs, result = (
            context.make_array(k)(context, builder, v) for k, v in zip(signature.args, values, strict=True)
        )

        def at(array: Any, kind: Any, index: Any) -> Any:
            return cgutils.gep(builder, builder.bitcast(array.data, kind.as_pointer()), index)

        def pick(vector: Any, order: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(i32, len(order)), list(order)))

        def add_products(total: Any, row: Any, pair: Any) -> Any:
            """x86 multiplies and adds neighbours in one step. NEON parts them as it loads, and sums as it goes."""
            halves = range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2)
            if IS_X86:
                both = builder.mul(builder.sext(row, products), builder.sext(pick(pair, [0, 1] * WIDTH), products))
                return builder.add(total, builder.add(*(pick(both, half) for half in halves)))
            for i, half in enumerate(halves):
                factors = (builder.sext(factor, sums) for factor in (pick(row, half), pick(pair, [i] * WIDTH)))
                total = builder.add(total, builder.mul(*factors))
            return total

        if context.enable_boundscheck:
            last_input = builder.sub(builder.shl(builder.extract_value(rows.shape, 0), i64(1)), i64(1))
            cgutils.do_boundscheck(context, builder, last_input, builder.extract_value(pairs.shape, 0))
            cgutils.do_boundscheck(context, builder, i64(GROUP_TILES - 1), builder.extract_value(result.shape, 0))
        floats = ir.VectorType(ir.FloatType(), WIDTH)
        for first in range(0, GROUP_TILES, PASS_TILES):
            totals = {tile: cgutils.alloca_once_value(builder, sums(None)) for tile in range(first, first + PASS_TILES)}
            with cgutils.for_range(builder, builder.extract_value(rows.shape, 0)) as loop:
                pair = builder.load(at(pairs, ir.VectorType(i16, 2), loop.index), align=2)
                for tile, total in totals.items():
                    index = builder.add(builder.mul(loop.index, loop.index.type(GROUP_TILES)), loop.index.type(tile))
                    row = builder.load(at(rows, ir.VectorType(i8, 2 * WIDTH), index), align=1)
                    builder.store(add_products(builder.load(total), row, pair), total)
            for tile, total in totals.items():
                builder.store(builder.sitofp(builder.load(total), floats), at(result, floats, tile), align=4)

    return types.void(weights, inputs, out), lower
