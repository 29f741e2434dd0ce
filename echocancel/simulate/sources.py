"""The signals and echo paths that a scene names."""

from functools import cache
from pathlib import Path

import numpy as np

from ..assets import ASSETS
from ..dsp.track import Cursor
from ..errors import EchoCancelError
from ..io.audiofile import open_track
from ..samples import Audio, Floats, amplitude, check_audio, rms, to_floats
from . import css
from .scene import LINE_RATE, Source, is_line

VOICES = {"speech": "far.flac", "talker": "near.flac"}
SIGNALS = (*VOICES, "white", "ar1", *css.KINDS)
PATHS = tuple(sorted(file.stem for file in (ASSETS / "paths").glob("*.wav")))
AR1_POLE = 0.8
MAX_PATH_S = 30


def convolve(signal: Floats, path: Floats) -> Floats:
    """The first `len(signal)` samples of the convolution, by overlap-add."""
    size = max(1 << (4 * len(path)).bit_length(), 1 << 14)
    step, response = size - len(path), np.fft.rfft(path, size)
    out = np.zeros(len(signal) + size, np.float32)
    for start in range(0, len(signal), step):
        out[start : start + size] += np.fft.irfft(np.fft.rfft(signal[start : start + step], size) * response)
    return out[: len(signal)]


def signal(source: Source, rate: int, frames: int, dbfs: float, random: np.random.Generator) -> Floats:
    """So many frames at that level. Recordings loop; the bundled ones start at a random place."""
    if isinstance(source, np.ndarray):
        samples = np.resize(_given(source), frames)
    elif source in ("white", "ar1"):
        samples = random.standard_normal(frames, np.float32)
        if source == "ar1":
            samples = convolve(samples, AR1_POLE ** np.arange(80, dtype=np.float32))
    elif source in css.KINDS:
        samples = np.resize(css.composite_source(str(source), rate, random), frames)
    elif source in VOICES:
        voice = _bundled(ASSETS / "speech" / VOICES[str(source)], rate)
        samples = np.resize(np.roll(voice, -random.integers(len(voice))), frames)
    else:
        samples = np.resize(_load(_file(source, SIGNALS), rate, frames), frames)
    return samples * np.float32(amplitude(dbfs) / (rms(samples) or 1))


def echo_path(source: Source, rate: int) -> Floats:
    """The impulse response, with an echo return loss of 0 dB."""
    if isinstance(source, np.ndarray):
        path = _given(source)
    elif source in PATHS:
        path = _bundled(ASSETS / "paths" / f"{source}.wav", rate)
    else:
        path = _load(_file(source, PATHS), rate, MAX_PATH_S * rate + 1)
    if len(path) > MAX_PATH_S * rate:
        raise EchoCancelError(f"the echo path is longer than {MAX_PATH_S} s, too long for an impulse response")
    if is_line(source):  # the standard has scaled these itself
        return path * np.float32(LINE_RATE / rate)
    return path / np.linalg.norm(path)


def _given(samples: Audio) -> Floats:
    check_audio(samples, "a source")
    if samples.ndim != 1 or not samples.any() or not np.isfinite(samples).all():
        raise EchoCancelError("a source's samples must be mono, finite and not all zero")
    return to_floats(samples)


def _file(source: str | Path, names: tuple[str, ...]) -> Path:
    if not Path(source).suffix and not Path(source).exists():
        raise EchoCancelError(f"{source} is neither a file nor one of {', '.join(names)}")
    return Path(source)


def _load(file: Path, rate: int, most_frames: int) -> Floats:
    track = open_track(file).mono().at_rate(rate)
    samples = Cursor(track).read(0, min(track.frames, most_frames))[:, 0]
    if not samples.any():
        raise EchoCancelError(f"{file} is silent")
    return samples


@cache
def _bundled(file: Path, rate: int) -> Floats:
    return open_track(file).at_rate(rate).read()[:, 0]
