"""The output that a call would have had: a canceller that does not look ahead."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..canceller import EchoCanceller
from ..dsp.track import Cursor, Track
from ..samples import Floats


def streamed(mic: Track, far: Track, **options: Any) -> Track:
    """With its latency taken out."""

    options.setdefault("far_channels", far.channels)

    def blocks() -> Iterator[Floats]:
        canceller = EchoCanceller(mic.rate, **options)
        heard, played, end = Cursor(mic), Cursor(far.at_rate(mic.rate)), mic.frames + canceller.latency
        for start in range(0, end, mic.rate):
            frames = min(mic.rate, end - start)
            out = canceller.process(heard.read(start, frames), played.read(start, frames))
            yield out[max(canceller.latency - start, 0) :]

    return replace(mic, blocks=blocks)
