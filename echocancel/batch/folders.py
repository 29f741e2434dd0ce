"""Find the recordings in a folder, to any depth."""

import os
from pathlib import Path

from ..io.session import SIGNALS, TRUE_PARTS
from .names import is_audio
from .notes import has_note
from .pairing import Recording, pair_up

OUTPUT_ENDING = "_out.wav"
OTHER_SESSION_PARTS = {f"{part}.wav" for part in SIGNALS + TRUE_PARTS} - {"mic.wav", "far.wav"}


def search_folder(root: Path, output: Path, *, one_holds_both: bool) -> tuple[list[Recording], list[Path]]:
    """The recordings, and the audio files that are neither in one, nor a session's, nor earlier outputs."""

    def refuse(error: OSError) -> None:
        raise error

    recordings, unused, real_output = [], [], os.path.realpath(output)
    for folder, inner, names in os.walk(root, onerror=refuse):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        skipped = OTHER_SESSION_PARTS if "session.json" in names else ()
        here = Path(folder)
        files = [here / name for name in sorted(names) if is_audio(name) and name[0] != "." and name not in skipped]
        holds_outputs = Path(os.path.realpath(folder)).is_relative_to(real_output)
        if holds_outputs:  # the name comes first, as opening every input would be slow
            files = [file for file in files if not (file.name.endswith(OUTPUT_ENDING) and has_note(file))]
        found, left = pair_up(files, one_holds_both=one_holds_both)
        recordings += sorted(found, key=lambda recording: recording.files[0].name)
        unused += [file for file in left if not (holds_outputs and has_note(file))]
    return recordings, unused
