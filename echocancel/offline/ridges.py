"""A ridge is a run of sightings at one offset: an echo, or the local voice on its way into the far track."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from ..samples import Floats
from .correlate import FAINTEST
from .coupling import SIGNS, Coupling
from .spectra import WINDOW_S

WOBBLE_S = 0.002  # of the offset, from one sighting to the next
DRIFT_S = 0.0005, 0.002  # that drift may add in each window, and in all
LONGEST_PAUSE = 120  # windows
GAIN_STEP = 2.5  # 11 dB; two mics that hear each other make two ridges that differ in little else
DRY_SHAPE = 0.2  # 1 dB, between the gains of the bands
FULL_STRENGTH = 50  # a stronger sighting says no more about the coupling
STUDIED_WEIGHT = 20 * FULL_STRENGTH  # of sightings, after which more signs would change nothing
GAINS_EVERY = 16  # sightings, from then on
MANY = 30  # sightings; the first so many decide whether a ridge is chance
CERTAIN = 6  # strength over `FAINTEST`, in all, that chance does not reach


class Sighting(NamedTuple):
    """A window of the mic that shares a sound with the far track."""

    start_s: float
    offset_s: float  # by which the mic comes after the far track
    strength: float

    @property
    def window(self) -> int:
        return round(self.start_s / WINDOW_S)

    @property
    def end_s(self) -> float:
        return self.start_s + WINDOW_S

    def reversed(self) -> "Sighting":
        """The same, with the tracks swapped."""
        return Sighting(self.start_s - self.offset_s, -self.offset_s, self.strength)


def offset_at(sightings: list[Sighting], window: int) -> float:
    """In seconds, as of the next sighting or else the last."""
    index = bisect_left(sightings, window, key=lambda sighting: sighting.window)
    return sightings[min(index, len(sightings) - 1)].offset_s


@dataclass(eq=False)
class Ridge:
    sightings: list[Sighting] = field(default_factory=list)  # in order
    signs: Floats = field(default_factory=lambda: np.zeros(len(SIGNS), np.float32))  # a sum, by `weight`
    weight: float = 0
    gains: Floats = field(default_factory=lambda: np.zeros(1, np.float32))  # as `Coupling.gains` gives them
    trust: Floats = field(default_factory=lambda: np.zeros(1, np.float32))

    @property
    def is_certain(self) -> bool:
        return sum(sighting.strength - FAINTEST for sighting in self.sightings[:MANY]) > CERTAIN

    @property
    def gain(self) -> float:
        """The mic's power over the far end's."""
        return float(np.exp(self.gains @ self.trust / self.trust.sum()))

    @property
    def is_dry(self) -> bool:
        """Every band has the same gain, as through a wire."""
        return self.gain_gap(np.zeros_like(self.gains), self.trust)[1] < DRY_SHAPE

    def offset_at(self, window: int) -> float:
        return offset_at(self.sightings, window)

    def gain_gap(self, gains: Floats, trust: Floats) -> tuple[float, float]:
        """How far other gains lie above these, and how much the gap varies between bands."""
        weights = np.sqrt(self.trust * trust) + 1e-12
        gap, weights = gains - self.gains, weights / weights.sum()
        return float(gap @ weights), float(np.sqrt(np.square(gap - gap @ weights) @ weights))

    def take_gains(self, gains: Floats, trust: Floats) -> None:
        self.trust = self.trust + trust + np.float32(1e-12)
        self.gains = (self.gains + (gains - self.gains) * trust / self.trust).astype(np.float32)


class Linker:
    """Sorts sightings, which must come in order, into ridges."""

    def __init__(self) -> None:
        self._ended: list[Ridge] = []
        self._open: list[Ridge] = []

    def add(self, sighting: Sighting, couple: Callable[[], Coupling]) -> None:
        """`couple` is slow, and most sightings of a long ridge do without it."""
        coupling = cache(couple)
        gains = cache(lambda: coupling().gains())
        while self._open and self._open[0].sightings[-1].window < sighting.window - LONGEST_PAUSE:
            self._ended += filter(lambda ridge: ridge.is_certain, [self._open.pop(0)])
        ridge = min(self._open, key=lambda ridge: _distance(ridge, sighting, gains), default=None)
        if ridge and _distance(ridge, sighting, gains) < 1:
            self._open.remove(ridge)
        else:
            ridge = Ridge()
        self._open.append(ridge)
        ridge.sightings.append(sighting)
        if ridge.weight < STUDIED_WEIGHT or len(ridge.sightings) % GAINS_EVERY == 0:
            ridge.take_gains(*gains())
        if ridge.weight < STUDIED_WEIGHT:
            weight = min(sighting.strength, FULL_STRENGTH)
            ridge.signs, ridge.weight = ridge.signs + np.float32(weight) * coupling().signs(), ridge.weight + weight

    def ridges(self) -> list[Ridge]:
        """Those that are not chance, in the order in which they begin."""
        certain = self._ended + [ridge for ridge in self._open if ridge.is_certain]
        return sorted(certain, key=lambda ridge: ridge.sightings[0])


def _distance(ridge: Ridge, sighting: Sighting, gains: Callable[[], tuple[Floats, Floats]]) -> float:
    """Under 1 if the sighting may be the ridge's next. A steady ridge is nearer than a stray one beside it."""
    last = ridge.sightings[-1]
    windows, step_s = sighting.window - last.window, abs(sighting.offset_s - last.offset_s)
    distance = step_s / (WOBBLE_S + min(windows * DRIFT_S[0], DRIFT_S[1]))
    if not windows or distance >= 1:
        return math.inf
    is_another = step_s > WOBBLE_S / 2 and ridge.is_certain and abs(ridge.gain_gap(*gains())[0]) > GAIN_STEP
    return (
        math.inf if is_another and sighting.strength > FULL_STRENGTH / 2 else (distance + 1 / len(ridge.sightings)) / 2
    )
