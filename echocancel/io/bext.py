"""Carry a Broadcast WAV's `bext` chunk, unopened. libsndfile has the commands, but soundfile does not wrap them."""

import sys

import soundfile

SFC_GET_BROADCAST_INFO, SFC_SET_BROADCAST_INFO = 0x10F0, 0x10F1
FIXED_BYTES = 608  # of SF_BROADCAST_INFO, which end with the size of the coding history that follows
HISTORY_BYTES = 15 * 2**10  # libsndfile keeps under 16 KiB, and adds a line of its own


def bext_of(file: soundfile.SoundFile) -> bytes:
    """Empty if the file has none."""
    info = bytearray(FIXED_BYTES + HISTORY_BYTES)
    if not _command(file, SFC_GET_BROADCAST_INFO, info):
        return b""
    history = info[FIXED_BYTES:].partition(b"\0")[0] + b"\0"
    return bytes(info[: FIXED_BYTES - 4]) + len(history).to_bytes(4, sys.byteorder) + history


def set_bext(file: soundfile.SoundFile, bext: bytes) -> None:
    """Call it before any audio is written. Formats other than WAV and RF64 ignore it."""
    _command(file, SFC_SET_BROADCAST_INFO, bytearray(bext))


def _command(file: soundfile.SoundFile, command: int, info: bytearray) -> bool:
    return bool(soundfile._snd.sf_command(file._file, command, soundfile._ffi.from_buffer(info), len(info)))
