"""Clean whole recordings. docs/recordings.md says what users get, and docs/design.md how it works."""

from .arrays import cancel, cancel_both, clean
from .summary import Event, Kind, Summary

__all__ = ["Event", "Kind", "Summary", "cancel", "cancel_both", "clean"]
