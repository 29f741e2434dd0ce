"""The suppressor's kernels against plain NumPy statements of their maths."""

import numba
import numpy as np
from helpers import as_field, compiled, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import get, put, spread
from echocancel.compiled.records import zeros
from echocancel.dsp import stft
from echocancel.engine.linear.interface import Bands
from echocancel.engine.suppress import comfort_noise, features, gains, network


def forward(saved, steps):
    """Eqs. (1) to (5) of network.py, in float64."""

    def dense(name, x):
        return saved[f"{name}_scale"] * (saved[name] @ x) + saved[f"{name}_bias"]

    def logistic(x):
        return 1 / (1 + np.exp(-x))

    hidden = cell = np.zeros(network.HIDDEN)
    for inputs in steps:
        summary = np.r_[inputs[:96], inputs[96:-16].reshape(-1, 2).mean(axis=1), inputs[-16:]]
        i, f, g, o = np.split(dense("lstm", np.r_[dense("encoder", summary).clip(0, 15), hidden]), 4)
        cell = (logistic(f) * cell + logistic(i) * np.tanh(g)).clip(-30, 30)
        hidden = logistic(o) * np.tanh(cell)
        context = dense("decoder", hidden).reshape(-1, 96)
        local = np.maximum(saved["local"] @ np.r_[inputs[:-16].reshape(-1, 96), context] + saved["local_bias"], 0)
        yield (1.04 * logistic(context[:3] + saved["head"] @ local) - 0.02).clip(0, 1)


def test_the_compiled_network_is_the_saved_one():
    state, steps = zeros(1, network.NETWORK), 0.5 * gaussian(60, 16 * features.INPUT_TILES).real
    with np.load(network.WEIGHTS_FILE, allow_pickle=False) as saved:
        wanted = np.array(list(forward(dict(saved), steps)))
    assert wanted.std() > 0.03
    for inputs, answers in zip(steps.astype("f4"), wanted, strict=True):
        compiled(network.infer)(network.load_weights()[0], state[0], inputs.reshape(-1, 16))
        assert_allclose(state[0]["answers"].reshape(3, -1), answers, atol=0.02)
    assert network.WEIGHTS_FILE.stat().st_size < 2e6


def test_the_features_are_log_ratios_of_band_powers():
    state, bands, frames = zeros(1, features.FEATURES), zeros(10, Bands), stft.new_frames(80)
    mic, error, far = gaussian(3, 10, 16)
    bands["mic"], bands["error"], bands["doubt"] = as_field(mic), as_field(error), 0.3
    frames.spectra[stft.FAR, :160] = 50 * far.ravel()
    compiled(features.describe)(state[0], bands, frames)

    def pooled(z):
        return np.bincount(features.BAND_OF_BIN, abs(z.ravel()) ** 2)

    echo = 1.075 * pooled(mic - error) / pooled(error)
    for kind, ratio in {
        features.ERROR: 100 * pooled(error) / np.mean(abs(mic) ** 2),
        features.MIC: pooled(mic) / pooled(error) + 1e-3,
        features.ECHO: pooled(mic - error) / pooled(error) + 1e-3,
        features.DOUBT: 0.3 * pooled(np.ones(160)) / pooled(error) + 1e-3,
        features.COHERENT: 1.045 * pooled(error) / pooled(error),  # one frame is always a multiple of another
        features.LEAK: echo * 2 ** (0.04 * np.log2(1 / echo).clip(-4, 0.7) * echo / (echo + 30)),
        features.PEAK: pooled(error) / np.convolve(pooled(error), [0.25, 0.25, 0, 0.25, 0.25], "same"),
        features.PLAYED: 30 * pooled(far) / np.mean(abs(far) ** 2),
    }.items():
        assert_allclose(state[0]["inputs"][:-1].reshape(-1, 96)[kind] / features.UNIT, np.log2(ratio), atol=0.07)


def test_each_bin_gets_the_cube_of_its_bands_answer():
    state, answers = zeros(1, gains.GAINS), np.random.default_rng(0).random((3, 96), np.float32)
    compiled(gains.take_answers)(state[0], answers.reshape(3, -1, 16), np.ones((features.BIN_TILES, 16), "f4"))
    bins = state[0]["bins"].reshape(3, -1)
    assert_allclose(bins[:, :160], answers[:, features.BAND_OF_BIN] ** np.array([[3], [3], [1]]), rtol=1e-5)
    assert_allclose(bins[:2, 160], np.mean(answers[:2, -16:] ** 3, axis=1), rtol=1e-5)


def test_noise_fills_what_the_gain_cuts():
    @numba.njit
    def run(comfort, signals, gain, out):
        error, hiss = get(signals, 0), get(signals, 1)
        put(out, comfort_noise.cut_and_fill(comfort[0], error, get(gain), spread(0.5), comfort_noise.FILL, hiss))

    out, signals, gain = zeros((2, 16)), gaussian(2, 16), np.linspace(0, 1, 16, dtype="f4")
    run(zeros(1, comfort_noise.COMFORT), as_field(signals), gain, out)
    error, hiss = signals
    kept_power, error_power = 0.3 * np.minimum(abs(gain * error) ** 2, 1.5), 0.2 * abs(error) ** 2
    added = np.maximum(np.minimum(comfort_noise.FILL * 0.5, error_power) - kept_power, 0) * (1 - gain**2)
    assert_allclose(from_field(out), gain * error + np.sqrt(added) * hiss, atol=1e-4)
