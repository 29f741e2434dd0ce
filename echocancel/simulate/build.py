"""Build a call's parts from a scene."""

import numpy as np

from ..samples import Audio, Floats, amplitude, decibels
from . import faults, network, processed
from .scene import Pairs, Scene
from .sources import convolve, echo_path, signal_like
from .tape import Sound, added, blank, level, made, mapped, pieces, scaled

PARTS = "mic", "far", "echo", "near", "noise", "path"
FADE_S = 0.01  # at each end of a stretch of talk or a pause


def build(scene: Scene, silence: Sound) -> tuple[Sound, Sound, Sound, Sound, Sound, Floats]:
    """`PARTS`, kept in the same way as `silence`. Each has its own seed, so one setting changes one thing."""
    rate, loss = scene.rate, np.float32(amplitude(-scene.erl_db))
    random = np.random.default_rng(scene.seed)
    far_random, right_random, near_random, noise_random, fault_random, loss_random, mic_random = random.spawn(7)
    is_lost = network.lost_packets(scene, loss_random)

    def play(channel: Sound) -> Sound:
        return faults.loudspeaker(network.received(channel, is_lost, scene), scene, fault_random)

    playing = _off_during(scene.far_pauses, scene, silence)
    channels = [mapped(np.multiply, playing, signal_like(silence, scene.far, rate, scene.far_dbfs, far_random))]
    played, path = play(channels[0]), loss * echo_path(scene.path, rate)
    echo = convolve(played, path)
    if scene.path_change:
        at_s, other, fade_s = scene.path_change
        echo = _crossfaded(echo, convolve(played, loss * echo_path(other, rate)), scene.frame(at_s), fade_s * rate)
    if scene.right_path is not None:
        if scene.right_multiple is None:
            right = signal_like(silence, scene.right, rate, scene.far_dbfs + scene.right_db, right_random)
            right = mapped(np.multiply, playing, right)
        else:
            right = scaled(channels[0], scene.right_multiple)
        echo = added(echo, convolve(play(right), loss * echo_path(scene.right_path, rate)))
        if not scene.right_missing:
            channels.append(right)

    playing_share = sum(playing[piece].sum() for piece in pieces(playing)) / scene.frames
    echo_dbfs = decibels(rms**2 / playing_share) if (rms := level(echo)) else scene.far_dbfs - scene.erl_db
    near = _talk(echo_dbfs + scene.talk_db, scene, near_random, silence)
    noise = signal_like(silence, scene.noise, rate, echo_dbfs + scene.noise_db, noise_random)

    if scene.returned_db is not None:
        copy = faults.returned_voice(near, scene)
        channels = [added(channel, copy) for channel in channels]
        if scene.returned_plays:
            echo = added(echo, convolve(copy, path))
    echo = faults.clocks(faults.movement(echo, scene, fault_random), scene.delay_ms, scene.drift_ppm, scene)
    if scene.speaker_off:
        echo = mapped(np.multiply, echo, _off_during(scene.speaker_off, scene, silence))
    if scene.second_path is not None:
        second = convolve(played, loss * np.float32(amplitude(scene.second_db)) * echo_path(scene.second_path, rate))
        second = faults.clocks(second, scene.second_delay_ms, scene.second_drift_ppm, scene)
        echo = added(echo, mapped(np.multiply, second, _off_during(scene.second_off, scene, silence)))

    echo, near, noise = _through_the_mic(echo, near, noise, scene, mic_random)
    mic = mapped(lambda *parts: np.clip(added(*parts), -1, 1), echo, near, noise)
    far = channels[0]
    if len(channels) > 1:
        far = made(silence, lambda piece: np.stack([one[piece] for one in channels], axis=1), scene.frames, 2)
    network.silence_lost(far, is_lost, scene)
    far = faults.recorder(far, scene.far_cuts, scene)
    return mic, far, echo, near, noise, path * np.float32(amplitude(scene.mic_gain_db))


def _through_the_mic(echo: Sound, near: Sound, noise: Sound, scene: Scene, random: np.random.Generator) -> list[Sound]:
    parts = [echo, near, noise]
    if scene.mic_canceller_db:
        parts = processed.cancelled(parts, scene, random)
    if scene.mic_denoiser:
        parts = faults.denoised(parts, scene)
    if scene.mic_codec:
        parts = network.coded_parts(parts, scene.mic_codec, scene)
    gain = faults.mic_gain(added(*parts), scene)
    return [faults.recorder(mapped(np.multiply, part, gain), scene.mic_cuts, scene) for part in parts]


def _talk(dbfs: float, scene: Scene, random: np.random.Generator, silence: Sound) -> Sound:
    near = blank(silence)
    for start_s, end_s in scene.talk_times:
        start, end = scene.frame(start_s), scene.frame(end_s)
        talk = signal_like(blank(silence, end - start), scene.near, scene.rate, dbfs, random)
        for piece in pieces(near, start, end):
            near[piece] = talk[piece.start - start : piece.stop - start] * _fades(piece, start, end, scene.rate)
    return near


def _crossfaded(old: Sound, new: Sound, start: int, frames: float) -> Sound:
    def samples_of(piece: slice) -> Audio:
        share = np.clip(np.arange(piece.start - start, piece.stop - start).astype(np.float32) / max(frames, 1), 0, 1)
        faded: Audio = old[piece] + share * (new[piece] - old[piece])
        return faded

    return made(old, samples_of)


def _off_during(stretches: Pairs, scene: Scene, silence: Sound) -> Sound:
    gain = mapped(np.ones_like, silence)
    for start_s, end_s in stretches:
        start, end = scene.frame(start_s), scene.frame(end_s)
        for piece in pieces(gain, start, end):
            gain[piece] *= 1 - _fades(piece, start, end, scene.rate)
    return gain


def _fades(piece: slice, start: int, end: int, rate: int) -> Floats:
    """A piece of the gain for a stretch from `start` to `end`."""
    now = np.arange(piece.start, piece.stop)
    from_ends: Audio = np.minimum(now - start, end - 1 - now)
    return np.minimum(from_ends / (FADE_S * rate), 1).astype(np.float32)
