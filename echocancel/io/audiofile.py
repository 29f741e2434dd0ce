"""Read and write plain audio files. Every failure becomes one line that names the file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from ..dsp.track import Track
from ..errors import EchoCancelError
from ..samples import Floats
from .decoders import open_stored
from .output import new_file
from .sndfile_writer import write_audio, writing


def open_track(path: Path, channels: Sequence[int] = ()) -> Track:
    """The file's audio, or only the given channels of it, counted from 1. Warnings go to the log."""
    audio = open_stored(path, None, None)
    track = audio.select(channels)
    for warning in audio.warnings:
        logging.getLogger("echocancel").warning(warning)
    return track


def write_track(path: Path, track: Track, subtype: str = "FLOAT", *, replace: bool = False) -> None:
    """Write in the format of libsndfile's that the name's ending asks for, with `subtype` or the nearest to it."""
    write_audio(path, track, subtype, replace=replace, tags={})


def start_audio(path: Path, rate: int, channels: int) -> None:
    """An empty file for `append_audio`. It is RF64, the form of WAV that can pass 4 GiB."""
    with new_file(path, replace=False) as stream, writing(path, stream, "w", rate, channels, "FLOAT", format="RF64"):
        pass


def append_audio(path: Path, block: Floats) -> None:
    """Only closing a file brings its header up to date, so it is opened anew each time."""
    try:
        with path.open("r+b") as stream, writing(path, stream, "r+") as file:
            file.seek(0, os.SEEK_END)
            file.write(block)
    except OSError as error:
        raise EchoCancelError(f"cannot write {path}: {error.strerror}") from error
