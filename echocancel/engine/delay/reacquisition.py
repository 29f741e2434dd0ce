"""Reacquisition: find a known echo again, to the sample, within tens of milliseconds of a jump in its delay.

In: the estimator's whitened history. Out: the matched filter's fields of its `DelayEstimate`.

The cross-spectrum at the echo's peak is the echo's signature: the phase and gain that the path gives each band. A jump
moves the path without changing it. So this is a matched filter: it passes the far end through the signature, and
correlates the result with the mic at every delay.
"""

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, conj, get, pair, power, put, spread, total, write
from ...dsp.stft import HOPS_PER_S, OVERLAP, Frames, invert
from .estimate import SEARCH_LAGS
from .estimator import FIRST_BAND, HISTORY_HOPS, TILES, Estimator

WINDOW_S = 0.06  # of mic. Longer fits less by chance, and holds audio from before the jump for longer.
SAME_DELAY_S = 1 / 16000  # a fit this close to the old delay counts as being at it
ENVELOPE_POINTS = 512  # over one frame, which places the peak to 0.04 ms

WINDOW_HOPS = round(WINDOW_S * HOPS_PER_S)
SAME_DELAYS_PER_HOP = round(1 / (SAME_DELAY_S * HOPS_PER_S))


@kernel
def save_signature(estimator: Estimator) -> None:
    for tile in range(TILES):
        put(estimator.signature, get(estimator.cross, estimator.estimate.peak_lag, tile), tile)


@kernel
def match(estimator: Estimator, frames: Frames, row: int, old_delay_samples: int) -> None:
    """`row` of `frames` is used as scratch."""
    hop, best_delay, best_fit, old_delay_fit = len(frames.window) // OVERLAP, 0, 0.0, 0.0
    for band in range(frames.spectra.shape[1]):
        frames.spectra[row, band] = 0
    for lag in range(SEARCH_LAGS):
        scale = correlate_at(estimator, frames, row, lag)
        for shift in range(-hop // 2, hop // 2 + 1):
            fit = scale * frames.samples[row, shift]
            if abs(lag * hop + shift - old_delay_samples) <= hop // SAME_DELAYS_PER_HOP:
                old_delay_fit = max(old_delay_fit, fit)
            if fit > best_fit:
                best_delay, best_fit = lag * hop + shift, fit
    estimate = estimator.estimate
    estimate.has_match, estimate.match_delay_samples = True, best_delay
    estimate.match_fit, estimate.old_delay_fit = best_fit, old_delay_fit


@kernel
def correlate_at(estimator: Estimator, frames: Frames, row: int, lag: int) -> float:
    """Put the correlation around one lag in the row's samples. Return the factor that makes a perfect fit 1."""
    mic_energy = echo_energy = spread(TINY)
    for tile in range(TILES):
        cross, signature = pair(0, 0), get(estimator.signature, tile)
        for age in range(WINDOW_HOPS):
            mic = get(estimator.mic, (estimator.newest + age) % HISTORY_HOPS, tile)
            echo = signature * get(estimator.far, (estimator.newest + age + lag) % HISTORY_HOPS, tile)
            cross += mic * conj(echo)
            mic_energy += power(mic)
            echo_energy += power(echo)
        write(frames.spectra, row, FIRST_BAND + tile * WIDTH, cross)
    invert(frames, row)
    return float(0.5 * len(frames.window) / np.sqrt(np.float64(total(mic_energy)) * total(echo_energy)))


def peak_offset_hops(estimator: Estimator) -> float:
    """How far the echo's peak lies from the lag at which the signature was saved."""
    real, imaginary = estimator.signature.transpose(1, 0, 2).reshape(2, -1)
    envelope = abs(np.fft.ifft(real + 1j * imaginary, ENVELOPE_POINTS))
    return float(OVERLAP * np.fft.fftfreq(ENVELOPE_POINTS)[envelope.argmax()])
