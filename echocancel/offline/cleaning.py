"""Clean a whole recording: map the echo first, and then run a canceller along the map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..canceller import EchoCanceller
from ..dsp.track import Cursor, Track
from ..errors import EchoCancelError
from ..limits import check_delay_ms
from ..samples import Floats
from .direction import is_near, judge
from .edges import place_edges
from .feeder import LATENCY_MS, Step
from .parts import steps_in_parts
from .reference import clean_reference
from .ridges import Sighting
from .routes import Verdict
from .spectra import LEVEL_S
from .survey import survey
from .timemap import Stretch, find_stretches

TRIAL_S, TRIAL_START = 4, 0.1  # a trial begins where the far end first has this share of its greatest power
TRIAL_GAIN = 0.25  # the power that a trial must get the mic down to


class Cleaning:
    """`offset_s` is where the first echo lies. If the tracks are cleaned `both_ways`, it is only where to look.

    `advance` is told each share of the search. The other options are the canceller's, except `latency_ms`.
    """

    def __init__(
        self,
        mic: Track,
        far: Track,
        offset_s: float | None = None,
        advance: Callable[[float], None] = lambda _: None,
        both_ways: bool = False,
        **options: Any,
    ) -> None:
        self.mic, self.far = mic, far
        hint_ms = options.pop("delay_hint_ms", None)  # it serves the search; the canceller is then fed in step
        hint_s = 0 if hint_ms is None else check_delay_ms(hint_ms) / 1000
        if hint_ms is not None and offset_s is not None:
            raise EchoCancelError("offset_s already says where the echo is, so delay_hint_ms does not go with it")
        if "latency_ms" in options:
            raise EchoCancelError("latency_ms is only for streams; a recording's output is aligned with its mic")
        options = {"far_channels": far.channels, **options}
        self._new_canceller = partial(EchoCanceller, mic.rate, latency_ms=LATENCY_MS, **options)
        if (channels := self._new_canceller().far_channels) != far.channels:  # which also refuses bad settings
            raise EchoCancelError(f"far has {far.channels} channels, not {channels}")
        _check_offset(offset_s, mic, far)
        self.survey = survey(mic, far, hint_s if offset_s is None else offset_s, advance)
        given_s = None if both_ways else offset_s
        self.routes = judge(self.survey, given_s)
        echoes = [ridge for route in self.routes if route.verdict is Verdict.ECHO for ridge in route.ridges]
        if given_s is not None and (given := [ridge for ridge in echoes if is_near(ridge, given_s)]):
            first = min(ridge.sightings[0] for ridge in given)
            echoes = [ridge for ridge in echoes if ridge in given or ridge.sightings[0] > first]
        self.stretches = place_edges(find_stretches(echoes, self.survey), mic, far)
        self._reference, self._schedule = clean_reference(mic, far.at_rate(mic.rate), self.routes, self.stretches)
        if not self.routes:
            self.stretches = self._tried_without_a_map(offset_s or 0)

    def steps(self) -> Iterator[Step]:
        levels, schedule = self.survey.mic_levels, self._schedule
        return steps_in_parts(self._new_canceller, self.mic, self._reference, levels, schedule, self.stretches)

    def blocks(self) -> Iterator[Floats]:
        return (step.out for step in self.steps())

    def out(self) -> Track:
        return replace(self.mic, blocks=self.blocks)

    def _tried_without_a_map(self, offset_s: float) -> list[Stretch]:
        """A steady tone has an echo but shows no offset. So see whether a filter can remove anything."""
        levels = self.survey.far_levels
        if not levels.any():
            return []
        start_s = max(float(np.argmax(levels > TRIAL_START * levels.max())) * LEVEL_S + offset_s, 0)
        rate, start = self.mic.rate, round(start_s * self.mic.rate)
        mic = Cursor(self.mic).read(start, TRIAL_S * rate)
        far = Cursor(self._reference).read(start - round(offset_s * rate), len(mic))
        canceller = EchoCanceller(rate, suppress=False, far_channels=self.far.channels, latency_ms=LATENCY_MS)
        out = canceller.process(mic, far)
        heard, left = (np.sum(np.square(audio[len(mic) // 2 :], dtype=float)) for audio in (mic, out))
        return [Stretch([Sighting(start_s, offset_s, 0)], 1)] if left < TRIAL_GAIN * heard else []


def _check_offset(offset_s: float | None, mic: Track, far: Track) -> None:
    if offset_s is None:
        return
    if not isinstance(offset_s, Real) or not math.isfinite(offset_s):
        raise EchoCancelError(f"the offset is {offset_s!r}; it must be a number of seconds")
    mic_s, far_s = mic.frames / mic.rate, far.frames / far.rate
    if not -far_s <= offset_s <= mic_s:
        raise EchoCancelError(
            f"with an offset of {offset_s:g} s the tracks do not overlap; it must be from {-far_s:.1f} to {mic_s:.1f}"
        )
