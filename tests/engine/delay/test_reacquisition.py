"""The matched filter that finds an echo again."""

import numpy as np
import pytest
from helpers import as_field, compiled, gaussian

from echocancel.compiled.lanes import WIDTH
from echocancel.compiled.records import new_records
from echocancel.dsp import stft
from echocancel.engine.delay import reacquisition
from echocancel.engine.delay.estimator import FIRST_BAND, HISTORY_HOPS, TILES, Estimator

HOP = 80
BANDS = FIRST_BAND + np.arange(TILES * WIDTH).reshape(TILES, WIDTH)


def delay_phasors(samples):
    return np.exp(-2j * np.pi * BANDS * samples / (stft.OVERLAP * HOP))


def match(lag, shift, old_delay_samples, is_echo=True):
    state, far = new_records(Estimator)[0], gaussian(HISTORY_HOPS, TILES, WIDTH)
    signature = gaussian(TILES, WIDTH, seed=1)
    mic = signature * delay_phasors(shift) * np.roll(far, -lag, axis=0) if is_echo else gaussian(*far.shape, seed=2)
    state.far[:], state.mic[:], state.signature[:] = as_field(far), as_field(mic), as_field(signature)
    compiled(reacquisition.match)(state, stft.new_frames(HOP), stft.SPARE, old_delay_samples)
    return state.estimate


@pytest.mark.parametrize(("lag", "shift"), [(0, 7), (30, -23), (200, 0)])
def test_a_moved_echo_is_placed_to_the_sample(lag, shift):
    estimate = match(lag, shift, old_delay_samples=1000)
    assert estimate.has_match
    assert estimate.match_delay_samples == lag * HOP + shift
    assert estimate.match_fit == pytest.approx(1, abs=1e-3)
    assert estimate.old_delay_fit < 0.2


def test_an_echo_that_has_not_moved_fits_its_old_delay():
    assert match(30, 5, old_delay_samples=30 * HOP + 5).old_delay_fit == pytest.approx(1, abs=1e-3)


def test_an_unrelated_mic_fits_nowhere():
    assert match(30, 5, old_delay_samples=0, is_echo=False).match_fit < 0.25


@pytest.mark.parametrize("shift", [-30, 0, 17])
def test_the_signature_places_the_peak_within_its_hop(shift):
    state = new_records(Estimator)[0]
    state.signature[:] = as_field(delay_phasors(shift))
    assert HOP * reacquisition.peak_offset_hops(state) == pytest.approx(shift, abs=0.4)
