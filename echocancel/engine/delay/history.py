"""The whitened spectra of the last few seconds, from 200 to 3400 Hz, in which the delay is looked for.

In: the spectra of the mic and of the far end as it is played. Whitening divides each band by the root of its power
plus a floor. That is a softened phase transform: it makes the search blind to level, and cost the same at any rate.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    get,
    power,
    put,
    read,
    real_field,
    root,
    smaller,
    spread,
    total,
)
from ...compiled.records import Record, array_field
from ...dsp.stft import FAR_NOW, HOPS_PER_S, MIC, Frames
from ...samples import Floats
from .estimate import SEARCH_LAGS

FIRST_BAND, TILES = 4, 4
MIC_S = 0.8  # of mic that is kept, and so the most that a filter can learn from again
MIC_HOPS = round(MIC_S * HOPS_PER_S)
FAR_HOPS = 4 * MIC_HOPS  # a multiple, so that one index serves both rings
assert FAR_HOPS >= SEARCH_LAGS + MIC_HOPS

# The floors are shares of the band's mean power.
MEAN_POWER_RATE = 0.005  # per hop: about 1 s
MAX_MEAN_OVER_TILE = 100  # the mean stays within this factor of the tile's present power, so a bang is soon forgotten
MIC_FLOOR = 0.001  # a faint echo shows in the mic's quiet moments, so those count in full
FAR_FLOOR = 0.3  # a quiet far end makes no echo, so it counts for little


class Past(Record):
    """Of a signal that is played. Its rings have older frames after `newest`."""

    frames: Annotated[Floats, complex_field(FAR_HOPS, TILES)]
    energy: Annotated[Floats, array_field(np.float32, FAR_HOPS)]  # the mean power in a band, which is at most 1
    mean_power: Annotated[Floats, real_field(TILES)]
    newest: int


class History(Record):
    far: Past
    mic: Annotated[Floats, complex_field(MIC_HOPS, TILES)]  # a ring, in step with the far end's
    mean_mic_power: Annotated[Floats, real_field(TILES)]


@kernel
def store(history: History, frames: Frames) -> None:
    store_played(history.far, frames, FAR_NOW)
    for tile in range(TILES):
        mic = read(frames.spectra, MIC, band_of(tile))
        floor_power = MIC_FLOOR * follow_mean(history.mean_mic_power, tile, mic)
        put(history.mic, whiten(mic, floor_power), history.far.newest % MIC_HOPS, tile)


@kernel
def store_played(past: Past, frames: Frames, row: int) -> None:
    newest = past.newest = (past.newest - 1) % FAR_HOPS
    energy = spread(0)
    for tile in range(TILES):
        spectrum = read(frames.spectra, row, band_of(tile))
        whitened = whiten(spectrum, FAR_FLOOR * follow_mean(past.mean_power, tile, spectrum))
        put(past.frames, whitened, newest, tile)
        energy += power(whitened)
    past.energy[newest] = total(energy) / (TILES * WIDTH)


@kernel
def band_of(tile: int) -> int:
    return FIRST_BAND + tile * WIDTH


@kernel
def follow_mean(mean_power: Floats, tile: int, spectrum: Lanes) -> Lanes:
    smooth = get(mean_power, tile) + MEAN_POWER_RATE * (power(spectrum) + TINY - get(mean_power, tile))
    put(mean_power, smaller(smooth, MAX_MEAN_OVER_TILE * total(power(spectrum)) + TINY), tile)
    return get(mean_power, tile)


@kernel
def whiten(spectrum: Lanes, floor_power: Lanes) -> Lanes:
    return spectrum / root(power(spectrum) + floor_power + TINY)


@kernel
def mic_at(history: History, age: int, tile: int) -> Lanes:
    return get(history.mic, (history.far.newest + age) % MIC_HOPS, tile)


@kernel
def frame_at(past: Past, age: int, tile: int) -> Lanes:
    return get(past.frames, (past.newest + age) % FAR_HOPS, tile)
