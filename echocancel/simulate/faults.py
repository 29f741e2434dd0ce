"""What loudspeakers, clocks, mics and recorders do to a call."""

import numpy as np
import soxr

from ..samples import Audio, Floats, amplitude, rms
from . import bands
from .scene import Pairs, Scene
from .sources import convolve, echo_path

DROPPED_MS = 10
CONTROL_S = 0.005  # how often a mic's gain control and gate act
BASS_BINS = 10  # up to 500 Hz, where a cone moves the most
SOUND_M_PER_S = 343


def loudspeaker(far: Floats, scene: Scene, random: np.random.Generator) -> Floats:
    """The volume control, a compressor, a limiter, an amplifier and cone that saturate unevenly, and a rattle."""
    played, level = far.copy(), amplitude(scene.far_dbfs)
    for at_s, db in sorted(scene.volume):
        played[scene.frame(at_s) :] = far[scene.frame(at_s) :] * amplitude(db)
    if scene.compressor:
        played = _compressed(played, scene)
    if scene.limiter:
        sizes = abs(bands.split(played, scene.rate))
        for band in sizes[:, :BASS_BINS], sizes[:, BASS_BINS:]:
            levels = np.linalg.norm(band, axis=1)
            peaks = _envelope(levels / (rms(levels) + 1e-20), 0.15 / bands.HOP_S)
            band[:] = np.maximum(scene.limiter * peaks, 1)[:, None] ** -0.8
        played = bands.weigh(played, sizes, scene.rate)
    if scene.distortion:
        knee = 2.5 * level / scene.distortion
        drive = np.tanh(played / knee)
        played = knee * (drive + 0.05 * drive**2)
    if scene.rattle:
        knocks = np.maximum(played - 1.5 * level, 0)
        played = played + 0.3 * scene.rattle * knocks * (1 + random.standard_normal(len(played), np.float32))
    return played


def movement(echo: Floats, scene: Scene, random: np.random.Generator) -> Floats:
    """Add three reflections, off things that move by fits and starts at up to about half a metre a second."""
    if not scene.movement:
        return echo
    now, moved = np.arange(len(echo)), echo.copy()
    knots = np.arange(0, len(echo) + scene.rate, scene.rate // 2)
    is_moving = random.random(len(knots)) < 0.6
    for _ in range(3):
        metres = 0.5 + abs(random.uniform(0, 2) + np.cumsum(is_moving * random.normal(0, 0.12, len(knots))))
        lags = np.interp(now, knots, metres * scene.rate / SOUND_M_PER_S)
        moved += 0.15 * scene.movement * np.interp(now - lags, now, echo)
    return moved


def delay_steps(delay_ms: float, scene: Scene) -> list[tuple[float, float]]:
    """(time, the bulk delay in milliseconds from then on), drift aside."""
    drops = np.arange(0, scene.seconds, scene.drop_every_s or scene.seconds)[1:]
    steps = [(0.0, delay_ms)]
    for at_s, change_ms in sorted([*scene.jumps, *((float(at_s), -DROPPED_MS) for at_s in drops)]):
        steps.append((at_s, steps[-1][1] + change_ms))
    return steps


def clocks(echo: Floats, delay_ms: float, drift_ppm: float, scene: Scene) -> Floats:
    """Drift, then the delay with its jumps."""
    if drift_ppm:
        echo = soxr.resample(echo, scene.rate, scene.rate * (1 + drift_ppm * 1e-6))
    heard, steps = np.zeros(scene.frames, np.float32), delay_steps(delay_ms, scene)
    ends_s = [at_s for at_s, _ in steps[1:]] + [scene.seconds]
    for (start_s, lag_ms), end_s in zip(steps, ends_s, strict=True):
        lag = round(lag_ms * scene.rate / 1000)
        start, end = max(scene.frame(start_s), lag), min(scene.frame(end_s), len(echo) + lag)
        if start < end:
            heard[start:end] = echo[start - lag : end - lag]
    return heard


def denoiser_gains(sound: Floats, scene: Scene) -> Audio:
    """A mic's own spectral subtraction, which takes the weaker parts of the echo and the voice with the noise."""
    powers = abs(bands.split(sound, scene.rate)) ** 2
    floor = 10 * np.quantile(powers, 0.2, axis=0) + 0.01 * scene.mic_denoiser * powers.mean(axis=0)
    powers[1:] = 0.5 * (powers[1:] + powers[:-1])
    gains: Audio = np.maximum(1 - floor / (powers + 1e-30), 0.1**scene.mic_denoiser)
    return gains


def mic_gain(sound: Floats, scene: Scene) -> Floats:
    """The mic's gain at each sample. Even clipping is a gain, so the true parts still add up to the mic."""
    gain = np.full(len(sound), amplitude(scene.mic_gain_db), np.float32)
    if scene.agc or scene.gate:
        step = round(CONTROL_S * scene.rate)
        levels = np.maximum.reduceat(abs(sound), np.arange(0, len(sound), step)) / (3 * rms(sound) + 1e-20)
        gains = np.ones(len(levels))
        if scene.agc:  # 2:1 compression, with a fast attack and a release of a second
            gains *= np.maximum(_envelope(levels, 1 / CONTROL_S), 0.1) ** -0.5
        if scene.gate:  # 40 dB down, below a tenth of the usual level
            gains *= np.clip((_envelope(levels, 0.03 / CONTROL_S) / 0.1) ** 4, 0.01, 1)
        gain *= np.interp(np.arange(len(sound)), step * np.arange(len(gains)), gains)
    gain /= np.maximum(abs(sound * gain), 1)
    return gain


def returned_voice(near: Floats, scene: Scene) -> Floats:
    """The local voice as the far end holds it, on the far end's clock."""
    copy = near if scene.returned_path is None else convolve(near, echo_path(scene.returned_path, scene.rate))
    if scene.drift_ppm:
        copy = soxr.resample(copy, scene.rate * (1 + scene.drift_ppm * 1e-6), scene.rate)
    copy = np.pad(copy, (round(scene.returned_ms * scene.rate / 1000), max(scene.frames - len(copy), 0)))
    return copy[: scene.frames] * np.float32(amplitude(scene.returned_db) * rms(near) / (rms(copy) or 1))


def recorder(sound: Floats, cuts: Pairs, scene: Scene) -> Floats:
    """What a recorder keeps that is paused during the cuts. Silence at the end makes up the length."""
    if not cuts:
        return sound
    is_kept, kept = np.ones(len(sound), bool), np.zeros_like(sound)
    for start_s, end_s in cuts:
        is_kept[scene.frame(start_s) : scene.frame(end_s)] = False
    kept[: np.count_nonzero(is_kept)] = sound[is_kept]
    return kept


def _compressed(sound: Floats, scene: Scene) -> Floats:
    """The seed chooses the bands, the ratio and the timing, which are the same for both loudspeakers."""
    random, spectra = np.random.default_rng(scene.seed), bands.split(sound, scene.rate)
    edges = np.geomspace(random.uniform(3, 10), random.uniform(25, 70), random.integers(2, 6)).astype(int)
    ratio, attack_hops, release_s = random.uniform(2, 10), random.integers(1, 7), random.uniform(0.02, 0.3)
    for band in np.split(spectra, edges, axis=1):
        powers = np.convolve(np.sum(abs(band) ** 2, axis=1), np.hanning(attack_hops + 2)[1:-1])[: len(band)]
        levels = _envelope(np.sqrt(powers / (powers.mean() + 1e-30)), release_s / bands.HOP_S)
        band *= np.maximum(scene.compressor * levels, 1)[:, None] ** (1 / ratio - 1)
    return bands.join(spectra, len(sound), scene.rate)


def _envelope(levels: Audio, release_steps: float) -> Audio:
    """Peaks, falling away exponentially."""
    fall = np.arange(len(levels)) / release_steps
    envelope: Audio = np.exp(np.maximum.accumulate(np.log(levels + 1e-9) + fall) - fall)
    return envelope
