"""The suppressor's kernels against plain NumPy statements of their maths."""

import numba
import numpy as np
import pytest
from helpers import as_field, compiled, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import get, put, spread
from echocancel.compiled.records import new_records, zeros
from echocancel.dsp import stft
from echocancel.engine.linear.interface import Bands
from echocancel.engine.reports import DelayReport
from echocancel.engine.suppress import comfort_noise, features, gains, unlocked
from echocancel.engine.suppress.bands import BAND_OF_BIN


def numpy_features(steps):
    """The base-2 logarithms of the features, as [feature, band]."""

    def by_band(powers):
        return np.bincount(BAND_OF_BIN, powers)

    tail = cross = echo_power = mean = floor = leakage = held = played = mean_played = coupling = 0
    for step, (mic, error, steady, far, *roots) in enumerate(steps, 1):
        residual, clipped, path, last_lag = np.abs(roots) ** 2
        logs = np.log(np.mean(np.abs([mic, far]) ** 2, axis=1))
        if step == 1:
            levels = logs
        levels = levels + np.maximum(logs - levels, -1) * np.where(logs - levels > 2, 0.05, 0.01)
        echo, power = mic - error, by_band(abs(error) ** 2)
        tail = 0.85 * tail + 0.15 * last_lag
        cross = 0.85 * cross + 0.15 * error * echo.conj()
        echo_power = 0.85 * echo_power + 0.15 * abs(echo) ** 2
        coherent = abs(cross / echo_power) ** 2 * (abs(echo) ** 2 + 0.3 * echo_power)
        last_mean, mean = mean, mean + max(0.2, 1 / step) * (power - mean)
        floor = mean if step < 4 else np.minimum(1.02 * floor, mean)
        leaking = by_band(abs(echo) ** 2 + 0.5 * echo_power)
        leakage += 0.04 * (np.log2(power / leaking) - leakage).clip(-4, 0.7) * leaking / (leaking + 30 * floor)
        played = np.maximum(by_band(abs(far) ** 2), unlocked.ROOM_DECAY * played)  # all the weight is on lag 0
        mean_played += unlocked.MEAN_RATE * (played - mean_played)
        change = (np.log2(power / played) - coupling).clip(-unlocked.MAX_FALL, unlocked.MAX_RISE)
        coupling += unlocked.COUPLING_RATE * change * played / (played + unlocked.QUIET_SHARE * mean_played)
        held *= features.HELD_ECHO_DECAY
        over_error = abs(mic) ** 2, abs(steady) ** 2, abs(echo) ** 2, residual + clipped, path + 0.1 * tail, coherent
        ratios = [
            100 * power / np.exp(levels[0]),
            *(by_band(powers) / power + 1e-3 for powers in over_error),
            30 * by_band(abs(far) ** 2) / np.exp(levels[1]) + 1e-5,
            (2**leakage * leaking / power).clip(2**-12, 2**12),
            power / floor + 1e-2,
            power / (last_mean + 1e-3 * power),
            power / np.convolve(power, [0.25, 0.25, 0, 0.25, 0.25], "same"),
            (2**coupling * played / power).clip(2**-12, 2**12),
            held / power + 1e-3,
        ]
        held = np.maximum(held, by_band(abs(echo) ** 2))
        yield np.log2(np.minimum(ratios, 1e6))


def test_the_features_are_log_ratios_of_band_powers():
    state, bands, frames = new_records(features.Features), new_records(Bands, 10), stft.new_frames(80)
    delay = new_records(DelayReport)[0]
    delay.lag_weights[0] = 1
    steps = gaussian(60, 8, 160) * np.exp(0.7 * gaussian(60, 8, 1, seed=1).real)
    steps[30:, [0, 3]] *= 10  # the echo rises over the floor, so that the levels and the leakage move
    wanted = np.array(list(numpy_features(steps)))
    assert wanted.std(axis=(0, 2)).min() > 1
    for spectra, logs in zip(steps.reshape(-1, 8, 10, 16), wanted, strict=True):
        bands["mic"], bands["error"], bands["steady_error"] = as_field(spectra[:3])
        frames.spectra[[stft.FAR, stft.FAR_NOW], :160] = spectra[3].ravel()
        for name, roots in zip(("residual_echo", "clipped", "path_echo", "tail_echo"), spectra[4:], strict=True):
            bands[f"{name}_power"] = abs(roots) ** 2
        compiled(features.store_far_end)(state[0], len(bands), frames)
        compiled(features.update_band_features)(state[0], bands, frames, delay)
        errors = abs(6 * state[0].inputs[:-1].reshape(-1, 96) - logs).max(axis=1)
        assert errors[features.UNLOCKED_POWER] < 0.15  # the kernel's log2 is rough, and this takes two
        assert np.delete(errors, features.UNLOCKED_POWER).max() < 0.07


@pytest.mark.parametrize("loud_where_kept", [False, True])
def test_each_bin_gets_the_cube_of_its_bands_output_and_less_between_a_voices_harmonics(loud_where_kept):
    state, outputs = new_records(gains.Gains), np.random.default_rng(0).random((3, 96), np.float32)
    powers = (outputs[0] * outputs[1]) ** (1 if loud_where_kept else -1)
    bin_powers = powers[BAND_OF_BIN].reshape(-1, 16)
    compiled(gains.update_gains)(state[0], outputs.reshape(3, -1, 16), bin_powers)
    bins = state[0].bins.reshape(3, -1)
    wanted = outputs[:, BAND_OF_BIN] ** np.array([[3], [3], [1]])
    wanted[0] += gains.VOICE_ONLY_SHARE * np.minimum(np.sqrt(wanted[1]) - wanted[0], 0)
    assert_allclose(bins[:, :160], wanted, rtol=1e-5)
    top = outputs[:2, -16:] ** 3
    mean, weighted_mean = top.mean(axis=1), np.average(top, axis=1, weights=powers[-16:])
    assert (abs(mean - weighted_mean) > 0.05).all()
    assert_allclose(bins[:2, 160], mean if loud_where_kept else weighted_mean, rtol=1e-5)


def test_comfort_noise_replaces_what_the_gain_removes():
    @numba.njit
    def run(tile, signals, gain, out):
        error, phasors = get(signals, 0), get(signals, 1)
        put(out, comfort_noise.apply_gain_with_comfort_noise(tile[0], error, get(gain), spread(1.5), phasors))

    tile, out, gain = new_records(comfort_noise.ComfortTile), zeros((2, 16)), np.linspace(0, 1, 16, dtype="f4")
    kept_power = error_power = 0
    cases = []
    for signals in np.r_[gaussian(40, 2, 16), gaussian(20, 2, 16, seed=1) * [[3], [1]]]:
        run(tile, as_field(signals), gain, out)
        error, phasors = signals
        kept_power = 0.7 * kept_power + 0.3 * np.minimum(abs(gain * error) ** 2, 3 * 1.5)
        error_power = 0.8 * error_power + 0.2 * abs(error) ** 2
        shown = comfort_noise.HIDDEN_RATIO * 1.5 / error_power
        share = np.interp(shown, [0, 1], [comfort_noise.HIDDEN_NOISE_SHARE, comfort_noise.NOISE_SHARE])
        by_noise, by_error = share * 1.5, comfort_noise.ERROR_SHARE * error_power
        cut = np.minimum(comfort_noise.CUT_SLOPE * (1 - gain**2), 1)
        missing = np.maximum(np.minimum(by_noise, by_error) - kept_power, 0) * cut
        assert_allclose(from_field(out), gain * error + np.sqrt(missing) * phasors, atol=1e-4)
        cases.extend(np.select([missing == 0, by_error < by_noise, shown > 1], [0, 1, 2], 3))
    assert np.bincount(cases, minlength=4).min() > 20  # none; bounded by the error; the noise; the hidden noise
