"""Where the echo is: its bulk delay, and whether there is one at all.

`stage` joins the parts. `estimator` watches every delay, with the help of `history`, `correlator` and `envelope`, and
`memory` knows the last few echo paths again. They write a `DelayEstimate` (`estimate`), from which `controller` makes a
`decision`. The controller's own parts are `states`, `levels`, `placing` and `second_echo`. `feedback` finds a loop that
would howl, and `weights` tells the suppressor where to expect an echo that the filter lacks.
"""
