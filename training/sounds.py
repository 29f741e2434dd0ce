"""Raw material for calls: recordings, varied so that a little goes a long way, and the filters that colour them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import soxr
import typer
from numpy.random import Generator

from echocancel.samples import Audio, amplitude, rms
from echocancel.simulate.sources import MAX_PATH_S, convolve

from .corpus import load

AUDIO_ENDINGS = ".wav", ".flac", ".opus"
WAVE_SAMPLES = 2**14  # in one period of a tone; enough to need no interpolation
DEVICE_S = 0.05  # later parts of a loudspeaker's measured response are the room's

Choice = TypeVar("Choice")


def recordings(folders: list[Path]) -> list[Path]:
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in AUDIO_ENDINGS)
    if not files:
        raise typer.BadParameter(f"no WAV, FLAC or Opus file in {', '.join(map(str, folders))}")
    return files


def levelled(sound: Audio) -> Audio:
    return (sound / (rms(sound) + 1e-12)).astype(np.float32, copy=False)


@dataclass
class Sounds:
    """Each sound has `frames` samples and a level near 1."""

    speech_files: list[Path]
    room_files: list[Path]
    noise_files: list[Path]
    random: Generator
    rate: int
    frames: int
    device_files: list[Path] = field(default_factory=list)  # impulse responses of small loudspeakers
    music_files: list[Path] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def scale(self, low: float, high: float) -> float:
        """A random number, uniform in its logarithm."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self.random.integers(len(choices)))]

    def recording(self, files: list[Path], speed: float, most_frames: int, is_speech: bool = False) -> Audio:
        """One of the files, or a stretch of it if it is longer."""
        samples, rate = load(self.pick(files), is_speech)
        length = int(most_frames * speed * rate / self.rate) + 8
        stretch = samples[self.random.integers(max(len(samples) - length, 0) + 1) :][:length]
        return np.asarray(soxr.resample(stretch.astype(np.float32), rate * speed, self.rate, "MQ")[:most_frames])

    def response(self, files: list[Path]) -> Audio:
        return self.recording(files, self.scale(0.8, 1.3), MAX_PATH_S * self.rate)

    def wander(self, step_s: float, spread: float) -> Audio:
        """A normal random value at each step, with straight lines between."""
        step = round(step_s * self.rate)
        knots = self.random.normal(0, spread, (self.frames // step + 2, 1)).astype(np.float32)
        return (knots[:-1] + np.diff(knots, axis=0) * np.arange(step, dtype=np.float32) / step).ravel()[: self.frames]

    def tone_control(self, spread_db: float, low_hz: float = 20, high_hz: float = 1e5, tilt_db: float = 0) -> Audio:
        """A minimum-phase filter with a random, smooth response. The tilt is for each octave."""
        size = self.rate // 16
        hertz = np.maximum(np.fft.rfftfreq(size, 1 / self.rate), 4)
        knots = np.geomspace(50, 24000, self.random.integers(4, 24))
        db = np.interp(np.log(hertz), np.log(knots), self.random.normal(0, spread_db, len(knots)))
        db += tilt_db * np.log2(np.maximum(hertz, 40) / 1000)
        db -= 10 * np.log10((1 + (low_hz / hertz) ** self.random.uniform(3, 8)) * (1 + (hertz / high_hz) ** 40))
        cepstrum = np.fft.irfft(np.maximum(db, db.max() - 80) * np.log(10) / 20, size)
        cepstrum[1 : size // 2] *= 2
        cepstrum[size // 2 + 1 :] = 0
        response = np.fft.irfft(np.exp(np.fft.rfft(cepstrum)), size)[: size // 2]
        return (response / np.linalg.norm(response)).astype(np.float32)

    def room(self, tail_db: float) -> Audio:
        """An impulse response: a measured one with its reverberation scaled, or decaying noise."""
        if self.chance(0.65):
            path = self.response(self.room_files)
            path[np.argmax(abs(path)) + self.rate // 250 :] *= amplitude(tail_db)
        else:
            time_s, decay_s = np.arange(round(0.8 * self.rate)) / self.rate, self.scale(0.12, 0.9)
            decays = amplitude(-60 * time_s / decay_s), amplitude(-60 * time_s / (decay_s * self.scale(0.4, 1)))
            is_reflection = self.random.random(len(time_s)) < 0.02 + (time_s / 0.04) ** 2
            reflections = (is_reflection * self.random.standard_normal(len(time_s))).astype(np.float32)
            path = decays[0] * convolve(reflections, self.tone_control(2, tilt_db=-3)) + 0.5 * decays[1] * reflections
            path *= amplitude(tail_db) / np.linalg.norm(path)
            path[0] = 1
        return np.asarray(path / np.linalg.norm(path), np.float32)

    def device(self) -> Audio:
        """A small loudspeaker's impulse response, measured or made up."""
        if not self.device_files or self.chance(0.65):
            return self.tone_control(5, self.scale(80, 900), tilt_db=self.random.uniform(-1, 3))
        path = self.response(self.device_files)
        path = path[max(np.argmax(abs(path) > 0.1 * abs(path).max()) - self.rate // 1000, 0) :]
        path = path[: round(DEVICE_S * self.rate)]
        return np.asarray(path * np.linspace(1, 0, len(path)), np.float32)

    def spurts(self, on_s: float, off_s: float, start_s: float) -> Audio:
        """Random (start, end) times of talk. The first lasts at least half a second into the call."""
        lengths_s = (self.random.gamma(2, 0.5, (60, 2)) * (on_s, off_s) + 0.2).ravel()
        lengths_s[0] = max(lengths_s[0], 0.5 - min(start_s, 0))
        return (start_s + np.cumsum([0, *lengths_s[:-1]])).reshape(-1, 2)

    def envelope(self, spurts: Audio, fade_s: float) -> Audio:
        """1 from each start to its end and 0 between, with fades."""
        edges = np.stack([spurts.ravel(), spurts.ravel() + fade_s], axis=1).ravel() * self.rate
        return np.asarray(np.interp(np.arange(self.frames), edges, np.resize([0, 1, 1, 0], len(edges))), np.float32)

    def speech(self) -> Audio:
        """As many files as it takes, since a loop would match the far end at more than one delay."""
        speed = self.scale(0.8, 1.3) if self.chance(0.7) else 1
        voice, filled = np.zeros(self.frames, np.float32), 0
        while filled < self.frames:
            words = self.recording(self.speech_files, speed, self.frames - filled, is_speech=True)
            voice[filled : filled + len(words)] = words
            filled += len(words) + round(self.scale(0.02, 0.4) * self.rate)
        if self.chance(0.4):  # people who talk freely vary more than people who read
            voice *= np.exp(self.wander(1, 0.45))
        return levelled(voice)

    def tone(self, hertz: Audio, partials: Audio) -> Audio:
        """At a pitch for each sample, without the partials that would alias."""
        highest_hz = 0.47 * self.rate
        hertz = np.minimum(hertz, highest_hz)
        partials = partials[: max(int(highest_hz / hertz.max()), 1)]
        phases = np.exp(2j * np.pi * self.random.random(len(partials)))
        wave = levelled(np.fft.irfft(np.r_[0, partials * phases], WAVE_SAMPLES))
        places = np.cumsum(hertz * (WAVE_SAMPLES / self.rate), dtype=float).astype(int)
        return np.asarray(wave[places & (WAVE_SAMPLES - 1)])

    def decaying_noise(self, frames: int, min_nepers: float, max_nepers: float) -> Audio:
        """It decays exponentially, by a random amount over its whole length."""
        noise = self.random.standard_normal(frames)
        return np.asarray(noise * np.exp(-np.linspace(0, self.scale(min_nepers, max_nepers), frames)), np.float32)

    def steady_noise(self) -> Audio:
        noise = self.random.standard_normal(self.frames, np.float32)
        if self.chance(0.8):
            noise = convolve(noise, self.tone_control(4, self.scale(20, 200), tilt_db=self.random.uniform(-6, 0)))
        if self.chance(0.25):  # mains, or a fan
            partials = self.random.rayleigh(1, 12) ** 3 / np.arange(1, 13)
            noise += self.scale(0.1, 2) * self.tone(np.full(self.frames, self.scale(50, 400)), partials)
        return noise
