"""Find out whether the mic leads the far end, which a causal canceller cannot see for itself."""

from ..canceller import EchoCanceller
from ..dsp.audio_queue import AudioQueue
from ..samples import Floats

RATE = 8000
LOOK = RATE // 4  # frames between two looks at the delay
MAX_LEAD_S = 0.5
FIRST_HOLD_S = 0.01
DELAY_S, DELAY_RANGE_S = 0.01, (0.005, 0.025)  # the filter needs a little of the path before its peak


class Scout:
    """A second, small canceller, whose mic is half a second late. `hold_s` is how long to hold the real one back."""

    def __init__(self, rate: int) -> None:
        self.hold_s, self._rate = FIRST_HOLD_S, rate
        self._canceller = EchoCanceller(RATE, suppress=False)
        self._mic, self._far = AudioQueue(RATE, 1), AudioQueue(RATE, 1)
        self._mic.put(self._mic.take(round(MAX_LEAD_S * RATE)), RATE)
        self._delay_s, self._agreeing_looks = 0.0, 0

    def listen(self, mic: Floats, far: Floats) -> None:
        self._mic.put(mic, self._rate)
        self._far.put(far.mean(axis=1), self._rate)
        while self._far.frames >= LOOK:
            heard = self._mic.take(LOOK)
            out = self._canceller.process(heard, self._far.take(LOOK))
            delay_ms = self._canceller.stats.delay_ms
            if delay_ms is not None and (out**2).sum() < 0.25 * (heard**2).sum():
                self._weigh(delay_ms / 1000 - MAX_LEAD_S)

    def _weigh(self, delay_s: float) -> None:
        if self._agreeing_looks > 0 and abs(delay_s - self._delay_s) > 0.003:
            self._agreeing_looks = 0
        self._delay_s, self._agreeing_looks = delay_s, self._agreeing_looks + 1
        if self._agreeing_looks >= 2 and not DELAY_RANGE_S[0] < delay_s < DELAY_RANGE_S[1]:
            hold_s = min(max(self.hold_s + DELAY_S - delay_s, FIRST_HOLD_S), MAX_LEAD_S)
            if abs(hold_s - self.hold_s) > 0.002:
                self.hold_s, self._agreeing_looks = hold_s, -5  # what it hears next is from before the change
