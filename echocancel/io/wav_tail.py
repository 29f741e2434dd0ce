"""What follows a WAV file's audio: other chunks, more audio than the header counts, or our note.

The note is a chunk of its own because libsndfile reads no tag of over 2 kB, and has none to spare.
"""

import os
import re
from typing import BinaryIO, Literal

NOTE_ID = b"ecnt"
CHUNK_HEADER_BYTES = 8
PADDING_BYTES = 4096  # some recorders fill the last sector with zeros
# Tags are also appended bare, and a chunk may follow a pad byte or a broken frame.
FAMILIAR = re.compile(rb".?(ID3|TAG)|.{0,15}(LIST|id3 |APETAGEX)", re.DOTALL)
CHUNK_ID = re.compile(rb"\0?[\w ]{4}")


def riff_end(stream: BinaryIO) -> int:
    """Where the header says that the file ends."""
    at, width, order = _size_field(stream)
    stream.seek(at)
    return CHUNK_HEADER_BYTES + int.from_bytes(stream.read(width), order)


def audio_follows(stream: BinaryIO, position: int) -> bool:
    """Whether the rest of the file is anything other than chunks, tags and padding."""
    order, size = _size_field(stream)[2], stream.seek(0, os.SEEK_END)
    while size - position >= CHUNK_HEADER_BYTES:
        stream.seek(position)
        ahead = stream.read(PADDING_BYTES)
        if FAMILIAR.match(ahead) or (len(ahead) < PADDING_BYTES and not any(ahead)):
            return False
        if not (name := CHUNK_ID.match(ahead)):
            return True
        position += name.end() + 4 + int.from_bytes(ahead[name.end() :][:4], order)
        if position > size + 1:
            return True  # samples that happen to spell a name
    return False


def append_note(stream: BinaryIO, note: str) -> None:
    text = note.encode()
    stream.write(bytes(stream.seek(0, os.SEEK_END) % 2))
    stream.write(NOTE_ID + len(text).to_bytes(4, "little") + text + bytes(len(text) % 2))
    size = stream.tell() - CHUNK_HEADER_BYTES
    at, width, order = _size_field(stream)
    stream.seek(at)
    stream.write(size.to_bytes(width, order))


def note_at(stream: BinaryIO, audio_end: int) -> str:
    stream.seek(audio_end + audio_end % 2)
    if stream.read(4) != NOTE_ID:
        return ""
    return stream.read(int.from_bytes(stream.read(4), "little")).decode(errors="replace")


def _size_field(stream: BinaryIO) -> tuple[int, int, Literal["little", "big"]]:
    """The place, width and byte order of the file's size in its header."""
    stream.seek(0)
    form = stream.read(4)
    return (20, 8, "little") if form == b"RF64" else (4, 4, "big" if form == b"RIFX" else "little")
