"""What `echocancel measure` is given: sessions, and all that `process` and `batch` take."""

import os
from pathlib import Path
from typing import NamedTuple

from ..batch.folders import search_folder
from ..batch.lists import read_list
from ..dsp.track import Track
from ..errors import EchoCancelError
from ..io.recording import Source, open_pair
from ..io.session import SIGNALS, open_session
from .process import split_pair
from .terminal import tell


class Choices(NamedTuple):
    mic_channels: tuple[int, ...]
    far_channels: tuple[int, ...]
    mic_track: int | None
    far_track: int | None

    @property
    def one_holds_both(self) -> bool:
        return bool((self.mic_channels and self.far_channels) or (self.mic_track and self.far_track))


class Subject(NamedTuple):
    name: str
    tracks: dict[str, Track]
    files: list[Path]  # which no output may replace
    is_session: bool = False


def subject_of(mic: Path, far: Path | None, choices: Choices, name: Path | None = None) -> Subject:
    pair = (
        Source(mic, choices.mic_channels, choices.mic_track),
        Source(far or mic, choices.far_channels, choices.far_track),
    )
    mic_track, far_track, warnings = open_pair(*(pair if far else split_pair(*pair, both=False)))
    for warning in warnings:
        tell(f"warning: {warning}")
    return Subject(str(name or mic), {"mic": mic_track, "far": far_track}, [mic, far or mic])


def find_subjects(path: Path, choices: Choices) -> list[Subject]:
    """A folder with a session's three signals is taken for one, so that its output is never passed over."""
    if (path / "session.json").exists() or all((path / f"{name}.wav").exists() for name in SIGNALS):
        if any(choices):
            raise EchoCancelError("a session has no channels or tracks to choose")
        return [Subject(str(path), open_session(path).tracks, [*path.glob("*.wav"), path / "session.json"], True)]
    try:
        if path.is_dir():
            recordings, unused = search_folder(path, Path(os.devnull), one_holds_both=choices.one_holds_both)
        else:
            recordings, unused = read_list(path, one_holds_both=choices.one_holds_both), []
    except OSError as error:
        raise EchoCancelError(f"cannot read {error.filename}: {error.strerror}") from error
    if fault := next((one.fault for one in recordings if one.fault), not recordings and f"{path} has no recording"):
        raise EchoCancelError(fault)
    for file in unused:
        tell(f"warning: {file} was not used")
    subjects = []
    for (mic,), (far,), stem in ((one.mics, one.fars, one.stem) for one in recordings):
        if (mic.parent / "session.json").exists() and mic.name == "mic.wav" and path.is_dir():
            subjects += find_subjects(mic.parent, choices)
        else:
            subject = subject_of(mic, None if far == mic else far, choices, stem)
            subjects.append(subject._replace(files=[*subject.files, path]))
    return subjects
