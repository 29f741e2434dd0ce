"""The formats that PyAV writes, by the ending of the name."""

from collections.abc import Mapping
from typing import NamedTuple


class Container(NamedTuple):
    muxer: str
    lossy: tuple[str, ...]  # a source keeps its codec if that is listed, and otherwise gets the first of its kind
    lossless: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()  # the kinds of stream that it takes over from the source
    options: Mapping[str, str] | None = None


_SOUND = "audio", "cover"
_FILM = *_SOUND, "video", "subtitle", "attachment"
_ANY_LOSSY = "aac", "opus", "mp3"

CONTAINERS = {
    ".aac": Container("adts", ("aac",)),
    ".mp3": Container("mp3", ("mp3",), holds=("cover",)),
    ".opus": Container("opus", ("opus",)),
    ".m4a": Container("mp4", ("aac",), ("alac",), _SOUND, {"brand": "M4A "}),  # PyAV gives "ipod" no cover
    ".mka": Container("matroska", _ANY_LOSSY, ("pcm", "flac", "alac"), (*_SOUND, "attachment")),
    ".mp4": Container("mp4", _ANY_LOSSY, ("alac", "flac", "pcm"), _FILM),
    ".mov": Container("mov", ("aac",), ("pcm", "alac"), _FILM),
    ".mkv": Container("matroska", _ANY_LOSSY, ("pcm", "flac", "alac"), _FILM),
    ".webm": Container("webm", ("opus",), holds=_FILM),
}
