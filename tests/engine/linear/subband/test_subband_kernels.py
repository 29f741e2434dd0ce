"""The subband filter's kernels against plain NumPy statements of their maths."""

import numba
import numpy as np
import pytest
from helpers import as_field, compiled, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled import lanes
from echocancel.compiled.lanes import get, put, spread
from echocancel.compiled.records import new_records, zeros
from echocancel.dsp import stft
from echocancel.engine.linear.subband import clipping, curve, kalman, shared, stereo
from echocancel.engine.linear.subband.state import Tile


def test_the_path_is_a_kalman_filter_with_block_covariance():
    @numba.njit
    def run(state, far, mic, played, errors):
        kalman.forget(state[0], 1.0, 16)
        for t in range(len(far)):
            newest = -t % kalman.RING_HOPS
            put(played, get(far, t), newest)
            error = get(mic, t) - kalman.predict(state[0], played, newest, 0, 16)
            residual = kalman.update_covariance(state[0], played, newest, 16)
            scale = kalman.step_scale(state[0], error, residual, 0.3, kalman.NOISE_INFLATION)
            kalman.learn(state[0], error, scale, 16, spread(1e-3), spread(1e-4), 100.0)
            put(errors, error, t)

    far, mic = gaussian(2, 100, 16)
    mic = 0.1 * mic + np.roll(far, 4, axis=0)
    errors = np.zeros((100, 2, 16), "f4")
    run(new_records(kalman.Path), as_field(far), as_field(mic), zeros((kalman.RING_HOPS, 2, 16)), errors)

    shape, blocks = kalman.POWER_PROFILE[:16], np.kron(np.eye(2), np.ones((8, 8)))
    for band in 0, 15:
        w, p, x, near = np.zeros(16, complex), np.diag(shape).astype(complex), np.zeros(16, complex), 0
        for t in range(100):
            x = np.r_[far[t, band], x[:-1]]
            e, direction = mic[t, band] - w @ x, p @ x.conj()
            assert from_field(errors)[t, band] == pytest.approx(e, abs=2e-3)
            residual_power, noise_power = (x @ direction).real, 0.7 * near + 0.3 * abs(e) ** 2
            near_share = noise_power / (noise_power + residual_power)
            near = 0.7 * near + 0.3 * (abs(e * near_share) ** 2 + residual_power * near_share)
            variance = 1.001 * residual_power + kalman.NOISE_INFLATION * noise_power
            w += direction * e / variance
            p += np.diag(1e-3 * abs(w) ** 2 + 1e-4 * shape) - blocks * np.outer(direction, direction.conj()) / variance


def test_two_paths_with_their_cross_covariance_are_one_kalman_filter():
    @numba.njit
    def run(tile, second, far, mic, errors):
        for one in tile.main, second.path:
            kalman.forget(one, 1.0, 8)
        for t in range(len(mic)):
            newest = -t % kalman.RING_HOPS
            put(tile.played, get(far, 0, t), newest)
            put(second.played, get(far, 1, t), newest)
            error = get(mic, t) - kalman.predict(tile.main, tile.played, newest, 0, 8)
            error -= kalman.predict(second.path, second.played, newest, 0, 8)
            scale = 1 / lanes.root(stereo.update_joint_covariance(tile, second, newest) + 0.1)
            for one in tile.main, second.path:
                kalman.learn(one, error, scale, 8, spread(0), spread(0), 0.0)
            put(errors, error, t)

    tiles, (mean, other, mic), errors = new_records(Tile), gaussian(3, 40, 16), zeros((40, 2, 16))
    tiles[0].lags, far = 8, np.array([mean, mean + 0.3 * other])
    run(tiles[0], new_records(stereo.SideTile)[0], as_field(far), as_field(mic), errors)

    w, p, lines = np.zeros(16, complex), np.diag(np.tile(kalman.POWER_PROFILE[:8], 2)).astype(complex), np.zeros((2, 8))
    for t in range(40):
        x = (lines := np.c_[far[:, t, 5], lines[:, :-1]]).ravel()
        e, direction = mic[t, 5] - w @ x, p @ x.conj()
        assert from_field(errors)[t, 5] == pytest.approx(e, abs=2e-3)
        w += direction * e / (x @ direction + 0.1)
        p -= np.outer(direction, direction.conj()) / (x @ direction + 0.1)


def test_the_shared_factor_is_a_kalman_filter():
    @numba.njit
    def run(state, slopes, errors):
        shared.reset_covariance(state[0], 0, shared.SIZE)
        for t in range(len(errors)):
            shared.advance(state[0])
            shared.observe(state[0], slopes[t], get(errors, t), spread(0.5))
            shared.solve(state[0])

    state, slopes, errors = new_records(shared.SharedFactor), gaussian(5, 6, 16), gaussian(5, 16, seed=1)
    run(state, as_field(slopes), as_field(errors))

    p, value, advance = np.diag(shared.PRIOR), np.zeros(7), np.eye(7)
    advance[shared.DELAY, shared.DRIFT] = 1
    for s, e in zip(np.pad(slopes, ((0, 0), (0, 1), (0, 0))), errors, strict=True):
        p = advance @ p @ advance.T
        p += np.diag(shared.PROCESS_NOISE * (p.diagonal() < shared.CEILING))
        p = np.linalg.solve(np.eye(7) + p @ (0.5 * s.conj() @ s.T).real, p)
        value = value * (np.arange(7) >= shared.CURVE) + p @ (0.5 * s.conj() @ e).real
    assert_allclose(state[0].value, value, atol=1e-5)
    assert_allclose(state[0].covariance, p, atol=1e-6)


def test_the_curve_mixes_its_terms_and_gives_their_slopes():
    @numba.njit
    def run(tiles, factor, frames, signals):
        for t in range(len(signals)):
            frames.samples[stft.FAR] = signals[t] * frames.window
            curve.expand(frames, 2.0)
            stft.analyse(frames, 0, stft.ROWS)
            curve.play(tiles[0], frames.spectra, 16, 15 - t, factor[0], 16)

    tiles, factor, frames = new_records(Tile), new_records(shared.SharedFactor), stft.new_frames(40)
    x, taps = gaussian(16, 160).real, gaussian(16, 16, seed=1)
    tiles[0].main.taps[:16], factor[0].value[2:6] = as_field(taps), [0.1, -0.2, 0.3, 0.4]
    run(tiles, factor, frames, x.astype("f4"))
    terms = np.fft.rfft(np.array([x, x * abs(x) / 2, x**2 / 2, x**3 / 4, abs(x)]) * frames.window)[:, ::-1, 16:32]
    assert_allclose(from_field(tiles[0].played[:16]), np.tensordot([1, 0.1, -0.2, 0.3, 0.4], terms, 1), atol=1e-4)
    assert_allclose(from_field(tiles[0].slopes[2:]), (taps * terms[1:]).sum(axis=1), atol=1e-4)


def test_unclipping_restores_what_the_estimate_knows():
    frames, sound = stft.new_frames(40), gaussian(160).real
    frames.samples[stft.MIC] = sound.clip(-1, 1) * frames.window
    frames.spectra[7, :81] = np.fft.rfft(sound * frames.window)
    compiled(clipping.unclip)(frames, 7, 1.0)
    assert_allclose(frames.spectra[stft.MIC], frames.spectra[7], atol=1e-5)


def test_a_mic_with_nothing_to_restore_keeps_its_spectrum_to_the_bit():
    frames = stft.new_frames(40)
    frames.samples[stft.MIC] = gaussian(160).real.clip(-1, 1) * frames.window
    frames.spectra[stft.MIC, :81] = np.fft.rfft(frames.samples[stft.MIC])
    before = frames.spectra[stft.MIC].copy()
    compiled(clipping.unclip)(frames, 7, 1.0)
    assert np.array_equal(frames.spectra[stft.MIC], before)
