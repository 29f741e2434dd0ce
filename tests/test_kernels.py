"""Each kernel against a plain NumPy statement of its maths."""

import numba
import numpy as np
import pytest
from helpers import as_field, compiled, from_field, gaussian
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from echocancel import align, framing, lanes, monitor, tape
from echocancel.filters import clipping, curve, path, shared, side
from echocancel.filters.slot import BANDS
from echocancel.filters.tiles import TILE
from echocancel.jit import zeros
from echocancel.lanes import get, pair, put, spread
from echocancel.suppress import noise


def test_lanes_do_complex_arithmetic():
    @numba.njit
    def run(a, b, out, rows):
        x, y = get(a), get(b)
        put(out, (2 - x * lanes.conj(y)) / lanes.root(lanes.power(y)) + lanes.inner(x, y) * pair(0, 1))
        lanes.write(rows, 1, 3, lanes.read(rows, 0, 1) * lanes.exceeds(lanes.power(x), 1))
        return lanes.total(lanes.larger(lanes.smaller(lanes.power(x), 2), 0.5))

    (x, y), out, rows = gaussian(2, 16), np.zeros((2, 16), "f4"), gaussian(2, 20, seed=1).astype("c8")
    assert run(as_field(x), as_field(y), out, rows) == pytest.approx(np.clip(abs(x) ** 2, 0.5, 2).sum(), rel=1e-5)
    assert_allclose(from_field(out), (2 - x * y.conj()) / abs(y) + 1j * (x * y.conj()).real, atol=1e-5)
    assert_allclose(rows[1, 3:19], rows[0, 1:17] * (abs(x) > 1))


def test_frames_cut_from_a_tape_add_up_to_the_signal():
    @numba.njit
    def run(signal, ring, frames, pending, out):
        for start in range(0, len(signal), 40):
            tape.store(signal[start : start + 40], ring, start % 400, 160)
            tape.cut(ring, start + 40, frames.window, frames.samples[0])
            framing.analyse(frames, 0, 1)
            framing.overlap_add(frames, 0, pending, False)
            out[start : start + 40] = pending[:40]

    signal, frames, out = gaussian(2000).real.astype("f4"), framing.new_frames(40), np.zeros(2000, "f4")
    run(signal, zeros(560), frames, zeros(200), out)
    assert_allclose(frames.spectra[0, :81], np.fft.rfft(signal[-160:] * frames.window), atol=1e-5)
    assert_allclose(out[120:], signal[:-120], atol=1e-5)


@pytest.mark.parametrize("hop", [55, 80, 200, 220, 240, 960])
def test_the_halved_transforms_are_the_whole_ones(hop):
    frames, signals = framing.new_frames(hop), gaussian(framing.ROWS, 4 * hop).real
    frames.samples[:] = signals
    compiled(framing.analyse_all)(frames, True)
    frames.samples[:] = 0
    compiled(framing.invert)(frames, framing.FAR)
    exact, rough = [framing.MIC, framing.FAR, framing.SIDE], [framing.FAR_NOW, *range(framing.SPARE, framing.ROWS - 1)]
    stride = 2 if hop >= framing.HALVED_FROM_HOP else 1
    assert_allclose(frames.spectra[exact, : 2 * hop + 1], np.fft.rfft(signals[exact]), atol=1e-3)
    assert_allclose(frames.spectra[rough, :hop], stride * np.fft.rfft(signals[rough, ::stride])[:, :hop], atol=1e-3)
    assert_allclose(frames.samples[framing.FAR], signals[framing.FAR], atol=1e-5)


@given(arrays(np.float32, st.integers(16, 99), elements=st.integers(-1000, 1000)))
def test_the_peak_is_the_largest_size(samples):
    assert compiled(tape.peak)(samples) == abs(samples).max()


def test_the_path_is_a_kalman_filter_with_block_covariance():
    @numba.njit
    def run(state, far, mic, played, errors):
        path.forget(state[0], 1.0, 16)
        for t in range(len(far)):
            newest = -t % path.RING
            put(played, get(far, t), newest)
            error = get(mic, t) - path.predict(state[0], played, newest, 0, 16)
            scale = path.step_scale(state[0], error, path.weigh(state[0], played, newest, 16), 0.3)
            path.learn(state[0], error, scale, 16, spread(1e-3), spread(1e-4), 100.0)
            put(errors, error, t)

    far, mic = gaussian(2, 100, 16)
    mic = 0.1 * mic + np.roll(far, 4, axis=0)
    errors = np.zeros((100, 2, 16), "f4")
    run(zeros(1, path.PATH), as_field(far), as_field(mic), zeros((path.RING, 2, 16)), errors)

    shape, blocks = path.SHAPE[:16], np.kron(np.eye(2), np.ones((8, 8)))
    for band in 0, 15:
        w, p, x, near = np.zeros(16, complex), np.diag(shape).astype(complex), np.zeros(16, complex), 0
        for t in range(100):
            x = np.r_[far[t, band], x[:-1]]
            e, direction = mic[t, band] - w @ x, p @ x.conj()
            assert from_field(errors)[t, band] == pytest.approx(e, abs=2e-3)
            doubt, noise_power = (x @ direction).real, 0.7 * near + 0.3 * abs(e) ** 2
            trust = noise_power / (noise_power + doubt)
            near = 0.7 * near + 0.3 * (abs(e * trust) ** 2 + doubt * trust)
            variance = 1.001 * doubt + path.REPEATS * noise_power
            w += direction * e / variance
            p += np.diag(1e-3 * abs(w) ** 2 + 1e-4 * shape) - blocks * np.outer(direction, direction.conj()) / variance


def test_two_paths_with_their_cross_covariance_are_one_kalman_filter():
    @numba.njit
    def run(tile, second, far, mic, errors):
        for one in tile.slow, second.slow:
            path.forget(one, 1.0, 8)
        for t in range(len(mic)):
            newest = -t % path.RING
            put(tile.played, get(far, 0, t), newest)
            put(second.played, get(far, 1, t), newest)
            error = get(mic, t) - path.predict(tile.slow, tile.played, newest, 0, 8)
            error -= path.predict(second.slow, second.played, newest, 0, 8)
            scale = 1 / lanes.root(side.weigh_both(tile, second, newest) + 0.1)
            for one in tile.slow, second.slow:
                path.learn(one, error, scale, 8, spread(0), spread(0), 0.0)
            put(errors, error, t)

    tiles, (mean, other, mic), errors = zeros(1, TILE), gaussian(3, 40, 16), zeros((40, 2, 16))
    tiles["lags"], far = 8, np.array([mean, mean + 0.3 * other])
    run(tiles[0], zeros(1, side.SIDE_TILE)[0], as_field(far), as_field(mic), errors)

    w, p, lines = np.zeros(16, complex), np.diag(np.tile(path.SHAPE[:8], 2)).astype(complex), np.zeros((2, 8))
    for t in range(40):
        x = (lines := np.c_[far[:, t, 5], lines[:, :-1]]).ravel()
        e, direction = mic[t, 5] - w @ x, p @ x.conj()
        assert from_field(errors)[t, 5] == pytest.approx(e, abs=2e-3)
        w += direction * e / (x @ direction + 0.1)
        p -= np.outer(direction, direction.conj()) / (x @ direction + 0.1)


def test_the_shared_factor_is_a_kalman_filter():
    @numba.njit
    def run(state, slopes, errors):
        shared.reopen(state[0], 0, shared.SIZE)
        for t in range(len(errors)):
            shared.advance(state[0])
            shared.observe(state[0], slopes[t], get(errors, t), spread(0.5))
            shared.solve(state[0])

    state, slopes, errors = zeros(1, shared.SHARED), gaussian(5, 6, 16), gaussian(5, 16, seed=1)
    run(state, as_field(slopes), as_field(errors))

    p, value, advance = np.diag(shared.PRIOR), np.zeros(7), np.eye(7)
    advance[shared.DELAY, shared.DRIFT] = 1
    for s, e in zip(np.pad(slopes, ((0, 0), (0, 1), (0, 0))), errors, strict=True):
        p = advance @ p @ advance.T
        p += np.diag(shared.WANDER * (p.diagonal() < shared.CEILING))
        p = np.linalg.solve(np.eye(7) + p @ (0.5 * s.conj() @ s.T).real, p)
        value = value * (np.arange(7) >= shared.CURVE) + p @ (0.5 * s.conj() @ e).real
    assert_allclose(state[0]["value"], value, atol=1e-5)
    assert_allclose(state[0]["covariance"], p, atol=1e-6)


def test_the_curve_mixes_its_terms_and_gives_their_slopes():
    @numba.njit
    def run(tiles, factor, frames, signals):
        for t in range(len(signals)):
            frames.samples[framing.FAR] = signals[t] * frames.window
            curve.expand(frames, 2.0)
            framing.analyse(frames, 0, framing.ROWS)
            curve.play(tiles[0], frames, 16, 15 - t, factor[0], 16)

    tiles, factor, frames = zeros(1, TILE), zeros(1, shared.SHARED), framing.new_frames(40)
    x, taps = gaussian(16, 160).real, gaussian(16, 16, seed=1)
    tiles[0]["slow"]["taps"][:16], factor[0]["value"][2:6] = as_field(taps), [0.1, -0.2, 0.3, 0.4]
    run(tiles, factor, frames, x.astype("f4"))
    terms = np.fft.rfft(np.array([x, x * abs(x) / 2, x**2 / 2, x**3 / 4, abs(x)]) * frames.window)[:, ::-1, 16:32]
    assert_allclose(from_field(tiles[0]["played"][:16]), np.tensordot([1, 0.1, -0.2, 0.3, 0.4], terms, 1), atol=1e-4)
    assert_allclose(from_field(tiles[0]["slopes"][2:]), (taps * terms[1:]).sum(axis=1), atol=1e-4)


def test_unclipping_restores_what_the_estimate_knows():
    frames, sound = framing.new_frames(40), gaussian(160).real
    frames.samples[framing.MIC] = sound.clip(-1, 1) * frames.window
    frames.spectra[7, :81] = np.fft.rfft(sound * frames.window)
    compiled(clipping.unclip)(frames, 7, 1.0)
    assert_allclose(frames.spectra[framing.MIC], frames.spectra[7], atol=1e-5)


def test_the_search_accumulates_the_whitened_cross_spectrum():
    @numba.njit
    def run(search, frames, spectra):
        for frame in spectra:
            frames.spectra[:3, :80] = frame
            align.listen(search[0], frames, False, False)

    search, spectra = zeros(1, align.SEARCH), gaussian(80, 3, 80).astype("c8")
    spectra[9:, framing.MIC] = spectra[:-9, framing.FAR_NOW]
    run(search, framing.new_frames(40), spectra)

    white, mean = spectra[:, [framing.MIC, framing.FAR_NOW], 4:68].astype(complex), 0
    for frame in white:
        mean = 0.995 * mean + 0.005 * abs(frame) ** 2
        frame /= np.sqrt(abs(frame) ** 2 + np.array([[0.001], [0.3]]) * mean)
    for lag in 0, 9, 30:
        hops = [t for t in range(3, 80, 4) if t >= lag]
        cross = sum(align.MEMORY ** ((79 - t) // 4) * white[t, 0] * white[t - lag, 1].conj() for t in hops)
        assert_allclose(from_field(search[0]["cross"][lag]).ravel(), cross, atol=1e-4)
    assert search[0]["peak_lag"] == 9


def test_the_safe_share_adds_exactly_the_allowed_power():
    bands, state, (mic, echo) = zeros(5, BANDS), zeros(1, monitor.MONITOR), gaussian(2, 5, 16)
    bands["mic"], bands["error"] = as_field(mic), as_field(mic - 3 * echo)
    compiled(monitor.limit)(state[0], bands)
    out = mic - state[0]["safe_share"] * 3 * echo
    assert np.sum(abs(out) ** 2) / np.sum(abs(mic) ** 2) == pytest.approx(1 + monitor.LOUDER, rel=1e-4)


def test_the_noise_tracker_finds_the_mean_between_bursts():
    @numba.njit
    def run(state, powers):
        for t in range(len(powers)):
            noise.track_noise(state[0], get(powers, t), spread(0), t + 1)

    state, powers = zeros(1, noise.NOISE), np.random.default_rng(0).gamma(2, 0.5, (2000, 16))
    powers[np.arange(2000) % 400 > 250] *= 1000
    run(state, powers.astype("f4"))
    assert 10 * np.log10(state[0]["power"].mean()) == pytest.approx(0, abs=2)
