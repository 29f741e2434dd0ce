"""What a measurement finds. docs/measure.md defines each figure."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeAlias

from ..dsp.track import Track
from ..samples import Audio

Run: TypeAlias = Literal["given", "live", "whole recording"]  # where the output came from


class Jump(NamedTuple):
    at_s: float
    size_ms: float


@dataclass(frozen=True)
class Details:
    """What the plots and the report are drawn from."""

    frame_s: float
    powers: dict[str, Audio]  # of each signal, by frame
    who: Audio  # by frame; an index into `talk.STATES`
    erle_db: Audio  # by frame; NaN unless only the far end talks
    spectrograms: dict[str, Audio]  # of mic and out, [column, band]
    top_hz: float
    path: Audio | None  # the echo path's impulse response
    path_ms: Audio | None
    mic: Track
    far: Track
    out: Track


@dataclass(frozen=True)
class Measurement:
    """A figure that the recording cannot give is None."""

    seconds: float
    run: Run
    erle_db: float | None
    settled_erle_db: float | None
    octave_erle_db: dict[int, float]
    echo_left_s: float | None
    echo_left_times_s: tuple[tuple[float, float], ...]
    noise_limited: bool
    voice_lost_db: float | None
    far_only_s: float
    double_talk_s: float
    near_only_s: float
    silence_s: float
    convergence_s: float | None
    echo_found: bool
    erl_db: float | None
    delay_ms: float | None
    jumps: tuple[Jump, ...]
    drift_ppm: float | None
    tail_ms: float | None
    noise_dbfs: float | None
    clipping_percent: float
    dropouts: int
    latency_ms: float | None
    true_erle_db: float | None
    true_double_talk_erle_db: float | None
    misalignment_db: float | None
    details: Details = field(repr=False, compare=False)
    findings: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        values = {item.name: _rounded(getattr(self, item.name)) for item in fields(self) if item.repr}
        jumps = [{name: _rounded(value) for name, value in jump._asdict().items()} for jump in self.jumps]
        return values | {"jumps": jumps, "findings": list(self.findings)}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _rounded(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_rounded, value))
    return round(value, 2) if isinstance(value, float) else value
