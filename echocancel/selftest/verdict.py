"""What the readings mean, in plain words."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from .heard import Heard
from .readings import Echo, Readings, read

# `near_talks` is made to be quick, so one clatter with a pitch raises it too. It shows only that there was a sound.
OTHER_SOUND_S = 0.25
SPOILT_BY_SOUNDS = "Processing", "Echo"  # other sounds make these look worse, so a good result stands
CLIPPING_PERCENT = 1  # of the frames
QUIET_DBFS = -60  # an echo below this says that the volume or the mic's gain is nearly off
LATE_MS = 500
REMOVED_DB = 25  # is enough, whatever is left
NEAR_NOISE_DB = 6  # what is left within this of the room's noise is not taken for echo
SHOWN_DB = 10  # with less removed, the room is too loud to show that anything works
MOST_DB = 60  # no real room shows more
LIFT_DB = 3  # of the soft passage's vowels, either way; a plain mic gives under 1
CUT_DB = -1.5  # of its faint sounds
LINEAR_DB = 10  # a linear filter removes this much even in a hall,
LINEAR_MARGIN_DB = 12  # if the echo is this much further above the noise

AGAIN = "Then run `echocancel check` again."
PLAIN_MIC = "In the system's sound settings, turn off the mic's enhancements or voice processing, if you can."
ALL_WELL = "Run `echocancel live --call`, or `echocancel autostart on` to have it at each login."


class Grade(IntEnum):
    GOOD = 0
    UNKNOWN = 1
    WARNING = 2  # a call will work, but could be better
    PROBLEM = 3


class Finding(NamedTuple):
    topic: str
    grade: Grade
    text: str
    advice: str = ""


class Verdict(NamedTuple):
    findings: list[Finding]  # causes come before their effects

    @property
    def is_ready(self) -> bool:
        return all(finding.grade < Grade.PROBLEM for finding in self.findings)

    @property
    def next_step(self) -> str:
        """A warning may be the cause of a later problem, so the first advice wins."""
        advice = next((finding.advice for finding in self.findings if finding.advice), ALL_WELL)
        return advice if self.is_ready else f"{advice} {AGAIN}"


def judge(heard: Heard) -> Verdict:
    return Verdict(list(_findings(heard)))


def _findings(heard: Heard) -> Iterator[Finding]:
    """It stops where the rest could not be measured."""
    if not heard.mic.any():
        advice = "Unmute the mic, and let this terminal use it in the system's privacy settings."
        yield Finding("Permission", Grade.PROBLEM, "The mic gives only zeros: it is muted or not allowed.", advice)
        return
    yield Finding("Permission", Grade.GOOD, "The mic gives sound.")
    found = read(heard)
    yield _clipping(found)
    findings = _echo_findings(found, heard.dropouts)
    is_spoilt = any(one.topic in SPOILT_BY_SOUNDS and one.grade >= Grade.WARNING for one in findings)
    if is_spoilt and heard.talk_s >= OTHER_SOUND_S:
        text = "Other sounds, such as typing or a voice, got in the way, so the echo was not measured."
        yield Finding("Room", Grade.PROBLEM, text, "Keep the room quiet for ten seconds.")
    else:
        yield from findings


def _echo_findings(found: Readings, dropouts: int) -> list[Finding]:
    if found.echo is None:
        advice = (
            "With headphones there is nothing to cancel. Otherwise turn the loudspeaker up, "
            "and choose the real mic, not one that is already cleaned."
        )
        return [Finding("Echo", Grade.PROBLEM, "No echo was heard, so cancelling was not tested.", advice)]
    return [
        _levels(found.echo, found.noise_dbfs),
        _delay(found.echo, max(dropouts, found.jumps)),
        _processing(found.echo, found),
        _removal(found.echo, found.noise_dbfs),
    ]


def _clipping(found: Readings) -> Finding:
    if found.clipping_percent >= CLIPPING_PERCENT:
        text = f"The mic clips {found.clipping_percent:.0f}% of the time."
        return Finding("Clipping", Grade.PROBLEM, text, "Turn the mic's gain down, or else the loudspeaker.")
    return Finding("Clipping", Grade.GOOD, f"The mic peaks at {round(found.peak_dbfs)} dBFS.")


def _levels(echo: Echo, noise_dbfs: float | None) -> Finding:
    noise = "" if noise_dbfs is None else f", and the noise at {noise_dbfs:.0f} dBFS"
    text = f"The mic hears the loudspeaker at {echo.mic_dbfs:.0f} dBFS{noise}."
    if echo.mic_dbfs < QUIET_DBFS:
        advice = "Set the loudspeaker as loud as in a call. If it is, turn the mic's gain up."
        return Finding("Levels", Grade.PROBLEM, f"{text} That is very quiet.", advice)
    return Finding("Levels", Grade.GOOD, text)


def _delay(echo: Echo, breaks: int) -> Finding:
    text = f"The echo comes after {echo.delay_ms:.0f} ms."
    if breaks:
        text += f" The sound broke off or jumped {'once' if breaks == 1 else f'{breaks} times'}."
        return Finding("Delay", Grade.WARNING, text, "Close programs that keep the computer busy.")
    if echo.delay_ms > LATE_MS:
        advice = "Use a wired or built-in loudspeaker, if you can."
        return Finding("Delay", Grade.WARNING, f"{text} That makes a call feel slow.", advice)
    return Finding("Delay", Grade.GOOD, text)


def _processing(echo: Echo, found: Readings) -> Finding:
    if found.clipping_percent >= CLIPPING_PERCENT:
        return Finding("Processing", Grade.UNKNOWN, "Clipping hides whether the system processes the mic.")
    loud_db, faint_db = echo.loud_lift_db or 0, echo.faint_lift_db or 0
    room_db = LINEAR_DB if found.noise_dbfs is None else echo.mic_dbfs - found.noise_dbfs - LINEAR_MARGIN_DB
    if faint_db < CUT_DB and faint_db < loud_db:
        text = "A noise gate or a denoiser already cuts the mic's faint sounds."
    elif loud_db < -LIFT_DB or echo.linear_db < min(LINEAR_DB, room_db):
        text = "The echo keeps changing: another canceller is at work on the mic, or the laptop was moved."
    elif loud_db > LIFT_DB:
        text = f"Soft speech comes back {loud_db:.0f} dB too loud: the mic has gain control, or the speaker a limiter."
    elif echo.loud_lift_db is None:
        return Finding("Processing", Grade.UNKNOWN, "Noise or a dropout hides whether the system processes the mic.")
    elif echo.faint_lift_db is None:
        return Finding("Processing", Grade.UNKNOWN, "No gain control was found. The noise would hide a gate.")
    else:
        return Finding("Processing", Grade.GOOD, "No gate, gain control, denoiser or other canceller was found.")
    return Finding("Processing", Grade.WARNING, text, PLAIN_MIC)


def _removal(echo: Echo, noise_dbfs: float | None) -> Finding:
    removed_db = echo.mic_dbfs - echo.out_dbfs
    amount = f"Over {MOST_DB} dB" if removed_db > MOST_DB else f"{max(int(removed_db), 0)} dB"
    is_noise = noise_dbfs is not None and echo.out_dbfs < noise_dbfs + NEAR_NOISE_DB
    if removed_db >= REMOVED_DB:
        return Finding("Echo", Grade.GOOD, f"{amount} was removed.")
    if is_noise and removed_db >= SHOWN_DB:
        return Finding("Echo", Grade.GOOD, f"{amount} was removed, which is down to the room's noise.")
    if is_noise:
        text = "The echo is too close to the room's noise to tell how much was removed."
        return Finding("Echo", Grade.PROBLEM, text, "Turn the loudspeaker up, or find a quieter place.")
    advice = "Turn the loudspeaker down a little, and keep the laptop still and the room quiet."
    return Finding("Echo", Grade.PROBLEM, f"Only {amount} was removed, so the other side may hear an echo.", advice)
