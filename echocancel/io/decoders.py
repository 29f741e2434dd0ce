"""Choose the decoder. The rule: libsndfile reads the files that it reads whole, and PyAV reads all others."""

from dataclasses import replace
from functools import lru_cache
from os import fstat
from pathlib import Path

from ..errors import EchoCancelError
from . import sndfile_reader
from .sndfile_reader import Declined
from .stored import StoredAudio, input_file


def open_stored(path: Path, track: int | None, option: str | None) -> StoredAudio:
    """The file's audio track of that number, counted from 1. `option` is how the user can choose one."""
    with input_file(path) as stream:
        status = fstat(stream.fileno())
    return _open_version(path, track, option, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=8)  # opening may decode the whole file, and checking and writing the output need it again
def _open_version(path: Path, track: int | None, option: str | None, _version: tuple[int, ...]) -> StoredAudio:
    # libsndfile reads no MP3 whole for certain, and even opening one makes it print.
    audio = Declined() if path.suffix.lower() == ".mp3" else sndfile_reader.read_audio(path)
    if isinstance(audio, StoredAudio):
        if track not in (None, 1):
            raise EchoCancelError(f"{path} has no audio track {track}: it has 1, counted from 1")
        return audio

    from . import av_reader

    tracks = av_reader.list_tracks(path)
    listing = "; ".join(f"{number} ({words})" for number, words in enumerate(tracks, 1))
    if not tracks:
        raise EchoCancelError(f"{path} holds no audio")
    if track is None and len(tracks) > 1:
        advice = f"choose one with {option}" if option else "give a file with only one"
        raise EchoCancelError(f"{path} has {len(tracks)} audio tracks: {listing}; {advice}")
    if track is not None and not 1 <= track <= len(tracks):
        raise EchoCancelError(f"{path} has no audio track {track}: it has {listing}")
    return replace(av_reader.read_audio(path, track or 1, unfinished_wav=audio.unfinished_wav), bext=audio.bext)
