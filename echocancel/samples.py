"""Users' arrays to the engine's samples, and back."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import EchoCancelError
from .limits import MAX_CHANNELS

Audio: TypeAlias = NDArray[Any]  # (frames,) or (frames, channels); floats, int16 or int32
Floats: TypeAlias = NDArray[np.float32]
Pcm: TypeAlias = bytes | bytearray | memoryview  # 16-bit little-endian samples, with the channels interleaved

LOUDEST = 1e5  # a sample beyond this, like NaN, is a fault and counts as zero
_FULL_SCALE: dict[int, Any] = {2: np.float32(2**15), 4: np.float64(2**31)}  # by bytes; each type is exact for them


def check_audio(audio: Audio, name: str) -> None:
    if audio.dtype.kind != "f" and not (audio.dtype.kind == "i" and audio.itemsize in _FULL_SCALE):
        raise EchoCancelError(f"{name} is {audio.dtype}; samples must be floats, int16 or int32")
    if audio.ndim != 1 and not (audio.ndim == 2 and 1 <= audio.shape[1] <= MAX_CHANNELS):
        raise EchoCancelError(
            f"{name} has shape {audio.shape}; it must be (frames,) or (frames, channels) with up to "
            f"{MAX_CHANNELS} channels"
        )


def from_pcm(pcm: Pcm, channels: int, name: str) -> Audio:
    if (size := memoryview(pcm).nbytes) % (2 * channels):
        raise EchoCancelError(f"{name} has {size} bytes; 16-bit PCM must have a multiple of {2 * channels}")
    samples = np.frombuffer(pcm, "<i2")
    return samples if channels == 1 else samples.reshape(-1, channels)


def columns(audio: Audio) -> Audio:
    """A (frames, channels) view."""
    return audio[:, None] if audio.ndim == 1 else audio


def to_floats(audio: Audio) -> Floats:
    """Full scale is 1."""
    if audio.dtype.kind == "f":
        return audio.astype(np.float32, copy=False)
    floats = audio.astype(np.float32)
    floats /= _FULL_SCALE[audio.itemsize]
    return floats


def from_floats(floats: Floats, dtype: np.dtype[Any]) -> Audio:
    if dtype.kind == "f":
        return floats.astype(dtype, copy=False)
    scale = _FULL_SCALE[dtype.itemsize]
    out: Audio = np.minimum(np.maximum(np.rint(floats * scale), -scale), scale - 1).astype(dtype)
    return out


def without_faults(floats: Floats) -> Floats:
    if abs(floats).max(initial=0) < LOUDEST:
        return floats
    return np.where(abs(floats) < LOUDEST, floats, np.float32(0))


def rms(audio: Audio) -> float:
    return float(np.sqrt(np.einsum("i,i", audio.ravel(), audio.ravel(), dtype=float) / max(audio.size, 1)))


def decibels(power_ratio: Any) -> Any:
    return 10 * np.log10(np.maximum(power_ratio, 1e-20))


def amplitude(db: Any) -> Any:
    return 10 ** (db / 20)
