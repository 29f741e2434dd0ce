"""What the engine asks of audio streams, and of the system that they run on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..samples import Floats

BLOCK_S = 0.01  # asked of every stream; shorter has less latency and more dropouts
APP_MIC = "app's mic"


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
    far: Port | None = None  # only in a call, and not if `output` is a duplex stream, which then brings it


class Rig(ABC):
    """Chooses the devices, whenever the streams are to be opened. Making one opens nothing, and offers no mic."""

    rate: int  # of the output, which never changes
    far_channels: int
    is_call: bool
    devices: dict[str, str]  # the names of the "mic" and the "speaker" in use, and in a call of APP_MIC
    lack: str | None = None  # why no sound passes, although the streams run

    @abstractmethod
    def wire(self) -> Wiring:
        """It raises if a device is missing."""

    @abstractmethod
    def keep_up(self) -> bool:
        """Follow the system's changes, many times a second. Return false if that takes new streams."""

    @abstractmethod
    def close(self) -> None:
        """Undo what `wire` has done to the system."""
