"""Play the probe through a live canceller. What is heard stays in memory."""

import time
from collections.abc import Callable

import numpy as np

from ..errors import EchoCancelError
from ..live.callback import JOURNAL_FAR, JOURNAL_MIC, JOURNAL_OUT
from ..live.canceller import LiveCanceller
from ..live.devices import Choice
from ..samples import Floats
from .heard import Heard
from .probe import SECONDS, probe

POLL_S = 0.05


class Trial(LiveCanceller):
    def __init__(self, input_device: Choice, output_device: Choice, device_rate: int | None) -> None:
        self._journal: list[Floats] = []
        self.devices: dict[str, str] = {}  # as they were at the end of the run
        super().__init__(input_device=input_device, output_device=output_device, device_rate=device_rate)

    def run(self, advance: Callable[[float], None]) -> Heard:
        """`advance` is told each stretch of seconds that has passed."""
        rate, done_s, talk_s = self.engine.rate, 0.0, 0.0
        self.play(probe(rate), rate)
        with self:
            while self.status.trouble:  # the streams are starting
                self._wait()
            while done_s < SECONDS:
                self._wait()
                if trouble := self.status.trouble:  # the test is spoilt, even if the device comes back
                    raise EchoCancelError(f"the test was cut short: {trouble}")
                step_s = self.status.seconds - done_s
                done_s, talk_s = done_s + step_s, talk_s + step_s * self.near_talks
                advance(step_s)
            self.devices, dropouts = self.status.devices, self.status.dropouts
        entries, latency = np.concatenate(self._journal), self.engine.canceller.latency
        mic, far, out = entries[:-latency, JOURNAL_MIC], entries[:-latency, JOURNAL_FAR], entries[latency:, JOURNAL_OUT]
        return Heard(mic, far, out, rate, talk_s, dropouts)

    def _wait(self) -> None:
        time.sleep(POLL_S)
        self.engine.check()

    def _serve(self, entries: Floats) -> None:
        self._journal.append(entries.copy())
        super()._serve(entries)
