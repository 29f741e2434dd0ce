"""`echocancel batch`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..errors import EchoCancelError
from ..limits import MAX_WORKERS
from .options import Denoise, FilterName, NoSuppress
from .terminal import say, say_table, tell

FIGURES = {"Length": "{:.1f} s", "Delay": "{:.1f} ms", "Drift": "{:+z.0f} ppm", "Echo removed": "{:.0f} dB"}


def batch(
    source: Annotated[Path, Argument(metavar="IN", help="A folder of pairs or sessions, or a CSV list.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write each NAME_out.wav.")],
    workers: Annotated[int | None, Option(metavar="N", min=1, max=MAX_WORKERS, help="[one for each core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    force: Annotated[bool, Option("--force", help="Replace outputs made from other inputs or settings.")] = False,
) -> None:
    """Remove the echo from many recordings. Run it again to go on where it stopped."""
    from ..batch.jobs import find_jobs
    from ..batch.work import run_jobs
    from ..batch.workers import cluster_workers, core_count, local_workers
    from ..io.output import make_folder

    if scheduler and workers:
        raise EchoCancelError("a cluster has its own workers, so --workers does not go with --scheduler")
    jobs, results = find_jobs(source, output), {}
    options = {"filter": filter, "suppress": not no_suppress, "denoise": denoise}

    from ..canceller import EchoCanceller

    EchoCanceller(16000, filter, not no_suppress, denoise)  # refuses bad settings, and compiles once for all workers
    make_folder(output)
    with cluster_workers(scheduler) if scheduler else local_workers(workers or core_count()) as executor:
        for done, (job, result) in enumerate(run_jobs(jobs, executor, options, replace=force), 1):
            results[job] = result
            tell(f"[{done}/{len(jobs)}] {result.status} {job.name}")
    rows = [["Recording", "Result", *FIGURES]]
    for job in jobs:
        status, _, *figures = results[job]
        cells = ("-" if x is None else form.format(x) for form, x in zip(FIGURES.values(), figures, strict=True))
        rows.append([job.name, status, *cells])
    say_table(rows)
    for job in jobs:
        if results[job].note:
            tell(f"{'error' if results[job].status == 'failed' else 'warning'}: {job.name}: {results[job].note}")
    counts = Counter(results[job].status for job in jobs)
    say(f"{counts['cleaned']} cleaned, {counts['kept']} kept from before, {counts['failed']} failed, in {output}")
    raise Exit(int(counts["failed"] > 0))
