"""One audio track as a file stores it: what either decoder gives, and what an output takes after."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from ..dsp.track import Track
from ..errors import EchoCancelError
from ..limits import check_channels, check_rate
from ..samples import without_faults

# The uncompressed sample types by libsndfile's names, each with a codec of FFmpeg's that holds it exactly.
PCM_CODECS = {
    **dict.fromkeys(("PCM_U8", "PCM_S8", "PCM_16", "ULAW", "ALAW"), "pcm_s16le"),
    "PCM_24": "pcm_s24le",
    "PCM_32": "pcm_s32le",
    "FLOAT": "pcm_f32le",
    "DOUBLE": "pcm_f64le",
}


@dataclass(frozen=True)
class StoredAudio:
    path: Path
    track: Track  # every channel, faults and all
    codec: str
    sample_type: str | None  # one of PCM_CODECS, or None if the codec is lossy
    bit_rate: float
    tags: Mapping[str, str] = field(default_factory=dict)  # by FFmpeg's names
    warnings: tuple[str, ...] = ()
    bext: bytes = b""
    stream_index: int | None = None  # among all the container's streams, if PyAV reads it
    start_s: float = 0  # on the container's clock

    def select(self, channels: Sequence[int]) -> Track:
        """The given channels, counted from 1, or all of them."""
        whole = self.track
        if not whole.frames:
            raise EchoCancelError(f"{self.path} holds no audio")
        for channel in channels:
            if not 1 <= channel <= whole.channels:
                raise EchoCancelError(f"{self.path} has no channel {channel}: it has {whole.channels}, counted from 1")
        chosen = [channel - 1 for channel in channels] or list(range(whole.channels))
        check_channels(len(chosen), str(self.path))
        check_rate(whole.rate, f"the sample rate of {self.path}")
        return replace(
            whole, blocks=lambda: (without_faults(block[:, chosen]) for block in whole.blocks()), channels=len(chosen)
        )


@contextmanager
def input_file(path: Path) -> Iterator[BinaryIO]:
    """The decoders get an open file, so that they cannot take its name for an address or an option."""
    try:
        if path.exists() and not path.is_file():
            raise EchoCancelError(f"cannot read {path}: it is not a regular file")
        if not path.stat().st_size:
            raise EchoCancelError(f"cannot read {path}: it is empty")
        with path.open("rb", buffering=0) as stream:
            yield stream
    except OSError as error:
        raise EchoCancelError(f"cannot read {path}: {error.strerror}") from error


def cut_short(path: Path, track: Track) -> str:
    return f"{path} is cut short; it was read as far as it goes, {track.frames / track.rate:.1f} s"
