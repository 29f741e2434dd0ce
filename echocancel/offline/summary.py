"""What a cleaning did, and where it failed."""

from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    REALIGNED = "realigned"
    ECHO_LEFT = "echo left"
    NO_FAR_END = "no far end"
    NOT_TRACED = "not traced"
    UNCLEAR = "unclear"
    RETURNED_VOICE = "returned voice"
    UNDECIDED = "undecided"


UNCLEANED = (
    Kind.ECHO_LEFT,
    Kind.NO_FAR_END,
    Kind.NOT_TRACED,
    Kind.UNCLEAR,
    Kind.UNDECIDED,
)  # echo is left there, or may be
_WORDS = {
    Kind.ECHO_LEFT: "echo is left",
    Kind.NO_FAR_END: "the far track lacks time here, so any echo is left",
    Kind.NOT_TRACED: "the mic's sound was not found in the far track; it was left alone",
    Kind.UNCLEAR: "the echo matches the far track poorly, so some may be left",
    Kind.RETURNED_VOICE: "the far track holds a copy of the local voice; the voice was kept",
    Kind.UNDECIDED: "both tracks hold one sound, and either could be the copy; it was left alone",
}


class Event(NamedTuple):
    """Times are the mic's."""

    start_s: float
    end_s: float
    kind: Kind
    offset_s: float | None = None  # by which the mic comes after the far track

    def __str__(self) -> str:
        times = f"{clock(self.start_s)} to {clock(self.end_s)}"
        if self.kind is Kind.REALIGNED:
            return f"{times}  realigned to an offset of {self.offset_s:.3f} s"
        advice = f" (if it is an echo, pass --offset {self.offset_s:.2f})" if self.kind is Kind.UNDECIDED else ""
        return f"{times}  {_WORDS[self.kind]}{advice}"


class Summary(NamedTuple):
    seconds: float
    delay_ms: float | None  # of the first echo; None if there is none
    drift_ppm: float | None
    erle_db: float | None  # mic over output, in all the time in which the far end talks alone or echo is left
    events: list[Event]  # in order
    fault: str | None  # what looks wrong with the inputs as a whole

    @property
    def uncleaned_s(self) -> float:
        """In which echo is left, or may be."""
        total_s = counted_to_s = 0.0
        for event in self.events:
            if event.kind in UNCLEANED:
                total_s += max(event.end_s - max(event.start_s, counted_to_s), 0)
                counted_to_s = max(counted_to_s, event.end_s)
        return total_s

    @property
    def realignments(self) -> int:
        return sum(event.kind is Kind.REALIGNED for event in self.events)

    @property
    def warning(self) -> str | None:
        if self.fault or not self.uncleaned_s:
            return self.fault
        verb = (
            "is" if all(event.kind is Kind.ECHO_LEFT for event in self.events if event.kind in UNCLEANED) else "may be"
        )
        return f"echo {verb} left in {self.uncleaned_s:.1f} s of {self.seconds:.1f} s"


def clock(seconds: float) -> str:
    """As an editor shows it: 1:02:03.4, or 2:03.4."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{hours}:{tenths / 10:04.1f}"
