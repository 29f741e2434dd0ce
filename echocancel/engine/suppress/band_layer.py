"""A small layer of the network that has the same weights in every band, and a bias for each band.

out[unit, band] = bias[unit, band] + sum over i of weight[unit, i] input[i, band]
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import kernel, unrolled
from ...compiled.lanes import WIDTH, Lanes, get, put, real_field, scratch
from ...compiled.records import Record, array_field
from ...samples import Floats
from .bands import BAND_TILES

GROUP_UNITS = 4  # whose sums stay in registers, even with AVX2
MAX_BAND_UNITS = 32
MAX_BAND_INPUTS = 3 * MAX_BAND_UNITS


class BandLayer(Record):
    weights: Annotated[Floats, array_field(np.float32, MAX_BAND_UNITS // GROUP_UNITS, MAX_BAND_INPUTS, GROUP_UNITS)]
    bias: Annotated[Floats, real_field(BAND_TILES, MAX_BAND_UNITS)]


_group_sums = scratch(real_field(GROUP_UNITS))


def set_band_weights(layer: BandLayer, weights: Floats, bias: Floats) -> None:
    """They are [unit, input] and [unit, band]."""
    for unit, (row, biases) in enumerate(zip(weights, bias, strict=True)):
        layer.weights[unit // GROUP_UNITS, : len(row), unit % GROUP_UNITS] = row
        layer.bias[:, unit] = biases.reshape(BAND_TILES, WIDTH)


@kernel
def apply_to_tile(layer: BandLayer, b: int, inputs: Floats, out: Floats) -> None:
    """`inputs` and `out` hold tile `b` of each of their units. `out` must be whole groups."""
    sums = _group_sums()
    for group in range(len(out) // GROUP_UNITS):
        weights, first = layer.weights[group], group * GROUP_UNITS
        _copy(layer.bias[b][first:], sums)
        for i in range(len(inputs)):
            _add_products(sums, weights[i], get(inputs, i))
        _copy(sums, out[first:])


@unrolled(GROUP_UNITS)
def _add_products(unit: int, sums: Floats, weights: Floats, value: Lanes) -> None:
    put(sums, get(sums, unit) + weights[unit] * value, unit)


@unrolled(GROUP_UNITS)
def _copy(unit: int, source: Floats, target: Floats) -> None:
    put(target, get(source, unit), unit)
