"""The lead detector: find out whether the mic leads the far end, which a causal canceller cannot see for itself.

In: the mic and the far end as the real canceller got them. Out: `hold_s`, how long to hold the mic back.

It runs a second, small canceller on a mic made half a second late, and reads that canceller's delay.
"""

from ..canceller import EchoCanceller
from ..dsp.audio_queue import AudioQueue
from ..samples import Floats

RATE = 8000  # the cheapest, and enough to find a delay
READING_S = 0.25  # between two readings of the delay
MAX_LEAD_S = 0.5
MIN_HOLD_S = 0.01  # also the first
WANTED_DELAY_S, DELAY_RANGE_S = 0.01, (0.005, 0.025)  # the filter needs a little of the path before its peak
CANCELLING_SHARE = 0.25  # of the mic's power (6 dB); a reading counts only if the output is smaller
AGREEMENT_S = 0.003  # between two readings of one delay
AGREEING_READINGS = 2  # one alone might be a glitch
MIN_CHANGE_S = 0.002  # each change is a jump in the echo's delay, so a smaller one is not worth making
STALE_READINGS = 5  # after a change, which may still be of audio from before it

READING_FRAMES = round(READING_S * RATE)


class LeadDetector:
    def __init__(self, rate: int, far_channels: int) -> None:
        self.hold_s, self._rate = MIN_HOLD_S, rate
        self._canceller = EchoCanceller(RATE, suppress=False, far_channels=far_channels)
        self._mic, self._far = AudioQueue(RATE, 1), AudioQueue(RATE, far_channels)
        self._mic.put(self._mic.take(round(MAX_LEAD_S * RATE)), RATE)
        self._delay_s, self._agreeing_readings = 0.0, 0

    def update(self, mic: Floats, far: Floats) -> None:
        self._mic.put(mic, self._rate)
        self._far.put(far, self._rate)
        while self._far.frames >= READING_FRAMES:
            late_mic = self._mic.take(READING_FRAMES)
            out = self._canceller.process(late_mic, self._far.take(READING_FRAMES))
            delay_ms = self._canceller.stats.delay_ms
            if delay_ms is not None and (out**2).sum() < CANCELLING_SHARE * (late_mic**2).sum():
                self._take_reading(delay_ms / 1000 - MAX_LEAD_S)

    def _take_reading(self, delay_s: float) -> None:
        if self._agreeing_readings > 0 and abs(delay_s - self._delay_s) > AGREEMENT_S:
            self._agreeing_readings = 0
        self._delay_s, self._agreeing_readings = delay_s, self._agreeing_readings + 1
        if self._agreeing_readings >= AGREEING_READINGS and not DELAY_RANGE_S[0] < delay_s < DELAY_RANGE_S[1]:
            hold_s = min(max(self.hold_s + WANTED_DELAY_S - delay_s, MIN_HOLD_S), MAX_LEAD_S)
            if abs(hold_s - self.hold_s) > MIN_CHANGE_S:
                self.hold_s, self._agreeing_readings = hold_s, -STALE_READINGS
