"""The FFT of eight real frames at once. Lanes hold one complex number of each, its two parts side by side.

Each even sample and the next make a complex number z, and a frame has N of them. With w(M) = exp(-2 pi j / M), a pass
of Stockham's FFT splits each transform of length M = R L into R of length L, and leaves them in order:

    z[m, l] = w(M)^(m l) * sum over r of z[l + L r] w(R)^(m r)                      (1)
    X[k] = (Z[k] + conj(Z[N - k]) - j w(2 N)^k (Z[k] - conj(Z[N - k]))) / 2        (2)

Eq. (2) gives the real frame's spectrum. N may have no prime factors but 2, 3, 5 and 11.
"""

from collections.abc import Callable

import numpy as np

from ..compiled.jit import kernel
from ..compiled.lanes import WIDTH, Lanes, get, put, real_field, scratch, spread, swap_pairs, transpose
from ..samples import Floats
from .dft import Spectra

BATCH = WIDTH // 2
_CONJUGATE = np.tile(np.array([1, -1], np.float32), BATCH)


@kernel
def real_fft(frames: Floats, spectra: Spectra, circle: Spectra, work: Floats) -> None:
    """`circle` holds all the powers of w(M), for a multiple M of 2 N. `work` is [2, more than N, WIDTH]."""
    count = frames.shape[1] // 2
    for first in range(0, count, BATCH):
        at = min(first, count - BATCH)
        transpose(frames[:, 2 * at :], work[0, at:])
    length, side = _split_by_4(work, circle, count, count, 0)
    length, side = _split_by_2(work, circle, count, length, side)
    length, side = _split_by_3(work, circle, count, length, side)
    length, side = _split_by_5(work, circle, count, length, side)
    length, side = _split_by_11(work, circle, count, length, side)
    unpack(work[side], circle, count, work[1 - side])
    for first in range(0, count + 1, BATCH):
        at = min(first, count + 1 - BATCH)
        transpose(work[1 - side, at:], spectra[:, at:])


def _splitter(radix: int) -> Callable[[Floats, Spectra, int, int, int], tuple[int, int]]:
    """A kernel for each radix, so that its small loops unroll and their factors are constants."""
    angles = 2 * np.pi * np.outer(np.arange(radix), np.arange(radix)) / radix
    cosines, sines = (f(angles).round(12).astype(np.float32) for f in (np.cos, np.sin))
    half, terms = radix // 2 + 1, scratch(real_field(radix))

    @kernel
    def split(work: Floats, circle: Spectra, count: int, length: int, side: int) -> tuple[int, int]:
        """Eq. (1), from one side of `work` to the other, while the radix divides the length. Return both anew."""
        even, odd = terms(), terms()  # r and R - r share their products, and so do m and R - m
        while length % radix == 0:
            source, target, transforms, step = work[side], work[1 - side], count // length, len(circle) // length
            length, side, gap = length // radix, 1 - side, count // radix
            for place in range(length):
                for transform in range(transforms):
                    first, out = transforms * place + transform, transforms * place * radix + transform
                    for r in range(half):
                        z = get(source, first + gap * r)
                        mirrored = get(source, first + gap * (radix - r)) if 0 < 2 * r < radix else spread(0)
                        put(even, z + mirrored, r)
                        put(odd, over_j(z - mirrored), r)
                    for m in range(half):
                        by_cosine = by_sine = spread(0)
                        for r in range(half):
                            by_cosine += cosines[m, r] * get(even, r) if cosines[m, r] else spread(0)
                            by_sine += sines[m, r] * get(odd, r) if sines[m, r] else spread(0)
                        put(target, turn(by_cosine + by_sine, circle, m * place * step), out + transforms * m)
                        if 0 < 2 * m < radix:
                            z = turn(by_cosine - by_sine, circle, (radix - m) * place * step)
                            put(target, z, out + transforms * (radix - m))
        return length, side

    return split


_split_by_2, _split_by_3, _split_by_4, _split_by_5, _split_by_11 = map(_splitter, (2, 3, 4, 5, 11))


@kernel
def unpack(packed: Floats, circle: Spectra, count: int, spectra: Floats) -> None:
    """Eq. (2), for k and N - k together."""
    step = len(circle) // (2 * count)
    for k in range(count // 2 + 1):
        low, high = 0.5 * get(packed, k), 0.5 * get(_CONJUGATE) * get(packed, count - k if k else 0)
        odd = turn(over_j(low - high), circle, k * step)
        put(spectra, low + high + odd, k)
        put(spectra, get(_CONJUGATE) * (low + high - odd), count - k)


@kernel
def over_j(z: Lanes) -> Lanes:
    turned: Lanes = swap_pairs(z) * get(_CONJUGATE)
    return turned


@kernel
def turn(z: Lanes, circle: Spectra, index: int) -> Lanes:
    """Multiply by circle[index]."""
    if index == 0:  # so the last pass multiplies by nothing
        return z
    factor = circle[np.uint64(index)]
    turned: Lanes = factor.real * z - factor.imag * get(_CONJUGATE) * swap_pairs(z)
    return turned
