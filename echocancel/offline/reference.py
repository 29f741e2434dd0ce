"""Take the local voice out of a far track that holds it right beside the echo, as when two mics hear each other.

It is echo cancelling with the tracks swapped. The filter learns only while the local voice leads.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..canceller import EchoCanceller
from ..samples import Floats
from ..track import Track
from .edges import place_edges
from .feeder import Feeder
from .ridges import Ridge
from .spectra import WINDOW_S
from .survey import Survey
from .timemap import find_stretches

LEADS = 3  # the returned voice's strength over the echo's, in a window that is learned from


def without_returned_voice(mic: Track, far: Track, returns: list[Ridge], echoes: list[Ridge], survey: Survey) -> Track:
    echo_strengths = {one.window: one.strength for ridge in echoes for one in ridge.sightings}
    stretches = find_stretches(returns, survey)
    place_edges(stretches, mic, far)
    for stretch in stretches:
        leading = [one for one in stretch.sightings if one.strength > LEADS * echo_strengths.get(one.window, 0)]
        stretch.sightings = leading or stretch.sightings
    stretches = [stretch.reversed() for stretch in stretches]
    tenths = {
        tenth
        for stretch in stretches
        for one in stretch.sightings
        for tenth in range(round(10 * one.start_s), round(10 * (one.start_s + WINDOW_S)))
    }

    def may_learn(start_s: float, end_s: float) -> bool:
        return tenths.issuperset(range(round(10 * start_s), round(10 * end_s)))

    def blocks() -> Iterator[Floats]:
        feeder = Feeder(EchoCanceller(far.rate, suppress=False), far, mic.mono(), may_learn)
        return (step.out for step in feeder.steps(stretches))

    return replace(far, blocks=blocks)
