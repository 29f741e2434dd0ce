"""`echocancel process`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import EchoCancelError
from .options import (
    DelayHint,
    Denoise,
    FarChannels,
    FarTrack,
    FilterName,
    Force,
    MicChannels,
    MicTrack,
    NoSuppress,
    Offset,
    canceller_options,
    refuse_hint_with_offset,
)
from .terminal import progress, say, tell

if TYPE_CHECKING:
    from ..io.recording import Source
    from ..offline import Summary


def process(
    mic: Annotated[Path, Argument(metavar="MIC", help="What the microphone heard.")],
    outputs: Annotated[
        list[Path], Option("--output", "-o", metavar="OUT", help="The cleaned mic. With --both, it may be given twice.")
    ],
    far: Annotated[Path | None, Argument(metavar="FAR", help="What the loudspeaker played, if not in MIC.")] = None,
    mic_channels: MicChannels = None,
    far_channels: FarChannels = None,
    mic_track: MicTrack = None,
    far_track: FarTrack = None,
    offset_s: Offset = None,
    both: Annotated[bool, Option("--both", help="Clean each of the two tracks of the other.")] = False,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    delay_hint_ms: DelayHint = None,
    force: Force = False,
) -> None:
    """Remove the echo from a recording."""
    from ..io.output import check_output
    from ..io.recording import Source, check_format, write_cleaned

    refuse_hint_with_offset(delay_hint_ms, offset_s)
    pair = Source(mic, tuple(mic_channels or ()), mic_track), Source(far or mic, tuple(far_channels or ()), far_track)
    if far is None:
        pair = split_pair(*pair, both=both)
    sides = [(*pair, offset_s), (*pair[::-1], offset_s and -offset_s)][: 1 + both]
    if len(outputs) > len(sides):
        raise EchoCancelError("give one output, or two with --both")
    if len(outputs) > len({output.resolve() for output in outputs}):
        raise EchoCancelError("the two outputs need different names")
    parts = [[0], [1]] if len(outputs) == 2 else [list(range(len(sides)))]  # the sides that each output holds
    for output, part in zip(outputs, parts, strict=True):
        check_output(output, replace=force, inputs=[source.path for source in pair])
        check_format(output, [pair[side] for side in part])

    from ..offline.files import FileCleaning

    options = canceller_options(filter, no_suppress, denoise, delay_hint_ms) | {"both_ways": both}
    with progress("Cleaning", len(sides)) as advance:
        cleanings = [FileCleaning(own, other, advance, offset_s=lag_s, **options) for own, other, lag_s in sides]
        for output, part in zip(outputs, parts, strict=True):
            write_cleaned(output, [(cleanings[side].source, cleanings[side].out) for side in part], replace=force)
    summaries = [cleaning.summary() for cleaning in cleanings]
    for output, part in zip(outputs, parts, strict=True):
        say(f"Wrote {output} ({max(summaries[side].seconds for side in part):.1f} s)")
        for side in part:
            _show(summaries[side], f"{pair[side]}:" if both else None)
    for warning in cleanings[0].warnings:
        tell(f"warning: {warning}")
    for source, summary in zip(pair, summaries, strict=False):
        if summary.warning:
            tell(f"warning: {f'{source}: ' * both}{summary.warning}")


def split_pair(mic: "Source", far: "Source", *, both: bool) -> tuple["Source", "Source"]:
    """One file holds the two signals. With `both`, its two channels need no names."""
    from ..io.recording import open_source

    if mic.track and far.track and mic.track != far.track:
        return mic, far
    if mic.channels and far.channels:
        return replace(mic, track=mic.track or far.track), replace(far, track=far.track or mic.track)
    channels = open_source(mic, "--mic-track, and the other with --far-track")[0].channels
    if both and channels == 2 and not (mic.channels or far.channels):
        return replace(mic, channels=(1,)), replace(mic, channels=(2,))
    raise EchoCancelError(
        "give a FAR file; or for one file that holds both, "
        "--mic-channel and --far-channel, or --mic-track and --far-track"
    )


def _show(summary: "Summary", heading: str | None) -> None:
    if heading:
        say(heading)
    if summary.delay_ms is not None:
        say(f"  delay         {summary.delay_ms:.1f} ms{' at first' * bool(summary.realignments)}")
    if summary.drift_ppm is not None:
        say(f"  drift         {round(summary.drift_ppm):+} ppm")
    if summary.erle_db is not None:
        say(f"  echo removed  {summary.erle_db:z.0f} dB while only the far end talks")
    for event in summary.events:
        say(f"  {event}")
