"""A track as the searches see it, any part of which can be read, in memory that does not grow with its length."""

from array import array
from functools import partial

import numpy as np

from ..dsp.track import Cursor, Track, ahead
from ..samples import Audio, Floats
from .spectra import BLOCK, HOP, LEVEL_HOPS, RATE, SILENT, SPEECH_BINS, powers, spectra, waveform, whitening

CONTOUR_BINS = slice(8, 72)  # 250 to 2250 Hz, in pairs
CONTOUR_BANDS = 32
LOUDEST = 1e4  # that float16 holds
SHORT_BLOCKS = 4  # a track of so few is not worth a thread
BYTE_STEPS = 60  # for a value of 1, in what is kept as bytes


_BLOCK = np.dtype(
    [("samples", np.float16, BLOCK), ("white", np.int8, BLOCK), ("contours", np.int8, (BLOCK // HOP, CONTOUR_BANDS))]
)


class Sketch:
    """It decodes as far ahead as it is asked to, and keeps the last `kept_s` before that. The rest is silence."""

    def __init__(self, track: Track, kept_s: float) -> None:
        track = track.mono().at_rate(RATE)
        self.block_count = track.frames // BLOCK + 1
        self.length = self.block_count * BLOCK
        coming = map(partial(_sketch, Cursor(track)), range(0, self.length, BLOCK))
        self._coming = ahead(coming, 2) if self.block_count > SHORT_BLOCKS else coming
        # A ring in one piece, which goes back to the system whole. Many small pieces would stay with the process.
        self._kept = np.empty(min(round(kept_s * RATE / BLOCK), self.block_count), _BLOCK)
        self._decoded, self._levels = 0, array("f")

    def samples(self, start: int, length: int) -> Floats:
        return self._read("samples", start, length, BLOCK)

    def white(self, start: int, length: int) -> Floats:
        return self._read("white", start, length, BLOCK) / np.float32(BYTE_STEPS)

    def contours(self, first_hop: int, hops: int) -> Floats:
        """How each band rises and falls. Unlike the waveform, that can be searched over an hour."""
        return self._read("contours", first_hop, hops, BLOCK // HOP, CONTOUR_BANDS) / np.float32(BYTE_STEPS)

    def levels(self) -> Floats:
        """The power in the speech band, over the whole track."""
        self._decode(self.block_count - 1)
        return np.array(self._levels, np.float32)

    def levels_between(self, start: int, end: int) -> Floats:
        self._decode(min(end // BLOCK, self.block_count - 1))
        first, last = (max(at, 0) // (LEVEL_HOPS * HOP) for at in (start, end))
        return np.array(self._levels[first:last], np.float32)

    def _read(self, part: str, start: int, length: int, per_block: int, *width: int) -> Floats:
        out = np.zeros((length, *width), np.float32)
        for index in range(max(start // per_block, 0), min(-(-(start + length) // per_block), self.block_count)):
            self._decode(index)
            if index >= self._decoded - len(self._kept):
                at = index * per_block - start
                out[max(at, 0) : at + per_block] = self._kept[part][index % len(self._kept)][max(-at, 0) : length - at]
        return out

    def _decode(self, last_index: int) -> None:
        while self._decoded <= last_index:
            self._kept[self._decoded % len(self._kept)], levels = next(self._coming)
            self._levels.extend(levels.tolist())
            self._decoded += 1


def _sketch(cursor: Cursor, start: int) -> tuple[tuple[Audio, Audio, Audio], Floats]:
    """A block's fields, and its levels."""
    samples = cursor.read(start - 2 * HOP, BLOCK + 3 * HOP)[:, 0].clip(-LOUDEST, LOUDEST)
    frames = spectra(samples)[1:-1]  # one before the block, and one at its end
    power = powers(frames)
    white = waveform((frames * whitening(power))[1:])
    levels = power[1:-1, SPEECH_BINS].reshape(BLOCK // HOP // LEVEL_HOPS, -1).mean(axis=1)
    return (samples[2 * HOP : -HOP].astype(np.float16), _as_bytes(white), _as_bytes(_contours(power))), levels


def _contours(power: Floats) -> Floats:
    """Each band's change over two hops, from -1 to 1, less what all bands share: any two onsets look alike."""
    bands = power[:, CONTOUR_BINS][:, ::2] + power[:, CONTOUR_BINS][:, 1::2]
    change: Floats = (bands[2:] - bands[:-2]) / (bands[2:] + bands[:-2] + (1e-4 * bands.mean() + SILENT))
    change -= change.mean(axis=1, keepdims=True)
    return change


def _as_bytes(values: Floats) -> Audio:
    return np.rint(values * BYTE_STEPS).astype(np.int8)
