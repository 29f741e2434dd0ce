"""The monitor of the filter's results."""

import numpy as np
import pytest
from helpers import as_field, compiled, gaussian

from echocancel.compiled.records import zeros
from echocancel.engine.linear import monitor
from echocancel.engine.linear.interface import Bands


def test_the_safe_share_adds_exactly_the_allowed_power():
    bands, state, (mic, echo) = zeros(5, Bands), zeros(1, monitor.MONITOR), gaussian(2, 5, 16)
    bands["mic"], bands["error"] = as_field(mic), as_field(mic - 3 * echo)
    compiled(monitor.limit)(state[0], bands)
    out = mic - state[0]["safe_share"] * 3 * echo
    assert np.sum(abs(out) ** 2) / np.sum(abs(mic) ** 2) == pytest.approx(1 + monitor.LOUDER, rel=1e-4)
