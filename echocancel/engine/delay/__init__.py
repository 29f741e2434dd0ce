"""The bulk delay between the far end and its echo.

`estimator` measures it, and `reacquisition` finds it again after a jump. Both write a `DelayEstimate` (`estimate`),
from which `controller` decides what the filter does.
"""
