"""What a trial brings back."""

from typing import NamedTuple

from ..samples import Floats


class Heard(NamedTuple):
    """The three signals are mono and aligned."""

    mic: Floats
    far: Floats
    out: Floats
    rate: int
    talk_s: float  # for which the canceller heard a local voice, or a noise like one
    dropouts: int
