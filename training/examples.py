"""Run the canceller on a call, and record its network's inputs and the outputs that would have been best.

Spectra are compared after compressing their magnitudes to the cube root. For the error E, a wanted signal T and an
output u, summed over a band's bins and over the two hops for which a gain is held,

    |u E^(1/3) - T^(1/3)|^2  =  magnitude^2 (u - target)^2 + a constant,

so `magnitude` and `target` are all that the loss needs. The blend, given the target gain, has the same form.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echocancel import EchoCanceller
from echocancel.compiled.lanes import WIDTH
from echocancel.dsp.stft import hop_length
from echocancel.engine.suppress.bands import BAND_OF_BIN, BANDS, BIN_TILES
from echocancel.engine.suppress.features import INPUT_TILES
from echocancel.engine.suppress.network import BLEND, DENOISE_GAIN, ECHO_GAIN, HEADS
from echocancel.limits import MAX_LATENCY_MS
from echocancel.samples import Audio, rms
from echocancel.simulate import Call

from .calls import draw_call, is_linear, is_networked
from .sounds import Sounds

SEGMENT_STEPS = 100  # of the network: a second
BINS_TO_BANDS = np.eye(BANDS, dtype=np.float32)[BAND_OF_BIN]
BAND_HZ = 50 * np.arange(len(BAND_OF_BIN)) @ BINS_TO_BANDS / BINS_TO_BANDS.sum(axis=0)
THIRD_OCTAVES = np.float32(np.rint(3 * np.log2(BAND_HZ / 150 + 1e-3))[:, None] == np.arange(15))  # [band, third octave]
INPUT_UNIT, TARGET_UNIT = 1 / 32, 1 / 80  # what 1 stands for in the stored 8-bit values
ONE_PATH_SHARE = 0.5  # of the calls with two echoes: one is left to the network, as a per-sample filter leaves it
PHASE_SHARE = 0.3  # of the loss, which compares complex spectra; the rest compares magnitudes
TALKER_LEVEL_SHARE = 0.7  # of a call's level in dB, by which its magnitudes are normalised; the rest is the mic's
MIN_TALKER_OVER_MIC = 0.1  # an amplitude ratio, so that a call with a very quiet talker does not dominate the loss
SEGMENT = np.dtype([
    ("inputs", np.int8, (SEGMENT_STEPS, INPUT_TILES * WIDTH)),
    ("magnitude", np.float16, (SEGMENT_STEPS, 2, BANDS)),  # of the error, and of its difference from the steady error
    ("target", np.int8, (SEGMENT_STEPS, HEADS, BANDS)),
    ("voice", np.float16, (SEGMENT_STEPS, THIRD_OCTAVES.shape[1])),  # amplitudes, over the call's loudest step's
    ("is_first", np.bool_),  # of its call
    ("is_linear", np.bool_),  # the device and the room are as the filter assumes
    ("is_networked", np.bool_),
], align=True)  # fmt: skip


def make_segments(
    speech: list[Path],
    rooms: list[Path],
    noise: list[Path],
    devices: list[Path],
    music: list[Path],
    seed: tuple[int, int],
) -> Audio:
    """Of one random call, made from those files."""
    random = np.random.default_rng(seed)
    rate = int(random.choice([8000, 16000, 48000], p=[0.1, 0.87, 0.03]))
    seconds = int(random.choice([8, 14, 24, 60], p=[0.42, 0.42, 0.145, 0.015]))
    call = draw_call(Sounds(speech, rooms, noise, random, rate, seconds * rate, devices, music))
    filter = str(random.choice(["subband", "tlms", "rls-tot"], p=[0.93, 0.05, 0.02]))
    hint_ms = random.choice([None, call.scene.delay_ms, random.uniform(0, 1000)], p=[0.88, 0.08, 0.04])
    options = {"denoise": random.random() < 0.5, "far_channels": call.far.ndim, "delay_hint_ms": hint_ms}
    canceller = EchoCanceller(rate, filter, latency_ms=MAX_LATENCY_MS, **options)  # so that frames end at its latency
    if call.scene.second_path is not None and random.random() < ONE_PATH_SHARE:
        canceller.state.control[0].link.allows_second = False
    return segments_of(call, canceller)


def segments_of(call: Call, canceller: EchoCanceller) -> Audio:
    inputs, step_hops, errors, to_steady_errors = run_canceller(call, canceller)
    segments = np.zeros(len(step_hops) // SEGMENT_STEPS, SEGMENT)
    if not len(segments):
        return segments
    step_hops = step_hops[: len(segments) * SEGMENT_STEPS].reshape(-1, SEGMENT_STEPS)
    without_echo, voice = (spectra_of(x, canceller)[: len(errors)] for x in (call.near + call.noise, call.near))
    targets, magnitudes = best_outputs(errors, to_steady_errors, without_echo, voice, step_hops)
    segments["inputs"] = np.rint(inputs[step_hops] / INPUT_UNIT).clip(-127, 127)
    segments["magnitude"] = magnitudes / level_of(call) ** (1 / 3)
    segments["target"] = np.rint(targets / TARGET_UNIT)
    voice_powers = abs(voice) ** 2 @ BINS_TO_BANDS @ THIRD_OCTAVES
    voice_powers = (voice_powers[step_hops] + voice_powers[step_hops + 1]) / 2
    segments["voice"] = np.sqrt(voice_powers / (voice_powers.sum(axis=2).max() + 1e-20))
    segments["is_first"][0], segments["is_linear"] = True, is_linear(call.scene)
    segments["is_networked"] = is_networked(call.scene)
    return segments


def run_canceller(call: Call, canceller: EchoCanceller) -> tuple[Audio, Audio, Audio, Audio]:
    """The network's inputs by hop, the hops on which it ran, and `error` and `to_steady_error` as [hop, bin]."""
    hop, suppressor = hop_length(call.rate), canceller.state.suppressor
    hops, common, tiles = len(call.mic) // hop, suppressor.common[0], np.asarray(suppressor.tiles[:BIN_TILES])
    latest_inputs, error, to_steady_error = common.features.inputs.ravel(), tiles["error"], tiles["to_steady_error"]
    inputs, step_hops = np.zeros((hops, len(latest_inputs)), np.float32), []
    errors = np.zeros((2, hops, BIN_TILES, 2, WIDTH), np.float32)
    for i in range(hops):
        canceller.process(call.mic[i * hop : (i + 1) * hop], call.far[i * hop : (i + 1) * hop])
        errors[0, i, : len(tiles)], errors[1, i, : len(tiles)] = error, to_steady_error
        if common.network_ran and i < hops - 1:  # a step needs the next hop too
            inputs[i] = latest_inputs
            step_hops.append(i)
    spectra = (errors[..., 0, :] + 1j * errors[..., 1, :]).reshape(2, hops, -1)
    return inputs, np.array(step_hops), spectra[0], spectra[1]


def spectra_of(signal: Audio, canceller: EchoCanceller) -> Audio:
    """As [hop, bin] up to 8 kHz, in the frames in which the canceller saw the mic."""
    hop, window = hop_length(canceller.rate), canceller.state.frames.window
    frames = sliding_window_view(np.pad(signal, (canceller.latency, 0)), len(window))[hop::hop]
    spectra = np.fft.rfft(frames * window)[:, : len(BAND_OF_BIN)]
    return np.pad(spectra, ((0, 0), (0, len(BAND_OF_BIN) - spectra.shape[1])))


def best_outputs(
    errors: Audio, to_steady_errors: Audio, without_echo: Audio, voice: Audio, step_hops: Audio
) -> tuple[Audio, Audio]:
    """The `target` and `magnitude` of each step, from spectra as [hop, bin]."""

    def band_sums(bins: Audio) -> Audio:
        over_both_hops: Audio = (bins[step_hops] + bins[step_hops + 1]) @ BINS_TO_BANDS
        return over_both_hops

    error = compress(errors)
    difference = compress(errors + to_steady_errors) - error
    energy, difference_energy = band_sums(abs(error) ** 2) + 1e-20, band_sums(abs(difference) ** 2) + 1e-20
    wanted = {ECHO_GAIN: compress(without_echo).conj(), DENOISE_GAIN: compress(voice).conj()}
    targets = np.zeros((*step_hops.shape, HEADS, BANDS), np.float32)
    for head, conjugate in wanted.items():
        cross = error * conjugate
        targets[:, :, head] = (band_sums((1 - PHASE_SHARE) * abs(cross) + PHASE_SHARE * cross.real) / energy).clip(0, 1)
    gain = targets[:, :, ECHO_GAIN] + 1e-3
    projection = band_sums((difference * wanted[ECHO_GAIN]).real) / gain - band_sums((difference * error.conj()).real)
    targets[:, :, BLEND] = 0.5 + (projection / difference_energy - 0.5).clip(-1, 1)
    return targets, np.stack([np.sqrt(energy), gain * np.sqrt(difference_energy)], axis=2)


def level_of(call: Call) -> float:
    talk, mic_level = call.near[call.near != 0], rms(call.mic)
    talker_level = max(rms(talk if len(talk) else call.mic), MIN_TALKER_OVER_MIC * mic_level)
    return float(mic_level ** (1 - TALKER_LEVEL_SHARE) * talker_level**TALKER_LEVEL_SHARE)


def compress(spectra: Audio) -> Audio:
    """Take the cube root of the magnitude, and keep the phase."""
    roots: Audio = spectra / (np.cbrt(spectra.real**2 + spectra.imag**2) + np.float32(1e-12))
    return roots
