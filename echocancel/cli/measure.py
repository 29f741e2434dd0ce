"""`echocancel measure`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import EchoCancelError
from .options import DelayHint, Denoise, FilterName, Force, NoSuppress, canceller_options
from .terminal import progress, say, say_table, tell

if TYPE_CHECKING:
    from ..measure.tables import Named


def measure(
    sessions: Annotated[list[Path] | None, Argument(metavar="DIR", help="Session folders.")] = None,
    mic: Annotated[Path | None, Option(metavar="FILE", help="What the microphone heard.")] = None,
    far: Annotated[Path | None, Option(metavar="FILE", help="What the loudspeaker played.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Any canceller's output; else ours is run.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Write a row for each session.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the measurement.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write one page to read and listen to.")] = None,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    force: Force = False,
) -> None:
    """Measure how well echo was cancelled, and say why."""
    from ..io.audiofile import open_track
    from ..io.output import check_output
    from ..io.session import open_session

    files = {name: file for name, file in {"mic": mic, "far": far, "out": out}.items() if file}
    if bool(files) if sessions else not (mic and far):
        raise EchoCancelError("give either session folders, or --mic and --far")
    if (sessions or out) and (filter != "subband" or no_suppress or denoise or delay_hint_ms is not None):
        raise EchoCancelError(
            "--filter, --no-suppress, --denoise and --delay-hint-ms apply only where there is no output yet"
        )
    if plot and plot.suffix.lower() != ".png":
        raise EchoCancelError(f"cannot write {plot}: a plot's name must end in .png")
    jobs = [(str(folder), open_session(folder).tracks) for folder in sessions or ()]
    jobs = jobs or [(str(out or mic), {name: open_track(file) for name, file in files.items()})]
    outputs = [file for file in (csv, plot, report) if file]
    parts = [part for folder in sessions or () for part in (*folder.glob("*.wav"), folder / "session.json")]
    if len({file.resolve() for file in outputs}) < len(outputs):
        raise EchoCancelError("--csv, --plot and --report need different files")
    for file in outputs:
        check_output(file, replace=force, inputs=[*files.values(), *parts])

    from ..measure import measure_tracks

    options = canceller_options(filter, no_suppress, denoise, delay_hint_ms)
    with progress("Measuring", len(jobs)) as advance:
        named = [(name, measure_tracks(tracks, advance, bool(sessions), **options)) for name, tracks in jobs]
    if as_json:
        results = [{"session": name, **found.as_dict()} for name, found in named]
        print(json.dumps(results if len(results) > 1 else results[0], indent=2, allow_nan=False))
    else:
        show(named, row_each=len(named) > 1)
    write(named, csv=csv, plot=plot, report=report, force=force)


def show(named: "Named", *, row_each: bool = False) -> None:
    from ..measure import tables

    say_table(tables.row_each(named) if row_each else tables.side_by_side(named)[len(named) == 1 :])
    common = [line for line in named[0][1].findings if all(line in found.findings for _, found in named)]
    own = [f"{name}: {line}" for name, found in named for line in found.findings if line not in common]
    for line in [""] * bool(common + own) + common + own:
        say(line)


def write(
    named: "Named",
    *,
    csv: Path | None = None,
    plot: Path | None = None,
    report: Path | None = None,
    force: bool = False,
) -> None:
    from ..io.output import new_file
    from ..measure.tables import as_csv

    contents = {csv: as_csv(named).encode("utf-8-sig")} if csv else {}  # the mark tells Excel the encoding
    if plot:
        from ..measure import plots

        contents[plot] = plots.plot(named)
    if report:
        from ..measure import report as pages

        contents[report] = pages.report(named).encode()
    for path, content in contents.items():
        with new_file(path, replace=force) as file:
            file.write(content)
        tell(f"Wrote {path}")
