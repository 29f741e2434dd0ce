"""Read and write audio files. Every failure becomes one line that names the file."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from ..errors import EchoCancelError
from ..limits import check_channels, check_rate
from ..samples import Floats, without_faults
from ..track import BLOCK_FRAMES, Track
from .output import new_file

UNKNOWN_BYTES = 0x7FFF0000  # programs that write to a pipe put at least this in the header
WAV_SAMPLES = 2**32 // 8 - 2**10  # as many as fit in 4 GiB, in the widest sample type


@contextmanager
def _reading(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        if path.exists() and not path.is_file():
            raise EchoCancelError(f"cannot read {path}: it is not a regular file")
        with path.open("rb") as stream, soundfile.SoundFile(stream.fileno(), closefd=False) as file:
            yield file
    except OSError as error:
        raise EchoCancelError(f"cannot read {path}: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        cause = f"it is damaged or not audio ({error.error_string})" if path.stat().st_size else "it is empty"
        raise EchoCancelError(f"cannot read {path}: {cause}") from error


def open_track(path: Path, channels: Sequence[int] = ()) -> Track:
    """The file's audio, or only the given channels of it, counted from 1."""
    with _reading(path) as file:
        # libsndfile reads what there is of a file that was cut short, and says so only in its log.
        short = re.search(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
        if short and int(short[2]) + 1 < int(short[1]) < UNKNOWN_BYTES:
            raise EchoCancelError(f"{path} is cut short: it holds {short[2]} of its {short[1]} bytes of audio")
        if not file.frames:
            raise EchoCancelError(f"{path} holds no audio")
        for channel in channels:
            if not 1 <= channel <= file.channels:
                raise EchoCancelError(f"{path} has no channel {channel}: it has {file.channels}, counted from 1")
        chosen = [channel - 1 for channel in channels] or list(range(file.channels))
        check_channels(len(chosen), str(path))
        rate, frames = check_rate(file.samplerate, f"the sample rate of {path}"), file.frames
        block_frames = BLOCK_FRAMES // (1 + file.channels // 64)

    def blocks() -> Iterator[Floats]:
        with _reading(path) as file:
            while len(block := file.read(block_frames, "float32", always_2d=True)):
                yield without_faults(block[:, chosen])

    return Track(blocks, rate, frames, len(chosen))


def sample_type(path: Path) -> str:
    with _reading(path) as file:
        return str(file.subtype)


def comment_of(path: Path) -> str:
    with _reading(path) as file:
        return str(file.comment)


def write_track(
    path: Path, track: Track, subtype: str = "FLOAT", *, replace: bool = False, comment: Callable[[], str] | None = None
) -> None:
    """Write in the format that the name's ending asks for, with `subtype` or the nearest that it has.

    A WAV file can have a `comment`, which is asked for when the audio has been written.
    """
    kind = {"AIF": "AIFF", "OPUS": "OGG"}.get(path.suffix[1:].upper(), path.suffix[1:].upper())
    if kind == "RAW" or kind not in soundfile.available_formats():
        raise EchoCancelError(f"cannot write {path}: end its name in an audio format, such as .wav or .flac")
    if kind == "WAV" and track.frames * track.channels > WAV_SAMPLES:
        kind = "RF64"
    # Block codecs such as ADPCM would pad the length and lose quality a second time, so they are not kept.
    wanted = [subtype] if re.fullmatch(r"PCM_.*|FLOAT|DOUBLE|[UA]LAW", subtype) else []
    wanted += ["PCM_24"] * (subtype in ("PCM_32", "FLOAT", "DOUBLE")) + ["OPUS"] * (path.suffix.lower() == ".opus")
    chosen = next((name for name in wanted if soundfile.check_format(kind, name)), None)
    with (
        new_file(path, replace=replace) as stream,
        _writing(path, stream, "w", track.rate, track.channels, chosen, format=kind) as file,
    ):
        for block in track.blocks():
            file.write(block if file.subtype in ("FLOAT", "DOUBLE") else block.clip(-1, 1))
        if comment:
            file.comment = comment()


def start_audio(path: Path, rate: int, channels: int) -> None:
    """An empty file for `append_audio`. It is RF64, the form of WAV that can pass 4 GiB."""
    with new_file(path, replace=False) as stream, _writing(path, stream, "w", rate, channels, "FLOAT", format="RF64"):
        pass


def append_audio(path: Path, block: Floats) -> None:
    """Only closing a file brings its header up to date, so it is opened anew each time."""
    try:
        with path.open("r+b") as stream, _writing(path, stream, "r+") as file:
            file.seek(0, os.SEEK_END)
            file.write(block)
    except OSError as error:
        raise EchoCancelError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def _writing(path: Path, stream: BinaryIO, *settings: Any, **more: Any) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(stream.fileno(), *settings, **more, closefd=False) as file:
            yield file
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        size = os.lseek(stream.fileno(), 0, os.SEEK_END)
        try:
            os.write(stream.fileno(), bytes(BLOCK_FRAMES))  # libsndfile hides a full disk; this names it
        finally:
            os.ftruncate(stream.fileno(), size)
        raise EchoCancelError(f"cannot write {path}: {getattr(error, 'error_string', 'the disk is full')}") from error
