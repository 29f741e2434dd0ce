"""Which loudspeaker is playing, on Windows. An app can choose any, and call apps have a default of their own."""

import time
from contextlib import suppress
from typing import Any

from . import mixer
from .cables import cable_named
from .endpoints import FAULTS, soundcard

AUDIBLE_PEAK = 1e-3  # -60 dBFS
MOVE_S = 0.3  # for which only others must play; shorter follows sooner, and is drawn away by more clicks and chimes


class SpeakerWatch:
    def __init__(self) -> None:
        self._stayed_s = time.monotonic()

    def better_than(self, speaker: Any, send_name: str) -> Any | None:
        """The loudest, once others have played for a while and this one has not. No cable is a loudspeaker."""
        peaks = {}
        if _peak(speaker) < AUDIBLE_PEAK:
            with suppress(*FAULTS):  # a device may just have gone
                others = (one for one in soundcard().all_speakers() if not cable_named(one.name))
                peaks = {_peak(one): one for one in others if not one.name.startswith(send_name)}
        if max(peaks, default=0) < AUDIBLE_PEAK:
            self._stayed_s = time.monotonic()
        return peaks[max(peaks)] if peaks and time.monotonic() > self._stayed_s + MOVE_S else None


def _peak(speaker: Any) -> float:
    soundcard()
    try:
        return mixer.peak(speaker.id)
    except OSError:
        return 0
