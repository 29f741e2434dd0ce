"""A dense layer with 8-bit weights and 16-bit inputs, which processors multiply two pairs at a time.

y = scale * (W round(ONE * x)) + bias
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..samples import Audio, Floats
from .jit import Record, kernel, record
from .lanes import WIDTH, address, get, larger, put, real_field, smaller

ONE = 2048
GROUP = 8  # tiles of outputs whose sums stay in registers


def layer(inputs: int, outputs: int) -> np.dtype[np.void]:
    weights = np.dtype((np.int8, (outputs // (GROUP * WIDTH), inputs // 2, GROUP * WIDTH * 2)))
    return record(weights=weights, scale=real_field(outputs // WIDTH), bias=real_field(outputs // WIDTH))


def fill(target: Record, weights: Audio, scale: Audio, bias: Audio) -> None:
    """`weights` is int8 [output, input]."""
    groups, pairs, _ = target["weights"].shape
    target["weights"] = weights.reshape(groups, -1, pairs, 2).transpose(0, 2, 1, 3).reshape(groups, pairs, -1)
    target["scale"], target["bias"] = scale.reshape(-1, WIDTH) / ONE, bias.reshape(-1, WIDTH)


@kernel
def quantise(values: Floats, whole: Audio) -> None:
    for tile in range(len(values)):
        _round_into(whole[tile * WIDTH : (tile + 1) * WIDTH], ONE * smaller(larger(get(values, tile), -15), 15))


@kernel
def dense(layer: Record, whole: Audio, out: Floats) -> None:
    for group in range(len(layer.weights)):
        _multiply(layer.weights[group], whole, out[group * GROUP :])
    for tile in range(len(layer.bias)):
        put(out, get(out, tile) * get(layer.scale, tile) + get(layer.bias, tile), tile)


@intrinsic
def _round_into(_: Any, whole: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        floats, shorts = builder.extract_value(values[1], 0), ir.VectorType(ir.IntType(16), WIDTH)
        rint = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(floats.type, [floats.type]), f"llvm.rint.v{WIDTH}f32"
        )
        target = address(context, builder, whole, values[0], [], shorts)
        builder.store(builder.fptosi(builder.call(rint, [floats]), shorts), target, align=2)

    return types.void(whole, lanes), lower


@intrinsic
def _multiply(_: Any, weights: Any, inputs: Any, out: Any) -> Any:
    """out[:GROUP].flat[o] = the sum over pair and i of weights[pair, 2 o + i] inputs[2 pair + i]"""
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

        if context.enable_boundscheck:
            last_input = builder.sub(builder.shl(builder.extract_value(rows.shape, 0), i64(1)), i64(1))
            cgutils.do_boundscheck(context, builder, last_input, builder.extract_value(pairs.shape, 0))
            cgutils.do_boundscheck(context, builder, i64(GROUP - 1), builder.extract_value(result.shape, 0))
        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(GROUP)]
        with cgutils.for_range(builder, builder.extract_value(rows.shape, 0)) as loop:
            pair = builder.load(at(pairs, ir.VectorType(i16, 2), loop.index), align=2)
            repeated = builder.sext(pick(pair, [0, 1] * WIDTH), products)
            for tile, total in enumerate(totals):
                index = builder.add(builder.mul(loop.index, loop.index.type(GROUP)), loop.index.type(tile))
                row = builder.load(at(rows, ir.VectorType(i8, 2 * WIDTH), index), align=1)
                both = builder.mul(builder.sext(row, products), repeated)
                summed = builder.add(pick(both, range(0, 2 * WIDTH, 2)), pick(both, range(1, 2 * WIDTH, 2)))
                builder.store(builder.add(builder.load(total), summed), total)
        floats = ir.VectorType(ir.FloatType(), WIDTH)
        for tile, total in enumerate(totals):
            builder.store(builder.sitofp(builder.load(total), floats), at(result, floats, tile), align=4)

    return types.void(weights, inputs, out), lower
