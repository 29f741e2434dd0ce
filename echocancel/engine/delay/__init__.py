"""Where the echo is: its bulk delay, and whether there is one at all.

`estimator` watches every delay, with the help of `history`, `correlator` and `envelope`. `memory` knows the last few
echo paths again. They write a `DelayEstimate` (`estimate`), from which `controller` decides what the filter does. The
controller's own parts are `states`, `levels` and `second_echo`.
"""
