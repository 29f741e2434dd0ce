"""Tell a person from an echo when the far end has only just begun, or the filter has just lost its echo.

In: the powers of the mic and the room's noise, and the delay controller's report. Out: whether to leave the mic alone.

The network may hold back the first moments of a sound, in case it is the echo. An echo soon matches the far end at some
delay. So a sound that has gone on for a while and matches nowhere is a person.
"""

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ..delay.estimate import SUSPECT_SCORE
from ..reports import DelayReport

SOUND_OVER_NOISE = 100  # a power ratio; a weaker echo takes longer to match
PERSON_S = 0.08  # of such sound. Longer cuts more of a voice, and shorter lets the echo of a reverberant room through.
PAUSE_S = 0.4  # after which the next sound may again be the echo
PERSON_HOPS, PAUSE_HOPS = round(PERSON_S * HOPS_PER_S), round(PAUSE_S * HOPS_PER_S)


class Onset(Record):
    unmatched_hops: int
    quiet_hops: int  # in a row


@kernel
def is_person(onset: Onset, mic_power: float, noise_power: float, delay: DelayReport) -> bool:
    has_sound = mic_power > SOUND_OVER_NOISE * noise_power
    onset.quiet_hops = (onset.quiet_hops + 1) * (not has_sound)
    is_open = (
        (delay.is_lost or not delay.has_echo) and delay.short_score < SUSPECT_SCORE and onset.quiet_hops < PAUSE_HOPS
    )
    onset.unmatched_hops = (onset.unmatched_hops + has_sound) * is_open
    return onset.unmatched_hops > PERSON_HOPS
