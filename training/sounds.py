"""Raw material for calls: recordings, varied so that a little goes a long way, and synthesised sounds."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soxr
import typer
from numpy.random import Generator

from echocancel.io.audiofile import open_track
from echocancel.samples import Audio, amplitude, rms
from echocancel.simulate.sources import convolve

AUDIO_ENDINGS = ".wav", ".flac", ".opus"


def recordings(folders: list[Path]) -> list[Path]:
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in AUDIO_ENDINGS)
    if not files:
        raise typer.BadParameter(f"no WAV, FLAC or Opus file in {', '.join(map(str, folders))}")
    return files


@cache
def load(file: Path) -> tuple[Audio, int]:
    track = open_track(file).mono()
    return track.read()[:, 0], track.rate


@dataclass
class Sounds:
    """Each sound has `frames` samples and a level near 1."""

    speech_files: list[Path]
    room_files: list[Path]
    noise_files: list[Path]
    random: Generator
    rate: int
    frames: int

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def scale(self, low: float, high: float) -> float:
        """A random number, uniform in its logarithm."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def recording(self, files: list[Path], speed: float) -> Audio:
        samples, rate = load(files[self.random.integers(len(files))])
        resampled: Audio = soxr.resample(samples, rate * speed, self.rate, "MQ")
        return resampled / rms(resampled)

    def looped(self, samples: Audio) -> Audio:
        return np.resize(np.roll(samples, -self.random.integers(len(samples))), self.frames)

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
            path = self.recording(self.room_files, self.scale(0.8, 1.3))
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

    def talk_spurts(self, on_s: float, off_s: float, start_s: float) -> Audio:
        """An envelope that is 1 while someone talks and 0 in the pauses, with short fades."""
        times_s = start_s + np.cumsum([0, *(self.random.gamma(2, 0.5, (60, 2)) * (on_s, off_s) + 0.2).ravel()])
        edges = np.stack([times_s, times_s + self.scale(0.01, 0.12)], axis=1).ravel() * self.rate
        return np.asarray(np.interp(np.arange(self.frames), edges, np.resize([0, 1, 1, 0], len(edges))), np.float32)

    def speech(self) -> Audio:
        speed = self.scale(0.8, 1.3) if self.chance(0.7) else 1
        voice = self.looped(self.recording(self.speech_files, speed))
        if self.chance(0.4):  # people who talk freely vary more than people who read
            knots = np.arange(0, self.frames + self.rate, self.rate)
            voice *= np.interp(np.arange(self.frames), knots, amplitude(self.random.normal(0, 4, len(knots))))
        return voice / rms(voice)

    def note(self, hertz: float, seconds: float, partials: Audio, decay_s: float, vibrato: float) -> Audio:
        time_s = np.arange(round(seconds * self.rate), dtype=np.float32) / self.rate
        wave = np.fft.irfft(np.r_[0, partials[: int(0.48 * self.rate / hertz)]], 4096).astype(np.float32)
        cycles = hertz * (time_s + vibrato * np.sin(35 * time_s) / 35)
        envelope = np.minimum(time_s, seconds - time_s).clip(0, 0.01) * np.exp(-time_s / decay_s)
        note: Audio = np.interp(cycles * 4096 % 4096, np.arange(4096), wave) * envelope
        return note

    def decaying_noise(self, frames: int, min_nepers: float, max_nepers: float) -> Audio:
        """It decays exponentially, by a random amount over its whole length."""
        noise = self.random.standard_normal(frames)
        return np.asarray(noise * np.exp(-np.linspace(0, self.scale(min_nepers, max_nepers), frames)), np.float32)

    def music(self) -> Audio:
        """Eight seconds of a few instruments and drums, looped."""
        bars, beat_s, key_hz = np.zeros(12 * self.rate, np.float32), self.scale(0.11, 0.4), self.scale(45, 90)
        for _ in range(self.random.integers(1, 7)):
            part, beats = np.zeros_like(bars), self.random.choice([1, 2, 4, 8])
            partials = self.random.rayleigh(1, 60) * np.arange(1, 61) ** -self.random.uniform(0.6, 3)
            octave, decay_s, is_drum = self.random.integers(5), self.scale(0.08, 4), self.chance(0.25)
            vibrato = self.scale(0.001, 0.02) * self.chance(0.3)
            drum = convolve(
                self.decaying_noise(self.rate // 2, 5, 50), self.tone_control(6, tilt_db=self.random.uniform(-9, 3))
            )
            for start_s in np.arange(0, 8, beats * beat_s):
                hertz = key_hz * 2 ** (octave + self.random.choice([0, 2, 4, 5, 7, 9, 11]) / 12)
                sound = drum if is_drum else self.note(hertz, 1.2 * beats * beat_s, partials, decay_s, vibrato)
                part[round(start_s * self.rate) :][: len(sound)] += self.scale(0.4, 1) * sound
            bars += self.scale(0.2, 1) * part / rms(part)
        music = self.looped(convolve(bars[: 8 * self.rate], self.room(self.random.uniform(-10, 6))))
        return music / rms(music) + (0.6 * self.speech() if self.chance(0.2) else 0)

    def steady_noise(self) -> Audio:
        noise = self.random.standard_normal(self.frames, np.float32)
        if self.chance(0.8):
            noise = convolve(noise, self.tone_control(4, self.scale(20, 200), tilt_db=self.random.uniform(-6, 0)))
        if self.chance(0.25):  # mains, or a fan
            partials = self.random.rayleigh(1, 12) ** 3 / np.arange(1, 13)
            hum = self.note(self.scale(50, 400), self.frames / self.rate, partials, 1e6, 0)
            noise += self.scale(0.1, 2) * hum / rms(hum)
        return noise

    def knocks(self) -> Audio:
        """Clicks, taps and bumps."""
        hits = np.zeros(self.frames, np.float32)
        places = self.random.integers(self.frames, size=1 + int(self.scale(0.2, 4) * self.frames / self.rate))
        hits[places] = self.random.standard_normal(len(places))
        knock = self.decaying_noise(self.rate // 4, 6, 100)
        return convolve(hits, convolve(knock, self.tone_control(8, tilt_db=self.random.uniform(-8, 1))))

    def noise(self) -> Audio:
        noise = self.steady_noise()
        if self.chance(0.45):
            if self.chance(0.6):
                other = convolve(
                    self.looped(self.recording(self.noise_files, self.scale(0.6, 1.5))), self.tone_control(5)
                )
            else:
                other = self.knocks() if self.chance(0.8) else self.music()
            noise += self.scale(0.3, 10) * other / (rms(other) + 1e-9)
        return noise / rms(noise)
