"""What loudspeakers, clocks, mics and recorders do to a call."""

from itertools import pairwise

import numpy as np

from ..samples import Audio, Floats, amplitude, rms
from . import bands
from .scene import Pairs, Scene
from .sources import convolve, echo_path
from .tape import Sound, added, blank, delayed, excerpt, level, made, mapped, pieces, resampled, scaled

DROPPED_MS = 10
CONTROL_S = 0.005  # how often a mic's gain control and gate act
BASS_BINS = 10  # up to 500 Hz, where a cone moves the most
SOUND_M_PER_S = 343
FLOOR_FRAMES = 1 << 14  # from which a denoiser's floor is found; all of a call of up to 160 s


def loudspeaker(far: Sound, scene: Scene, random: np.random.Generator) -> Sound:
    """The volume control, a compressor, a limiter, an amplifier and cone that saturate unevenly, and a rattle."""
    played, usual = mapped(np.copy, far), amplitude(scene.far_dbfs)
    for (at_s, db), (end_s, _) in pairwise([*sorted(scene.volume), (scene.seconds, 0)]):
        for piece in pieces(far, scene.frame(at_s), scene.frame(end_s)):
            played[piece] = far[piece] * amplitude(db)
    if scene.compressor:
        played = _compressed(played, scene)
    if scene.limiter:
        played = _limited(played, scene)

    def saturate(samples: Floats) -> Audio:
        knee = 2.5 * usual / scene.distortion
        drive = np.tanh(samples / knee)
        saturated: Audio = knee * (drive + 0.05 * drive**2)
        return saturated

    def rattle(samples: Floats) -> Audio:
        knocks: Audio = np.maximum(samples - 1.5 * usual, 0)
        return samples + 0.3 * scene.rattle * knocks * (1 + random.standard_normal(len(samples), np.float32))

    if scene.distortion:
        played = mapped(saturate, played)
    return mapped(rattle, played) if scene.rattle else played


def movement(echo: Sound, scene: Scene, random: np.random.Generator) -> Sound:
    """Add three reflections, off things that move by fits and starts at up to about half a metre a second."""
    if not scene.movement:
        return echo
    moved, knots = mapped(np.copy, echo), np.arange(0, len(echo) + scene.rate, scene.rate // 2)
    is_moving = random.random(len(knots)) < 0.6
    for _ in range(3):
        metres = 0.5 + abs(random.uniform(0, 2) + np.cumsum(is_moving * random.normal(0, 0.12, len(knots))))
        for piece in pieces(echo):
            now = np.arange(piece.start, piece.stop)
            then = now - np.interp(now, knots, metres * scene.rate / SOUND_M_PER_S)
            first = max(int(then.min()), 0)
            moved[piece] += (
                0.15 * scene.movement * np.interp(then, np.arange(first, piece.stop), echo[first : piece.stop])
            )
    return moved


def delay_steps(delay_ms: float, scene: Scene) -> list[tuple[float, float]]:
    """(time, the bulk delay in milliseconds from then on), drift aside."""
    drops = np.arange(0, scene.seconds, scene.drop_every_s or scene.seconds)[1:]
    steps = [(0.0, delay_ms)]
    for at_s, change_ms in sorted([*scene.jumps, *((float(at_s), -DROPPED_MS) for at_s in drops)]):
        steps.append((at_s, steps[-1][1] + change_ms))
    return steps


def clocks(echo: Sound, delay_ms: float, drift_ppm: float, scene: Scene) -> Sound:
    """Drift, then the delay with its jumps."""
    if drift_ppm:
        echo = resampled(echo, scene.rate, scene.rate * (1 + drift_ppm * 1e-6))
    heard = blank(echo, scene.frames)
    for (start_s, lag_ms), (end_s, _) in pairwise([*delay_steps(delay_ms, scene), (scene.seconds, 0)]):
        for piece in pieces(heard, scene.frame(start_s), scene.frame(end_s)):
            heard[piece] = excerpt(echo, piece, round(lag_ms * scene.rate / 1000))
    return heard


def denoised(parts: list[Sound], scene: Scene) -> list[Sound]:
    """A mic's own spectral subtraction, which takes the weaker parts of the echo and the voice with the noise."""
    sound = added(*parts)
    usual = bands.sampled_powers(sound, FLOOR_FRAMES, scene.rate)
    floor = 10 * np.quantile(usual, 0.2, axis=0) + 0.01 * scene.mic_denoiser * usual.mean(axis=0)

    def subtract(spectra: Audio, run: slice) -> Audio:
        powers = abs(bands.split(sound, scene.rate, slice(max(run.start - 1, 0), run.stop))) ** 2
        powers[1:] = 0.5 * (powers[1:] + powers[:-1])
        gains: Audio = np.maximum(1 - floor / (powers[run.start - run.stop :] + 1e-30), 0.1**scene.mic_denoiser)
        return spectra * gains.astype(np.float32)

    return bands.reshaped(subtract, parts, scene.rate)


def mic_gain(sound: Sound, scene: Scene) -> Sound:
    """The mic's gain at each sample. Even clipping is a gain, so the true parts still add up to the mic."""
    step = round(CONTROL_S * scene.rate)
    control = _control_gains(sound, step, scene) if scene.agc or scene.gate else None

    def gain_of(piece: slice) -> Audio:
        gain = np.full(piece.stop - piece.start, amplitude(scene.mic_gain_db), np.float32)
        if control is not None:
            gain *= np.interp(np.arange(piece.start, piece.stop), step * np.arange(len(control)), control)
        gain /= np.maximum(abs(sound[piece] * gain), 1)
        return gain

    return made(sound, gain_of)


def returned_voice(near: Sound, scene: Scene) -> Sound:
    """The local voice as the far end holds it, on the far end's clock."""
    copy = near if scene.returned_path is None else convolve(near, echo_path(scene.returned_path, scene.rate))
    if scene.drift_ppm:
        copy = resampled(copy, scene.rate * (1 + scene.drift_ppm * 1e-6), scene.rate)
    lag = round(scene.returned_ms * scene.rate / 1000)
    copy = delayed(copy, lag, lag + max(len(copy), scene.frames))
    return scaled(delayed(copy, 0, scene.frames), amplitude(scene.returned_db) * level(near) / (level(copy) or 1))


def recorder(sound: Sound, cuts: Pairs, scene: Scene) -> Sound:
    """What a recorder keeps that is paused during the cuts. Silence at the end makes up the length."""
    if not cuts:
        return sound
    kept, end = blank(sound), 0
    for piece in pieces(sound):
        is_kept = np.ones(piece.stop - piece.start, bool)
        for start_s, end_s in cuts:
            is_kept[max(scene.frame(start_s) - piece.start, 0) : max(scene.frame(end_s) - piece.start, 0)] = False
        samples = sound[piece][is_kept]
        kept[end : end + len(samples)] = samples
        end += len(samples)
    return kept


def _control_gains(sound: Sound, step: int, scene: Scene) -> Audio:
    """Of the gain control and the gate, for every so many samples."""
    runs = pieces(sound, stop=-(-len(sound) // step), unit=step)
    peaks = [
        abs(excerpt(sound, slice(run.start * step, run.stop * step))).reshape(-1, step).max(axis=1) for run in runs
    ]
    levels = np.concatenate(peaks) / (3 * level(sound) + 1e-20)
    gains = np.ones(len(levels))
    if scene.agc:  # 2:1 compression, with a fast attack and a release of a second
        gains *= np.maximum(_envelope(levels, 1 / CONTROL_S), 0.1) ** -0.5
    if scene.gate:  # 40 dB down, below a tenth of the usual level
        gains *= np.clip((_envelope(levels, 0.03 / CONTROL_S) / 0.1) ** 4, 0.01, 1)
    return gains


def _compressed(sound: Sound, scene: Scene) -> Sound:
    """The seed chooses the bands, the ratio and the timing, which are the same for both loudspeakers."""
    random, gains = np.random.default_rng(scene.seed), []
    edges = np.geomspace(random.uniform(3, 10), random.uniform(25, 70), random.integers(2, 6)).astype(int).tolist()
    ratio, attack_hops, release_s = random.uniform(2, 10), random.integers(1, 7), random.uniform(0.02, 0.3)
    for band in bands.band_powers(sound, edges, scene.rate):
        powers = np.convolve(band, np.hanning(attack_hops + 2)[1:-1])[: len(band)]
        levels = _envelope(np.sqrt(powers / (powers.mean() + 1e-30)), release_s / bands.HOP_S)
        gains.append(np.maximum(scene.compressor * levels, 1) ** (1 / ratio - 1))
    return bands.weigh_bands(sound, edges, np.array(gains), scene.rate)


def _limited(sound: Sound, scene: Scene) -> Sound:
    gains = []
    for levels in np.sqrt(bands.band_powers(sound, [BASS_BINS], scene.rate)):
        peaks = _envelope(levels / (rms(levels) + 1e-20), 0.15 / bands.HOP_S)
        gains.append(np.maximum(scene.limiter * peaks, 1) ** -0.8)
    return bands.weigh_bands(sound, [BASS_BINS], np.array(gains, np.float32), scene.rate)


def _envelope(levels: Audio, release_steps: float) -> Audio:
    """Peaks, falling away exponentially."""
    fall = np.arange(len(levels)) / release_steps
    envelope: Audio = np.exp(np.maximum.accumulate(np.log(levels + 1e-9) + fall) - fall)
    return envelope
