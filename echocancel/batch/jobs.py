"""Plan a run: a job for each recording, with an output that harms no input and no other output."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import EchoCancelError
from .folders import OUTPUT_ENDING, search_folder
from .lists import read_list
from .names import folded, is_audio, strict_label
from .pairing import Recording


class Choices(NamedTuple):
    """Which part of each file to use, counted from 1."""

    mic_channels: tuple[int, ...] = ()
    far_channels: tuple[int, ...] = ()
    mic_track: int | None = None
    far_track: int | None = None

    @property
    def can_split_one_file(self) -> bool:
        """Not if they pick the same audio twice: a mic that is cleaned of itself loses the voice."""
        mic, far = set(self.mic_channels), set(self.far_channels)
        tracks_differ = self.mic_track and self.far_track and self.mic_track != self.far_track
        return bool(tracks_differ or (mic and far and mic.isdisjoint(far)))


class Job(NamedTuple):
    name: str
    mic: Path
    far: Path  # the mic's own file, if that holds both
    out: Path
    choices: Choices
    fault: str = ""  # why it cannot be done


class Plan(NamedTuple):
    jobs: list[Job]
    unused: list[Path]  # audio files that are part of no job


def plan_run(source: Path, output: Path, choices: Choices) -> Plan:
    """Outputs lie in `output` as the mics lie below `source`, or below their common folder if that is a list."""
    source, one_holds_both = Path(os.path.abspath(source)), choices.can_split_one_file
    output = Path(os.path.realpath(output))
    try:
        if source.is_dir():
            recordings, unused = search_folder(source, output, one_holds_both=one_holds_both)
            names = _names_in_folder(recordings, source)
        else:
            recordings, unused = read_list(source, one_holds_both=one_holds_both), []
            names = _names_in_list(recordings)
    except OSError as error:
        raise EchoCancelError(f"cannot read {error.filename}: {error.strerror}") from error
    jobs = [_job(recording, name, output, choices) for recording, name in zip(recordings, names, strict=True)]
    place_of = _place_finder()
    written = {place_of(job.out) for job in jobs if not job.fault} if unused else set()
    return Plan(_without_clashes(jobs, recordings, place_of), [f for f in unused if place_of(f) not in written])


def _names_in_folder(recordings: Sequence[Recording], root: Path) -> list[str]:
    """A folder with a `mic.wav` of its own is a session, and all the names start with the session's."""
    own_mics = (mic for recording in recordings if recording.stem == root for mic in recording.mics)
    base = root.parent if any(strict_label(mic.name) for mic in own_mics) else root
    return [root.name if each.stem == root else str(each.stem.relative_to(base)) for each in recordings]


def _names_in_list(recordings: Sequence[Recording]) -> list[str]:
    try:
        base = Path(os.path.commonpath({recording.stem.parent for recording in recordings}))
    except ValueError:  # there are none, or they are on several drives
        return [str(each.stem.relative_to(each.stem.anchor)) for each in recordings]
    return [str(each.stem.relative_to(base)) for each in recordings]


def _job(recording: Recording, name: str, output: Path, choices: Choices) -> Job:
    out, fault = output / (name + OUTPUT_ENDING), recording.fault
    if given := recording.out:
        name, out = given, Path(os.path.abspath(output / (given if is_audio(given) else f"{given}.wav")))
        if os.path.basename(given) in ("", os.curdir, os.pardir):
            fault = f"its out, {given}, is a folder; give the name of a file"
        elif not Path(os.path.realpath(out.parent)).is_relative_to(output):
            fault = f"its out, {given}, is not inside the output folder {output}"
    return Job(name, recording.files[0], recording.files[-1], out, choices, fault)


def _without_clashes(jobs: list[Job], recordings: list[Recording], place_of: Callable[[Path], str]) -> list[Job]:
    inputs = [file for recording in recordings for file in recording.files]
    # By place, for an input that only this run would make; by identity, for one behind a link.
    input_places, input_identities = set(map(place_of, inputs)), set(map(_identity, inputs)) - {None}
    claims = [(place_of(job.out), recording.is_strict) for job, recording in zip(jobs, recordings, strict=True)]
    claimants = Counter(claim for job, claim in zip(jobs, claims, strict=True) if not job.fault)

    def clash(job: Job, place: str, is_strict: bool) -> str:
        if place in input_places or _identity(job.out) in input_identities:
            return f"cannot write {job.out}: it is one of the inputs"
        if claimants[place, True] + (0 if is_strict else claimants[place, False]) > 1:
            files = job.mic if job.mic == job.far else f"{job.mic} (with {job.far.name})"
            return f"{files} and another recording would both be written to {job.out}"
        return ""

    return [job._replace(fault=job.fault or clash(job, *claim)) for job, claim in zip(jobs, claims, strict=True)]


def _place_finder() -> Callable[[Path], str]:
    """A function that gives one text for all paths to one place. It looks at each folder once."""
    real_folder = cache(os.path.realpath)

    def place_of(path: Path) -> str:
        folder, name = os.path.split(path)
        return folded(os.path.join(real_folder(folder), name))

    return place_of


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None  # some file systems number no files
