"""Hold back a sound that may be a new echo, until the canceller has had time to tell.

The canceller lets through the first moments of an echo that comes where it expects none, and a voice detector can fire
on those. So a sound that begins when such an echo may come is delayed. If the canceller then finds an echo, a new
delay or a leak, the sound is dropped. Otherwise all of it comes out, and the next quiet makes up the delay.
"""

import math
from collections.abc import Callable

import numpy as np

from ..canceller import Stats
from ..samples import Audio
from .timing import ECHO_S

LEAD_IN_S = 0.3  # of silence, with which a bot's speech may begin
MOVED_MS = 20  # a smaller change of the delay is no new echo
SETTLE_S = 0.1  # for which an echo still leaks once it is found
QUIET_S = 0.1  # between two sounds; a shorter gap may lie within a word
SOUND_OVER_NOISE = 10  # a power ratio
LEAST_NOISE = 1e-6 * 2**30  # -60 dBFS, as the power of 16-bit samples
NOISE_RISE = 2  # a power ratio, per second


class Hold:
    """`stats` gives the canceller's, which are too slow to read for every block."""

    def __init__(self, hold_s: float, stats: Callable[[], Stats]) -> None:
        self._hold_s, self._stats = hold_s, stats
        self._held: Audio | None = None
        self._noise = math.inf
        self._known_ms: float | None = None
        self._wary_to_s = self._drop_to_s = self._sound_s = -math.inf

    def expect(self, start_s: float) -> None:
        """The bot begins to speak. With no echo so far, as on headphones, only its first words are suspect."""
        self._known_ms = self._stats().delay_ms
        if self._known_ms is not None:
            self._wary_to_s = start_s + LEAD_IN_S + self._known_ms / 1000
        elif self._wary_to_s == -math.inf:
            self._wary_to_s = start_s + LEAD_IN_S + ECHO_S

    def apply(self, block: Audio, rate: int, end_s: float) -> Audio:
        """The result is as long as the block."""
        if self._begins_sound(block, len(block) / rate, end_s) and self._held is None and end_s < self._wary_to_s:
            self._held = np.zeros((round(self._hold_s * rate), *block.shape[1:]), block.dtype)
        if end_s < self._wary_to_s + self._hold_s:
            self._watch(end_s)
        if self._held is None:
            return block
        line = np.concatenate([self._held, block])
        if end_s <= self._drop_to_s:
            line[:] = 0
        self._held = None if end_s - self._sound_s > self._hold_s else line[len(block) :]
        return line[: len(block)]

    def _watch(self, end_s: float) -> None:
        stats = self._stats()
        if stats.delay_ms is not None and (self._known_ms is None or abs(stats.delay_ms - self._known_ms) > MOVED_MS):
            self._known_ms, self._drop_to_s = stats.delay_ms, end_s + SETTLE_S
            self._wary_to_s = min(self._wary_to_s, end_s)
        elif stats.echo_leaks:
            self._drop_to_s = max(self._drop_to_s, end_s)

    def _begins_sound(self, block: Audio, block_s: float, end_s: float) -> bool:
        samples = block.ravel().astype(np.float32)
        power = float(samples.dot(samples)) / max(len(samples), 1)
        self._noise = max(min(self._noise * NOISE_RISE**block_s, power), LEAST_NOISE)
        if power < SOUND_OVER_NOISE * self._noise:
            return False
        quiet_s, self._sound_s = end_s - block_s - self._sound_s, end_s
        return quiet_s > QUIET_S
