"""Clean the recordings on any executor.

An output's comment tag says what it was made from and what was found. It appears in the same instant as
the audio, so a run that is stopped at any point can be taken up again.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NamedTuple

from ..errors import EchoCancelError
from ..io.audiofile import comment_of, open_track, sample_type, write_track
from ..io.output import make_folder
from .jobs import Job
from .workers import check_still_wanted


class Result(NamedTuple):
    status: str  # cleaned, kept from an earlier run, or failed
    note: str | None = None
    seconds: float | None = None
    delay_ms: float | None = None
    drift_ppm: float | None = None
    erle_db: float | None = None


def run_jobs(
    jobs: Sequence[Job], executor: Executor, options: Mapping[str, Any], *, replace: bool
) -> Iterator[tuple[Job, Result]]:
    """In the order in which they end."""
    futures = {executor.submit(clean, job, options, replace): job for job in jobs}
    try:
        for future in as_completed(futures):
            error = future.exception()
            note = str(error) if isinstance(error, EchoCancelError) else f"{futures[future].mic}: {error!r}"
            yield futures[future], Result("failed", note) if error else future.result()
    finally:
        for future in futures:
            future.cancel()


def clean(job: Job, options: Mapping[str, Any], replace: bool) -> Result:
    from ..offline import Cleaning

    check_still_wanted()
    if job.fault:
        raise EchoCancelError(job.fault)
    mic, far, source = open_track(job.mic), open_track(job.far), _fingerprint(job, options)
    with suppress(ValueError, KeyError, TypeError):
        return Result("kept", *json.loads(comment_of(job.out))[source])
    if job.out.exists() and not replace:
        raise EchoCancelError(f"{job.out} was not made from these inputs and settings; pass --force to replace it")
    cleaning, found = Cleaning(mic, far, **options), list[Any]()

    def comment() -> str:
        stats = cleaning.stats
        figures = stats[:3] if stats.echo_found else ()
        found.extend([cleaning.doubt(job.mic.name, job.far.name), mic.frames / mic.rate, *figures])
        return json.dumps({source: found})

    make_folder(job.out.parent)
    out = cleaning.out().watched(lambda _: check_still_wanted())
    write_track(job.out, out, sample_type(job.mic), replace=replace, comment=comment)
    return Result("cleaned", *found)


def _fingerprint(job: Job, options: Mapping[str, Any]) -> str:
    parts = [version("echocancel"), json.dumps(options, sort_keys=True)]
    for path in job.mic, job.far:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return "echocancel " + hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]
