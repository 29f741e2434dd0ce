"""The per-sample adaptive filters. docs/filters.md says which to pick."""

from .als import fit_tensor
from .apa import Apa, Nlms
from .base import SampleFilter
from .cascade import (
    FirSplineFir,
    HammersteinSpline,
    LmsTensor,
    LmsTensorLms,
    SplineFirSpline,
    TensorLms,
    TensorLmsTensor,
    TensorOnly,
    WienerSpline,
)
from .echo_tlms import EchoTlms
from .frls import DrFrls
from .own import OwnFilter
from .rls import Rls
from .tot import RlsNkp, RlsTot

__all__ = [
    "Apa",
    "DrFrls",
    "EchoTlms",
    "FirSplineFir",
    "HammersteinSpline",
    "LmsTensor",
    "LmsTensorLms",
    "Nlms",
    "OwnFilter",
    "Rls",
    "RlsNkp",
    "RlsTot",
    "SampleFilter",
    "SplineFirSpline",
    "TensorLms",
    "TensorLmsTensor",
    "TensorOnly",
    "WienerSpline",
    "fit_tensor",
]
