"""Learning curves on simulated calls."""

from dataclasses import replace

import numpy as np
import pytest

from echocancel import EchoCancelError
from echocancel.filters import Nlms, Rls
from echocancel.papers import learning_curves
from echocancel.simulate import PathChange, Scene

LINE = Scene(path="g168-d2", far="white", seconds=2, talk=(), noise_db=-30)


def test_nlms_settles_where_theory_says():
    """On white input, the misalignment and the echo left are both step / (2 - step) of the noise."""
    curves = learning_curves({"it": Nlms(128, step=0.5, regularisation=0.01)}, LINE, seeds=4, step_s=0.25)["it"]
    np.testing.assert_array_equal(curves.times_s, np.arange(1, 9) / 4)
    assert curves.misalignment_db[2:].mean() == pytest.approx(-30 - 4.8, abs=0.5)
    assert curves.erle_db[2:].mean() == pytest.approx(30 + 4.8, abs=0.5)


@pytest.mark.parametrize(
    "changes",
    [
        {"delay_ms": 300},
        {"delay_ms": -20, "noise_db": -40},
        {"jumps": ((0.5, -3), (1, 5))},
        {"volume": ((1, -6),), "mic_gain_db": 5},
        {"path_change": PathChange(0.5, "g168-d3", 0.5), "mic_gain_db": -5},
    ],
    ids=str,
)
def test_the_truth_follows_the_scene(changes):
    curves = learning_curves({"it": "nlms:taps=160"}, replace(LINE, **changes), seeds=1)["it"]
    assert curves.misalignment_db[-2] < -25


def test_a_tail_beyond_the_taps_counts():
    scene = replace(LINE, path=np.array([3.0, 0, 0, 4]), rate=8000)
    assert learning_curves({"it": Rls(2, 500)}, scene, 1)["it"].misalignment_db[-1] == pytest.approx(-1.94, abs=0.05)


def test_seeds_are_averaged_in_power_and_the_filter_is_left_alone():
    chosen = {"it": Nlms(64)}
    takes_db = [learning_curves(chosen, replace(LINE, seed=seed), 1)["it"].misalignment_db for seed in (3, 4)]
    both_db = learning_curves(chosen, replace(LINE, seed=3), 2)["it"].misalignment_db
    np.testing.assert_allclose(10 ** (both_db / 10), np.mean(10 ** (np.array(takes_db) / 10), axis=0))
    assert not chosen["it"].impulse_response.any()


def test_a_scene_with_no_true_path_gives_only_erle():
    curves = learning_curves({"it": Nlms(128)}, replace(LINE, drift_ppm=5), 1)["it"]
    assert np.isnan(curves.misalignment_db).all()
    assert curves.erle_db[-2] > 15


@pytest.mark.parametrize(
    ("filter", "settings", "cause"),
    [
        ("subband", {}, "only in the pipeline"),
        ("nlms", {"seeds": 0}, "seeds is 0"),
        ("nlms", {"step_s": 3}, "step_s is 3"),
        ("nlms", {"average": "mode"}, "average is 'mode'"),
    ],
)
def test_bad_settings_are_refused_by_name(filter, settings, cause):
    with pytest.raises(EchoCancelError, match=cause):
        learning_curves({"it": filter}, LINE, **settings)
