"""What a network does to a call: lossy codecs, and lost packets."""

import io

import numpy as np
import soundfile as sf
import soxr

from ..samples import Audio, Floats, rms
from . import bands
from .scene import LINE_RATE, Scene

FORMATS = {"gsm": ("WAV", "GSM610"), "mulaw": ("WAV", "ULAW"), "opus": ("OGG", "OPUS")}
WIDEBAND_RATE = 16000
LIBSNDFILE_OPUS_KBPS = 6, 256  # at the compression levels 1 and 0
CODED_LEVEL = 0.05  # the RMS level that speech codecs are made for
PITCH_HZ = 60, 400
BURST_SHARE = 0.3  # of packets, which share the fate of the one before


def coded(sound: Floats, codec: str, scene: Scene) -> Floats:
    """Encoded and decoded, with no delay."""
    if not sound.any():
        return sound
    is_opus, (container, subtype) = codec == "opus", FORMATS[codec]
    rate = WIDEBAND_RATE if is_opus and scene.rate > LINE_RATE else LINE_RATE
    compression = float(np.interp(scene.opus_kbps, LIBSNDFILE_OPUS_KBPS, (1, 0))) if is_opus else None
    sent, file = soxr.resample(np.pad(sound, (0, scene.rate // 50)), scene.rate, rate), io.BytesIO()
    gain = min(CODED_LEVEL / rms(sound), 0.9 / float(abs(sent).max()))
    sf.write(file, gain * sent, rate, subtype, format=container, compression_level=compression)
    file.seek(0)
    decoded: Floats = soxr.resample(sf.read(file, len(sent), dtype="float32")[0] / gain, rate, scene.rate)
    return decoded[: len(sound)]


def coded_parts(echo: Floats, near: Floats, noise: Floats, codec: str, scene: Scene) -> tuple[Floats, Floats, Floats]:
    """Parts that add up to the coded sum.

    What the codec drops from a band, each part loses. The rest of its error is shared out by their powers there.
    """
    rate, mic = scene.rate, coded(echo + near + noise, codec, scene)
    spectra = np.stack([bands.split(part, rate) for part in (echo, near, noise)])
    before, after, powers = spectra.sum(axis=0), bands.split(mic, rate), abs(spectra) ** 2
    kept = np.minimum(abs(after) / (abs(before) + 1e-20), 1)
    shares = powers[:2] / (powers.sum(axis=0) + 1e-30)
    echo, near = (bands.join(part, len(mic), rate) for part in kept * spectra[:2] + shares * (after - kept * before))
    return echo, near, mic - echo - near


def lost_samples(scene: Scene, random: np.random.Generator) -> Audio:
    """Whether each sample's packet is lost. Losses tend to come in bursts."""
    packets = -(-scene.frames // scene.packet_frames)
    is_lost, is_new_fate = random.random(packets) < scene.lost_share, random.random(packets) >= BURST_SHARE
    deciding_packets = np.maximum.accumulate(np.arange(packets) * is_new_fate)
    return np.repeat(is_lost[deciding_packets], scene.packet_frames)[: scene.frames]


def received(far: Floats, is_lost: Audio, scene: Scene) -> Floats:
    """What the player makes of the far end."""
    sound = coded(far, scene.far_codec, scene) if scene.far_codec else far
    if scene.concealment == "recovered" or not scene.lost_share:
        return sound
    size = scene.packet_frames
    history = max(size, 2 * scene.rate // PITCH_HZ[0])
    played, fade = np.pad(sound, (history, size)), np.linspace(1, 0.7, size, dtype=np.float32)
    for start in history + size * np.flatnonzero(is_lost[::size]):
        period = size if scene.concealment == "repeat" else _pitch_period(played[start - history : start], scene.rate)
        played[start : start + size] = fade * np.resize(played[start - period : start], size)
    return played[history:-size]


def _pitch_period(past: Floats, rate: int) -> int:
    longest, shortest = (rate // hertz for hertz in PITCH_HZ)
    return longest - int(np.correlate(past[-2 * longest : -shortest], past[-longest:]).argmax())
