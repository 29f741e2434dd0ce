"""Is the local person talking? Only if what the network keeps is well above the noise and what it takes away."""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import WIDTH, Lanes, get, larger, put, real_field, smaller, total
from ...dsp.stft import SPEECH_TILES

TILE_VOTES = 0.7 ** np.arange(SPEECH_TILES)  # voices are strongest low down
TILE_VOTES /= WIDTH * TILE_VOTES.sum()
LOG_HOPS = 256

TALK = record(
    excess=real_field(SPEECH_TILES),
    log=np.dtype((np.float32, LOG_HOPS)),  # of the evidence, a ring
    hops=np.int64,
    votes=np.float64,
    evidence=np.float64,
    hold=np.float64,
    presence=np.float64,  # from 0 to 1
)


@kernel
def hear(talk: Record, t: int, kept_power: Lanes, other_power: Lanes) -> None:
    excess = get(talk.excess, t) + 0.3 * (kept_power / other_power + TINY - get(talk.excess, t))
    put(talk.excess, smaller(excess, 100), t)
    talk.votes += TILE_VOTES[t] * total(larger(excess - 2, 0) / (excess + 8))


@kernel
def decide(talk: Record) -> None:
    talk.evidence += 0.5 * (talk.votes + TINY - talk.evidence)
    talk.votes = 0
    talk.hold = max(talk.hold - 0.02, min(15 * (talk.evidence - 0.06), 1.5), 0)  # word endings are weak
    talk.presence = min(talk.hold, 1)
    talk.log[talk.hops % LOG_HOPS] = talk.evidence
    talk.hops += 1
