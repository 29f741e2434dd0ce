"""Encode one cleaned track with PyAV, as like its source as the container allows."""

import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from ..dsp.track import Track
from ..limits import MAX_CHANNELS
from .containers import Container
from .stored import PCM_CODECS, StoredAudio

ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
# For each channel. The floor keeps a second encoding from adding much to the first one's loss.
LEAST_BITS_PER_SAMPLE, BITS_PER_LOSSLESS_SAMPLE = 2, 4
MAX_OPUS_BIT_RATE = 256_000
MAX_MP3_BIT_RATE = 320_000  # for all channels together
# By channels, where FFmpeg's default will not do: ALAC refuses it, or it has a channel that keeps only the bass.
LAYOUTS = {3: "3.0"} | {channels: f"{channels} channels" for channels in range(9, 2 * MAX_CHANNELS + 1)}
OWN_LAYOUTS = {"alac": {7: "6.1(back)", 8: "7.1(wide)"}, "aac": {6: "hexagonal", 7: "7.0", 8: "octagonal"}}


def codec_for(container: Container, source: StoredAudio) -> str:
    choices = container.lossless if source.sample_type and container.lossless else container.lossy
    # PCM stays only if it came from such a container: many players refuse it in MP4.
    kept = source.codec in choices and (source.codec != "pcm" or source.stream_index is not None)
    return source.codec if kept else choices[0]


def add_encoder(output: OutputContainer, container: Container, source: StoredAudio, track: Track) -> av.AudioStream:
    codec, pcm = codec_for(container, source), PCM_CODECS[source.sample_type or "PCM_16"]
    encoder = av.Codec(pcm if codec == "pcm" else ENCODERS.get(codec, codec), "w")
    rates = encoder.audio_rates or [track.rate]
    rate = min((rate for rate in rates if rate >= track.rate), default=max(rates))
    layout = (LAYOUTS | OWN_LAYOUTS.get(codec, {})).get(track.channels, f"{track.channels}c")
    stream = output.add_stream(encoder.name, rate, _options(codec, track.channels), layout=layout)
    assert isinstance(stream, av.AudioStream)
    context = stream.codec_context
    context.time_base = Fraction(1, rate)
    if codec in container.lossy:
        context.format = "flt" if codec == "opus" else "fltp"
        context.bit_rate = _bit_rate(codec, source, track)
    elif codec != "pcm":
        context.format = ("s16" if pcm == "pcm_s16le" else "s32") + "p" * (codec == "alac")
    return stream


def encode(stream: av.AudioStream, track: Track, start_s: float) -> Iterator["av.Packet[av.AudioStream]"]:
    context = stream.codec_context
    position = round(start_s * context.rate)
    for block in filter(len, track.at_rate(context.rate).blocks()):
        samples = block if context.name.startswith("pcm_f") else block.clip(-1, 1)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", context.layout)
        frame.rate, frame.time_base, frame.pts = context.rate, Fraction(1, context.rate), position
        position += len(block)
        yield from stream.encode(frame)
    yield from stream.encode(None)


def _options(codec: str, channels: int) -> dict[str, str]:
    if codec == "mp3":
        return {"abr": "1"}  # at many constant bit rates, the LAME in PyAV 19 fails when it is flushed
    if codec == "opus" and channels > 2:
        return {"mapping_family": "255"}  # separate channels; as surround sound they would be reordered
    return {}


def _bit_rate(codec: str, source: StoredAudio, track: Track) -> int:
    each = max(source.bit_rate / source.track.channels, LEAST_BITS_PER_SAMPLE * track.rate)
    if source.sample_type:
        each = BITS_PER_LOSSLESS_SAMPLE * track.rate
    most = {"opus": MAX_OPUS_BIT_RATE * track.channels, "mp3": MAX_MP3_BIT_RATE}.get(codec, math.inf)
    return round(min(each * track.channels, most))
