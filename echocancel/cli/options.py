"""Options that several commands share."""

import math
from typing import Annotated, Any

from typer import BadParameter, Option

from ..limits import MAX_DELAY_MS


def _finite(seconds: float | None) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise BadParameter(f"{seconds} is not a number of seconds")
    return seconds


def _possible_delay(delay_ms: float | None) -> float | None:
    if delay_ms is not None and not 0 <= delay_ms <= MAX_DELAY_MS:
        raise BadParameter(f"{delay_ms:g} is not from 0 to {MAX_DELAY_MS} ms")
    return delay_ms


def canceller_options(filter: str, no_suppress: bool, denoise: bool, delay_hint_ms: float | None) -> dict[str, Any]:
    """The hint is left out unless given, since `batch` knows its earlier outputs by their options."""
    hint = {} if delay_hint_ms is None else {"delay_hint_ms": delay_hint_ms}
    return {"filter": filter, "suppress": not no_suppress, "denoise": denoise, **hint}


FilterName = Annotated[
    str, Option("--filter", metavar="NAME", help="Such as rls-tot, tlms, or rls-tot:rank=4,memory=90.")
]
NoSuppress = Annotated[bool, Option("--no-suppress", help="Give the linear output, with no suppressor.")]
Denoise = Annotated[bool, Option("--denoise", help="Also remove background noise.")]
DelayHint = Annotated[
    float | None,
    Option("--delay-hint-ms", metavar="MS", callback=_possible_delay, help="Where to look for the echo first."),
]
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
