"""The work on one recording."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import EchoCancelError
from ..io.output import make_folder
from ..io.recording import Source, check_format, note_of, open_pair, write_cleaned
from .jobs import Job
from .notes import can_hold_note, fingerprint
from .workers import check_still_wanted

if TYPE_CHECKING:
    from ..offline.files import FileCleaning


class Result(NamedTuple):
    status: str  # cleaned, kept from an earlier run, or failed
    notes: Sequence[str] = ()  # the error, or any warnings
    events: Sequence[str] = ()
    figures: Sequence[float | None] = ()  # length, delay, drift, echo removed, time not cleaned, realignments


def clean(job: Job, options: Mapping[str, Any], replace: bool) -> Result:
    from ..offline.files import FileCleaning

    check_still_wanted()
    choices = job.choices
    mic, far = (
        Source(job.mic, choices.mic_channels, choices.mic_track),
        Source(job.far, choices.far_channels, choices.far_track),
    )
    open_pair(mic, far)  # refuses what is not a regular audio file, before it is read for its hash
    source = fingerprint(job.mic, job.far, [options, choices])
    with suppress(ValueError, KeyError, TypeError):
        return Result("kept", *json.loads(note_of(job.out))[source])
    if job.out.exists() and not replace:
        raise EchoCancelError(f"{job.out} {_why_not_kept(job.out)}; pass --force to replace it")
    check_format(job.out, [mic])
    cleaning = FileCleaning(mic, far, lambda _: check_still_wanted(), **options)
    result = cache(partial(_result, cleaning))

    def note() -> str:
        return json.dumps({source: result()[1:]})

    make_folder(job.out.parent)
    write_cleaned(job.out, [(mic, cleaning.out)], replace=replace, note=note if can_hold_note(job.out) else None)
    return result()


def _result(cleaning: "FileCleaning") -> Result:
    summary = cleaning.summary()
    figures = *summary[:4], summary.uncleaned_s, summary.realignments
    return Result(
        "cleaned", [*cleaning.warnings, *filter(None, [summary.warning])], list(map(str, summary.events)), figures
    )


def _why_not_kept(out: Path) -> str:
    if can_hold_note(out):
        return "was not made from these inputs and settings"
    return "already exists, and only a .wav output can show what it was made from"
