"""A queue of samples between threads or clocks, which can be read at another rate.

Its kernels hold the GIL, which is all the locking that it needs. A writer never waits: it overwrites the oldest.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..compiled.jit import entry_point, kernel
from ..compiled.records import Record, Records, new_records, zeros
from ..samples import LOUDEST, Floats
from .sinc import PHASES, sinc_table


class Marks(Record):
    """Where a ring's writer and reader are."""

    written: int
    written_at_s: float
    position: float  # of the next read, in the writer's frames
    step: float
    rate: float  # the writer's


class Ring(NamedTuple):
    marks: Records[Marks]
    samples: Floats  # [channel, frame], with the start repeated after the end
    sincs: Floats


def new_ring(seconds: float, channels: int, rate: int, read_rate: int | None = None) -> Ring:
    """With no `read_rate`, samples come out exactly as they went in."""
    sincs = sinc_table(rate / read_rate) if read_rate else np.ones((PHASES + 1, 1), np.float32)
    marks = new_records(Marks)
    marks[0].step, marks[0].rate = rate / (read_rate or rate), rate
    return Ring(marks, zeros((channels, round(seconds * rate) + sincs.shape[1])), sincs)


@kernel
def capacity(ring: Ring) -> int:
    return int(ring.samples.shape[1] - ring.sincs.shape[1])


@kernel
def ready(ring: Ring) -> float:
    """In the writer's frames. Below zero, the reader has run ahead."""
    return float(ring.marks[0].written - ring.marks[0].position - ring.sincs.shape[1] // 2)


@kernel
def put(ring: Ring, block: Floats, now_s: float) -> None:
    marks, size = ring.marks[0], capacity(ring)
    for channel, row in enumerate(ring.samples):
        at = marks.written % size
        for i in range(len(block)):
            row[at] = block[i, channel] if abs(block[i, channel]) < LOUDEST else np.float32(0)
            if at + size < len(row):
                row[at + size] = row[at]
            at = at + 1 if at + 1 < size else 0
    marks.written += len(block)
    marks.written_at_s = now_s


@kernel
def sample(ring: Ring, channel: int, place: float) -> float:
    """Zero where nothing has been written yet, or where it has been overwritten."""
    whole, taps, written = int(np.floor(place)), ring.sincs.shape[1], ring.marks[0].written
    first, value = whole - (taps - 1) // 2, np.float32(0)
    if written - capacity(ring) <= first <= written - taps:
        weights, samples = (
            ring.sincs[int((place - whole) * PHASES + 0.5)],
            ring.samples[channel, first % capacity(ring) :],
        )
        for tap in range(taps):
            value += weights[tap] * samples[tap]
    return np.float64(value)


@kernel
def take(ring: Ring, out: Floats) -> int:
    """Fill `out` with what is ready and then with silence. Return how many frames were ready."""
    marks = ring.marks[0]
    frames = min(max(int(np.ceil(ready(ring) / marks.step)), 0), len(out))
    for i in range(len(out)):
        for channel in range(out.shape[1]):
            out[i, channel] = sample(ring, channel, marks.position + i * marks.step) if i < frames else 0
    marks.position += frames * marks.step
    return frames


@cache
def compiled() -> tuple[Any, Any]:
    """`put` and `take`, for Python to call with C-contiguous float32 [frame, channel] arrays."""
    ring, block = new_ring(1, 2, 2), np.zeros((2, 2), np.float32)
    return entry_point(put, ring, block, 0.0), entry_point(take, ring, block)


def drain(ring: Ring) -> Floats:
    """All that is ready."""
    out = np.empty((max(int(ready(ring) / ring.marks[0].step), 0) + 1, len(ring.samples)), np.float32)
    return out[: compiled()[1](ring, out)]
