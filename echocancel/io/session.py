"""Session folders: a call's signals, with `session.json` to say what they are. docs/sessions.md has the format."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..dsp.track import Track
from ..errors import EchoCancelError
from .audiofile import open_track, write_track
from .output import new_folder

FORMAT_VERSION = 1
SIGNALS = "mic", "far", "out"
TRUE_PARTS = "echo", "near", "noise", "path"
MAX_JSON_BYTES = 2**20


@dataclass(frozen=True)
class Session:
    tracks: dict[str, Track]  # SIGNALS, and TRUE_PARTS if it was simulated
    settings: dict[str, Any]  # the canceller's
    scene: dict[str, Any] | None  # the simulator's


def write_session(
    folder: Path, tracks: Mapping[str, Track], rate: int, settings: Mapping[str, Any], scene: Mapping[str, Any] | None
) -> None:
    with new_folder(folder) as draft:
        for name, track in tracks.items():
            write_track(draft / f"{name}.wav", track)
        describe_session(draft, rate, settings, scene)


def describe_session(folder: Path, rate: int, settings: Mapping[str, Any], scene: Mapping[str, Any] | None) -> None:
    description = {"format_version": FORMAT_VERSION, "rate": rate, "settings": settings, "scene": scene}
    (folder / "session.json").write_text(json.dumps(description, indent=2, default=_describe) + "\n", encoding="utf-8")


def _describe(setting: object) -> str:
    return f"{len(setting)} samples" if isinstance(setting, np.ndarray) else str(setting)


def open_session(folder: Path) -> Session:
    description = _read_description(folder / "session.json")
    names = SIGNALS + TRUE_PARTS * (description.get("scene") is not None)
    tracks = {name: open_track(folder / f"{name}.wav") for name in names}
    return Session(tracks, description.get("settings") or {}, description.get("scene"))


def _read_description(file: Path) -> dict[str, Any]:
    try:
        if file.exists() and not file.is_file():  # a pipe would be waited for, and a device might never end
            raise ValueError("it is not a regular file")
        if file.stat().st_size > MAX_JSON_BYTES:
            raise ValueError("it is far too large")
        description = json.loads(file.read_bytes())
    except OSError as error:
        raise EchoCancelError(f"{file.parent} is not a session: cannot read {file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise EchoCancelError(f"{file} is damaged: {error}") from error
    version = description.get("format_version") if isinstance(description, dict) else None
    if type(version) is not int or version < 1:
        raise EchoCancelError(f"{file} is damaged: it has no valid format_version")
    if version > FORMAT_VERSION:
        raise EchoCancelError(
            f"{file} has format version {version}, and this echocancel reads up to {FORMAT_VERSION}: upgrade it"
        )
    for key in "settings", "scene":
        if not isinstance(description.get(key), dict | None):
            raise EchoCancelError(f"{file} is damaged: {key} must be an object or null")
    return dict(description)
