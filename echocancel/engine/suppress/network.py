"""The learned suppressor's network. training/ makes its weights.

    x = relu(dense(summary of the features))                                   (1)
    i, f, g, o = dense([x, h]);  c = s(f) c + s(i) tanh(g);  h = s(o) tanh(c)  (2)
    context[band] = dense(h)                                                   (3)
    local[band] = relu(W [features[band], context[band]] + bias[band])         (4)
    answers[band] = clip(1.04 s(context[band, :3] + V local[band]) - 0.02)     (5)

Here s is the logistic function. The summary has the error in every band, and the means of the other kinds over
pairs of bands. Eq. (2) is an LSTM. Eq. (4) is the same in every band, and lets fine detail pass by the LSTM's
narrow state. The answers are the cube roots of two gains, one that keeps all but the echo and one that keeps only
the voice, and how far to lean from the filter's error to its steady error.
"""

from functools import cache

import numpy as np

from ...assets import ASSETS
from ...compiled.dense import dense, fill, layer, quantise
from ...compiled.jit import Record, kernel, record
from ...compiled.lanes import WIDTH, Lanes, fold, get, larger, put, real_field, smaller, spread
from ...compiled.records import Records, zeros
from ...samples import Floats
from .features import BAND_TILES, INPUT_TILES, KINDS

ENCODED, HIDDEN, CONTEXT, LOCAL = 128, 128, 4, 16
HEADS = 3
WITHOUT_ECHO, VOICE, LEAN = range(HEADS)
SUMMARY_TILES = BAND_TILES + (KINDS - 1) * BAND_TILES // 2 + 1
WEIGHTS_FILE = ASSETS / "suppressor.npz"
_HIDDEN_TILES = HIDDEN // WIDTH

WEIGHTS = record(
    encoder=layer(SUMMARY_TILES * WIDTH, ENCODED),
    lstm=layer(ENCODED + HIDDEN, 4 * HIDDEN),
    decoder=layer(HIDDEN, CONTEXT * BAND_TILES * WIDTH),
    local=np.dtype((np.float32, (LOCAL, KINDS + CONTEXT))),
    local_bias=real_field(LOCAL, BAND_TILES),
    head=np.dtype((np.float32, (HEADS, LOCAL))),
)
NETWORK = record(
    summary=real_field(SUMMARY_TILES),
    whole_summary=np.dtype((np.int16, SUMMARY_TILES * WIDTH)),
    whole_state=np.dtype((np.int16, ENCODED + HIDDEN)),  # [x, h]
    values=real_field(4 * _HIDDEN_TILES),
    cell=real_field(_HIDDEN_TILES),
    answers=real_field(HEADS, BAND_TILES),
)


@cache
def load_weights() -> Records:
    weights = zeros(1, WEIGHTS)
    with np.load(WEIGHTS_FILE) as saved:
        for name in "encoder", "lstm", "decoder":
            fill(weights[0][name], saved[name], saved[f"{name}_scale"], saved[f"{name}_bias"])
        for name in "local", "local_bias", "head":
            weights[name] = saved[name].reshape(weights[name].shape)
    return weights


@kernel
def tanh(x: Lanes) -> Lanes:
    """Lambert's continued fraction, good to 1e-4."""
    x = smaller(larger(x, -4.9), 4.9)
    square = x * x
    return (
        x
        * (135135 + square * (17325 + square * (378 + square)))
        / (135135 + square * (62370 + square * (3150 + 28 * square)))
    )


@kernel
def logistic(x: Lanes) -> Lanes:
    return 0.5 + 0.5 * tanh(0.5 * x)


@kernel
def infer(weights: Record, network: Record, inputs: Floats) -> None:
    values = network.values
    for t in range(BAND_TILES):
        put(network.summary, get(inputs, t), t)
    for t in range(BAND_TILES, SUMMARY_TILES - 1):
        put(network.summary, 0.5 * fold(get(inputs, 2 * t - BAND_TILES), get(inputs, 2 * t + 1 - BAND_TILES)), t)
    put(network.summary, get(inputs, INPUT_TILES - 1), SUMMARY_TILES - 1)
    quantise(network.summary, network.whole_summary)
    dense(weights.encoder, network.whole_summary, values)
    for t in range(ENCODED // WIDTH):
        put(values, larger(get(values, t), 0), t)
    quantise(values[: ENCODED // WIDTH], network.whole_state)
    dense(weights.lstm, network.whole_state, values)
    for t in range(_HIDDEN_TILES):
        new = logistic(get(values, t)) * tanh(get(values, 2 * _HIDDEN_TILES + t))
        cell = logistic(get(values, _HIDDEN_TILES + t)) * get(network.cell, t) + new
        put(network.cell, smaller(larger(cell, -30), 30), t)  # calls are far longer than any that it was trained on
        put(values, logistic(get(values, 3 * _HIDDEN_TILES + t)) * tanh(cell), t)
    quantise(values[:_HIDDEN_TILES], network.whole_state[ENCODED:])
    dense(weights.decoder, network.whole_state[ENCODED:], values)
    for b in range(BAND_TILES):
        refine(weights, inputs, values, b, network.answers)


@kernel
def refine(weights: Record, inputs: Floats, context: Floats, b: int, answers: Floats) -> None:
    """Eqs. (4) and (5)."""
    without_echo = voice = lean = spread(0)
    for unit in range(LOCAL):
        local = get(weights.local_bias, unit, b)
        for kind in range(KINDS):
            local += weights.local[unit, kind] * get(inputs, kind * BAND_TILES + b)
        for kind in range(CONTEXT):
            local += weights.local[unit, KINDS + kind] * get(context, kind * BAND_TILES + b)
        without_echo += weights.head[WITHOUT_ECHO, unit] * larger(local, 0)
        voice += weights.head[VOICE, unit] * larger(local, 0)
        lean += weights.head[LEAN, unit] * larger(local, 0)
    for head, logit in enumerate((without_echo, voice, lean)):
        answer = 1.04 * logistic(logit + get(context, head * BAND_TILES + b)) - 0.02
        put(answers, smaller(larger(answer, 0), 1), head, b)
