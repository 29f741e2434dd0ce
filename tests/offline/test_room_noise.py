"""The sample of the room's noise that a recording's canceller hears first."""

import numpy as np
import pytest

from echocancel.dsp.track import Track
from echocancel.offline.room_noise import room_noise
from echocancel.offline.spectra import LEVEL_S
from echocancel.samples import rms

RATE, NOISE_LEVEL = 16000, 1e-3


@pytest.mark.parametrize("echo_level", [0, 0.01, 0.1])
def test_echo_with_only_short_gaps_is_not_taken_for_noise(echo_level):
    noise, echo = np.random.default_rng(0).standard_normal((2, 10 * RATE), np.float32)
    mic = NOISE_LEVEL * noise + echo_level * echo * (np.arange(len(echo)) % RATE > 0.05 * RATE)
    cell = round(LEVEL_S * RATE)
    levels = np.square(mic[: len(mic) // cell * cell]).reshape(-1, cell).mean(axis=1)
    assert rms(room_noise(Track.of(mic, RATE), levels)[:, 0]) == pytest.approx(NOISE_LEVEL, rel=0.2)
