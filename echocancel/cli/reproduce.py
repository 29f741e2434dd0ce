"""`echocancel reproduce`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .terminal import progress, say


def reproduce(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder for the plots and tables.")],
    seed: Annotated[int, Option(metavar="N", min=0, help="Other takes.")] = 0,
) -> None:
    """Redraw the figures of the RLS-TOT and tensor-LMS papers. It takes a few minutes."""
    from ..io.output import new_folder
    from ..papers import rls_tot, tensor_lms

    experiments = rls_tot.EXPERIMENTS + tensor_lms.EXPERIMENTS
    sections = [f"# The papers' experiments\n\nMade by `echocancel reproduce --seed {seed}`.\n"]
    with new_folder(folder) as draft, progress("Running", len(experiments)) as advance:
        for experiment in experiments:
            for result in experiment(seed):
                if result.figure:
                    result.figure.savefig(draft / f"{result.name}.png", dpi=80)
                sections.append(result.markdown())
            advance(1)
        (draft / "README.md").write_text("\n".join(sections), encoding="utf-8")
    say(f"Wrote {folder / 'README.md'}")
