"""What the engine asks of an audio stream."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..samples import Floats

BLOCK_S = 0.01  # asked of every stream; shorter has less latency and more dropouts


class Callback(Protocol):
    def __call__(self, block: Floats, has_xrun: bool, duplex_mic: Floats = ..., /) -> None:
        """`block` is [frame, channel], to read or to write. Only a duplex stream gives `duplex_mic`.

        `has_xrun` says that the device has had an underrun or an overrun since the last call.
        """


class Port(NamedTuple):
    name: str
    rate: int
    channels: int
    open: Callable[[Callback], AbstractContextManager[object]]  # the stream runs inside the context


class Wiring(NamedTuple):
    output: Port  # the loudspeaker, or in a call the virtual mic
    mic: Port | None  # None if `output` is a duplex stream
    far: Port | None = None  # only in a call
