"""`echocancel batch`"""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..errors import EchoCancelError
from ..limits import MAX_WORKERS
from .options import (
    DelayHint,
    Denoise,
    FarChannels,
    FarTrack,
    FilterName,
    MicChannels,
    MicTrack,
    NoSuppress,
    Offset,
    canceller_options,
    refuse_hint_with_offset,
)
from .terminal import say, say_table, tell

if TYPE_CHECKING:
    from ..batch.jobs import Job, Plan
    from ..batch.work import Result

FIGURES = {
    "Length": "{:.1f} s",
    "Delay": "{:.1f} ms",
    "Drift": "{:+z.0f} ppm",
    "Echo removed": "{:z.0f} dB",
    "Not cleaned": "{:.1f} s",
    "Realigned": "{}",
}


def batch(
    source: Annotated[Path, Argument(metavar="IN", help="A folder of pairs or sessions, or a CSV list.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write each NAME_out.wav.")],
    workers: Annotated[int | None, Option(metavar="N", min=1, max=MAX_WORKERS, help="[one for each core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    mic_channels: MicChannels = None,
    far_channels: FarChannels = None,
    mic_track: MicTrack = None,
    far_track: FarTrack = None,
    offset_s: Offset = None,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    force: Annotated[bool, Option("--force", help="Replace outputs made from other inputs or settings.")] = False,
) -> None:
    """Remove the echo from many recordings. Run it again to go on where it stopped."""
    from ..batch.jobs import Choices, plan_run
    from ..batch.run import run_jobs
    from ..batch.workers import RunCutShortError
    from ..io.output import make_folder

    refuse_hint_with_offset(delay_hint_ms, offset_s)
    if scheduler and workers:
        raise EchoCancelError("a cluster has its own workers, so --workers does not go with --scheduler")
    choices = Choices(tuple(mic_channels or ()), tuple(far_channels or ()), mic_track, far_track)
    plan = plan_run(source, output, choices)
    if not plan.jobs:
        _name_unused(plan)
        raise EchoCancelError(f"{source} has no recordings, such as a_mic.wav with a_far.wav, or a session folder")
    options = canceller_options(filter, no_suppress, denoise, delay_hint_ms)
    if offset_s is not None:
        options["offset_s"] = offset_s

    from ..canceller import EchoCanceller

    EchoCanceller(16000, filter, not no_suppress, denoise)  # refuses bad settings, and compiles once for all workers
    make_folder(output)
    results: dict[Job, Result] = {}
    try:
        with closing(run_jobs(plan.jobs, options, replace=force, workers=workers, scheduler=scheduler)) as ended:
            for done, (job, result) in enumerate(ended, 1):
                results[job] = result
                tell(f"[{done}/{len(plan.jobs)}] {result.status} {job.name}")
    except RunCutShortError:
        _report(plan, results, output)
        raise
    _report(plan, results, output)
    raise Exit(int(any(result.status == "failed" for result in results.values())))


def _report(plan: "Plan", results: Mapping["Job", "Result"], output: Path) -> None:
    jobs = [job for job in plan.jobs if job in results]
    rows = [["Recording", "Result", *FIGURES]]
    for job in jobs:
        figures = zip_longest(FIGURES.values(), results[job].figures)
        rows.append([job.name, results[job].status, *("-" if x is None else form.format(x) for form, x in figures)])
    say_table(rows)
    for job in jobs:
        for event in results[job].events:
            say(f"{job.name}: {event}")
    for job in jobs:
        for note in results[job].notes:
            tell(f"{'error' if results[job].status == 'failed' else 'warning'}: {job.name}: {note}")
    _name_unused(plan)
    counts = Counter(results[job].status for job in jobs)
    totals = [f"{counts['cleaned']} cleaned", f"{counts['kept']} kept from before", f"{counts['failed']} failed"]
    if unfinished := len(plan.jobs) - len(jobs):
        totals.append(f"{unfinished} not finished")
    if doubtful := sum(bool(results[job].notes) and results[job].status != "failed" for job in jobs):
        totals.append(f"{doubtful} with warnings")
    if plan.unused:
        totals.append(f"{len(plan.unused)} audio file{'s' * (len(plan.unused) > 1)} not used")
    say(f"{', '.join(totals)}, in {output}")


def _name_unused(plan: "Plan") -> None:
    for file in plan.unused:
        tell(f"warning: {file} was not used: it is not one of a pair, such as a_mic.wav with a_far.wav")
