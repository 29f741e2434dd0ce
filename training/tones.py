"""Sounds that are made on purpose and are not speech. Each begins at once."""

import numpy as np

from echocancel.samples import Audio
from echocancel.simulate.sources import convolve

from .sounds import Sounds, levelled

MAJOR_SEMITONES = 0, 2, 4, 5, 7, 9, 11
KEYPAD_HZ = (697, 770, 852, 941), (1209, 1336, 1477, 1633)


def any_tones(sounds: Sounds) -> Audio:
    return levelled(sounds.pick([singing, singing, singing, whistling, whistling, alarm, keypad, laughter])(sounds))


def melody(sounds: Sounds, lowest_hz: float, highest_hz: float) -> Audio:
    """A pitch for each sample: notes from short to held, with glides, unsteadiness and vibrato."""
    random, times_s = sounds.random, np.arange(sounds.frames, dtype=np.float32) / sounds.rate
    lengths_s = sounds.scale(0.15, 5) * random.uniform(0.5, 1.5, int(15 * sounds.seconds))
    glides_s = np.minimum(sounds.scale(0.01, 0.4), 0.8 * lengths_s)
    ends_s = np.cumsum(lengths_s)
    semitones = random.integers(-6, 7, len(lengths_s))
    notes_hz = np.clip(sounds.scale(lowest_hz, highest_hz) * 2 ** (semitones / 12), 0.8 * lowest_hz, 1.1 * highest_hz)
    hertz = np.interp(times_s, np.c_[ends_s - glides_s, ends_s].ravel(), np.roll(np.repeat(notes_hz, 2), -1))
    vibrato = sounds.chance(0.7) * sounds.scale(0.003, 0.05) * np.sin(2 * np.pi * random.uniform(4, 7.5) * times_s)
    return np.asarray(hertz * (1 + vibrato + sounds.wander(0.05, sounds.scale(0.0002, 0.006))))


def timbre(sounds: Sounds, low_slope: float, high_slope: float) -> Audio:
    """The strengths of partials, which fall as a power of their number."""
    return (0.1 + sounds.random.rayleigh(1, 60)) * np.arange(1, 61) ** -sounds.random.uniform(low_slope, high_slope)


def breathed(sounds: Sounds, tone: Audio) -> Audio:
    breath = sounds.scale(0.001, 0.06) * sounds.random.standard_normal(sounds.frames, np.float32)
    return np.asarray((tone + breath) * np.exp(sounds.wander(sounds.scale(0.1, 1), sounds.scale(0.03, 0.5))))


def singing(sounds: Sounds) -> Audio:
    """Or a bowed or blown instrument."""
    if sounds.chance(0.4):
        return breathed(sounds, sounds.tone(melody(sounds, 90, 450), timbre(sounds, 0.7, 2)))
    partials = timbre(sounds, 1, 3.5)[: sounds.random.integers(2, 14)]
    return breathed(sounds, sounds.tone(melody(sounds, 300, 1200), partials))


def whistling(sounds: Sounds) -> Audio:
    return breathed(sounds, sounds.tone(melody(sounds, 700, 3300), timbre(sounds, 4, 10)[:3]))


def alarm(sounds: Sounds) -> Audio:
    """Beeps, chimes, ringing, a siren, or one long tone."""
    random, period_s = sounds.random, sounds.scale(0.12, 2.5)
    beats = np.arange(sounds.frames, dtype=np.float32) / (period_s * sounds.rate)
    counts = beats.astype(int)
    phases, pitches = beats - counts.astype(np.float32), 2 ** random.uniform(-0.4, 0.4, random.integers(1, 5))
    hertz = sounds.scale(300, 3500) * pitches[counts % len(pitches)]
    if sounds.chance(0.25):
        hertz *= 1 + sounds.scale(0.1, 1) * abs(phases - sounds.pick([0, 0.5, 1]))
    sound = sounds.tone(hertz, timbre(sounds, 0.8, 6))
    if sounds.chance(0.25):  # a second tone beats against the first
        sound += sounds.tone(hertz * sounds.scale(1.02, 1.6), np.ones(1))
    if sounds.chance(0.8):
        from_edges_s = np.minimum(phases, random.uniform(0.2, 0.9) - phases) * period_s
        sound *= np.clip(from_edges_s / sounds.scale(0.001, 0.01), 0, 1)
    if sounds.chance(0.25):
        sound *= np.exp(-sounds.scale(1, 8) * phases)
    return sound


def keypad(sounds: Sounds) -> Audio:
    digits, start = np.zeros(sounds.frames, np.float32), 0
    times_s = np.arange(round(sounds.scale(0.04, 0.35) * sounds.rate)) / sounds.rate
    gap_s, levels = sounds.scale(0.04, 0.7), (1, sounds.scale(0.6, 1.6))
    while start + len(times_s) < sounds.frames:
        for group_hz, level in zip(KEYPAD_HZ, levels, strict=True):
            digits[start : start + len(times_s)] += level * np.sin(2 * np.pi * sounds.pick(group_hz) * times_s)
        start += len(times_s) + round(gap_s * sounds.scale(0.7, 2) * sounds.rate)
    return digits


def laughter(sounds: Sounds) -> Audio:
    """Bouts of breathy syllables that fall in pitch and level."""
    times_s, bout_s = np.arange(sounds.frames, dtype=np.float32) / sounds.rate, sounds.scale(0.8, 3)
    through_bout = times_s / bout_s % 1
    syllables = np.maximum(np.sin(2 * np.pi * sounds.scale(3.5, 7) * times_s + sounds.wander(0.3, 0.8)), 0)
    hertz = sounds.scale(150, 600) * np.exp(0.15 * syllables - 0.3 * through_bout + sounds.wander(0.04, 0.04))
    breath = sounds.scale(0.05, 0.8) * sounds.random.standard_normal(sounds.frames, np.float32)
    voice = sounds.tone(hertz, timbre(sounds, 0.5, 1.5)) * syllables + breath * (0.2 + 0.5 * syllables)
    return convolve(voice * (1 - through_bout), sounds.tone_control(8, 300, tilt_db=-3))


def music(sounds: Sounds) -> Audio:
    """Recorded or made up, at times with a voice."""
    played = recorded_music(sounds) if sounds.music_files and sounds.chance(0.6) else band(sounds)
    if sounds.chance(0.3):
        played += 0.6 * levelled(sounds.speech() if sounds.chance(0.6) else singing(sounds))
    return played


def recorded_music(sounds: Sounds) -> Audio:
    pieces, speed = [], sounds.scale(0.75, 1.5)
    while (missing := sounds.frames - sum(map(len, pieces))) > 0:
        pieces.append(sounds.recording(sounds.music_files, speed, missing))
    return levelled(np.concatenate(pieces))


def band(sounds: Sounds) -> Audio:
    """A few instruments and drums."""
    beat_s, key_hz = sounds.scale(0.11, 0.4), sounds.scale(45, 90)
    parts = sum(sounds.scale(0.2, 1) * instrument(sounds, beat_s, key_hz) for _ in range(sounds.random.integers(1, 7)))
    return levelled(convolve(np.asarray(parts), sounds.room(sounds.random.uniform(-10, 6))))


def instrument(sounds: Sounds, beat_s: float, key_hz: float) -> Audio:
    random, step = sounds.random, round(sounds.pick([1, 2, 4, 8]) * beat_s * sounds.rate)
    if sounds.chance(0.25):
        drum = sounds.decaying_noise(sounds.rate // 2, 5, 50)
        notes = [convolve(drum, sounds.tone_control(6, tilt_db=random.uniform(-9, 3)))]
    else:
        times_s = np.arange(round(1.2 * step), dtype=np.float32) / sounds.rate
        envelope = np.minimum(times_s, times_s[::-1]).clip(0, 0.01) * np.exp(-times_s / sounds.scale(0.08, 4))
        vibrato = sounds.chance(0.3) * sounds.scale(0.001, 0.02) * np.sin(35 * times_s)
        hertz, partials = key_hz * 2 ** int(random.integers(5)) * (1 + vibrato), timbre(sounds, 0.6, 3)
        notes = [envelope * sounds.tone(hertz * 2 ** (semitone / 12), partials) for semitone in MAJOR_SEMITONES]
    part = np.zeros(sounds.frames + len(notes[0]), np.float32)
    for start in range(0, sounds.frames, step):
        part[start : start + len(notes[0])] += random.uniform(0.4, 1) * sounds.pick(notes)
    return levelled(part[: sounds.frames])
