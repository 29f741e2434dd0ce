"""The note in a WAV output, which says what it was made from and what was found.

It appears in the same instant as the audio, so a run that is stopped at any point can be taken up again.
"""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from ..errors import EchoCancelError
from ..io.recording import note_of

MARK = "echocancel "


def fingerprint(mic: Path, far: Path, settings: object) -> str:
    """It changes with the inputs' bytes, the settings and the version."""
    digests = {}
    for path in {mic, far}:
        with path.open("rb") as file:
            digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    parts = version("echocancel"), json.dumps(settings, sort_keys=True), digests[mic], digests[far]
    return MARK + hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]


def can_hold_note(path: Path) -> bool:
    return path.suffix.lower() == ".wav"


def has_note(path: Path) -> bool:
    try:
        return can_hold_note(path) and note_of(path).startswith('{"' + MARK)
    except EchoCancelError:
        return False
