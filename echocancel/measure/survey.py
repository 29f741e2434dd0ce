"""One pass over a recording, which boils each 20 ms frame down to a few numbers.

A linear canceller that looks ahead splits the mic into echo and the rest, which give the delay, the noise and the
voice's level. The evidence of who talks owes nothing to it, or to the output that is being judged.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..dsp.track import Cursor, Track
from ..samples import Audio, Floats
from .evidence import Evidence, Witness
from .figures import BANDS
from .octaves import octave_powers
from .reference import Reference

GROUP = 4  # bands that are judged together for the voice
CHUNK_FRAMES = 496
COLUMNS = 1200  # of a spectrogram, at most


@dataclass(frozen=True)
class Survey:
    frame: int  # in samples
    frame_s: float
    values: dict[str, Audio]  # by frame: the power of each signal, and what `_mic_faults` and `_voice` give
    octaves: dict[str, Audio]  # the power of mic, out and rest, as [frame, octave]
    spectrograms: dict[str, Audio]
    reference: Reference
    evidence: Evidence


def survey(
    tracks: Mapping[str, Track], latency: int, offset_s: float | None, advance: Callable[[float], None]
) -> Survey:
    """All tracks are mono and at one rate. `out` is `latency` samples late."""
    mic = tracks["mic"]
    reference = Reference(mic, tracks["far"], offset_s)
    witness, signs = Witness(mic, tracks["far"], reference.stretches, reference.echoes), list[Floats]()
    frame = reference.frame_length
    cursors = {name: Cursor(track) for name, track in {**tracks, "rest": replace(mic, blocks=reference.blocks)}.items()}
    frames = max(min(mic.frames, tracks["out"].frames - latency) // frame, 1)
    pool = -(-frames // COLUMNS)
    window = np.hanning(frame).astype(np.float32)
    window /= np.linalg.norm(window)
    values: dict[str, list[Audio]] = defaultdict(list)
    columns: dict[str, list[Audio]] = defaultdict(list)
    octaves: dict[str, list[Audio]] = defaultdict(list)

    def read(name: str, first: int, count: int) -> Floats:
        return cursors[name].read(first * frame + latency * (name == "out"), count * frame).reshape(count, frame)

    with ThreadPoolExecutor(1) as helper:  # the reference runs beside the rest, which may be a canceller too
        for first in range(0, frames, CHUNK_FRAMES):
            count = min(CHUNK_FRAMES, frames - first)
            rest = helper.submit(read, "rest", first, count)
            signs.append(witness.at((first + 0.5 + np.arange(count)) * frame / mic.rate))
            signals = {name: read(name, first, count) for name in tracks} | {"rest": rest.result()}
            signals["echo_estimate"] = signals["mic"] - signals["rest"]
            if "echo" in signals:
                signals["left"] = signals["out"] - signals["near"] - signals["noise"]
            spectra = {
                name: abs(np.fft.rfft(signals[name] * window)[:, : min(BANDS, frame // 2 // GROUP * GROUP)]) ** 2
                for name in ("mic", "out", "rest", "echo_estimate")
            }
            powers = {name: np.einsum("ij,ij->i", x, x) / frame for name, x in signals.items()}
            for name in "mic", "out", "rest":
                octaves[name].append(octave_powers(spectra[name], mic.rate / frame))
            for name, numbers in (powers | _mic_faults(signals["mic"]) | _voice(spectra)).items():
                values[name].append(numbers)
            starts = np.flatnonzero((first + np.arange(count)) % pool == 0)
            for name in ("mic", "out") * bool(len(starts)):
                columns[name].append(np.add.reduceat(spectra[name], starts) / np.diff(starts, append=count)[:, None])
            advance(count / frames)

    joined, by_octave, spectrograms = (
        {name: np.concatenate(parts) for name, parts in kind.items()} for kind in (values, octaves, columns)
    )
    return Survey(frame, frame / mic.rate, joined, by_octave, spectrograms, reference, Evidence(*np.hstack(signs)))


def _mic_faults(mic: Floats) -> dict[str, Audio]:
    size = abs(mic)
    peak = size.max(axis=1)
    flat_top = np.count_nonzero(size >= 0.9999 * peak[:, None], axis=1) >= 3
    eighths = size[:, : mic.shape[1] // 8 * 8].reshape(len(mic), 8, -1)
    return {"peak": peak, "flat_top": flat_top, "has_gap": (eighths.max(axis=2) == 0).any(axis=1)}


def _voice(spectra: Mapping[str, Audio]) -> dict[str, Audio]:
    """The power of what stands clear of the echo, and how much of that the output has in the same places."""
    out, rest, echo = (
        spectra[name].reshape(len(spectra[name]), -1, GROUP).sum(axis=2) for name in ("out", "rest", "echo_estimate")
    )
    voice = rest * (rest > 0.1 * echo)
    voice[:, 0] = 0  # many cancellers filter out the rumble below 200 Hz, which costs no words
    return {"voice": voice.sum(axis=1), "voice_kept": np.minimum(voice, out).sum(axis=1)}
