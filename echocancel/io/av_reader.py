"""Read with PyAV. One pass finds a track's true length, its gaps and its damage; later passes only decode."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from ..dsp.track import BLOCK_FRAMES, Track
from ..errors import EchoCancelError
from ..samples import Floats
from .av_damage import Inspection, logged_errors
from .gaps import GapFinder
from .stored import StoredAudio, cut_short, input_file

MAX_GAP_S = 12 * 3600  # a longer one is a wrong timestamp, and its silence could fill the disk
DURATION_SLACK_S = 0.1  # a header's duration may include the encoder's delay and padding
STATED_DURATIONS = "mp3", "flac", "mov"  # other demuxers give an estimate, or the longest track's
SAMPLE_TYPES = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_32", "s64": "PCM_32", "flt": "FLOAT", "dbl": "DOUBLE"}


@contextmanager
def open_container(path: Path, *, unfinished_wav: bool = False) -> Iterator[InputContainer]:
    # With no protocol allowed, a playlist cannot open the files or addresses that it lists.
    options = {"protocol_whitelist": "none"} | ({"ignore_length": "1"} if unfinished_wav else {})
    with input_file(path) as stream:
        try:
            with av.open(stream, "r", container_options=options) as container:
                yield container
        except av.FFmpegError as error:
            raise EchoCancelError(f"cannot read {path}: it is damaged or not audio ({error.strerror})") from error


def list_tracks(path: Path) -> list[str]:
    """A description of each audio track."""
    with open_container(path) as container:
        return [_describe(stream) for stream in container.streams.audio]


def _describe(stream: av.AudioStream) -> str:
    title = stream.metadata.get("title") or stream.metadata.get("name")  # the second is MP4's word
    parts = [title and repr(title), stream.language != "und" and stream.language]
    if codec := stream.codec_context:
        parts += [f"{codec.channels} channel{'s' * (codec.channels != 1)}", f"{codec.sample_rate} Hz"]
    return ", ".join(part for part in parts if part) or "unknown codec"


def read_audio(path: Path, number: int, *, unfinished_wav: bool) -> StoredAudio:
    """The audio track of that number, counted from 1."""

    def blocks() -> Iterator[Floats]:
        with open_container(path, unfinished_wav=unfinished_wav) as again:
            decoded = (block for _, block in _as_floats(_decode(again, again.streams.audio[number - 1])))
            yield from _gathered(_with_silence(decoded, timeline.gaps), timeline.frames)

    with logged_errors() as log, open_container(path, unfinished_wav=unfinished_wav) as container:
        stream, demuxer = container.streams.audio[number - 1], container.format.name
        if not stream.codec_context:
            raise EchoCancelError(f"cannot read {path}: there is no decoder for its audio")
        frames = _decode(container, stream, inspection := Inspection(demuxer, log))
        if not (first := next(frames, None)):
            raise EchoCancelError(f"{path} holds no audio")
        timeline = _timeline(path, chain([first], frames), first.rate)
        track = Track(blocks, first.rate, timeline.frames, first.layout.nb_channels)
        seconds, warnings = track.frames / track.rate, inspection.warnings(path)
        if unfinished_wav:
            warnings = [f"{path} has an unfinished header; it was read to its end, {seconds:.1f} s"]
        elif inspection.ends_in_fault or (not warnings and seconds < _stated_s(container, stream) - DURATION_SLACK_S):
            warnings.append(cut_short(path, track))
        codec = stream.codec_context.codec
        return StoredAudio(
            path,
            track,
            codec="pcm" if codec.name.startswith("pcm") else codec.canonical_name,
            sample_type=_sample_type(stream, first),
            bit_rate=8 * inspection.coded_bytes * track.rate / (track.frames - sum(timeline.gaps.values())),
            tags=dict(stream.metadata if demuxer == "ogg" else container.metadata),
            warnings=tuple(warnings),
            stream_index=stream.index,
            start_s=0 if demuxer == "mp3" else timeline.start_s or 0,  # an MP3's is only its encoder's delay
        )


def _timeline(path: Path, frames: Iterable[av.AudioFrame], rate: int) -> GapFinder:
    timeline = GapFinder(rate)
    for time_s, block in _as_floats(frames):
        timeline.add(time_s, len(block))
    timeline.finish()
    if max(timeline.gaps.values(), default=0) > MAX_GAP_S * rate:
        raise EchoCancelError(f"cannot read {path}: its timestamps jump by over {MAX_GAP_S // 3600} hours")
    return timeline


def _decode(
    container: InputContainer, stream: av.AudioStream, inspection: Inspection | None = None
) -> Iterator[av.AudioFrame]:
    """Goes on past packets that cannot be decoded."""
    for other in container.streams:
        other.discard = Discard.default if other.index == stream.index else Discard.all
    if stream.codec_context.name == "flac":
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    try:
        for packet in container.demux(stream):
            try:
                frames, failed = packet.decode(), packet.is_corrupt
            except av.FFmpegError:
                frames, failed = [], True
            if inspection:
                inspection.see(packet.size, frames, failed=failed)
            yield from frames
    except av.InvalidDataError:  # the demuxer has lost its way
        if inspection:
            inspection.see(0, [], failed=True)


def _as_floats(frames: Iterable[av.AudioFrame]) -> Iterator[tuple[float | None, Floats]]:
    """Each frame's time and samples, all with the first one's rate and channels. Joined files can change them."""
    wanted = None
    for (_, layout, rate), run in groupby(frames, lambda frame: (frame.format.name, frame.layout, frame.rate)):
        wanted = wanted or (layout, rate)
        converter = av.AudioResampler("flt", *wanted)
        for frame in chain(run, [None]):
            for converted in converter.resample(frame):
                samples = np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1)
                yield (frame.time if frame else None), samples


def _with_silence(blocks: Iterable[Floats], gaps: Mapping[int, int]) -> Iterator[Floats]:
    for number, block in enumerate(blocks):
        for left in range(gaps.get(number, 0), 0, -BLOCK_FRAMES):
            yield np.zeros((min(left, BLOCK_FRAMES), block.shape[1]), np.float32)
        yield block


def _gathered(pieces: Iterable[Floats], frames: int) -> Iterator[Floats]:
    """Blocks of about BLOCK_FRAMES, and no more than `frames` in all, even if the file has grown."""
    held: list[Floats] = []
    held_frames = 0
    for piece in pieces:
        held.append(piece)
        held_frames += len(piece)
        if held_frames >= min(BLOCK_FRAMES, frames):
            yield np.concatenate(held)[:frames]
            held, held_frames, frames = [], 0, frames - held_frames
            if frames <= 0:
                return
    if held:
        yield np.concatenate(held)


def _stated_s(container: InputContainer, stream: av.AudioStream) -> float:
    stated = (
        container.format.name.split(",")[0] in STATED_DURATIONS and container.duration_estimation_method == "stream"
    )
    return float((stream.duration or 0) * stream.time_base) if stated else 0


def _sample_type(stream: av.AudioStream, frame: av.AudioFrame) -> str | None:
    context = stream.codec_context
    if laws := {"pcm_mulaw": "ULAW", "pcm_alaw": "ALAW"}.get(context.name):
        return laws
    if not context.codec.lossless or context.codec.name == "dca":  # DTS is lossless only in one profile
        return None
    return "PCM_24" if 16 < context.bits_per_raw_sample <= 24 else SAMPLE_TYPES[frame.format.packed.name]
