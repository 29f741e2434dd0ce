"""Run the product on a call, and note what its network is told and what it should have answered.

Spectra are compared by their cube roots. For the error E and a wanted signal T, summed over a band's bins
and the two hops for which a gain is held,

    |u E^(1/3) - T^(1/3)|^2  =  size^2 (u - ideal)^2 + a constant,

so `size` and `ideal` are all that the loss needs. The lean, given the ideal gain, has the same form.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echocancel import EchoCanceller
from echocancel.compiled.lanes import WIDTH
from echocancel.dsp.stft import hop_length
from echocancel.engine.suppress.features import BAND_OF_BIN, BAND_TILES, BIN_TILES, INPUT_TILES
from echocancel.engine.suppress.network import HEADS, LEAN, WITHOUT_ECHO
from echocancel.samples import Audio, rms
from echocancel.simulate import Call

from .calls import draw_call
from .sounds import Sounds

STEPS = 100  # of the network, in one piece: a second
BANDS = BAND_TILES * WIDTH
POOLING = np.eye(BANDS, dtype=np.float32)[BAND_OF_BIN]
INPUT_UNIT, IDEAL_UNIT = 1 / 32, 1 / 80
PHASE_SHARE = 0.3  # of the loss, which heeds the phase
PIECE = np.dtype([
    ("inputs", np.int8, (STEPS, INPUT_TILES * WIDTH)),
    ("size", np.float16, (STEPS, 2, BANDS)),  # of the error, and of its gap to the steady error
    ("ideal", np.int8, (STEPS, HEADS, BANDS)),
    ("is_first", np.bool_),
    ("is_linear", np.bool_),  # the device and the room are as the filter assumes
])  # fmt: skip


def make_pieces(files: tuple[list[Path], list[Path], list[Path]], seed: tuple[int, int]) -> Audio:
    random = np.random.default_rng(seed)
    rate = int(random.choice([8000, 16000, 48000], p=[0.07, 0.89, 0.04]))
    seconds = int(random.choice([10, 16, 24, 60], p=[0.4, 0.4, 0.18, 0.02]))
    call = draw_call(Sounds(*files, random, rate, seconds * rate))
    filter = str(random.choice(["subband", "tlms", "rls-tot"], p=[0.93, 0.05, 0.02]))
    return observe(call, EchoCanceller(rate, filter, denoise=random.random() < 0.5, far_channels=call.far.ndim))


def observe(call: Call, canceller: EchoCanceller) -> Audio:
    hop, state = hop_length(call.rate), canceller.state
    hops, core = len(call.mic) // hop, state.suppressor.core
    told, is_fresh = core["features"]["inputs"], core["is_fresh"]
    error, gap = (state.suppressor.tiles[name][:BIN_TILES] for name in ("error", "gap"))
    inputs, errors, steps = np.zeros((hops, *told.shape), "f4"), np.zeros((2, hops, BIN_TILES, 2, WIDTH), "f4"), []
    for i in range(hops):
        canceller.process(call.mic[i * hop : (i + 1) * hop], call.far[i * hop : (i + 1) * hop])
        errors[0, i, : len(error)], errors[1, i, : len(gap)] = error, gap
        if is_fresh[0] and i < hops - 1:
            inputs[i] = told
            steps.append(i)
    pieces = np.zeros(len(steps) // STEPS, PIECE)
    if not len(pieces):
        return pieces
    ran = np.reshape(steps[: len(pieces) * STEPS], (-1, STEPS))

    def pooled(bins: Audio) -> Audio:
        both_hops: Audio = (bins[ran] + bins[ran + 1]) @ POOLING
        return both_hops

    errors = (errors[..., 0, :] + 1j * errors[..., 1, :]).reshape(2, hops, -1)
    left = cube_root(errors[0])
    gaps = cube_root(errors[0] + errors[1]) - left
    energy, gap_energy = pooled(abs(left) ** 2) + 1e-20, pooled(abs(gaps) ** 2) + 1e-20
    ideal = np.zeros(pieces["ideal"].shape, np.float32)
    for head, wanted in enumerate((call.near + call.noise, call.near)):
        frames = sliding_window_view(np.pad(wanted, (canceller.latency, 0)), len(state.frames.window))[hop::hop][:hops]
        spectra = np.fft.rfft(frames * state.frames.window)[:, : len(BAND_OF_BIN)]
        target = np.pad(cube_root(spectra), ((0, 0), (0, len(BAND_OF_BIN) - spectra.shape[1]))).conj()
        both = left * target
        ideal[:, :, head] = (pooled((1 - PHASE_SHARE) * abs(both) + PHASE_SHARE * both.real) / energy).clip(0, 1)
        if head == WITHOUT_ECHO:
            kept = ideal[:, :, head] + 1e-3
            lean = (pooled((gaps * target).real) / kept - pooled((gaps * left.conj()).real)) / gap_energy
            ideal[:, :, LEAN] = 0.5 + (lean - 0.5).clip(-1, 1)
    pieces["ideal"] = np.rint(ideal / IDEAL_UNIT)
    talk = call.near[call.near != 0]
    level = rms(call.mic) ** 0.3 * max(rms(talk if len(talk) else call.mic), 0.1 * rms(call.mic)) ** 0.7
    pieces["size"] = np.stack([np.sqrt(energy), kept * np.sqrt(gap_energy)], axis=2) / level ** (1 / 3)
    pieces["inputs"] = np.rint(inputs[ran] / INPUT_UNIT).clip(-127, 127).reshape(*ran.shape, -1)
    pieces["is_first"][0], scene = True, call.scene
    pieces["is_linear"] = not any(
        (scene.movement, scene.limiter, scene.rattle, scene.mic_denoiser, scene.agc, scene.gate)
    )
    return pieces


def cube_root(spectra: Audio) -> Audio:
    """Of the size; the phase stays."""
    roots: Audio = spectra / (np.cbrt(spectra.real**2 + spectra.imag**2) + np.float32(1e-12))
    return roots
