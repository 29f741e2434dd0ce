"""`echocancel process`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import EchoCancelError
from .options import Denoise, FilterName, Force, NoSuppress
from .terminal import progress, say, tell

Channels = list[int] | None


def process(
    mic: Annotated[Path, Argument(metavar="MIC", help="What the microphone heard.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The cleaned mic, such as out.wav.")],
    far: Annotated[Path | None, Argument(metavar="FAR", help="What the loudspeaker played, if not in MIC.")] = None,
    mic_channel: Annotated[Channels, Option(metavar="N", help="Use this channel of MIC, from 1. Repeatable.")] = None,
    far_channel: Annotated[Channels, Option(metavar="N", help="Use this channel of FAR, from 1. Repeatable.")] = None,
    filter: FilterName = "subband",
    no_suppress: NoSuppress = False,
    denoise: Denoise = False,
    force: Force = False,
) -> None:
    """Remove the echo from a recording."""
    from ..io.audiofile import open_track, sample_type, write_track
    from ..io.output import check_output

    if far is None and not (mic_channel and far_channel):
        raise EchoCancelError("give a FAR file, or --mic-channel and --far-channel for one file that holds both")
    far = far or mic
    mic_track, far_track = open_track(mic, mic_channel or ()), open_track(far, far_channel or ())
    check_output(output, replace=force, inputs=(mic, far))

    from ..offline import Cleaning

    cleaning = Cleaning(mic_track, far_track, filter=filter, suppress=not no_suppress, denoise=denoise)
    with progress("Cleaning", mic_track.frames) as advance:
        write_track(output, cleaning.out().watched(advance), sample_type(mic), replace=force)
    say(f"Wrote {output} ({mic_track.frames / mic_track.rate:.1f} s)")
    if (stats := cleaning.stats).echo_found:
        say(f"  delay         {stats.delay_ms:.1f} ms")
        say(f"  drift         {round(stats.drift_ppm):+} ppm")
    if stats.erle_db is not None:
        say(f"  echo removed  about {stats.erle_db:.0f} dB while only the far end talks")
    if doubt := cleaning.doubt(str(mic), str(far)):
        tell(f"warning: {doubt}")
