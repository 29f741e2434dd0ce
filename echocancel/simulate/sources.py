"""The signals and echo paths that a scene names."""

from functools import cache
from pathlib import Path

import numpy as np

from ..assets import ASSETS
from ..dsp.track import Cursor
from ..errors import EchoCancelError
from ..io.audiofile import open_track
from ..samples import Audio, Floats, amplitude, check_audio, to_floats
from . import css
from .scene import LINE_RATE, Source, is_line
from .tape import AnySound, Sound, Tape, blank, level, made, mapped, scaled

VOICES = {"speech": "far.flac", "talker": "near.flac"}
SIGNALS = (*VOICES, "white", "ar1", *css.KINDS)
PATHS = tuple(sorted(file.stem for file in (ASSETS / "paths").glob("*.wav")))
AR1_POLE = 0.8
MAX_PATH_S = 30


def convolve(signal: Sound, path: Floats) -> Sound:
    """The first `len(signal)` samples of the convolution, by overlap-add."""
    size = max(1 << (4 * len(path)).bit_length(), 1 << 14)
    step, response = size - len(path), np.fft.rfft(path, size)
    out = blank(signal) if isinstance(signal, Tape) else np.zeros(len(signal), np.float32)
    for start in range(0, len(signal), step):
        block = np.fft.irfft(np.fft.rfft(signal[start : start + step], size) * response)
        out[start : start + size] += block[: len(signal) - start]
    return out


def signal(source: Source, rate: int, frames: int, dbfs: float, random: np.random.Generator) -> Floats:
    """So many frames at that level. Recordings loop; the bundled ones start at a random place."""
    return signal_like(np.zeros(frames, np.float32), source, rate, dbfs, random)


def signal_like(like: Sound, source: Source, rate: int, dbfs: float, random: np.random.Generator) -> Sound:
    """The same, as long as `like` and kept in the same way."""
    if isinstance(source, np.ndarray):
        samples = _looped(_given(source), like)
    elif source in ("white", "ar1"):
        samples = mapped(lambda piece: random.standard_normal(len(piece), np.float32), like)
        if source == "ar1":
            samples = convolve(samples, AR1_POLE ** np.arange(80, dtype=np.float32))
    elif source in css.KINDS:
        samples = _looped(css.composite_source(str(source), rate, random), like)
    elif source in VOICES:
        voice = _bundled(ASSETS / "speech" / VOICES[str(source)], rate)
        samples = _looped(np.roll(voice, -random.integers(len(voice))), like)
    else:
        samples = _looped(_load(_file(source, SIGNALS), rate, like), like)
    return scaled(samples, amplitude(dbfs) / (level(samples) or 1))


def _looped(period: AnySound, like: Sound) -> Sound:
    def samples_of(piece: slice) -> Floats:
        frames, start = piece.stop - piece.start, piece.start % len(period)
        head = period[start : start + frames]
        return np.concatenate([head, np.resize(period[: frames - len(head)], frames - len(head))])

    return made(like, samples_of)


def echo_path(source: Source, rate: int) -> Floats:
    """The impulse response, with an echo return loss of 0 dB."""
    if isinstance(source, np.ndarray):
        path = _given(source)
    elif source in PATHS:
        path = _bundled(ASSETS / "paths" / f"{source}.wav", rate)
    else:
        path = _load(_file(source, PATHS), rate, np.zeros(MAX_PATH_S * rate + 1, np.float32))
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


def _load(file: Path, rate: int, like: Sound) -> Sound:
    """No more than the length of `like`."""
    track = open_track(file).mono().at_rate(rate)
    cursor, frames = Cursor(track), min(track.frames, len(like))
    samples = made(like, lambda piece: cursor.read(piece.start, piece.stop - piece.start)[:, 0], frames)
    if not level(samples):
        raise EchoCancelError(f"{file} is silent")
    return samples


@cache
def _bundled(file: Path, rate: int) -> Floats:
    return open_track(file).at_rate(rate).read()[:, 0]
