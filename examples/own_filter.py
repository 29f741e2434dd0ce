"""A filter of your own: proportionate NLMS, which gives the larger taps the larger steps.

python examples/own_filter.py
echocancel simulate trial --path g168-d2 --no-suppress --filter examples/own_filter.py:Pnlms --filter nlms
"""

from dataclasses import dataclass

import numba
import numpy as np

from echocancel.filters import Nlms, OwnFilter


@numba.njit  # optional: the same lines run as plain NumPy
def adapt(w, x, error, even_share, delta):
    """w += g x e / (x' g x + delta), where each tap's gain g is partly even and partly its share of |w|."""
    gx = x * (even_share + (1 - even_share) * np.abs(w) / (np.abs(w).mean() + 1e-12))
    w += gx * (error / (np.sum(gx * x) + delta))


@dataclass
class Pnlms(OwnFilter):
    taps: int = 512
    step: float = 0.5
    even_share: float = 0.5
    delta: float = 0.01  # suits speech at about -26 dBFS

    def start(self):
        return np.zeros(self.taps), np.zeros(self.taps)

    def predict(self, state, far):
        w, x = state
        x[1:] = x[:-1]
        x[0] = far
        return w @ x

    def learn(self, state, error, confidence):
        adapt(*state, self.step * confidence * error, self.even_share, self.delta)


if __name__ == "__main__":
    from echocancel.papers import learning_curves
    from echocancel.simulate import Scene

    line = Scene(path="g168-d2", far="ar1", seconds=1, talk=())
    for name, curves in learning_curves({"PNLMS": Pnlms(), "NLMS": Nlms(512)}, line, seeds=3).items():
        print(f"{name}: misalignment {curves.misalignment_db[-1]:.0f} dB, ERLE {curves.erle_db[-1]:.0f} dB after 1 s")
