"""Read with libsndfile, and tell when it would not read the whole file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import soundfile

from ..dsp.track import BLOCK_FRAMES, Track
from ..errors import EchoCancelError
from ..samples import Floats
from .bext import bext_of
from .stored import PCM_CODECS, StoredAudio, cut_short, input_file
from .wav_tail import CHUNK_HEADER_BYTES, audio_follows, note_at, riff_end

WAV_FORMS = "WAV", "WAVEX", "RF64"
PLACEHOLDER_SPREAD_BYTES = 2**24  # programs that write to a pipe give a size this close to 2 or 4 GiB, or beyond all
# libsndfile reads what there is of a file that was cut short, and says so only in its log.
WRONG_SIZE = re.compile(
    r"^ *(?:RIF[FX]|riff|Riff size|FORM|data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
NO_OGG_END, MORE_OGG_STREAMS = "lacks an end-of-stream bit", "Junk after the last page"
OLD_NOTE = '{"echocancel '  # `batch` in version 0.2 kept its note in the comment tag


class Declined(NamedTuple):
    """libsndfile would not read the file whole."""

    unfinished_wav: bool = False
    bext: bytes = b""


def read_audio(path: Path) -> StoredAudio | Declined:
    with input_file(path) as stream, suppress(soundfile.LibsndfileError), _sound_file(stream) as file:
        if file.subtype.startswith("MPEG") or not _decodes_whole(file):
            return Declined()
        if file.format in WAV_FORMS and audio_follows(stream, _audio_end(stream, file)):
            return Declined(unfinished_wav=True, bext=bext_of(file))
        track = Track(lambda: _read_blocks(path, track.frames), file.samplerate, file.frames, file.channels)
        sample_type = re.sub(r"ALAC_20", "PCM_24", file.subtype).replace("ALAC", "PCM")
        audio = StoredAudio(
            path,
            track,
            codec="flac" if file.format == "FLAC" else file.subtype.lower().partition("_")[0],
            sample_type=sample_type if sample_type in PCM_CODECS else None,
            bit_rate=8 * path.stat().st_size * track.rate / max(track.frames, 1),
            tags={
                name.replace("tracknumber", "track"): text
                for name, text in file.copy_metadata().items()
                if not text.startswith(OLD_NOTE)
            },
            bext=bext_of(file),
        )
        return replace(audio, warnings=(cut_short(path, track),)) if _is_cut_short(file) else audio
    return Declined()


def read_note(path: Path) -> str:
    with suppress(EchoCancelError), reading(path) as (stream, file):
        return note_at(stream, _audio_end(stream, file)) if file.format in WAV_FORMS else ""
    return ""


@contextmanager
def reading(path: Path) -> Iterator[tuple[BinaryIO, soundfile.SoundFile]]:
    try:
        with input_file(path) as stream, _sound_file(stream) as file:
            yield stream, file
    except soundfile.LibsndfileError as error:
        raise EchoCancelError(f"cannot read {path}: it is damaged or not audio ({error.error_string})") from error


def _sound_file(stream: BinaryIO) -> soundfile.SoundFile:
    # It gets a descriptor of its own, because it closes the one of a file that it refuses.
    return soundfile.SoundFile(os.dup(stream.fileno()))


def _read_blocks(path: Path, frames: int) -> Iterator[Floats]:
    with reading(path) as (_, file):
        yield from _blocks(file, frames)


def _blocks(file: soundfile.SoundFile, frames: int) -> Iterator[Floats]:
    block_frames = BLOCK_FRAMES // (1 + file.channels // 64)
    while len(block := file.read(min(block_frames, frames), "float32", always_2d=True)):
        frames -= len(block)
        yield block


def _decodes_whole(file: soundfile.SoundFile) -> bool:
    """Only FLAC and Ogg can hold other than their headers say, and only decoding them shows it."""
    if file.format not in ("FLAC", "OGG"):
        return True
    if MORE_OGG_STREAMS in file.extra_info and NO_OGG_END not in file.extra_info:
        return False
    return bool(sum(map(len, _blocks(file, file.frames))) == file.frames) and "reports a hole" not in file.extra_info


def _audio_end(stream: BinaryIO, file: soundfile.SoundFile) -> int:
    """The byte at which a WAV file's audio ends, by its header."""
    if file.subtype not in PCM_CODECS:  # a block codec reads ahead, so its position tells nothing
        return riff_end(stream)
    file.seek(0, os.SEEK_END)
    return stream.tell()


def _is_cut_short(file: soundfile.SoundFile) -> bool:
    log = file.extra_info
    if file.format in WAV_FORMS and re.search(r"^data : \d+$", log, re.MULTILINE):
        return False  # the audio is all there, whatever the other sizes say
    return NO_OGG_END in log or any(
        int(said) > int(found) + CHUNK_HEADER_BYTES and not _is_placeholder(int(said))
        for said, found in WRONG_SIZE.findall(log)
    )


def _is_placeholder(size: int) -> bool:
    return size > 2**62 or any(abs(size - limit) <= PLACEHOLDER_SPREAD_BYTES for limit in (2**31, 2**32))
