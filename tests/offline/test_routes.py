"""Grouping ridges into routes."""

import numpy as np
import pytest

from echocancel.offline.coupling import SIGNS
from echocancel.offline.ridges import FULL_STRENGTH, STUDIED_WEIGHT, Ridge, Sighting
from echocancel.offline.routes import group


def ridge(windows, strength, sign):
    weight, ones = min(windows * strength, STUDIED_WEIGHT), np.ones(len(SIGNS), np.float32)
    return Ridge(
        [Sighting(window, 0.05, strength) for window in range(windows)], sign * weight * ones, weight, ones, ones
    )


@pytest.mark.parametrize("hours", [1, 10])
def test_hours_of_faint_reflections_do_not_outweigh_their_echo(hours):
    echo = ridge(2400 * hours, FULL_STRENGTH, 1)
    route = group([echo, *(ridge(30, 5, -1) for _ in range(11 * hours))], {})[echo]
    assert len(route.ridges) == 1 + 11 * hours
    assert route.whole.signs / route.whole.weight == pytest.approx(0.97, abs=0.01)
