"""What a network does to a call: lossy codecs, and lost packets."""

import io

import numpy as np
import soundfile as sf

from ..samples import Audio, Floats
from . import bands
from .scene import LINE_RATE, Scene
from .tape import Sound, added, delayed, level, mapped, pieces, resampled

FORMATS = {"gsm": ("WAV", "GSM610"), "mulaw": ("WAV", "ULAW"), "opus": ("OGG", "OPUS")}
WIDEBAND_RATE = 16000
LIBSNDFILE_OPUS_KBPS = 6, 256  # at the compression levels 1 and 0
CODED_LEVEL = 0.05  # the RMS level that speech codecs are made for
PITCH_HZ = 60, 400
BURST_SHARE = 0.3  # of packets, which share the fate of the one before


def coded(sound: Sound, codec: str, scene: Scene) -> Sound:
    """Encoded and decoded, with no delay."""
    if not (rms := level(sound)):
        return sound
    is_opus, (container, subtype) = codec == "opus", FORMATS[codec]
    rate = WIDEBAND_RATE if is_opus and scene.rate > LINE_RATE else LINE_RATE
    compression = float(np.interp(scene.opus_kbps, LIBSNDFILE_OPUS_KBPS, (1, 0))) if is_opus else None
    sent, file = resampled(delayed(sound, 0, len(sound) + scene.rate // 50), scene.rate, rate), io.BytesIO()
    gain = min(CODED_LEVEL / rms, 0.9 / max(float(abs(sent[piece]).max()) for piece in pieces(sent)))
    with sf.SoundFile(file, "w", rate, 1, subtype, format=container, compression_level=compression) as encoder:
        for piece in pieces(sent):
            encoder.write(gain * sent[piece])
    file.seek(0)
    with sf.SoundFile(file) as decoder:
        decoded = mapped(lambda piece: decoder.read(len(piece), "float32", fill_value=0) / gain, sent)
    return delayed(resampled(decoded, rate, scene.rate), 0, len(sound))


def coded_parts(parts: list[Sound], codec: str, scene: Scene) -> list[Sound]:
    """Echo, talker and noise that add up to the coded sum.

    What the codec drops from a band, each part loses. The rest of its error is shared out by their powers there.
    """

    def share_out(spectra: Audio, _: slice) -> Audio:
        before, after, powers = spectra[:3].sum(axis=0), spectra[3], abs(spectra[:3]) ** 2
        kept = np.minimum(abs(after) / (abs(before) + 1e-20), 1)
        shares = powers[:2] / (powers.sum(axis=0) + 1e-30)
        shared: Audio = kept * spectra[:2] + shares * (after - kept * before)
        return shared

    echo, near, noise = parts
    mic = coded(added(echo, near, noise), codec, scene)
    echo, near = bands.reshaped(share_out, [echo, near, noise, mic], scene.rate)
    return [echo, near, mapped(lambda mic, echo, near: mic - echo - near, mic, echo, near)]


def lost_packets(scene: Scene, random: np.random.Generator) -> Audio:
    """Whether each is lost. Losses tend to come in bursts."""
    packets = -(-scene.frames // scene.packet_frames)
    is_lost, is_new_fate = random.random(packets) < scene.lost_share, random.random(packets) >= BURST_SHARE
    deciding_packets = np.maximum.accumulate(np.arange(packets) * is_new_fate)
    return is_lost[deciding_packets]


def silence_lost(far: Sound, is_lost: Audio, scene: Scene) -> None:
    for start in scene.packet_frames * np.flatnonzero(is_lost):
        far[start : start + scene.packet_frames] = np.zeros(1)


def received(far: Sound, is_lost: Audio, scene: Scene) -> Sound:
    """What the player makes of the far end."""
    sound = coded(far, scene.far_codec, scene) if scene.far_codec else far
    if scene.concealment == "recovered" or not scene.lost_share:
        return sound
    size = scene.packet_frames
    history = max(size, 2 * scene.rate // PITCH_HZ[0])
    played, fade = delayed(sound, history, history + len(sound) + size), np.linspace(1, 0.7, size, dtype=np.float32)
    for start in history + size * np.flatnonzero(is_lost):
        period = size if scene.concealment == "repeat" else _pitch_period(played[start - history : start], scene.rate)
        played[start : start + size] = fade * np.resize(played[start - period : start], size)
    return delayed(played, -history, len(sound))


def _pitch_period(past: Floats, rate: int) -> int:
    longest, shortest = (rate // hertz for hertz in PITCH_HZ)
    return longest - int(np.correlate(past[-2 * longest : -shortest], past[-longest:]).argmax())
