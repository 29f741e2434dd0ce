"""An acoustic echo canceller: it removes the loudspeaker's sound from the microphone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import EchoCancelError

if TYPE_CHECKING:
    from .canceller import EchoCanceller, Stats
    from .live.canceller import LiveCanceller
    from .offline import cancel, cancel_both
    from .preparation import prepare

__all__ = ["EchoCancelError", "EchoCanceller", "LiveCanceller", "Stats", "cancel", "cancel_both", "prepare"]

_HOMES = {
    "EchoCanceller": ".canceller",
    "Stats": ".canceller",
    "LiveCanceller": ".live.canceller",
    "prepare": ".preparation",
    "cancel": ".offline",
    "cancel_both": ".offline",
}


def __getattr__(name: str) -> Any:
    """Import Numba only when it is needed, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
