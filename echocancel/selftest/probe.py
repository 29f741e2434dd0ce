"""What is played: one passage twice, the second time softer.

A plain mic hears the same echo twice, a known step apart, whatever the room. A gain control narrows that step, and a
gate or a denoiser widens it.
"""

import numpy as np

from ..assets import ASSETS
from ..io.audiofile import open_track
from ..samples import Floats, amplitude

SECONDS = 10
LEAD_S = 0.7  # of quiet, in which the room's noise is heard
PASSAGE_S = 4
REPEAT_S = 4.4  # from one start to the next; the gap lets the room die away
STEP_DB = -15
FADE_S = 0.05


def probe(rate: int) -> Floats:
    passage = open_track(ASSETS / "speech" / "far.flac").at_rate(rate).read()[: PASSAGE_S * rate, 0]
    passage = passage * np.minimum(np.arange(len(passage))[::-1] / (FADE_S * rate), 1)
    sound, start = np.zeros(SECONDS * rate, np.float32), round(LEAD_S * rate)
    sound[start:][: len(passage)] = passage
    sound[start + round(REPEAT_S * rate) :][: len(passage)] = amplitude(STEP_DB) * passage
    return sound
