"""The sizes that the package accepts."""

from .errors import EchoCancelError

MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 16  # in one signal; each channel of a mic takes a canceller of its own
MAX_QUEUE_S = 3600  # of audio that waits to be played, or for its echo
MAX_DRIFT = 1e-3  # between two clocks, in seconds a second
MAX_WORKERS = 1024
MAX_OFFSET_S = 1800  # between the two tracks of a recording, at the start or from one stretch to the next


def check_rate(rate: float, what: str = "the sample rate") -> int:
    if not MIN_RATE <= rate <= MAX_RATE or rate % 1:
        raise EchoCancelError(f"{what} is {rate} Hz; it must be a whole number from {MIN_RATE} to {MAX_RATE}")
    return int(rate)


def check_channels(channels: int, what: str) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise EchoCancelError(f"{what} has {channels} channels; it must have from 1 to {MAX_CHANNELS}")
