"""How late another canceller's output is, from what it has in common with the mic: the voice, or the noise."""

import numpy as np

from ..dsp.track import Cursor, Track
from ..offline.survey import survey

RADIUS_S = 1
ENOUGH_STRETCHES = 20
CLEAR = 8  # a peak, in standard deviations


def find_latency(mic: Track, out: Track) -> int | None:
    """In samples; None if the two have nothing in common."""
    if (latency := _near(0, mic, out)) is None and (ridges := survey(out, mic).ridges):
        return _near(round(ridges[0].sightings[0].offset_s * mic.rate), mic, out)
    return latency


def _near(guess: int, mic: Track, out: Track) -> int | None:
    """Whitened cross-correlation, summed over stretches until its peak is clear."""
    radius = RADIUS_S * mic.rate
    size = 1 << (4 * radius).bit_length()
    mic_cursor, out_cursor, step = Cursor(mic), Cursor(out), size - 2 * radius
    starts, total = range(0, mic.frames, step), np.zeros(size // 2 + 1, np.complex64)
    fade = np.minimum(np.hanning(step) * 10, 1).astype(np.float32)  # two hard edges would match each other
    for count, start in enumerate(starts, 1):
        heard = np.fft.rfft(mic_cursor.read(start, step)[:, 0] * fade, size)
        cross = np.fft.rfft(out_cursor.read(start + guess - radius, size)[:, 0]) * heard.conj()
        total += cross / (abs(cross) + 1e-30)
        if count % ENOUGH_STRETCHES == 0 or count == len(starts):
            likeness = abs(np.fft.irfft(total)[: 2 * radius])
            if likeness.max() > CLEAR * np.sqrt(np.mean(likeness**2)):
                return guess - radius + int(likeness.argmax())
    return None
