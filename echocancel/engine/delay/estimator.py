"""The bulk delay: find it anywhere from 0 to 1 s, and find it again at once when it jumps.

Both searches work on whitened spectra from 200 to 3400 Hz, so they are blind to level and cost the
same at any rate. With m and x the whitened mic and far end:

    cross[lag, band] = sum over recent t of m[t, band] conj(x[t - lag, band])      (1)
    score[lag] = mean over bands of |cross|^2, over what chance would give         (2)

Eq. (2) needs a few tenths of a second. After a jump there is a faster way: the cross-spectrum at
the old peak is the echo's signature, and a filter matched to it places the echo to the sample.
"""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import (
    WIDTH,
    Lanes,
    complex_field,
    conj,
    get,
    pair,
    power,
    put,
    read,
    real_field,
    root,
    smaller,
    spread,
    total,
    write,
)
from ...dsp.stft import FAR_NOW, MIC, OVERLAP, Frames, invert
from ...samples import Floats

SEARCH_LAGS = 216  # hops; 1 s even where a hop is a little short of 5 ms
RING = 256
FIRST_BAND, TILES = 4, 4
RECENT_HOPS = 12  # the matched filter's view of the mic
STRIDE_HOPS = 4  # frames overlap, so skipping some loses little
SETTLED_STRIDE_HOPS = 16
MEMORY = 0.975  # for each stride: about 0.8 s
CLEAR = 1.5  # a score that chance does not reach several times running

SEARCH = record(
    far=complex_field(RING, TILES),
    mic=complex_field(RING, TILES),
    cross=complex_field(SEARCH_LAGS, TILES),
    signature=complex_field(TILES),
    mic_mean=real_field(TILES),
    far_mean=real_field(TILES),
    band_weight=real_field(TILES),
    band_sum=real_field(TILES),
    far_energy=np.dtype((np.float32, RING)),
    chance=np.dtype((np.float32, SEARCH_LAGS)),
    score=np.dtype((np.float32, SEARCH_LAGS)),
    newest=np.int64,
    peak_lag=np.int64,
    wins=np.int64,  # searches in a row that found a clear peak there
)


@kernel
def whiten(spectrum: Lanes, mean: Floats, tile: int, floor: float) -> Lanes:
    smooth = get(mean, tile) + 0.005 * (power(spectrum) + TINY - get(mean, tile))
    put(mean, smaller(smooth, 100 * total(power(spectrum)) + TINY), tile)  # a bang must not deafen the search
    return spectrum / root(power(spectrum) + floor * get(mean, tile) + TINY)


@kernel
def listen(search: Record, frames: Frames, is_settled: bool, is_frozen: bool) -> bool:
    """Take in a hop, and return whether the scores are new."""
    newest = search.newest = (search.newest - 1) % RING
    mic_energy = far_energy = 0.0
    for tile in range(TILES):
        # A faint echo shows in the mic's quiet moments, so those count in full; a quiet far end has none.
        mic = whiten(read(frames.spectra, MIC, FIRST_BAND + tile * WIDTH), search.mic_mean, tile, 0.001)
        far = whiten(read(frames.spectra, FAR_NOW, FIRST_BAND + tile * WIDTH), search.far_mean, tile, 0.3)
        put(search.mic, mic, newest, tile)
        put(search.far, far, newest, tile)
        mic_energy += total(power(mic)) / (TILES * WIDTH)
        far_energy += total(power(far)) / (TILES * WIDTH)
    search.far_energy[newest] = far_energy
    stride_hops = SETTLED_STRIDE_HOPS if is_settled else STRIDE_HOPS
    if is_frozen or newest % stride_hops or mic_energy < 1e-6 or (far_energy < 1e-6 and search.chance[0] < 1e-3):
        return False
    correlate(search, mic_energy, MEMORY ** (stride_hops // STRIDE_HOPS))
    rank(search)
    return True


@kernel
def correlate(search: Record, mic_energy: float, memory: float) -> None:
    """Eqs. (1) and (2)."""
    newest, all_chance = search.newest, 0.0
    for lag in range(SEARCH_LAGS):
        frame, score = (newest + lag) % RING, spread(0)
        for tile in range(TILES):
            product = get(search.mic, newest, tile) * conj(get(search.far, frame, tile))
            cross = memory * get(search.cross, lag, tile) + product + 1e-12
            put(search.cross, cross, lag, tile)
            put(search.band_sum, get(search.band_sum, tile) + power(cross), tile)
            score += power(cross) * get(search.band_weight, tile)
        search.score[lag] = total(score) / (TILES * WIDTH)
        search.chance[lag] = memory**2 * search.chance[lag] + mic_energy * search.far_energy[frame] + TINY
        all_chance += search.chance[lag]
    # A steady tone agrees with itself at every lag, so each band is weighed against its own average.
    for tile in range(TILES):
        put(search.band_weight, all_chance / (get(search.band_sum, tile) + 0.5 * all_chance), tile)
        put(search.band_sum, 0, tile)
    for lag in range(SEARCH_LAGS):
        search.score[lag] /= search.chance[lag] + 0.3 * all_chance / SEARCH_LAGS + 0.3


@kernel
def rank(search: Record) -> None:
    """A far end that repeats, like a ring tone, has a peak for each period. The earliest is the echo."""
    best, highest, score = 0, 0.0, search.score
    for lag in range(SEARCH_LAGS):
        highest = max(highest, score[lag])
    while best + 1 < SEARCH_LAGS and (score[best] < 0.85 * highest or score[best + 1] > score[best]):
        best += 1
    clear = search.score[best] > CLEAR
    search.wins = clear * (search.wins + 1 if abs(best - search.peak_lag) <= 2 else 1)
    search.peak_lag = best


@kernel
def keep_signature(search: Record) -> None:
    for tile in range(TILES):
        put(search.signature, get(search.cross, search.peak_lag, tile), tile)


@kernel
def clear(search: Record) -> None:
    """Drop the evidence for a delay that no longer holds."""
    search.wins = 0
    for lag in range(SEARCH_LAGS):
        search.chance[lag] = 0
        for tile in range(TILES):
            put(search.cross, pair(0, 0), lag, tile)


@kernel
def match(search: Record, frames: Frames, row: int, delay: int) -> tuple[int, float, float]:
    """Where the last few hops best show the signature, in samples; how well, from 0 to 1; and how well at `delay`."""
    length = len(frames.window)
    hop, best_delay, best_fit = length // OVERLAP, 0, 0.0
    held = 0.0
    for band in range(frames.spectra.shape[1]):
        frames.spectra[row, band] = 0
    for lag in range(SEARCH_LAGS):
        mic_energy = echo_energy = spread(TINY)
        for tile in range(TILES):
            cross, signature = pair(0, 0), get(search.signature, tile)
            for age in range(RECENT_HOPS):
                mic = get(search.mic, (search.newest + age) % RING, tile)
                echo = signature * get(search.far, (search.newest + age + lag) % RING, tile)
                cross += mic * conj(echo)
                mic_energy += power(mic)
                echo_energy += power(echo)
            write(frames.spectra, row, FIRST_BAND + tile * WIDTH, cross)
        invert(frames, row)
        scale = 0.5 * length / np.sqrt(np.float64(total(mic_energy)) * total(echo_energy))
        for shift in range(-hop // 2, hop // 2 + 1):
            fit = scale * frames.samples[row, shift]
            if abs(lag * hop + shift - delay) <= hop // 80:
                held = max(held, fit)
            if fit > best_fit:
                best_delay, best_fit = lag * hop + shift, fit
    return best_delay, best_fit, held


def peak_offset_hops(search: Record) -> float:
    """How far the echo's peak lies from the middle of the frame in which the signature was taken."""
    real, imaginary = search["signature"].transpose(1, 0, 2).reshape(2, -1)
    envelope = abs(np.fft.ifft(real + 1j * imaginary, 512))
    return float(OVERLAP * np.fft.fftfreq(512)[envelope.argmax()])
