"""The bulk delay: `estimator` measures it, and `controller` decides what the filter does about it."""
