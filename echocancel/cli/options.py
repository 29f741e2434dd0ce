"""Options that several commands share."""

import math
from typing import Annotated

from typer import BadParameter, Option


def _finite(seconds: float | None) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise BadParameter(f"{seconds} is not a number of seconds")
    return seconds


FilterName = Annotated[
    str, Option("--filter", metavar="NAME", help="Such as rls-tot, tlms, or rls-tot:rank=4,memory=90.")
]
NoSuppress = Annotated[bool, Option("--no-suppress", help="Give the linear output, with no suppressor.")]
Denoise = Annotated[bool, Option("--denoise", help="Also remove background noise.")]
Force = Annotated[bool, Option("--force", help="Replace output that already exists.")]
MicChannels = Annotated[
    list[int] | None, Option("--mic-channel", metavar="N", min=1, help="Use this channel of the mic. Repeatable.")
]
FarChannels = Annotated[
    list[int] | None, Option("--far-channel", metavar="N", min=1, help="Use this channel of the far end. Repeatable.")
]
MicTrack = Annotated[int | None, Option("--mic-track", metavar="N", min=1, help="The audio track that is the mic.")]
FarTrack = Annotated[int | None, Option("--far-track", metavar="N", min=1, help="The audio track that is the far end.")]
Offset = Annotated[
    float | None,
    Option(
        "--offset",
        metavar="SECONDS",
        callback=_finite,
        help="By how much the echo in the mic comes after the same sound in the far file, at the start. "
        "Negative if the mic's recorder started late.",
    ),
]
