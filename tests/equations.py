"""The filters' equations in plain NumPy, as the papers state them. Each function returns the a priori errors."""

import numpy as np


def regressors(far, length):
    return np.lib.stride_tricks.sliding_window_view(np.pad(far, (length - 1, 0)), length)[:, ::-1]


class RlsStep:
    def __init__(self, size, memory, delta):
        self.forgetting, self.p = 1 - 1 / (memory * size), np.eye(size) / delta

    def gain(self, x):
        k = self.p @ x / (self.forgetting + x @ self.p @ x)
        self.p = (self.p - np.outer(k, x @ self.p)) / self.forgetting
        return k


def rls(mic, far, taps, memory, delta, reuses=1):
    h, step, errors = np.zeros(taps), RlsStep(taps, memory, delta), []
    for d, x in zip(mic, regressors(far, taps), strict=True):
        errors.append(d - h @ x)
        k = step.gain(x)
        for _ in range(reuses):
            h += k * (d - h @ x)
    return np.array(errors)


def rls_tot(mic, far, h11, h12, h2, memory, memory_2, delta):
    """Table I, with its Kronecker products written out. With one part, h2 stays fixed: that is RLS-NKP."""
    (l2, rank, l11), l12 = h11.shape, h12.shape[2]
    steps = RlsStep(h11.size, memory, delta), RlsStep(h12.size, memory, delta), RlsStep(h2.size, memory_2, delta)
    parts, errors = [(part, p) for part in range(l2) for p in range(rank)], []

    def kron(*factors):
        a, b, c = (factor.reshape(len(factor), -1) for factor in factors)
        return np.kron(a, np.kron(b, c))

    for d, x in zip(mic, regressors(far, l11 * l12 * l2), strict=True):
        errors.append(e := d - x @ sum(kron(h2[i], h12[i, p], h11[i, p]) for i, p in parts)[:, 0])
        x11 = x @ np.hstack([kron(h2[i], h12[i, p], np.eye(l11)) for i, p in parts])
        x12 = x @ np.hstack([kron(h2[i], np.eye(l12), h11[i, p]) for i, p in parts])
        x2 = x @ np.hstack([sum(kron(np.eye(l2), h12[i, p], h11[i, p]) for p in range(rank)) for i in range(l2)])
        for h, step, regressor in zip((h11, h12, h2)[: 2 + (l2 > 1)], steps, (x11, x12, x2), strict=False):
            h += (step.gain(regressor) * e).reshape(h.shape)
    return np.array(errors)


def apa(mic, far, taps, order, step, deltas):
    h, errors, rows = np.zeros(taps), [], np.pad(regressors(far, taps), ((order - 1, 0), (0, 0)))
    for n, (d, delta) in enumerate(zip(regressors(mic, order), deltas, strict=True)):
        x = rows[n : n + order][::-1]
        errors.append((e := d - x @ h)[0])
        h += step * x.T @ np.linalg.solve(x @ x.T + delta * np.eye(order), e)
    return np.array(errors)


class Fir:
    def __init__(self, taps):
        self.weights, self.inputs = np.array(taps, float), np.zeros(64)

    def forward(self, x):
        self.inputs = np.r_[x, self.inputs[:-1]]
        return self.weights @ self.inputs[: len(self.weights)]

    def gradients(self, sensitivity):
        return [sum(r * self.inputs[d : d + len(self.weights)] for d, r in enumerate(sensitivity))], [self.weights]

    def earlier(self, sensitivity):
        return np.convolve(sensitivity, self.weights)


class Table:
    """Eqs. (4), (12), (24), (26) and (27); or a Catmull-Rom spline."""

    BASIS = np.array([[-1, 3, -3, 1], [2, -5, 4, -1], [-1, 0, 1, 0], [0, 2, 0, 0]]) / 2

    def __init__(self, factors, limit, spline):
        self.weights, self.limit, self.spline = np.array(factors, float), limit, spline
        self.inputs, self.past = np.zeros(len(factors)), []

    def rows(self, x):
        """The weights of a mode's rows in its value, and in its slope."""
        bins = self.weights.shape[1]
        if not self.spline:
            i = int(np.clip(np.floor(x * bins / (2 * self.limit)) + bins // 2, 0, bins - 1))
            return np.eye(bins)[i], np.gradient(np.eye(bins), 2 * self.limit / bins, axis=0)[i]
        width = 2 * self.limit / (bins - 1)
        place = np.clip((x + self.limit) / width, 0, bins - 1)
        t = place - (i := min(int(place), bins - 2))
        knots = self.BASIS @ np.eye(bins)[np.clip(np.arange(i - 1, i + 3), 0, bins - 1)]
        return [t**3, t**2, t, 1] @ knots, [3 * t**2, 2 * t, 1, 0] @ knots / width

    def forward(self, x):
        self.inputs = np.r_[x, self.inputs[:-1]]
        rows, slopes = np.array([self.rows(x) for x in self.inputs]).transpose(1, 0, 2)
        values = np.einsum("mi,mir->mr", rows, self.weights)
        others = np.array([np.delete(values, m, axis=0).prod(axis=0) for m in range(len(values))])
        self.past.insert(
            0, (rows[:, :, None] * others[:, None], np.einsum("mi,mir,mr->m", slopes, self.weights, others))
        )
        return values.prod(axis=0).sum()

    def gradients(self, sensitivity):
        return sum(r * past[0] for r, past in zip(sensitivity, self.past, strict=False)), self.weights

    def earlier(self, sensitivity):
        result = np.zeros(len(sensitivity) + len(self.inputs) - 1)
        for d, (r, past) in enumerate(zip(sensitivity, self.past, strict=False)):
            result[d : d + len(self.inputs)] += r * past[1]
        return result


def cascade(mic, far, stages, steps, delta):
    """Algorithms 1-4. With a `delta`, the steps are normalised by eqs. (50) and (57)."""
    errors = []
    for d, estimate in zip(mic, far, strict=True):
        for stage in stages:
            estimate = stage.forward(estimate)
        errors.append(e := d - estimate)
        sensitivity = np.ones(1)
        for stage, step in zip(stages[::-1], steps[::-1], strict=True):
            (gradients, weights), sensitivity = stage.gradients(sensitivity), stage.earlier(sensitivity)
            for gradient, weight in zip(gradients, weights, strict=True):
                weight += step * e * gradient / (delta + np.sum(gradient**2) if delta else 1)
    return np.array(errors)
