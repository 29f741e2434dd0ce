"""The last few echo paths, and a way to know one again within tens of milliseconds, at any delay.

In: the whitened history, and the lags at which to look. Out: a `Match`.

The cross-spectrum at an echo's peak is its signature: the phase and gain that the path gives each band. A jump of the
delay, a mute or a spell on headphones leaves it as it was. So this is a matched filter: it passes the far end through
each signature, and correlates the result with the mic, to the sample. The filter keeps the paths themselves, by slot.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import complex_field, conj, get, pair, power, put, spread, total, write
from ...compiled.records import Record, array_field
from ...dsp.stft import HOPS_PER_S, OVERLAP, Frames, invert
from ...samples import Floats
from ..linear.interface import SLOTS
from .estimate import SEARCH_LAGS, Match
from .history import TILES, History, band_of, frame_at, mic_at

WINDOW_S = 0.06  # of mic. Longer fits less by chance, and holds audio from before the change for longer.
SAME_DELAY_S = 1 / 16000  # a fit this close to the old delay counts as being at it
NEAR_JUMP_S = 0.06  # either way: a lost echo is looked for this far from where it was, as a dropped block moves it
ENVELOPE_POINTS = 512  # over one frame, which places the peak to 0.04 ms

WINDOW_HOPS, NEAR_JUMP_HOPS = round(WINDOW_S * HOPS_PER_S), round(NEAR_JUMP_S * HOPS_PER_S)
SAME_DELAYS_PER_HOP = round(1 / (SAME_DELAY_S * HOPS_PER_S))


class Memory(Record):
    signatures: Annotated[Floats, complex_field(SLOTS, TILES)]
    offset_samples: Annotated[NDArray[np.int64], array_field(np.int64, SLOTS)]  # from the bulk delay to the signature
    delay_samples: Annotated[NDArray[np.int64], array_field(np.int64, SLOTS)]  # the bulk delay when last kept
    kept_at: Annotated[NDArray[np.int64], array_field(np.int64, SLOTS)]  # `keeps` at that time; zero for an empty slot
    keeps: int
    slot: int  # of the path that the filter has now


@kernel
def start_path(memory: Memory) -> None:
    """Give a new path the slot that has been unused for longest."""
    for slot in range(SLOTS):
        if memory.kept_at[slot] < memory.kept_at[memory.slot]:
            memory.slot = slot
    memory.kept_at[memory.slot] = 0


@kernel
def save_signature(memory: Memory, cross: Floats, offset_samples: int) -> None:
    memory.offset_samples[memory.slot] = offset_samples
    for tile in range(TILES):
        put(memory.signatures, get(cross, tile), memory.slot, tile)


@kernel
def note_kept(memory: Memory, delay_samples: int) -> None:
    memory.keeps += 1
    memory.kept_at[memory.slot], memory.delay_samples[memory.slot] = memory.keeps, delay_samples


@kernel
def find_match(
    memory: Memory,
    past: History,
    frames: Frames,
    row: int,
    peak_lag: int,
    delay_samples: int,
    is_lost: bool,
    match: Match,
) -> None:
    """Try each path where it was, and at `peak_lag`. `row` of `frames` is used as scratch."""
    hop, match.is_new, match.fit, match.old_delay_fit = len(frames.window) // OVERLAP, True, 0, 0
    for band in range(frames.spectra.shape[1]):
        frames.spectra[row, band] = 0
    for slot in range(SLOTS):
        is_own = is_lost and slot == memory.slot
        old_delay = (delay_samples if is_own else memory.delay_samples[slot]) + memory.offset_samples[slot]
        old_lag, reach = (old_delay + hop // 2) // hop, NEAR_JUMP_HOPS * is_own
        for lag in range(SEARCH_LAGS if memory.kept_at[slot] else 0):
            if abs(lag - old_lag) > reach and abs(lag - peak_lag) > 1:
                continue
            scale = correlate_at(past, memory.signatures[slot], frames, row, lag)
            for shift in range(-hop // 2, hop // 2 + 1):
                fit, delay = scale * frames.samples[row, shift], lag * hop + shift
                if is_own and abs(delay - old_delay) <= hop // SAME_DELAYS_PER_HOP:
                    match.old_delay_fit = max(match.old_delay_fit, fit)
                if fit > match.fit:
                    match.fit, match.slot, match.delay_samples = fit, slot, max(delay - memory.offset_samples[slot], 0)
    match.is_own = match.slot == memory.slot


@kernel
def correlate_at(past: History, signature: Floats, frames: Frames, row: int, lag: int) -> float:
    """Put the correlation around one lag in the row's samples. Return the factor that makes a perfect fit 1."""
    mic_energy = echo_energy = spread(TINY)
    for tile in range(TILES):
        cross = pair(0, 0)
        for age in range(WINDOW_HOPS):
            mic, echo = mic_at(past, age, tile), get(signature, tile) * frame_at(past.far, age + lag, tile)
            cross += mic * conj(echo)
            mic_energy += power(mic)
            echo_energy += power(echo)
        write(frames.spectra, row, band_of(tile), cross)
    invert(frames, row)
    return float(0.5 * len(frames.window) / np.sqrt(np.float64(total(mic_energy)) * total(echo_energy)))


def shift_delay(memory: Memory, samples: int) -> None:
    memory.delay_samples[:] = np.maximum(memory.delay_samples + samples, 0)


def peak_offset_samples(memory: Memory, hop: int) -> float:
    """How far the echo's peak lies from the bulk delay."""
    real, imaginary = memory.signatures[memory.slot].transpose(1, 0, 2).reshape(2, -1)
    envelope = abs(np.fft.ifft(real + 1j * imaginary, ENVELOPE_POINTS))
    within_frame = OVERLAP * hop * np.fft.fftfreq(ENVELOPE_POINTS)[envelope.argmax()]
    return float(memory.offset_samples[memory.slot] + within_frame)
