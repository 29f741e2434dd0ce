"""How the two kinds of linear filter follow clock drift, without the rest of the pipeline."""

import numba
import numpy as np
import pytest
from helpers import as_field, compiled, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import WIDTH, get, put
from echocancel.compiled.records import new_records, zeros
from echocancel.dsp.stft import OVERLAP, SPEECH_TILES
from echocancel.engine.linear import per_sample
from echocancel.engine.linear.interface import Bands, Link
from echocancel.engine.linear.subband import drift, shared
from echocancel.engine.linear.subband.kalman import HEAD_LAGS
from echocancel.engine.linear.subband.state import VOICE_TILES, new_subband
from echocancel.limits import MAX_DRIFT

NEWEST = 50  # so that the lags wrap round the ring


def band_radians(tile, hop):
    """The phase of one sample in each band of a tile."""
    return 2 * np.pi * (tile * WIDTH + np.arange(WIDTH)) / (OVERLAP * hop)


def test_the_phasor_has_the_angle_and_never_changes_the_gain():
    run = numba.njit(lambda radians, out: put(out, drift.phasor(get(radians))))
    small, out = np.linspace(-0.3, 0.3, WIDTH, dtype="f4"), zeros((2, WIDTH))
    run(small, out)
    assert_allclose(from_field(out), np.exp(-1j * small), atol=1e-5)
    run(30 * small, out)
    assert_allclose(abs(from_field(out)), 1, atol=1e-6)


def random_subband(hop, delay, step):
    """A stereo filter whose shared factor has just found `step` hand-overs' worth of delay, and its link."""
    filter, link = new_subband(hop, True, True), new_records(Link)[0]
    for t, (tile, side) in enumerate(zip(filter.tiles, filter.sides, strict=True)):
        for i, field in enumerate((tile.main.taps, tile.shadow.taps, side.path.taps, tile.played, side.played)):
            field[:] = as_field(gaussian(len(field), WIDTH, seed=9 * t + i))
        tile.terms[:] = as_field(gaussian(*tile.terms.shape[:2], WIDTH))
    common = filter.common[0]
    common.newest, common.shared.value[shared.DELAY], link.delay = NEWEST, step * common.handover_steps, delay
    return filter, link


def follow(filter, link):
    link.delay = compiled(drift.follow_drift)(filter.common[0], filter.tiles, filter.sides, link.delay)


def estimates(filter):
    """Every path's echo estimate, and that from each of the curve's terms."""

    def echo(taps, ring, lags):
        frames = from_field(ring)[(NEWEST + np.arange(lags)) % len(ring)]
        return np.einsum("lb,l...b->...b", from_field(taps)[:lags], frames).ravel()

    found = []
    for t, (tile, side) in enumerate(zip(filter.tiles, filter.sides, strict=True)):
        found += [echo(tile.main.taps, tile.played, tile.lags), echo(side.path.taps, side.played, tile.lags)]
        if t < VOICE_TILES:
            found += [echo(tile.shadow.taps, tile.played, HEAD_LAGS), echo(tile.main.taps, tile.terms, HEAD_LAGS)]
    return np.concatenate(found)


@pytest.mark.parametrize(("hop", "samples"), [(40, 1), (80, 1), (220, 2), (240, 3)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_hand_over_moves_the_bulk_delay_and_leaves_the_echo_estimate(hop, samples, sign):
    filter, link = random_subband(hop, 100, 0.7 * sign)
    before, taps = estimates(filter), [from_field(tile.main.taps[0]) for tile in filter.tiles]
    follow(filter, link)
    assert link.delay == 100 + sign * samples
    assert filter.common[0].shift_steps == pytest.approx(-0.3 * sign * filter.common[0].handover_steps)
    assert_allclose(estimates(filter), before, atol=1e-4)
    for t, tile in enumerate(filter.tiles):  # the far end now comes that much later, so the path must be earlier
        advance = np.exp(1j * band_radians(t, hop) * sign * samples)
        assert_allclose(from_field(tile.main.taps[0]), taps[t] * advance, atol=1e-5)


@pytest.mark.parametrize(("delay", "step"), [(100, 0.55), (100, -0.55), (0, -0.7)])
def test_nothing_is_handed_over_for_a_small_shift_or_below_zero(delay, step):
    filter, link = random_subband(80, delay, step)
    before = filter.tiles.tobytes()
    follow(filter, link)
    assert link.delay == delay
    assert filter.tiles.tobytes() == before


def run_loop(hop, true_drift, hops, *, delay=1000, extra_delay=0, start=0, is_cancelling=True, is_frozen=False):
    """The adapter's loop around a perfect filter. Return its state, its link and the delay's last error in samples."""
    adapter, link, bands = new_records(per_sample.Adapter)[0], new_records(Link)[0], new_records(Bands, SPEECH_TILES)
    adapter.hop, adapter.extra_delay, adapter.drift = hop, extra_delay, start
    link.delay, link.is_cancelling, link.is_frozen = delay, is_cancelling, is_frozen
    echo, radians = gaussian(SPEECH_TILES, WIDTH), band_radians(np.arange(SPEECH_TILES)[:, None], hop)
    for n in range(1, hops + 1):
        adapter.fractional_delay += adapter.drift * hop
        used = link.delay + adapter.extra_delay + adapter.fractional_delay
        error = delay + extra_delay + true_drift * hop * n - used
        mic = echo * np.exp(-1j * radians * error)
        bands["mic"], bands["error"] = as_field(mic), as_field(mic - echo)
        compiled(per_sample.follow_drift)(adapter, link, bands)
    return adapter, link, error


@pytest.mark.parametrize(("hop", "true_drift"), [(40, 2e-4), (80, -3e-4), (240, 1e-4)])
def test_the_phase_locked_loop_finds_the_drift_and_holds_the_delay(hop, true_drift):
    adapter, link, error = run_loop(hop, true_drift, 1000)
    assert link.drift == pytest.approx(true_drift, rel=0.01)
    assert abs(error) < 0.01
    assert 0 <= adapter.fractional_delay < 1


def test_the_loop_takes_from_the_extra_delay_once_the_bulk_delay_is_zero():
    adapter, link, error = run_loop(80, -2.05e-4, 1000, delay=5, extra_delay=30)
    assert (link.delay, adapter.extra_delay) == (0, 18)  # 35 samples, less 16.4
    assert abs(error) < 0.01


def test_the_loop_never_reports_more_than_the_largest_drift():
    assert run_loop(80, 1.05 * MAX_DRIFT, 500, start=0.95 * MAX_DRIFT)[1].drift == MAX_DRIFT


@pytest.mark.parametrize("state", [{"is_cancelling": False}, {"is_frozen": True}])
def test_the_loop_holds_still_while_frozen_or_not_cancelling(state):
    adapter, link, _ = run_loop(80, 3e-4, 50, **state)
    assert (link.delay, adapter.fractional_delay, link.drift) == (1000, 0, 0)
