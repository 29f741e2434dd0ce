"""The residual echo suppressor: a small network's gains for each band, against what the linear filter has left."""

from .stage import Suppressor, erle_db, new_suppressor, spare_voice, suppress, talk_evidence, trust_noise_estimate

__all__ = [
    "Suppressor",
    "erle_db",
    "new_suppressor",
    "spare_voice",
    "suppress",
    "talk_evidence",
    "trust_noise_estimate",
]
