"""`echocancel measure`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import EchoCancelError
from .options import (
    DelayHint,
    Denoise,
    FarChannels,
    FarTrack,
    Force,
    MicChannels,
    MicTrack,
    NoSuppress,
    Offset,
    canceller_options,
    refuse_hint_with_offset,
)
from .terminal import progress, say, say_table, tell

if TYPE_CHECKING:
    from ..measure.tables import Named
    from .measure_inputs import Subject


def measure(
    inputs: Annotated[
        list[Path] | None, Argument(metavar="DIR", help="Sessions, or folders or CSV lists as `batch` takes them.")
    ] = None,
    mic: Annotated[Path | None, Option(metavar="FILE", help="What the microphone heard.")] = None,
    far: Annotated[Path | None, Option(metavar="FILE", help="What the loudspeaker played, if not in --mic.")] = None,
    outs: Annotated[
        list[Path] | None, Option("--out", metavar="FILE", help="Any canceller's output; else ours is run. Repeatable.")
    ] = None,
    mic_channels: MicChannels = None,
    far_channels: FarChannels = None,
    mic_track: MicTrack = None,
    far_track: FarTrack = None,
    offset_s: Offset = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    csv: Annotated[Path | None, Option(metavar="FILE.csv", help="Write a row for each session.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the measurement.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write one page to read and listen to.")] = None,
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="NAME", help="Such as rls-tot or tlms. Repeatable.")
    ] = None,
    live: Annotated[bool, Option("--live", help="Run our canceller as in a call, without looking ahead.")] = False,
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    force: Force = False,
) -> None:
    """Measure how well echo was cancelled, and say why."""
    from ..io.output import check_output
    from .measure_inputs import Choices, find_subjects, subject_of

    if (mic or far) if inputs else not mic:
        raise EchoCancelError("give either folders, or --mic and --far")
    if plot and plot.suffix.lower() != ".png":
        raise EchoCancelError(f"cannot write {plot}: a plot's name must end in .png")
    refuse_hint_with_offset(delay_hint_ms, offset_s)
    choices = Choices(tuple(mic_channels or ()), tuple(far_channels or ()), mic_track, far_track)
    subjects = (
        [subject_of(mic, far, choices)]
        if mic
        else [one for path in inputs or () for one in find_subjects(path, choices)]
    )
    sets_ours = set(filters or ()) - {"subband"} or live or no_suppress or denoise or delay_hint_ms is not None
    if sets_ours and (outs or any(subject.is_session for subject in subjects)):
        raise EchoCancelError(
            "--filter, --live, --no-suppress, --denoise and --delay-hint-ms apply only where there is no output yet"
        )
    if outs and (len(subjects) > 1 or subjects[0].is_session):
        raise EchoCancelError("--out is for one recording that has no output yet")
    outputs = [file for file in (csv, plot, report) if file]
    if len({file.resolve() for file in outputs}) < len(outputs):
        raise EchoCancelError("--csv, --plot and --report need different files")
    for file in outputs:
        check_output(file, replace=force, inputs=[*(outs or ()), *(part for one in subjects for part in one.files)])

    names = list(dict.fromkeys(filters or ["subband"]))
    ours = {name: canceller_options(name, no_suppress, denoise, delay_hint_ms) | {"live": live} for name in names}
    named = _measured(subjects, outs or [], ours, offset_s)
    is_comparison = len(subjects) == 1 < len(named)
    if as_json:
        results = [{"session": name, **found.as_dict()} for name, found in named]
        print(json.dumps(results if len(results) > 1 else results[0], indent=2, allow_nan=False))
    else:
        show(named, row_each=len(subjects) > 1)
    write(named, csv=csv, plot=plot, report=report, force=force, one_recording=is_comparison)


def _measured(
    subjects: list["Subject"], outs: list[Path], ours: dict[str, dict[str, Any]], offset_s: float | None
) -> "Named":
    """Each subject with each output, or else with each of our runs."""
    from ..io.audiofile import open_track
    from ..measure import measure_tracks

    runs = [(str(out), subjects[0].tracks | {"out": open_track(out)}, dict[str, Any]()) for out in outs]
    for subject in subjects * (not outs):
        for name, options in ours.items():
            label = subject.name if len(ours) == 1 else name if len(subjects) == 1 else f"{subject.name} ({name})"
            runs.append((label, subject.tracks, options | {"aligned": subject.is_session}))
    with progress("Measuring", len(runs)) as advance:
        return [(name, measure_tracks(tracks, advance, offset_s=offset_s, **options)) for name, tracks, options in runs]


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
    one_recording: bool = False,
) -> None:
    from ..io.output import new_file
    from ..measure.tables import as_csv, without_folders

    contents = {csv: as_csv(named).encode("utf-8-sig")} if csv else {}  # the mark tells Excel the encoding
    if plot:
        from ..measure import plots

        contents[plot] = plots.plot(without_folders(named))
    if report:
        from ..measure import report as pages

        contents[report] = pages.report(without_folders(named), one_recording).encode()
    for path, content in contents.items():
        with new_file(path, replace=force) as file:
            file.write(content)
        tell(f"Wrote {path}")
