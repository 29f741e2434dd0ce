"""Build a call from a scene."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..canceller import EchoCanceller
from ..io.session import write_session
from ..samples import Floats, amplitude, decibels, rms
from . import bands, faults, network, processed
from .scene import Pairs, Scene
from .sources import convolve, echo_path, signal

FADE_S = 0.01  # at each end of a stretch of talk or a pause


@dataclass(frozen=True)
class Call:
    """`mic` is `echo + near + noise`."""

    scene: Scene
    mic: Floats
    far: Floats  # (frames,), or (frames, 2) when two channels are given
    echo: Floats
    near: Floats
    noise: Floats
    path: Floats  # the first loudspeaker's impulse response at the start, without the bulk delay

    @property
    def rate(self) -> int:
        return self.scene.rate

    def run(self, **options: Any) -> Floats:
        """What an `EchoCanceller` with these options would give live, with its latency taken out."""
        canceller = EchoCanceller(self.rate, far_channels=self.far.ndim, **options)
        out = canceller.process(self.mic, self.far)
        rest = canceller.process(*(np.zeros((canceller.latency, *x.shape[1:]), x.dtype) for x in (self.mic, self.far)))
        return np.concatenate([out, rest])[canceller.latency :]

    def save(self, folder: str | Path, **options: Any) -> None:
        """Run a canceller, and write a session folder with the true parts."""
        parts = {name: getattr(self, name) for name in ("mic", "far", "echo", "near", "noise", "path")}
        write_session(Path(folder), {**parts, "out": self.run(**options)}, self.rate, options, asdict(self.scene))


def simulate(scene: Scene) -> Call:
    """The same scene always gives the same call. Each part has its own seed, so one setting changes one thing."""
    rate, frames, loss = scene.rate, scene.frames, np.float32(amplitude(-scene.erl_db))
    random = np.random.default_rng(scene.seed)
    far_random, right_random, near_random, noise_random, fault_random, loss_random, mic_random = random.spawn(7)
    is_lost = network.lost_samples(scene, loss_random)

    def play(channel: Floats) -> Floats:
        return faults.loudspeaker(network.received(channel, is_lost, scene), scene, fault_random)

    playing = _off_during(scene.far_pauses, scene)
    far = playing * signal(scene.far, rate, frames, scene.far_dbfs, far_random)
    played, path = play(far), loss * echo_path(scene.path, rate)
    echo = convolve(played, path)
    if scene.path_change:
        at_s, other, fade_s = scene.path_change
        share = np.clip((np.arange(frames, dtype=np.float32) - scene.frame(at_s)) / max(fade_s * rate, 1), 0, 1)
        echo += share * (convolve(played, loss * echo_path(other, rate)) - echo)
    if scene.right_path is not None:
        if scene.right_multiple is None:
            right = playing * signal(scene.right, rate, frames, scene.far_dbfs + scene.right_db, right_random)
        else:
            right = np.float32(scene.right_multiple) * far
        echo += convolve(play(right), loss * echo_path(scene.right_path, rate))
        if not scene.right_missing:
            far = np.stack([far, right], axis=1)

    echo_dbfs = decibels(rms(echo) ** 2 / playing.mean()) if echo.any() else scene.far_dbfs - scene.erl_db
    near = np.zeros(frames, np.float32)
    for start_s, end_s in scene.talk_times:
        talk = near[scene.frame(start_s) : scene.frame(end_s)]
        talk[:] = signal(scene.near, rate, len(talk), echo_dbfs + scene.talk_db, near_random) * _fades(len(talk), rate)
    noise = signal(scene.noise, rate, frames, echo_dbfs + scene.noise_db, noise_random)

    if scene.returned_db is not None:
        copy = faults.returned_voice(near, scene)
        far = (far.T + copy).T
        if scene.returned_plays:
            echo += convolve(copy, path)
    far[is_lost] = 0
    echo = faults.clocks(faults.movement(echo, scene, fault_random), scene.delay_ms, scene.drift_ppm, scene)
    if scene.speaker_off:
        echo *= _off_during(scene.speaker_off, scene)
    if scene.second_path is not None:
        second = convolve(played, loss * np.float32(amplitude(scene.second_db)) * echo_path(scene.second_path, rate))
        second = faults.clocks(second, scene.second_delay_ms, scene.second_drift_ppm, scene)
        echo += second * _off_during(scene.second_off, scene)

    echo, near, noise = _through_the_mic(echo, near, noise, scene, mic_random)
    mic, far = np.clip(echo + near + noise, -1, 1), faults.recorder(far, scene.far_cuts, scene)
    return Call(scene, mic, far, echo, near, noise, path * np.float32(amplitude(scene.mic_gain_db)))


def _through_the_mic(
    echo: Floats, near: Floats, noise: Floats, scene: Scene, random: np.random.Generator
) -> list[Floats]:
    if scene.mic_canceller_db:
        echo, near, noise = processed.cancelled(echo, near, noise, scene, random)
    if scene.mic_denoiser:
        gains = faults.denoiser_gains(echo + near + noise, scene)
        echo, near, noise = (bands.weigh(part, gains, scene.rate) for part in (echo, near, noise))
    if scene.mic_codec:
        echo, near, noise = network.coded_parts(echo, near, noise, scene.mic_codec, scene)
    gain = faults.mic_gain(echo + near + noise, scene)
    return [faults.recorder(part * gain, scene.mic_cuts, scene) for part in (echo, near, noise)]


def _off_during(stretches: Pairs, scene: Scene) -> Floats:
    gain = np.ones(scene.frames, np.float32)
    for start_s, end_s in stretches:
        off = gain[scene.frame(start_s) : scene.frame(end_s)]
        off *= 1 - _fades(len(off), scene.rate)
    return gain


def _fades(frames: int, rate: int) -> Floats:
    from_ends = np.minimum(np.arange(frames), np.arange(frames)[::-1])
    return np.minimum(from_ends / (FADE_S * rate), 1).astype(np.float32)
