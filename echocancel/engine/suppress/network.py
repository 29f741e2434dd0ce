"""The suppressor's recurrent network. training/model.py is the same network in PyTorch, and makes the weights.

In: the features of one step (features.py).
Out: three values from 0 to 1 for each band, one from each head.

First all bands together, with s the logistic function:

    x = relu(dense(summary of the features))                                   (1)
    i, f, g, o = dense([x, h]);  c = s(f) c + s(i) tanh(g);  h = s(o) tanh(c)  (2)
    context[band] = dense(h)                                                   (3)

The summary has the error's power in every band, the means of all features over four bands, and the features of the
call as a whole. Eq. (2) is an LSTM (Hochreiter and Schmidhuber, 1997) with a forget gate.

Then each band, so that fine spectral detail bypasses the LSTM's small state. Eqs. (5) to (7) are a block. Block k looks
d = 2^k bands to each side, so a few of them span a voice's harmonics.

    u[band] = relu(local([features[band], context[band]]))                     (4)
    y[band] = relu(across([u[band - d], u[band], u[band + d]]))                (5)
    mean[band] = mean[band] + rates (y[band] - mean[band])                     (6)
    u[band] = relu(u[band] + merge([y[band], mean[band]]))                     (7)
    outputs[band] = clip(1.04 s(context[band, :3] + head(u[band])) - 0.02)     (8)
"""

from typing import Annotated

import numpy as np

from ...compiled.dense import Quantised, dense, quantise
from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, Lanes, fold, get, larger, put, read, real_field, smaller, write
from ...compiled.records import Record, array_field
from ...samples import Floats
from .band_layer import GROUP_UNITS, MAX_BAND_INPUTS, MAX_BAND_UNITS, apply_to_tile
from .bands import BAND_TILES, BANDS
from .features import BAND_FEATURES, CALL_TILE
from .weights import (
    GATES,
    MAX_BLOCKS,
    MAX_CONTEXT_UNITS,
    MAX_ENCODER_UNITS,
    MAX_LSTM_UNITS,
    SUMMARY_POOL,
    SUMMARY_TILES,
    Block,
    Weights,
)

INPUT_GATE, FORGET_GATE, CELL_INPUT, OUTPUT_GATE = range(GATES)
HEADS = 3
(
    ECHO_GAIN,  # the cube root of a gain that removes only the echo
    DENOISE_GAIN,  # the cube root of a gain that keeps only the voice
    BLEND,  # from 0 for the filter's error to 1 for its steady error
) = range(HEADS)

MAX_CELL = 30  # a real call is far longer than any in training, so the LSTM's cell must not grow without bound
OUTPUT_MARGIN = 0.02  # the logistic function is stretched this far beyond 0 and 1, so that an output can equal them
OUTPUT_SPAN = 1 + 2 * OUTPUT_MARGIN
MAX_TANH_ARGUMENT = 4.9  # beyond this, the approximation soon exceeds 1
PADDING = 2 ** (MAX_BLOCKS - 1)  # bands of zeros, as far as the last block looks


class Network(Record):
    """Each array has room for the largest shape. Only `lstm_input`, `cell` and `means` last from step to step."""

    summary: Annotated[Floats, real_field(SUMMARY_TILES)]
    quantised_summary: Annotated[Quantised, array_field(np.int16, SUMMARY_TILES * WIDTH)]
    encoded: Annotated[Floats, real_field(MAX_ENCODER_UNITS // WIDTH)]
    lstm_input: Annotated[Quantised, array_field(np.int16, MAX_ENCODER_UNITS + MAX_LSTM_UNITS)]  # [x, h]
    gates: Annotated[Floats, real_field(GATES * MAX_LSTM_UNITS // WIDTH)]
    cell: Annotated[Floats, real_field(MAX_LSTM_UNITS // WIDTH)]
    hidden: Annotated[Floats, real_field(MAX_LSTM_UNITS // WIDTH)]
    context: Annotated[Floats, real_field(MAX_CONTEXT_UNITS * BAND_TILES)]  # [unit, band]
    units: Annotated[Floats, array_field(np.float32, 2, MAX_BAND_UNITS, BANDS + 2 * PADDING)]  # u: blocks take turns
    means: Annotated[Floats, real_field(MAX_BLOCKS, BAND_TILES, MAX_BAND_UNITS)]
    tile_inputs: Annotated[Floats, real_field(MAX_BAND_INPUTS)]  # of a band layer
    tile_outputs: Annotated[Floats, real_field(MAX_BAND_UNITS)]
    outputs: Annotated[Floats, real_field(HEADS, BAND_TILES)]


@kernel
def infer(weights: Weights, network: Network, inputs: Floats) -> None:
    """Take one step, and set `network.outputs`."""
    summarise(inputs, network.summary)
    encode(weights, network)
    step_lstm(weights, network)
    hidden = network.lstm_input[weights.encoder_units : weights.encoder_units + weights.lstm_units]
    dense(weights.decoder, hidden, network.context[: weights.context_units * BAND_TILES])  # eq. (3)
    for b in range(BAND_TILES):
        apply_local(weights, network, inputs, b)
    for k in range(weights.block_count):
        for b in range(BAND_TILES):
            apply_block(weights.blocks[k], network, weights.band_units, k, b)
    for b in range(BAND_TILES):
        apply_heads(weights, network, b)


@kernel
def summarise(inputs: Floats, summary: Floats) -> None:
    for t in range(BAND_TILES):
        put(summary, get(inputs, t), t)
    for t in range(0, CALL_TILE, SUMMARY_POOL):
        sums = fold(fold(get(inputs, t), get(inputs, t + 1)), fold(get(inputs, t + 2), get(inputs, t + 3)))
        put(summary, sums * (1 / SUMMARY_POOL), BAND_TILES + t // SUMMARY_POOL)
    put(summary, get(inputs, CALL_TILE), SUMMARY_TILES - 1)


@kernel
def encode(weights: Weights, network: Network) -> None:
    """Eq. (1), which leaves x in `lstm_input`."""
    x = network.encoded[: weights.encoder_units // WIDTH]
    quantise(network.summary, network.quantised_summary)
    dense(weights.encoder, network.quantised_summary, x)
    for t in range(len(x)):
        put(x, larger(get(x, t), 0), t)
    quantise(x, network.lstm_input)


@kernel
def step_lstm(weights: Weights, network: Network) -> None:
    """Eq. (2), which leaves h in `lstm_input`."""
    gates, tiles = network.gates, weights.lstm_units // WIDTH
    dense(weights.lstm, network.lstm_input[: weights.encoder_units + weights.lstm_units], gates[: GATES * tiles])
    for t in range(tiles):
        new = logistic(get(gates, INPUT_GATE * tiles + t)) * tanh(get(gates, CELL_INPUT * tiles + t))
        cell = logistic(get(gates, FORGET_GATE * tiles + t)) * get(network.cell, t) + new
        put(network.cell, smaller(larger(cell, -MAX_CELL), MAX_CELL), t)
        put(network.hidden, logistic(get(gates, OUTPUT_GATE * tiles + t)) * tanh(cell), t)
    quantise(network.hidden[:tiles], network.lstm_input[weights.encoder_units :])


@kernel
def apply_local(weights: Weights, network: Network, inputs: Floats, b: int) -> None:
    """Eq. (4), in one tile of bands."""
    gathered, out = network.tile_inputs, network.tile_outputs[: weights.band_units]
    for i in range(BAND_FEATURES):
        put(gathered, get(inputs, i * BAND_TILES + b), i)
    for i in range(weights.context_units):
        put(gathered, get(network.context, i * BAND_TILES + b), BAND_FEATURES + i)
    apply_to_tile(weights.local, b, gathered[: BAND_FEATURES + weights.context_units], out)
    for unit in range(len(out)):
        write(network.units[0], unit, PADDING + b * WIDTH, larger(get(out, unit), 0))


@kernel
def apply_block(block: Block, network: Network, count: int, k: int, b: int) -> None:
    """Eqs. (5) to (7) for block k, which has `count` units, in one tile of bands."""
    gathered, out, means = network.tile_inputs, network.tile_outputs[:count], network.means[k, b]
    before, after, at = network.units[k % 2], network.units[1 - k % 2], PADDING + b * WIDTH
    for unit in range(count):
        for side in range(3):
            put(gathered, read(before, unit, at + ((side - 1) << k)), side * count + unit)
    apply_to_tile(block.across, b, gathered[: 3 * count], out)
    for unit in range(count):
        y = larger(get(out, unit), TINY)
        put(means, get(means, unit) + block.rates[unit] * (y - get(means, unit)), unit)
        put(gathered, y, unit)
        put(gathered, get(means, unit), count + unit)
    apply_to_tile(block.merge, b, gathered[: 2 * count], out)
    for unit in range(count):
        write(after, unit, at, larger(read(before, unit, at) + get(out, unit), 0))


@kernel
def apply_heads(weights: Weights, network: Network, b: int) -> None:
    """Eq. (8), in one tile of bands."""
    gathered, logits = network.tile_inputs[: weights.band_units], network.tile_outputs[:GROUP_UNITS]
    for unit in range(len(gathered)):
        put(gathered, read(network.units[weights.block_count % 2], unit, PADDING + b * WIDTH), unit)
    apply_to_tile(weights.head, b, gathered, logits)
    for head in range(HEADS):
        output = OUTPUT_SPAN * logistic(get(logits, head) + get(network.context, head * BAND_TILES + b)) - OUTPUT_MARGIN
        put(network.outputs, smaller(larger(output, 0), 1), head, b)


@kernel
def tanh(x: Lanes) -> Lanes:
    """Lambert's continued fraction, good to 1e-4."""
    limited: Lanes = smaller(larger(x, -MAX_TANH_ARGUMENT), MAX_TANH_ARGUMENT)
    square = limited * limited
    numerator = limited * (135135 + square * (17325 + square * (378 + square)))
    return numerator / (135135 + square * (62370 + square * (3150 + 28 * square)))


@kernel
def logistic(x: Lanes) -> Lanes:
    return 0.5 + 0.5 * tanh(0.5 * x)
