"""Files as recorders save them, and what they hold."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soundfile as sf
import soxr
from av.stream import Disposition
from helpers import ratio_db

from echocancel.dsp.track import Track
from echocancel.io.recording import Source, check_format, open_source, write_cleaned

RATE = 48000


def sound(seed, seconds=2, channels=1):
    """Noise under 3 kHz on the 16-bit grid. Lossy codecs keep its waveform, and any shift shows."""
    noise = np.random.default_rng(seed).normal(0, 0.1, (round(6000 * seconds), channels))
    return (np.round(soxr.resample(noise, 6000, RATE) * 2**15) / 2**15).astype(np.float32)


MIC, FAR = sound(1), sound(2)


class Pipe:
    def __init__(self, file):
        self.write = file.write


def save(name, codec, *tracks, starts_s=(0, 0), film=None, cover=False, lost_s=(0, 0), muxer=None, **options):
    """Tracks titled Mic and Far, after a picture in the codec `film`."""
    target = f"file:{name}" if isinstance(name, str) else name
    with av.open(target, "w", muxer, container_options=options) as file:
        file.metadata.update(title="Épisode 1", comment="Take two")
        picture = (film or cover) and file.add_stream(film or "mjpeg", 10, width=32, height=32)
        if cover:
            picture.codec_context.pix_fmt, picture.disposition = "yuvj420p", Disposition.attached_pic
        streams = [file.add_stream(codec, RATE, layout=f"{audio.shape[1]}c") for audio in tracks]
        for stream, title, language in zip(streams, ("Mic", "Far"), ("deu", "eng"), strict=False):
            stream.metadata.update(title=title, language=language)
        if len(streams) > 1:
            streams[1].disposition = Disposition.default
            file.set_chapters(
                [{"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": {"title": "Hello"}}]
            )
        for number in range(20 if film else cover):
            file.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 9 * number, np.uint8))))
        if picture:
            file.mux(picture.encode(None))
        for stream, audio, start_s in zip(streams, tracks, starts_s, strict=False):
            for at in range(0, len(audio), 960):
                frame = av.AudioFrame.from_ndarray(audio[at : at + 960].reshape(1, -1), "flt", f"{audio.shape[1]}c")
                frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), at + round(start_s * RATE)
                if not lost_s[0] <= at / RATE < lost_s[1]:
                    file.mux(stream.encode(frame))
            file.mux(stream.encode(None))


def read(name, track=None):
    audio, warnings = open_source(Source(Path(name), track=track))
    samples = audio.read()
    assert samples.shape == (audio.frames, audio.channels)
    return samples, warnings


def rewrite(name, out, track=None, audio=None, **options):
    source = Source(Path(name), track=track)
    cleaned = open_source(source)[0] if audio is None else Track.of(audio, RATE)
    check_format(Path(out), [source])
    write_cleaned(Path(out), [(source, cleaned)], replace=False, **options)


def assert_alike(found, wanted):
    """A shift of three samples fails this."""
    assert ratio_db(wanted, found[: len(wanted)] - wanted) > 10


def packets(name, index):
    with av.open(name) as file:
        return [(bytes(p), round(float(p.pts * p.time_base), 3)) for p in file.demux(file.streams[index]) if p.size]


def codecs(name):
    with av.open(name) as file:
        return [stream.codec_context.codec.canonical_name for stream in file.streams if stream.codec_context]


def stale_wav(name, form, frames, subtype="PCM_16", audio=MIC):
    """All the audio, under the header that the file had after `frames`."""
    sf.write(name, audio[:frames], RATE, subtype, format=form)
    early = Path(name).read_bytes()
    sf.write(name, audio, RATE, subtype, format=form)
    header = early.index(b"data") + 8
    Path(name).write_bytes(early[:header] + Path(name).read_bytes()[header:])
