"""Play the probe through a live canceller. What is heard stays in memory."""

import time
from collections.abc import Callable

import numpy as np

from ..errors import EchoCancelError
from ..live.callback import JOURNAL_FAR, JOURNAL_MIC, JOURNAL_OUT
from ..live.canceller import LiveCanceller
from ..live.devices import Choice, find_device
from ..samples import Floats
from .heard import Heard
from .probe import SECONDS, probe

POLL_S = 0.05
PATIENCE_S = 60  # for the whole trial, in case the devices open and then give nothing


class Trial(LiveCanceller):
    def __init__(self, input_device: Choice, output_device: Choice, device_rate: int | None) -> None:
        self._journal: list[Floats] = []
        self.devices = find_device(input_device, "input").name, find_device(output_device, "output").name
        super().__init__(input_device=input_device, output_device=output_device, device_rate=device_rate)

    def run(self, advance: Callable[[float], None]) -> Heard:
        """`advance` is told each stretch of seconds that has passed."""
        rate, done_s, talk_s = self.engine.rate, 0.0, 0.0
        self.play(probe(rate), rate)
        with self:
            deadline_s = time.monotonic() + PATIENCE_S
            while done_s < SECONDS:
                time.sleep(POLL_S)
                self.engine.check()
                if time.monotonic() > deadline_s:
                    raise EchoCancelError(f"the devices gave only {done_s:.1f} s of sound in {PATIENCE_S} s")
                step_s = self.status.seconds - done_s
                done_s, talk_s = done_s + step_s, talk_s + step_s * self.near_talks
                advance(step_s)
            dropouts = self.status.dropouts
        entries, latency = np.concatenate(self._journal), self.engine.canceller.latency
        mic, far, out = entries[:-latency, JOURNAL_MIC], entries[:-latency, JOURNAL_FAR], entries[latency:, JOURNAL_OUT]
        return Heard(mic, far, out, rate, talk_s, dropouts)

    def _serve(self, entries: Floats) -> None:
        self._journal.append(entries.copy())
        super()._serve(entries)
