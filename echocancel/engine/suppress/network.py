"""The suppressor's recurrent network. training/model.py is the same network in PyTorch, and makes the weights.

In: the features of one step (features.py).
Out: three values from 0 to 1 for each band, one from each head.

    x = relu(dense(summary of the features))                                   (1)
    i, f, g, o = dense([x, h]);  c = s(f) c + s(i) tanh(g);  h = s(o) tanh(c)  (2)
    context[band] = dense(h)                                                   (3)
    local[band] = relu(W [features[band], context[band]] + bias[band])         (4)
    outputs[band] = clip(1.04 s(context[band, :3] + V local[band]) - 0.02)     (5)

Here s is the logistic function. The summary has the error's power in every band, the means of the other features over
pairs of bands, and the features of the call as a whole. Eq. (2) is an LSTM (Hochreiter and Schmidhuber, 1997) with a
forget gate. Eq. (4) has the same W in every band, and lets fine spectral detail bypass the LSTM's small state.
"""

from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np

from ...assets import ASSETS
from ...compiled.dense import Layer, Quantised, dense, layer_field, quantise, set_weights
from ...compiled.jit import kernel
from ...compiled.lanes import WIDTH, Lanes, fold, get, larger, put, real_field, smaller, spread
from ...compiled.records import Record, Records, array_field, new_records
from ...samples import Floats
from .bands import BAND_TILES
from .features import BAND_FEATURES, CALL_TILE

WEIGHTS_FILE = ASSETS / "suppressor.npz"

ENCODER_UNITS, LSTM_UNITS = 128, 128
CONTEXT_UNITS, LOCAL_UNITS = 4, 16  # in each band
SUMMARY_TILES = BAND_TILES + (BAND_FEATURES - 1) * BAND_TILES // 2 + 1
ENCODER_TILES, LSTM_TILES = ENCODER_UNITS // WIDTH, LSTM_UNITS // WIDTH
GATES = 4
INPUT_GATE, FORGET_GATE, CELL_INPUT, OUTPUT_GATE = range(0, GATES * LSTM_TILES, LSTM_TILES)  # the first tile of each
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


class Weights(Record):
    encoder: Annotated[Layer, layer_field(SUMMARY_TILES * WIDTH, ENCODER_UNITS)]
    lstm: Annotated[Layer, layer_field(ENCODER_UNITS + LSTM_UNITS, GATES * LSTM_UNITS)]
    decoder: Annotated[Layer, layer_field(LSTM_UNITS, CONTEXT_UNITS * BAND_TILES * WIDTH)]
    local: Annotated[Floats, array_field(np.float32, LOCAL_UNITS, BAND_FEATURES + CONTEXT_UNITS)]  # W
    local_bias: Annotated[Floats, real_field(LOCAL_UNITS, BAND_TILES)]
    head: Annotated[Floats, array_field(np.float32, HEADS, LOCAL_UNITS)]  # V


class Network(Record):
    summary: Annotated[Floats, real_field(SUMMARY_TILES)]
    quantised_summary: Annotated[Quantised, array_field(np.int16, SUMMARY_TILES * WIDTH)]
    lstm_input: Annotated[Quantised, array_field(np.int16, ENCODER_UNITS + LSTM_UNITS)]  # [x, h]
    activations: Annotated[Floats, real_field(GATES * LSTM_TILES)]  # scratch, for each dense layer's result
    cell: Annotated[Floats, real_field(LSTM_TILES)]
    outputs: Annotated[Floats, real_field(HEADS, BAND_TILES)]


@cache
def load_weights(file: Path = WEIGHTS_FILE) -> Records[Weights]:
    """All cancellers share the result."""
    records = new_records(Weights)
    weights = records[0]
    with np.load(file) as saved:
        for name, layer in ("encoder", weights.encoder), ("lstm", weights.lstm), ("decoder", weights.decoder):
            set_weights(layer, saved[name], saved[f"{name}_scale"], saved[f"{name}_bias"])
        for name, array in ("local", weights.local), ("local_bias", weights.local_bias), ("head", weights.head):
            array[...] = saved[name].reshape(array.shape)
    return records


@kernel
def infer(weights: Weights, network: Network, inputs: Floats) -> None:
    """Take one step, and set `network.outputs`."""
    summarise(inputs, network.summary)
    encode(weights.encoder, network)
    step_lstm(weights.lstm, network)
    dense(weights.decoder, network.lstm_input[ENCODER_UNITS:], network.activations)  # eq. (3)
    for b in range(BAND_TILES):
        apply_heads(weights, inputs, network.activations, b, network.outputs)


@kernel
def summarise(inputs: Floats, summary: Floats) -> None:
    for t in range(BAND_TILES):
        put(summary, get(inputs, t), t)
    for t in range(BAND_TILES, SUMMARY_TILES - 1):
        put(summary, 0.5 * fold(get(inputs, 2 * t - BAND_TILES), get(inputs, 2 * t + 1 - BAND_TILES)), t)
    put(summary, get(inputs, CALL_TILE), SUMMARY_TILES - 1)


@kernel
def encode(layer: Layer, network: Network) -> None:
    """Eq. (1), which leaves x in `lstm_input`."""
    x = network.activations
    quantise(network.summary, network.quantised_summary)
    dense(layer, network.quantised_summary, x)
    for t in range(ENCODER_TILES):
        put(x, larger(get(x, t), 0), t)
    quantise(x[:ENCODER_TILES], network.lstm_input)


@kernel
def step_lstm(layer: Layer, network: Network) -> None:
    """Eq. (2), which leaves h in `lstm_input`."""
    gates = network.activations
    hidden = gates[:LSTM_TILES]  # each tile of h replaces one of the input gate, which has been used by then
    dense(layer, network.lstm_input, gates)
    for t in range(LSTM_TILES):
        new = logistic(get(gates, INPUT_GATE + t)) * tanh(get(gates, CELL_INPUT + t))
        cell = logistic(get(gates, FORGET_GATE + t)) * get(network.cell, t) + new
        put(network.cell, smaller(larger(cell, -MAX_CELL), MAX_CELL), t)
        put(hidden, logistic(get(gates, OUTPUT_GATE + t)) * tanh(cell), t)
    quantise(hidden, network.lstm_input[ENCODER_UNITS:])


@kernel
def apply_heads(weights: Weights, inputs: Floats, context: Floats, b: int, outputs: Floats) -> None:
    """Eqs. (4) and (5), in one tile of bands."""
    echo_logit = denoise_logit = blend_logit = spread(0)
    for unit in range(LOCAL_UNITS):
        local = get(weights.local_bias, unit, b)
        for i in range(BAND_FEATURES):
            local += weights.local[unit, i] * get(inputs, i * BAND_TILES + b)
        for i in range(CONTEXT_UNITS):
            local += weights.local[unit, BAND_FEATURES + i] * get(context, i * BAND_TILES + b)
        echo_logit += weights.head[ECHO_GAIN, unit] * larger(local, 0)
        denoise_logit += weights.head[DENOISE_GAIN, unit] * larger(local, 0)
        blend_logit += weights.head[BLEND, unit] * larger(local, 0)
    for head, logit in enumerate((echo_logit, denoise_logit, blend_logit)):
        output = OUTPUT_SPAN * logistic(logit + get(context, head * BAND_TILES + b)) - OUTPUT_MARGIN
        put(outputs, smaller(larger(output, 0), 1), head, b)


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
