"""The tensor-only model, fitted in one batch by alternating least squares (tensor-LMS paper, eq. 8)."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import EchoCancelError
from ..samples import Audio
from .base import MAX_BYTES

START_NOISE = 0.3  # the deviation that makes the components differ at the start
RIDGE = 0.1  # of one sample's mean square, so that a row with little data stays small
MIN_RIDGE = 1e-30  # keeps the system solvable when the other modes are zero


@dataclass(frozen=True)
class TensorFit:
    factors: Audio  # [mode, bin, rank]
    limit: float

    def predict(self, far: Audio) -> Audio:
        order, bins, _ = self.factors.shape
        estimate: Audio = _product(self.factors, _indices(far, order, bins, self.limit)).sum(axis=1)
        return estimate


def fit_tensor(
    mic: Audio, far: Audio, rank: int, order: int, bins: int = 10, limit: float = 1, sweeps: int = 10, seed: int = 0
) -> TensorFit:
    """Only the entries that the data visits count, so each row has its own small, lightly ridged problem."""
    for name, value in {"rank": rank, "order": order, "bins": bins, "sweeps": sweeps, "seed": seed}.items():
        low = 0 if name == "seed" else 1
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < low:
            raise EchoCancelError(f"fit_tensor: {name} is {value!r}; it takes a whole number from {low} up")
    is_number = isinstance(limit, int | float | np.integer | np.floating) and not isinstance(limit, bool)
    if not (is_number and 0 < limit < np.inf):
        raise EchoCancelError(f"fit_tensor: limit is {limit!r}; it takes a finite number above 0")
    if len(mic) != len(far):
        raise EchoCancelError(f"fit_tensor: mic has {len(mic)} samples and far {len(far)}; they must be equally long")
    if 8 * (3 * len(far) * (rank + order) + rank * (rank + order * bins)) > MAX_BYTES:
        raise EchoCancelError(f"fit_tensor: rank {rank} and order {order} would need over {MAX_BYTES / 1e9:.0f} GB")
    indices = _indices(far, order, bins, limit)
    factors = 1 + START_NOISE * np.random.default_rng(seed).standard_normal((order, bins, rank))
    for mode in np.tile(np.arange(order), sweeps):
        factors[mode] = 1
        others = _product(factors, indices)
        ridge = RIDGE * np.mean(others**2) * np.eye(rank) + MIN_RIDGE * np.eye(rank)
        for row in range(bins):
            here = indices[:, mode] == row
            factors[mode, row] = np.linalg.solve(others[here].T @ others[here] + ridge, others[here].T @ mic[here])
    return TensorFit(factors, limit)


def _indices(far: Audio, order: int, bins: int, limit: float) -> Audio:
    """Eq. (12), for each sample and those before it."""
    rows = np.clip((np.pad(far, (order - 1, 0)) + limit) * bins / (2 * limit), 0, bins - 1).astype(int)
    return sliding_window_view(rows, order)[:, ::-1]


def _product(factors: Audio, indices: Audio) -> Audio:
    product = np.ones((len(indices), factors.shape[2]))
    for table, rows in zip(factors, indices.T, strict=True):
        product *= table[rows]
    return product
