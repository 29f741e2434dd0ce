"""Clean recordings that are in files."""

from collections.abc import Callable
from typing import Any

from ..io.recording import Source, open_pair
from .audit import Audit
from .cleaning import Cleaning
from .summary import Summary

SEARCH_SHARE = 0.3  # of the time, for a progress bar


class FileCleaning:
    """`offset_s` and the options are `cancel`'s. `advance` is told each share of the work done."""

    def __init__(self, mic: Source, far: Source, advance: Callable[[float], None], **options: Any) -> None:
        self.source, self._far = mic, far
        mic_track, far_track, self.warnings = open_pair(mic, far)
        cleaning = Cleaning(mic_track, far_track, advance=lambda share: advance(SEARCH_SHARE * share), **options)
        self._audit = Audit(cleaning)
        self.out = self._audit.out().with_progress(
            lambda frames: advance((1 - SEARCH_SHARE) * frames / mic_track.frames)
        )

    def summary(self) -> Summary:
        """Once `out` has been read."""
        return self._audit.summary(f"the mic ({self.source})", f"the far end ({self._far})")
