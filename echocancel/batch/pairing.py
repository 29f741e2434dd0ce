"""Sort the audio files of one folder into recordings, by their names alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import NamedTuple

from .names import Label, loose_label, strict_label, words_of


class Recording(NamedTuple):
    """It can be cleaned if it has one mic and one far end."""

    stem: Path  # `calls/a` for each of `calls/a_mic.wav`, `calls/a/mic.wav` and `calls/mic-a.wav`
    mics: list[Path]
    fars: list[Path]
    is_strict: bool = False  # such a pair has the first claim to its output's name
    out: str = ""  # as the user gave it

    @property
    def files(self) -> list[Path]:
        return self.mics + self.fars

    @property
    def fault(self) -> str:
        if not self.fars:
            return f"{_listed(self.mics)} no far end"
        if not self.mics:
            return f"{_listed(self.fars)} no mic"
        if len(self.mics) > 1:
            return f"{_listed(self.fars)} more than one mic: {_choice_of(self.mics)}"
        if len(self.fars) > 1:
            return f"{_listed(self.mics)} more than one far end: {_choice_of(self.fars)}"
        return ""


def stem_of(mic: Path) -> Path:
    """For a mic that was not found by its name: only a last `_mic` is left out."""
    return mic.parent / re.sub(r"(?i)(^|_)mic$", "", mic.stem)


def pair_up(files: Iterable[Path], *, one_holds_both: bool = False) -> tuple[list[Recording], list[Path]]:
    """The recordings, and the files that belong to none.

    Strict names pair first, so that a `near.wav` or an `a_ref.m4a` beside them casts no doubt on them.
    """
    left = dict.fromkeys(files)  # a set that keeps its order
    recordings: list[Recording] = []

    def take(groups: Iterable[Recording]) -> None:
        for group in groups:
            recordings.append(group)
            for file in group.files:
                del left[file]

    strict = {title: group for title, group in _groups(left, strict_label, str).items() if group.mics and group.fars}
    take(group._replace(is_strict=True) for group in strict.values())
    loose = _groups(left, loose_label, words_of)
    take(group for group in loose.values() if group.mics and group.fars)
    if one_holds_both:
        return recordings + [Recording(stem_of(file), [file], [file]) for file in left], []
    paired = {words_of(str(title)) for title in strict}
    take(group for words, group in loose.items() if not (group.mics and group.fars) and words not in paired)
    return recordings, list(left)


def _groups(
    files: Iterable[Path], label_of: Callable[[str], Label | None], key_of: Callable[[str], Hashable]
) -> dict[Hashable, Recording]:
    members: dict[Hashable, list[tuple[Label, Path]]] = defaultdict(list)
    for file in files:
        if label := label_of(file.name):
            members[key_of(label.title)].append((label, file))
    return {key: _recording(labelled) for key, labelled in members.items()}


def _recording(labelled: list[tuple[Label, Path]]) -> Recording:
    mics, fars = ([file for label, file in labelled if label.role == role] for role in ("mic", "far"))
    label, file = min(labelled, key=lambda member: member[0].role != "mic")  # the mic's spelling names it
    return Recording(file.parent / label.title, mics, fars)


def _listed(files: list[Path]) -> str:
    return " and ".join(map(str, files)) + (" has" if len(files) == 1 else " have")


def _choice_of(files: list[Path]) -> str:
    return ", ".join(file.name for file in files) + "; rename some, or pair them in a CSV list"
