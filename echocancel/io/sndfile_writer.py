"""Write with libsndfile: WAV, FLAC, AIFF, Ogg Vorbis and its other formats."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import soundfile

from ..dsp.track import BLOCK_FRAMES, Track
from ..errors import EchoCancelError
from .bext import set_bext
from .output import new_file
from .wav_tail import append_note

WAV_SAMPLES = (2**32 - 2**20) // 8  # as many as fit in 4 GiB in the widest sample type, with room for tags and a note
TAGS = "title", "copyright", "software", "artist", "comment", "date", "album", "license", "track", "genre"
MAX_TAG_BYTES = 2040  # outside FLAC and Ogg, libsndfile cannot read a longer one back


def write_audio(
    path: Path,
    track: Track,
    sample_type: str | None,
    *,
    replace: bool,
    tags: Mapping[str, str],
    bext: bytes = b"",
    note: Callable[[], str] | None = None,
) -> None:
    """Write in the format that the name's ending asks for, with `sample_type` or the nearest that it has."""
    settings = _settings(path, track, sample_type)
    with new_file(path, replace=replace) as stream:
        with writing(path, stream, "w", **settings) as file:
            _set_tags(file, tags)
            if bext:
                set_bext(file, bext)
            for block in track.blocks():
                file.write(block if file.subtype in ("FLOAT", "DOUBLE") else block.clip(-1, 1))
        if note:
            with open(stream.fileno(), "r+b", closefd=False) as fresh:  # `stream` does not know what libsndfile did
                append_note(fresh, note())


def check_audio(path: Path, track: Track, sample_type: str | None) -> None:
    try:
        soundfile.SoundFile(io.BytesIO(), "w", **_settings(path, track, sample_type)).close()
    except soundfile.LibsndfileError as error:
        raise EchoCancelError(
            f"cannot write {path}: its format cannot hold {track.channels} channels at {track.rate} Hz"
        ) from error


def _settings(path: Path, track: Track, sample_type: str | None) -> dict[str, Any]:
    kind = {"AIF": "AIFF", "OGA": "OGG", "BWF": "WAV"}.get(ending := path.suffix[1:].upper(), ending)
    if kind in ("RAW", "SD2") or kind not in soundfile.available_formats():  # those need a second file to be read
        raise EchoCancelError(f"cannot write {path}: end its name in a known format, such as .wav, .flac or .mp4")
    if kind == "WAV" and track.frames * track.channels > WAV_SAMPLES:
        kind = "RF64"
    wanted = [sample_type, "PCM_24"] if sample_type in ("PCM_32", "FLOAT", "DOUBLE") else [sample_type]
    return {
        "samplerate": track.rate,
        "channels": track.channels,
        "format": kind,
        "subtype": next((name for name in wanted if name and soundfile.check_format(kind, name)), None),
        "compression_level": 0 if kind == "OGG" else None,  # Vorbis takes no bit rate here, so it gets its best
    }


def _set_tags(file: soundfile.SoundFile, tags: Mapping[str, str]) -> None:
    limit = None if file.format in ("FLAC", "OGG") else MAX_TAG_BYTES
    for name, text in tags.items():
        if name.lower() in TAGS:
            with suppress(soundfile.LibsndfileError):  # not every format has tags
                fitted = text.encode(errors="replace")[:limit].decode(errors="ignore")
                setattr(file, name.lower().replace("track", "tracknumber"), fitted)


@contextmanager
def writing(path: Path, stream: BinaryIO, *settings: Any, **more: Any) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(os.dup(stream.fileno()), *settings, **more) as file:
            yield file
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        size = os.lseek(stream.fileno(), 0, os.SEEK_END)
        try:
            os.write(stream.fileno(), bytes(BLOCK_FRAMES))  # libsndfile hides a full disk; this names it
        finally:
            os.ftruncate(stream.fileno(), size)
        raise EchoCancelError(f"cannot write {path}: {getattr(error, 'error_string', 'the disk is full')}") from error
