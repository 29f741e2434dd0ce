"""Write a container with PyAV: the cleaned tracks in their sources' places, and the other streams copied."""

import heapq
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from ..dsp.track import Track
from ..errors import EchoCancelError
from .av_encoder import add_encoder, codec_for, encode
from .av_reader import open_container
from .containers import Container
from .output import new_file
from .stored import StoredAudio

Cleaned = Sequence[tuple[StoredAudio, Track]]  # tracks of one file
EXTRAS = "cover", "attachment"  # left out where they do not fit
# These describe the old encoding. Matroska's statistics may have a language after a dash.
STALE_TAGS = {"encoder", "duration", "bps", "number_of_frames", "number_of_bytes", "itunsmpb", "tlen"}
STALE_TAGS |= {"software", "major_brand", "minor_version", "compatible_brands"}


def check_container(path: Path, container: Container, cleaned: Cleaned) -> None:
    for audio, track in cleaned:
        if not _fits(container, partial(add_encoder, container=container, source=audio, track=track)):
            codec = codec_for(container, audio)
            raise EchoCancelError(f"cannot write {path}: it cannot hold {track.channels} channels of {codec}")
    with _source_of(cleaned) as source:
        _streams_to_copy(path, container, source, cleaned)


def write_container(path: Path, container: Container, cleaned: Cleaned, *, replace: bool) -> None:
    with new_file(path, replace=replace) as draft, _source_of(cleaned) as source:
        copied = _streams_to_copy(path, container, source, cleaned)
        try:
            # By name, so that a full disk is an error of FFmpeg's own and not one inside a callback.
            with av.open(f"file:{draft.name}", "w", container.muxer, container_options=container.options) as output:
                for packet in _fill(output, container, source, copied, cleaned):
                    output.mux(packet)
        except av.FFmpegError as error:
            raise EchoCancelError(f"cannot write {path}: {error.strerror}") from error


def _source_of(cleaned: Cleaned) -> AbstractContextManager[InputContainer | None]:
    audio = cleaned[0][0]
    return nullcontext() if audio.stream_index is None else open_container(audio.path)


def _streams_to_copy(path: Path, container: Container, source: InputContainer | None, cleaned: Cleaned) -> list[Stream]:
    replaced = {audio.stream_index for audio, _ in cleaned}
    copied = []
    for stream in source.streams if source else ():
        kind = _kind(stream)
        if stream.index in replaced or kind not in container.holds:
            continue
        if _fits(container, partial(_add_copy, stream=stream), beside_audio=cleaned[0] if kind in EXTRAS else None):
            copied.append(stream)
        elif kind not in EXTRAS:
            codec = stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
            raise EchoCancelError(
                f"cannot write {path}: it cannot hold the {codec} {kind} of {cleaned[0][0].path}; "
                "use that file's format, or .wav for only the cleaned audio"
            )
    return copied


def _kind(stream: Stream) -> str:
    return "cover" if Disposition.attached_pic in stream.disposition else stream.type


def _fits(
    container: Container,
    add_stream: Callable[[OutputContainer], object],
    beside_audio: tuple[StoredAudio, Track] | None = None,
) -> bool:
    """Only writing a header tells for certain what a muxer and an encoder accept."""
    try:
        with av.open(io.BytesIO(), "w", container.muxer) as trial:
            if beside_audio:
                add_encoder(trial, container, *beside_audio)
            add_stream(trial)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _add_copy(output: OutputContainer, stream: Stream) -> Stream:
    copy = output.add_stream_from_template(stream, opaque=True)
    _label(copy, stream.metadata, stream.disposition)
    old, new = stream.codec_context, copy.codec_context
    if old and new and old.name == "hevc" and old.codec_tag == "hvc1" and output.format.name != "matroska":
        new.codec_tag = "hvc1"  # the muxer's own choice, hev1, does not play on Apple's devices
    return copy


def _label(stream: Stream, tags: Mapping[str, str], disposition: Disposition) -> None:
    # FFmpeg reads an MP4 track's title as its name, but writes it only as a title.
    stream.metadata.update({"title" if name == "name" else name: text for name, text in tags.items()})
    stream.disposition = disposition


def _attach_covers(output: OutputContainer, path: Path, covers: Sequence[Stream]) -> None:
    """Matroska keeps a cover as an attachment. As a stream it would become a film of one frame."""
    for cover in covers:
        with open_container(path) as source:
            picture = bytes(next(source.demux(source.streams[cover.index])))
        kind = cover.codec_context.name.replace("mjpeg", "jpeg") if cover.codec_context else "jpeg"
        output.add_attachment(cover.metadata.get("filename", f"cover.{kind}"), f"image/{kind}", picture)


def _fill(
    output: OutputContainer, container: Container, source: InputContainer | None, copied: list[Stream], cleaned: Cleaned
) -> Iterator["av.Packet[Any]"]:
    """Set up the output's streams in the source's order, and give all their packets in order of time."""
    covers = [stream for stream in copied if container.muxer == "matroska" and _kind(stream) == "cover"]
    places: list[Stream | tuple[StoredAudio, Track]] = [
        *(stream for stream in copied if stream not in covers),
        *cleaned,
    ]
    places.sort(key=lambda place: place.index if isinstance(place, Stream) else place[0].stream_index or 0)
    copies, feeds = {}, []
    for place in places:
        if isinstance(place, Stream):
            copies[place.index] = _add_copy(output, place)
            continue
        audio, track = place
        stream = add_encoder(output, container, audio, track)
        if source and audio.stream_index is not None:
            original = source.streams[audio.stream_index]
            _label(stream, _fresh(original.metadata), original.disposition)
        feeds.append(encode(stream, track, audio.start_s if "audio" in container.holds else 0))
    _attach_covers(output, cleaned[0][0].path, covers)
    output.metadata.update(_fresh(cleaned[0][0].tags))
    if source:
        output.set_chapters(source.chapters())
    if source and copies:
        feeds.append(_copied_packets(source, copies))
    packets = heapq.merge(*feeds, key=_time_s)
    # Raw AAC cannot say that its first packet is only the encoder's delay, so it goes without.
    return (packet for packet in packets if container.muxer != "adts" or _time_s(packet) >= 0)


def _copied_packets(source: InputContainer, copies: Mapping[int, Stream]) -> Iterator["av.Packet[Any]"]:
    with suppress(av.InvalidDataError):  # the source is cut short here, which its warning has said
        for packet in source.demux(*(source.streams[index] for index in copies)):
            if packet.size:
                packet.stream = copies[packet.stream_index]
                yield packet


def _time_s(packet: "av.Packet[Any]") -> float:
    return float((packet.pts or 0 if packet.dts is None else packet.dts) * packet.time_base)


def _fresh(tags: Mapping[str, str]) -> dict[str, str]:
    return {
        name: text
        for name, text in tags.items()
        if name.lower().partition("-")[0] not in STALE_TAGS and not name.startswith("_STATISTICS")
    }
