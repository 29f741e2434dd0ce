"""The network's weights. A file's own arrays give its shape, which may be any up to the sizes here."""

from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from ...assets import ASSETS
from ...compiled.dense import GROUP_TILES, Layer, layer_field, set_weights
from ...compiled.lanes import WIDTH
from ...compiled.records import Record, Records, array_field, new_records
from ...samples import Floats
from .band_layer import GROUP_UNITS, MAX_BAND_UNITS, BandLayer, set_band_weights
from .bands import BAND_TILES, BANDS
from .features import BAND_FEATURES

SUPPRESSOR_FILE, DENOISER_FILE = ASSETS / "suppressor.npz", ASSETS / "denoiser.npz"

SUMMARY_POOL = 4  # bands to one mean
SUMMARY_TILES = BAND_TILES + BAND_FEATURES * BAND_TILES // SUMMARY_POOL + 1
GATES = 4  # of an LSTM
DENSE_LAYERS = "encoder", "lstm", "decoder"


class Shape(NamedTuple):
    encoder_units: int
    lstm_units: int
    context_units: int  # in each band
    band_units: int
    blocks: int


MAX_ENCODER_UNITS, MAX_LSTM_UNITS, MAX_CONTEXT_UNITS, MAX_BLOCKS = 256, 256, 8, 5
LARGEST = Shape(MAX_ENCODER_UNITS, MAX_LSTM_UNITS, MAX_CONTEXT_UNITS, MAX_BAND_UNITS, MAX_BLOCKS)
SIZE_STEPS = Shape(GROUP_TILES * WIDTH, GROUP_TILES * WIDTH // GATES, 4, GROUP_UNITS, 1)  # that give whole groups


class Block(Record):
    across: BandLayer
    merge: BandLayer
    rates: Annotated[Floats, array_field(np.float32, MAX_BAND_UNITS)]


class Weights(Record):
    encoder_units: int
    lstm_units: int
    context_units: int
    band_units: int
    block_count: int
    encoder: Annotated[Layer, layer_field(SUMMARY_TILES * WIDTH, MAX_ENCODER_UNITS)]
    lstm: Annotated[Layer, layer_field(MAX_ENCODER_UNITS + MAX_LSTM_UNITS, GATES * MAX_LSTM_UNITS)]
    decoder: Annotated[Layer, layer_field(MAX_LSTM_UNITS, MAX_CONTEXT_UNITS * BANDS)]
    local: BandLayer
    head: BandLayer
    blocks: Annotated[Records[Block], array_field(Block.dtype, MAX_BLOCKS)]


def check_shape(shape: Shape) -> Shape:
    for name, size, largest, step in zip(Shape._fields, shape, LARGEST, SIZE_STEPS, strict=True):
        if size % step or not (0 if name == "blocks" else step) <= size <= largest:
            raise ValueError(f"the network has {size} {name}; it must have a multiple of {step}, up to {largest}")
    return shape


def shape_of(file: Path) -> Shape:
    with np.load(file) as saved:
        context_units, lstm_units = saved["decoder"].shape
        blocks, band_units = len(saved["rates"]), len(saved["local"])
        return check_shape(Shape(len(saved["encoder"]), lstm_units, context_units // BANDS, band_units, blocks))


@cache
def load_weights(file: Path) -> Records[Weights]:
    """All cancellers share the result."""
    records = new_records(Weights)
    weights, shape = records[0], shape_of(file)
    weights.encoder_units, weights.lstm_units, weights.context_units, weights.band_units, weights.block_count = shape
    with np.load(file) as saved:
        for name in DENSE_LAYERS:
            set_weights(getattr(weights, name), saved[name], saved[f"{name}_scale"], saved[f"{name}_bias"])
        for name in "local", "head":
            set_band_weights(getattr(weights, name), saved[name], saved[f"{name}_bias"])
        for i, block in enumerate(weights.blocks[: shape.blocks]):
            block.rates[: shape.band_units] = saved["rates"][i]
            for name in "across", "merge":
                set_band_weights(getattr(block, name), saved[name][i], saved[f"{name}_bias"][i])
    return records
