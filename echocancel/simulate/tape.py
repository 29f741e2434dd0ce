"""Sounds that are too long for memory, and the steps that treat them and plain arrays alike.

An array is worked on whole, and a tape a piece at a time.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeAlias, TypeVar

import numpy as np
import soxr

from ..dsp.track import Track
from ..errors import EchoCancelError
from ..samples import Audio, Floats

PIECE_FRAMES = 1 << 19  # 33 s at 16 kHz; the spectra of one take some tens of MB


class Tape:
    """Samples in a temporary file, which are read and written by slices. It starts silent."""

    dtype = np.dtype(np.float32)

    def __init__(self, shape: tuple[int, ...], folder: Path | None) -> None:
        self.shape, self.folder, self._frame_bytes = shape, folder, self.dtype.itemsize * math.prod(shape[1:])
        try:
            self._file = TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        except OSError as error:
            raise EchoCancelError(f"cannot make a temporary file: {error}") from error
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, piece: slice) -> Floats:
        samples = self._seek(piece)
        self._file.readinto(samples.data)
        return samples

    def __setitem__(self, piece: slice, values: Audio) -> None:
        samples = self._seek(piece)
        samples[:] = values
        try:
            rest = samples.tobytes()
            while rest:  # after a short write, the next one names the cause
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise EchoCancelError(f"cannot write a temporary file in {self.folder}: {error.strerror}") from error

    def _seek(self, piece: slice) -> Floats:
        """Return silence of that length."""
        start, stop, _ = piece.indices(len(self))
        self._file.seek(start * self._frame_bytes)
        return np.zeros((max(stop - start, 0), *self.shape[1:]), self.dtype)


AnySound: TypeAlias = Floats | Tape
Sound = TypeVar("Sound", Floats, Tape)


def blank(like: Sound, *shape: int) -> Sound:
    """Silence that is kept in the same way, and by default is as large."""
    if isinstance(like, Tape):
        return Tape(shape or like.shape, like.folder)
    return np.zeros(shape or like.shape, like.dtype)


def pieces(sound: AnySound, start: int = 0, stop: int | None = None, unit: int = 1) -> Iterator[slice]:
    """Slices that cover a range, by default all of the sound. They count in units of so many frames."""
    stop = len(sound) if stop is None else stop
    step = max(PIECE_FRAMES // unit if isinstance(sound, Tape) else stop - start, 1)
    return (slice(at, min(at + step, stop)) for at in range(start, stop, step))


def made(like: Sound, samples_of: Callable[[slice], Audio], *shape: int) -> Sound:
    """The pieces are asked for in order."""
    sound = blank(like, *shape)
    for piece in pieces(sound):
        sound[piece] = samples_of(piece)
    return sound


def mapped(function: Callable[..., Audio], *sounds: Sound) -> Sound:
    """`function` treats each sample by itself."""
    return made(sounds[0], lambda piece: function(*(sound[piece] for sound in sounds)))


def added(*sounds: Sound) -> Sound:
    return mapped(lambda first, *others: sum(others, first), *sounds)


def scaled(sound: Sound, gain: float) -> Sound:
    return mapped(lambda samples: samples * np.float32(gain), sound)


def excerpt(sound: AnySound, piece: slice, lag: int = 0) -> Floats:
    """That piece of the sound made so many frames late, with silence beyond its ends."""
    start, stop = piece.start - lag, piece.stop - lag
    samples = np.zeros((stop - start, *sound.shape[1:]), sound.dtype)
    if (first := max(start, 0)) < (last := min(stop, len(sound))):
        samples[first - start : last - start] = sound[first:last]
    return samples


def delayed(sound: Sound, lag: int, frames: int) -> Sound:
    return made(sound, lambda piece: excerpt(sound, piece, lag), frames)


def resampled(sound: Sound, rate: float, new_rate: float) -> Sound:
    stream, end = soxr.ResampleStream(rate, new_rate, 1), 0
    out = blank(sound, round(len(sound) * new_rate / rate) + 1)
    for piece in pieces(sound):
        samples = stream.resample_chunk(sound[piece], last=piece.stop == len(sound))
        out[end : end + len(samples)] = samples
        end += len(samples)
    return delayed(out, 0, end)


def level(sound: AnySound) -> float:
    """The RMS."""
    energy = sum(np.einsum("i,i", samples, samples, dtype=float) for samples in map(sound.__getitem__, pieces(sound)))
    return math.sqrt(energy / max(len(sound), 1))


def as_track(sound: AnySound, rate: int) -> Track:
    def blocks() -> Iterator[Floats]:
        for piece in pieces(sound):
            yield from Track.of(sound[piece], rate).blocks()

    return Track(blocks, rate, len(sound), math.prod(sound.shape[1:]))
