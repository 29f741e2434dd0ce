"""What is done about a second echo, which lies outside the reach of the filter's first path.

A filter that has a second path runs it. One that has none stays with one echo, and leaves the other to the suppressor.

In: the short memory's peak, and how much the second path removes. Out: the second path's fields of the `Link`.
"""

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ..linear.interface import Link

HELPING_ERROR_SHARE = 0.6  # of the error that there would be without it (2 dB)
TRIAL_S = 1.5  # of far end, in which a new path must help
HANGOVER_S = 10.0  # of far end, for which one that has helped is kept through double talk
LOOP_HANGOVER_S = 60.0  # the same for the canceller's own output, in all, since the loop would howl again at once
STALE_S = 0.4  # one that has not helped for this long is started again if its echo shows
LOOP_HANGOVER_HOPS = round(LOOP_HANGOVER_S * HOPS_PER_S)
ALONE_S = 2.5  # of helping while the first path does not, after which the first echo has gone; over the longest delay
TORN_S = 2.0  # a filter with one path that leaves its echo twice within this time has two
ALONE_HOPS, TORN_HOPS = round(ALONE_S * HOPS_PER_S), round(TORN_S * HOPS_PER_S)
TRIAL_HOPS, HANGOVER_HOPS, STALE_HOPS = (round(seconds * HOPS_PER_S) for seconds in (TRIAL_S, HANGOVER_S, STALE_S))


class SecondEcho(Record):
    hangover_hops: int
    idle_hops: int  # since it was started, or last helped
    alone_hops: int  # in which it has helped since the first path last did
    just_left_hops: int  # that are left of TORN_S, since the filter left an echo
    torn_hops: int  # for which a filter with one path stays where it is


@kernel
def advance(second: SecondEcho, link: Link, far_is_active: bool) -> None:
    if link.has_second and link.second_error_share < HELPING_ERROR_SHARE:
        second.hangover_hops, second.idle_hops = LOOP_HANGOVER_HOPS if link.second_is_loop else HANGOVER_HOPS, 0
        second.alone_hops += 1
    second.alone_hops *= link.has_second and link.first_error_share > HELPING_ERROR_SHARE
    second.just_left_hops, second.torn_hops = (
        max(second.just_left_hops - 1, 0),
        max(second.torn_hops - far_is_active, 0),
    )
    second.idle_hops += 1
    second.hangover_hops -= far_is_active or link.second_is_loop
    link.has_second &= second.hangover_hops > 0
    link.second_is_loop &= link.has_second


@kernel
def is_busy(second: SecondEcho, link: Link) -> bool:
    return link.has_second and second.idle_hops < STALE_HOPS


@kernel
def is_alone(second: SecondEcho) -> bool:
    return second.alone_hops > ALONE_HOPS


@kernel
def note_leaving(second: SecondEcho, link: Link) -> None:
    """The first path is going to an echo that lies outside its reach."""
    if second.just_left_hops and not link.allows_second:
        second.torn_hops = HANGOVER_HOPS
    second.just_left_hops = TORN_HOPS


@kernel
def start(second: SecondEcho, link: Link, delay_samples: int, is_loop: bool) -> None:
    link.has_second, link.second_is_new, link.second_delay, link.second_error_share = True, True, delay_samples, 1
    link.second_is_loop = is_loop
    second.hangover_hops, second.idle_hops = LOOP_HANGOVER_HOPS if is_loop else TRIAL_HOPS, 0


@kernel
def stop_loop(link: Link) -> None:
    link.has_second &= not link.second_is_loop
    link.second_is_loop = False
