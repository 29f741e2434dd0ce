"""Hand the jobs to workers, and turn all that goes wrong with one job into its result."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from ..cores import core_count
from ..errors import EchoCancelError
from .cluster import run_on_cluster
from .jobs import Job
from .work import Result, clean
from .workers import Lost, run_locally


def run_jobs(
    jobs: Sequence[Job], options: Mapping[str, Any], *, replace: bool, workers: int | None, scheduler: str | None
) -> Generator[tuple[Job, Result], None, None]:
    """In the order in which they end. Close this to stop the workers."""
    yield from ((job, Result("failed", [job.fault])) for job in jobs if job.fault)
    task, sound = partial(_attempt, options=options, replace=replace), [job for job in jobs if not job.fault]
    answers = run_on_cluster(task, sound, scheduler) if scheduler else run_locally(task, sound, workers or core_count())
    with closing(answers):
        for job, answer in answers:
            yield job, Result("failed", [f"{job.mic}: {answer.cause}"]) if isinstance(answer, Lost) else answer


def _attempt(job: Job, options: Mapping[str, Any], replace: bool) -> Result:
    try:
        return clean(job, options, replace)
    except EchoCancelError as error:
        return Result("failed", [str(error)])
    except MemoryError:
        return Result("failed", [f"{job.mic}: there is not enough memory to clean it"])
    except Exception as error:
        return Result("failed", [f"{job.mic}: {error!r}"])
