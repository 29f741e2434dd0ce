"""The residual echo suppressor: a small network's gain for each band, against what the linear filter has left."""

from .stage import suppress
from .state import Suppressor, new_suppressor, spare_voice, spurt_number, talk_evidence

__all__ = [
    "Suppressor",
    "new_suppressor",
    "spare_voice",
    "spurt_number",
    "suppress",
    "talk_evidence",
]
