"""The near-end talk detector. The local person talks if what the gain keeps is well over the noise and the echo.

In: for each bin up to 4 kHz, the power that the gain keeps, and the power of the noise and of what the gain removes.
Out: `evidence`, a weighted mean of the bins' scores, with a log of its recent values; and `presence`, a soft decision
with a hangover. Both run from 0 to 1.

It controls the comfort noise and the ERLE meter. The linear filter does not use it.
"""

from typing import Annotated

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, Lanes, get, larger, put, real_field, smaller, total
from ...compiled.records import Record, array_field
from ...dsp.stft import HOPS_PER_S, SPEECH_TILES
from ...samples import Floats

# A bin's SNR is the kept power over the other power. Its score is (SNR - MIN_SNR) / (SNR + SCORE_SOFTNESS), or 0.
SNR_SMOOTHING = 0.3  # per hop (14 ms)
MAX_SNR = 100  # of the stored value, so that the evidence falls as soon after a loud word as after a soft one
MIN_SNR = 2  # steady noise alone gives about 1
SCORE_SOFTNESS = 8  # with this, the score is a half at an SNR of 12
TILE_WEIGHT_RATIO = 0.7  # of each 800 Hz to the one below, as voices are strongest at low frequencies
BIN_WEIGHTS = TILE_WEIGHT_RATIO ** np.arange(SPEECH_TILES)  # by tile
BIN_WEIGHTS /= WIDTH * BIN_WEIGHTS.sum()

EVIDENCE_SMOOTHING = 0.5  # per hop (7 ms)
MIN_EVIDENCE = 0.06  # for any presence; lower finds quieter voices, and takes more noise for one
PRESENCE_SLOPE = 15  # so the presence is 1 from an evidence of 0.13
HANGOVER_S = 0.125  # for which the presence stays at 1 after clear talk, as the ends of words are weak
RELEASE_S = 0.25  # in which it then falls to 0
RELEASE_PER_HOP, MAX_HELD_PRESENCE = 1 / (RELEASE_S * HOPS_PER_S), 1 + HANGOVER_S / RELEASE_S

LOG_HOPS = 256  # more than the second that users can ask for


class TalkDetector(Record):
    snr: Annotated[Floats, real_field(SPEECH_TILES)]
    evidence_log: Annotated[Floats, array_field(np.float32, LOG_HOPS)]  # a ring buffer
    hops: int
    score: float  # the weighted sum over this hop's tiles so far
    evidence: float
    held_presence: float  # what it has over 1 is the hangover
    presence: float


@kernel
def score_tile(talk: TalkDetector, t: int, kept_power: Lanes, other_power: Lanes) -> None:
    snr = get(talk.snr, t) + SNR_SMOOTHING * (kept_power / other_power + TINY - get(talk.snr, t))
    put(talk.snr, smaller(snr, MAX_SNR), t)
    talk.score += BIN_WEIGHTS[t] * total(larger(snr - MIN_SNR, 0) / (snr + SCORE_SOFTNESS))


@kernel
def update_presence(talk: TalkDetector) -> None:
    """End a hop. One on which no tile was scored counts as silence."""
    talk.evidence += EVIDENCE_SMOOTHING * (talk.score + TINY - talk.evidence)
    talk.score = 0
    from_evidence = min(PRESENCE_SLOPE * (talk.evidence - MIN_EVIDENCE), MAX_HELD_PRESENCE)
    talk.held_presence = max(talk.held_presence - RELEASE_PER_HOP, from_evidence, 0)
    talk.presence = min(talk.held_presence, 1)
    talk.evidence_log[talk.hops % LOG_HOPS] = talk.evidence
    talk.hops += 1


def recent_evidence(talk: TalkDetector, hops: int) -> Floats:
    """For each of the last so many hops, `LOG_HOPS` at most, oldest first. Before the first hop it is zero."""
    evidence: Floats = talk.evidence_log[(talk.hops + np.arange(-min(hops, LOG_HOPS), 0)) % LOG_HOPS]
    return evidence
