"""The work on one recording."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import EchoCancelError
from ..io.audiofile import comment_of, open_track, sample_type, write_track
from ..io.output import make_folder
from .jobs import Job
from .notes import can_hold_note, fingerprint
from .workers import check_still_wanted


class Result(NamedTuple):
    status: str  # cleaned, kept from an earlier run, or failed
    note: str | None = None
    seconds: float | None = None
    delay_ms: float | None = None
    drift_ppm: float | None = None
    erle_db: float | None = None


def clean(job: Job, options: Mapping[str, Any], replace: bool) -> Result:
    from ..offline import Cleaning

    check_still_wanted()
    mic, far = open_track(job.mic, job.choices.mic_channels), open_track(job.far, job.choices.far_channels)
    source = fingerprint(job.mic, job.far, [options, job.choices])
    with suppress(ValueError, KeyError, TypeError):
        return Result("kept", *json.loads(comment_of(job.out))[source])
    if job.out.exists() and not replace:
        raise EchoCancelError(f"{job.out} {_why_not_kept(job.out)}; pass --force to replace it")
    cleaning, found = Cleaning(mic, far, **options), list[Any]()

    def comment() -> str:
        stats = cleaning.stats
        figures = stats[:3] if stats.echo_found else ()
        found.extend([cleaning.doubt(job.mic.name, job.far.name), mic.frames / mic.rate, *figures])
        return json.dumps({source: found})

    make_folder(job.out.parent)
    out = cleaning.out().watched(lambda _: check_still_wanted())
    write_track(
        job.out, out, sample_type(job.mic), replace=replace, comment=comment if can_hold_note(job.out) else None
    )
    if not found:
        comment()
    return Result("cleaned", *found)


def _why_not_kept(out: Path) -> str:
    if can_hold_note(out):
        return "was not made from these inputs and settings"
    return "already exists, and only a .wav output can show what it was made from"
