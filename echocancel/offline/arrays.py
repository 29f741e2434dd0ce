"""Clean recordings that are in memory."""

import logging
from typing import Any

import numpy as np

from ..dsp.track import Track
from ..limits import check_rate
from ..samples import Audio, check_audio, from_floats
from .audit import Audit
from .cleaning import Cleaning
from .summary import UNCLEANED, Summary

LOGGED_EVENTS = 5


def clean(mic: Audio, far: Audio, rate: int, *, offset_s: float | None = None, **options: Any) -> tuple[Audio, Summary]:
    """`cancel`, with a summary of what was done in place of a warning."""
    mic, far, rate = np.asarray(mic), np.asarray(far), check_rate(rate)
    check_audio(mic, "mic")
    check_audio(far, "far")
    audit = Audit(Cleaning(Track.of(mic, rate), Track.of(far, rate), offset_s, **options))
    out, done = np.empty(mic.shape, mic.dtype), 0
    for block in audit.out().blocks():
        out[done : done + len(block)] = from_floats(block, mic.dtype).reshape(-1, *mic.shape[1:])
        done += len(block)
    return out, audit.summary()


def cancel(mic: Audio, far: Audio, rate: int, *, offset_s: float | None = None, **options: Any) -> Audio:
    """Remove the echo of `far` from `mic`, and return audio of the mic's shape and type, aligned with it.

    The two may differ in length and channels, may have been started up to 30 minutes apart, and may have been paused.
    `offset_s` says by how much the first echo comes after its far end, in case the search gets that wrong.
    The other options are `EchoCanceller`'s, except `latency_ms`; `delay_hint_ms` does not go with `offset_s`.
    If echo is left, the `echocancel` logger gets a warning.
    """
    out, summary = clean(mic, far, rate, offset_s=offset_s, **options)
    if summary.warning:
        events = [str(event) for event in summary.events if event.kind in UNCLEANED]
        events[LOGGED_EVENTS:] = ["and more"] * (len(events) > LOGGED_EVENTS)
        logging.getLogger("echocancel").warning("; ".join([summary.warning, *events]))
    return out


def cancel_both(
    first: Audio, second: Audio, rate: int, *, offset_s: float | None = None, **options: Any
) -> tuple[Audio, Audio]:
    """Clean each of two tracks of the other, as for two mics in one room. Each result is aligned with its own input.

    `offset_s` is by how much `first` comes after `second`. The other options are `cancel`'s.
    """
    options |= {"both_ways": True}
    cleaned_first = cancel(first, second, rate, offset_s=offset_s, **options)
    return cleaned_first, cancel(second, first, rate, offset_s=offset_s and -offset_s, **options)
