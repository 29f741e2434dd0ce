"""The sizes that the package accepts."""

from numbers import Real
from typing import Any

from .errors import EchoCancelError

MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 16  # in one signal; each channel of a mic takes a canceller of its own
MAX_QUEUE_S = 3600  # of audio that waits to be played, or for its echo
MAX_DRIFT = 1e-3  # between two clocks, in seconds a second
MAX_DELAY_MS = 2000  # from the far end to its echo, in a call
MIN_LATENCY_MS, MAX_LATENCY_MS = 8, 20
DEFAULT_LATENCY_MS = 12  # a shorter one costs a quiet voice some quality
MAX_SAMPLES = 2**53
MAX_WORKERS = 1024
MAX_OFFSET_S = 1800  # between the two tracks of a recording, at the start or from one stretch to the next


def check_rate(rate: float, what: str = "the sample rate") -> int:
    if not _is_whole(rate, MIN_RATE, MAX_RATE):
        raise EchoCancelError(f"{what} is {_shown(rate)} Hz; it must be a whole number from {MIN_RATE} to {MAX_RATE}")
    return int(rate)


def check_channels(channels: int, what: str) -> int:
    if not _is_whole(channels, 1, MAX_CHANNELS):
        raise EchoCancelError(f"{what} has {_shown(channels)} channels; it must have from 1 to {MAX_CHANNELS}")
    return int(channels)


def check_samples(samples: int) -> int:
    if not _is_whole(samples, -MAX_SAMPLES, MAX_SAMPLES):
        raise EchoCancelError(f"{_shown(samples)} is not a whole number of samples")
    return int(samples)


def check_delay_ms(delay_ms: float) -> float:
    return _check_ms(delay_ms, "the delay hint", 0, MAX_DELAY_MS)


def check_latency_ms(latency_ms: float) -> float:
    return _check_ms(latency_ms, "the latency", MIN_LATENCY_MS, MAX_LATENCY_MS)


def _check_ms(value: float, what: str, low: int, high: int) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        raise EchoCancelError(f"{what} is {_shown(value)} ms; it must be a number from {low} to {high}")
    return float(value)


def _is_whole(value: Any, low: int, high: int) -> bool:
    value = value.item() if getattr(value, "ndim", None) == 0 else value  # as NumPy loads a number
    return (
        isinstance(value, Real) and not isinstance(value, bool) and not (value < low or not value <= high or value % 1)
    )


def _shown(value: object) -> str:
    """With quotes if it is text, which would otherwise look like a good number."""
    return repr(value) if isinstance(value, str) else str(value)
