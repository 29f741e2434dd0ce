"""Options that several commands share."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from typer import BadParameter, Option

from ..errors import EchoCancelError
from ..limits import DEFAULT_LATENCY_MS, MAX_DELAY_MS, MAX_LATENCY_MS, MIN_LATENCY_MS


def _finite(seconds: float | None) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise BadParameter(f"{seconds} is not a number of seconds")
    return seconds


def _ms_within(low: int, high: int) -> Callable[[float | None], float | None]:
    def check(ms: float | None) -> float | None:
        if ms is not None and not low <= ms <= high:
            raise BadParameter(f"{ms:g} is not from {low} to {high} ms")
        return ms

    return check


def canceller_options(
    filter: str, no_suppress: bool, denoise: bool, delay_hint_ms: float | None, latency_ms: float | None = None
) -> dict[str, Any]:
    """The times are left out unless given, since `batch` knows its earlier outputs by their options."""
    times = {"delay_hint_ms": delay_hint_ms, "latency_ms": latency_ms}
    given = {name: ms for name, ms in times.items() if ms is not None}
    return {"filter": filter, "suppress": not no_suppress, "denoise": denoise, **given}


def refuse_hint_with_offset(delay_hint_ms: float | None, offset_s: float | None) -> None:
    if delay_hint_ms is not None and offset_s is not None:
        raise EchoCancelError("--offset already says where the echo is, so --delay-hint-ms does not go with it")


FilterName = Annotated[
    str, Option("--filter", metavar="NAME", help="Such as rls-tot, tlms, or rls-tot:rank=4,memory=90.")
]
NoSuppress = Annotated[bool, Option("--no-suppress", help="Give the linear output, with no suppressor.")]
Denoise = Annotated[bool, Option("--denoise", help="Also remove background noise.")]
DelayHint = Annotated[
    float | None,
    Option(
        "--delay-hint-ms",
        metavar="MS",
        callback=_ms_within(0, MAX_DELAY_MS),
        help=f"Where to look for the echo first, from 0 to {MAX_DELAY_MS}.",
    ),
]
Latency = Annotated[
    float | None,
    Option(
        "--latency-ms",
        metavar="MS",
        callback=_ms_within(MIN_LATENCY_MS, MAX_LATENCY_MS),
        help=f"The canceller's latency, from {MIN_LATENCY_MS} to {MAX_LATENCY_MS}. "
        f"A longer one sounds a little better. [{DEFAULT_LATENCY_MS}]",
    ),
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
