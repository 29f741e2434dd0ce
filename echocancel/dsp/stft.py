"""Short-time spectra: 20 ms frames every 5 ms, which gives 50 Hz bands at any sample rate."""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel
from ..compiled.lanes import WIDTH, Lanes, conj, flip, imaginary, pair, power, read, real, write
from ..compiled.records import Records, zeros
from ..samples import Audio, Floats
from .dft import Row, Spectra, inverse_dft, new_dft
from .fft import BATCH, real_fft

HOPS_PER_S = 200
OVERLAP = 4  # hops in a frame; with 2, aliasing costs a subband filter up to 10 dB
KAISER_BETA = 5.7  # the main lobe just fits the rate of the frames, so the least energy aliases
FADE_SHARE = 0.04  # of the overlap of two synthesis windows; a shorter fade clicks
MIN_EXPONENT = 0.4  # of the analysis window, in a short synthesis window
SPEECH_TILES = 5  # up to 4 kHz, which every rate has
ROWS = BATCH  # the FFT does eight rows at once
# FAR is the mean of the far end's channels and SIDE half the difference of the first two, both aligned with MIC.
MIC, FAR, FAR_NOW, SIDE, SPARE = range(5)  # the rows from SPARE on are the filter's
HALVED_FROM_HOP = 200  # 40 kHz, from where every second sample is enough for a rough spectrum up to 8 kHz
_EVEN_ROWS = MIC, FAR, FAR_NOW, SPARE, SPARE + 1, SPARE + 2  # then come the odd samples of the first two


class Frames(NamedTuple):
    window: Floats
    dual_window: Floats
    samples: Floats  # [row, sample], windowed
    spectra: Spectra  # [row, band], padded with zeros to whole tiles
    halves: Floats  # [row, sample]: the even or the odd samples of a frame
    half_spectra: Spectra
    pairs: Spectra  # `samples` again, each even one with the next as a complex number
    twiddles: Spectra  # one row: all the powers of w = exp(-2 pi j / length)
    work: Floats  # the FFT's
    dft: Records[Row]


def hop_length(rate: int) -> int:
    """The longest hop of at most 5 ms that has a fast FFT."""
    return next(hop for hop in range(rate // HOPS_PER_S, 0, -1) if (2 * 3 * 5 * 11) ** 10 % hop == 0)


def tile_count(hop: int) -> int:
    return OVERLAP * hop // 2 // WIDTH + 1


def analysis_window(length: int) -> Audio:
    window = np.kaiser(length, KAISER_BETA)
    return np.asarray(window / np.linalg.norm(window))  # white noise then has its own power in every band


def synthesis_window(window: Audio, latency: int) -> Audio:
    """For the last `latency` samples of a frame, which must be more than a hop.

    Errors are spread over the whole frame, so each sample is best taken from the frames that hold it most strongly.
    That is the analysis window again, with a fade where it is cut off, scaled so that overlapping products sum to 1.
    A short window is made flatter, which lowers the jumps that it would otherwise have from one hop to the next.
    """
    hop, start = len(window) // OVERLAP, len(window) - latency
    fade = min(FADE_SHARE * (latency - hop), start) + 1
    weights = window ** max((latency / len(window)) ** 2, MIN_EXPONENT)
    weights *= np.sin(np.pi / 2 * np.clip((np.arange(len(window)) + 1 - start) / fade, 0, 1)) ** 2
    return np.asarray(weights / np.tile(np.sum((weights * window).reshape(OVERLAP, hop), axis=0), OVERLAP))[start:]


def new_frames(hop: int, latency: int | None = None) -> Frames:
    """`latency` is in samples. Without it, whole frames are synthesised."""
    length = OVERLAP * hop
    window = analysis_window(length)
    dual_window = synthesis_window(window, latency or length)
    samples, halves = zeros((ROWS, length)), zeros((ROWS, length // 2))
    spectra, half_spectra = (zeros((ROWS, (tile_count(hop) + more) * WIDTH), np.complex64) for more in (0, 1))
    twiddles = np.exp(-2j * np.pi * np.arange(length)[None] / length).astype(np.complex64)
    windows = window.astype(np.float32), dual_window.astype(np.float32)
    return Frames(
        *windows,
        samples,
        spectra,
        halves,
        half_spectra,
        samples.view(np.complex64),
        twiddles,
        zeros((2, length // 2 + 1, WIDTH)),
        new_dft(length // 2, 0.5),
    )


@kernel
def analyse(frames: Frames, first_row: int, end_row: int) -> None:
    """A row at a time, by eq. (2) of fft.py. Read backwards, an inverse DFT is a forward one."""
    middle, packed = len(frames.window) // 2, frames.half_spectra
    for row in range(first_row, end_row):
        inverse_dft(frames.dft, frames.pairs[row], packed, 0)
        packed[0, middle] = packed[0, 0]
        for tile in range(middle // WIDTH + 1):
            at = min(tile * WIDTH, middle + 1 - WIDTH)
            low, high = flip(read(packed, 0, middle + 1 - WIDTH - at)), conj(read(packed, 0, at))
            odd = pair(0, -1) * (low - high) * read(frames.twiddles, 0, at)
            write(frames.spectra, row, at, middle * (low + high + odd))


@kernel
def analyse_all(frames: Frames, has_side: bool) -> None:
    """At high rates only MIC, FAR and SIDE are exact, and the last row is left out, which halves the work.

    From the spectra E and O of the even and odd samples, X[k] = E[k] + w^k O[k]. A rough spectrum is 2 E[k].
    """
    hop = len(frames.window) // OVERLAP
    if hop < HALVED_FROM_HOP:
        real_fft(frames.samples, frames.spectra, frames.twiddles[0], frames.work)
        return
    for tile in range(2 * hop // WIDTH + 1):
        at = min(tile * WIDTH, 2 * hop - WIDTH)
        for half, row in enumerate(_EVEN_ROWS):
            write(frames.halves, half, at, real(read(frames.pairs, row, at)))
        for row in MIC, FAR:
            write(frames.halves, len(_EVEN_ROWS) + row, at, imaginary(read(frames.pairs, row, at)))
    spectra, halves = frames.spectra, frames.half_spectra
    real_fft(frames.halves, halves, frames.twiddles[0], frames.work)
    for tile in range(hop // WIDTH + 1):
        at = min(tile * WIDTH, hop + 1 - WIDTH)
        for row in MIC, FAR:
            even, odd = read(halves, row, at), read(halves, len(_EVEN_ROWS) + row, at) * read(frames.twiddles, 0, at)
            write(spectra, row, at, even + odd)
            write(spectra, row, 2 * hop + 1 - WIDTH - at, flip(conj(even - odd)))
        for half in range(FAR_NOW, len(_EVEN_ROWS)):
            write(spectra, _EVEN_ROWS[half], at, 2 * read(halves, half, at))
    for at in range(0, spectra.shape[1], WIDTH):
        write(spectra, SIDE, at, pair(0, 0))
        write(spectra, ROWS - 1, at, pair(0, 0))
    if has_side:
        analyse(frames, SIDE, SIDE + 1)


@kernel
def played_power(frames: Frames, t: int) -> Lanes:
    """Of both loudspeakers, in one tile."""
    return power(read(frames.spectra, FAR, t * WIDTH)) + power(read(frames.spectra, SIDE, t * WIDTH))


@kernel
def invert(frames: Frames, row: int) -> None:
    """Transform one row's spectrum back into its windowed samples. As E + j O, that is an FFT of half the length."""
    middle = len(frames.window) // 2
    for tile in range(middle // WIDTH + 1):
        at = min(tile * WIDTH, middle - WIDTH)
        low, high = read(frames.spectra, row, at), conj(flip(read(frames.spectra, row, middle + 1 - WIDTH - at)))
        write(frames.half_spectra, 0, at, low + high + pair(0, 1) * (low - high) * conj(read(frames.twiddles, 0, at)))
    inverse_dft(frames.dft, frames.half_spectra[0, :middle], frames.half_spectra, 1)
    for tile in range(middle // WIDTH + 1):
        at = min(tile * WIDTH, middle - WIDTH)
        write(frames.pairs, row, at, read(frames.half_spectra, 1, at))


@kernel
def overlap_add(frames: Frames, row: int, pending: Floats, is_zero: bool) -> None:
    """Drop the oldest hop of `pending` and add one row's spectrum; its first hop is then complete."""
    if not is_zero:
        invert(frames, row)
    later, share = pending[len(frames.window) // OVERLAP :], np.float32(not is_zero)  # `later` ends in a hop of zeros
    last_samples = frames.samples[row, len(frames.window) - len(frames.dual_window) :]
    for i in range(len(frames.dual_window)):
        pending[i] = later[i] + share * frames.dual_window[i] * last_samples[i]
