"""Clean whole recordings."""

from .cleaning import Cleaning, cancel

__all__ = ["Cleaning", "cancel"]
