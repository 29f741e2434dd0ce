"""Spurts of local sound: what the talk detector and the network both take for a voice, for longer than a leak lasts.

In: whether this hop sounds like a voice, and the reports of the monitor and the delay controller.
Out: whether a spurt is on, and its number. `near_talks` is made from this.

An echo that is where the filter expects it is not somewhere else. At other times, a sound may be the first moments of
an echo that is new or has moved. It must then last longer, and match the far end at no delay.
"""

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ..reports import DelayReport, FilterReport

START_S, DOUBTFUL_START_S = 0.03, 0.12  # of voice
GAP_SHARE = 0.3  # of a gap's length, which is taken off that time again
END_S = 0.25  # of no voice, which bridges the gaps between words
FITTING_OVERESTIMATE = 0.25  # either way
FITTING_SHARE, NO_SHARE = 0.01, 0.003  # of the mic's power, in the echo estimate
CLEAR_SHARE, FAINT_STEP = 0.1, 0.15  # a sound further under the mic may be distortion, and counts for this at least
ECHO_SCORE, ECHO_S = 0.9, 0.1  # a match that shows a moved echo, and how long the suppressor then needs to catch up

START_HOPS, END_HOPS, ECHO_HOPS = (round(seconds * HOPS_PER_S) for seconds in (START_S, END_S, ECHO_S))
DOUBTFUL_SHARE = START_S / DOUBTFUL_START_S


class Spurt(Record):
    voice_hops: float
    echo_hops: int  # that are left, in which no spurt starts
    hops_left: int  # above zero, a spurt is on
    number: int


@kernel
def follow_spurt(spurt: Spurt, is_voice: bool, removes_echo: bool, monitor: FilterReport, delay: DelayReport) -> None:
    share, misfits = monitor.echo_power / monitor.mic_power, abs(monitor.overestimate) > FITTING_OVERESTIMATE
    has_moved = removes_echo and delay.short_score > ECHO_SCORE and (misfits or share < NO_SHARE)
    spurt.echo_hops = ECHO_HOPS if has_moved else max(spurt.echo_hops - 1, 0)
    step = DOUBTFUL_SHARE if removes_echo and (misfits or share < FITTING_SHARE) else 1
    step = min(step, max(monitor.error_power / (CLEAR_SHARE * monitor.mic_power), FAINT_STEP))
    voice_hops = min(max(spurt.voice_hops + step * (1 if is_voice else -GAP_SHARE), 0), START_HOPS)
    spurt.voice_hops = 0 if spurt.echo_hops else voice_hops
    if is_voice and (spurt.hops_left or spurt.voice_hops == START_HOPS):
        spurt.number, spurt.hops_left = spurt.number + (not spurt.hops_left), END_HOPS
    else:
        spurt.hops_left = max(spurt.hops_left - 1, 0)
