"""Open the two signals of a recording, and write the cleaned one so that it takes after its source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..dsp.track import BLOCK_FRAMES, Cursor, Track
from ..errors import EchoCancelError
from ..samples import Floats
from .containers import CONTAINERS
from .decoders import open_stored
from .sndfile_reader import read_note
from .sndfile_writer import check_audio, write_audio
from .stored import StoredAudio

TRACK_OPTIONS = "--mic-track", "--far-track"


@dataclass(frozen=True)
class Source:
    path: Path
    channels: tuple[int, ...] = ()  # counted from 1; empty is all
    track: int | None = None  # counted from 1

    def __str__(self) -> str:
        track = [f"track {self.track}"] * bool(self.track)
        return ", ".join([self.path.name, *track, *(f"channel {channel}" for channel in self.channels)])


class Pair(NamedTuple):
    mic: Track
    far: Track  # on the mic's timeline if both are in one container; otherwise as it is
    warnings: tuple[str, ...]  # one line each, naming the file


def open_source(source: Source, option: str = "--track") -> tuple[Track, tuple[str, ...]]:
    """The audio on its own timeline, and warnings. `option` is how the user can choose a track."""
    audio = open_stored(source.path, source.track, option)
    return audio.select(source.channels), audio.warnings


def open_pair(mic: Source, far: Source) -> Pair:
    mic_audio, far_audio = _stored([mic, far])
    mic_track, far_track = mic_audio.select(mic.channels), far_audio.select(far.channels)
    if mic.path.samefile(far.path):
        far_track = _delayed(far_track, far_audio.start_s - mic_audio.start_s)
    return Pair(mic_track, far_track, tuple(dict.fromkeys(mic_audio.warnings + far_audio.warnings)))


def check_format(path: Path, sources: Sequence[Source]) -> None:
    """Refuse an output that `write_cleaned` could not make from these sources: the mic, and perhaps the far end."""
    uncleaned = [
        (source, audio.select(source.channels)) for source, audio in zip(sources, _stored(sources), strict=True)
    ]
    _check(path, _output_tracks(path, uncleaned))


def write_cleaned(
    path: Path, cleaned: Sequence[tuple[Source, Track]], *, replace: bool, note: Callable[[], str] | None = None
) -> None:
    """Write one or two sources' cleaned audio, each given on its own timeline. The output takes after the first.

    A WAV file can have a `note`, which is asked for when the audio has been written.
    """
    if note and path.suffix.lower() != ".wav":
        raise EchoCancelError(f"cannot write {path}: its name must end in .wav")
    tracks = _output_tracks(path, cleaned)
    _check(path, tracks)
    if container := CONTAINERS.get(path.suffix.lower()):
        from .av_writer import write_container

        write_container(path, container, tracks, replace=replace)
    else:
        ((audio, track),) = tracks
        write_audio(path, track, audio.sample_type, replace=replace, tags=audio.tags, bext=audio.bext, note=note)


def note_of(path: Path) -> str:
    """The note that `write_cleaned` left in the file. Empty if there is none, or no such file."""
    return read_note(path)


def _stored(sources: Sequence[Source]) -> list[StoredAudio]:
    return [
        open_stored(source.path, source.track, option) for source, option in zip(sources, TRACK_OPTIONS, strict=False)
    ]


def _check(path: Path, tracks: Sequence[tuple[StoredAudio, Track]]) -> None:
    if container := CONTAINERS.get(path.suffix.lower()):
        from .av_writer import check_container

        check_container(path, container, tracks)
    else:
        ((audio, track),) = tracks
        check_audio(path, track, audio.sample_type)


def _output_tracks(path: Path, cleaned: Sequence[tuple[Source, Track]]) -> list[tuple[StoredAudio, Track]]:
    """The output's cleaned tracks, each with the one that it takes after."""
    sources, tracks = zip(*cleaned, strict=True)
    stored = _stored(sources)
    first, last = stored[0], stored[-1]
    if len(cleaned) == 1:
        return [(first, tracks[0])]
    if not first.path.samefile(last.path):
        return [(first, _side_by_side(tracks))]
    if first.stream_index == last.stream_index:
        numbers = [number for source in sources for number in source.channels or range(1, first.track.channels + 1)]
        return [(first, _side_by_side(tracks, np.argsort(numbers, kind="stable").tolist()))]
    if (container := CONTAINERS.get(path.suffix.lower())) and "audio" in container.holds:
        return list(zip(stored, tracks, strict=True))
    start_s = min(first.start_s, last.start_s)
    return [(first, _side_by_side([_delayed(t, a.start_s - start_s) for a, t in zip(stored, tracks, strict=True)]))]


def _side_by_side(tracks: Sequence[Track], order: list[int] | slice = slice(None)) -> Track:
    """The channels of all, at the first one's rate, and as long as the longest."""
    alike = [track.at_rate(tracks[0].rate) for track in tracks]
    frames = max(track.frames for track in alike)

    def blocks() -> Iterator[Floats]:
        for parts in zip(*(_stretch(track, 0, frames) for track in alike), strict=True):
            yield np.hstack(parts)[:, order]

    return Track(blocks, tracks[0].rate, frames, sum(track.channels for track in tracks))


def _delayed(track: Track, delay_s: float) -> Track:
    """With silence in front, or without its beginning if the delay is negative."""
    delay = round(delay_s * track.rate)
    frames = max(track.frames + delay, 1)
    return Track(lambda: _stretch(track, -delay, frames), track.rate, frames, track.channels) if delay else track


def _stretch(track: Track, start: int, frames: int) -> Iterator[Floats]:
    cursor = Cursor(track)
    for done in range(0, frames, BLOCK_FRAMES):
        yield cursor.read(start + done, min(BLOCK_FRAMES, frames - done))
