"""The two papers' experiments, run again with this package's filters, and the curves that they are judged by."""

from .curves import Curves, learning_curves

__all__ = ["Curves", "learning_curves"]
