"""A user's own filter, standalone, in the pipeline and on the command line."""

import gc
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers import erle_db, make_call, stream, voice_db

from echocancel import EchoCancelError, EchoCanceller, filters
from echocancel.cli import run
from echocancel.compiled import python_call
from echocancel.filters.names import sample_filter

EXAMPLE = Path(__file__).parents[2] / "examples/own_filter.py"
LINE = make_call(path="g168-d2", delay_ms=2, seconds=2, far="white")


class State(NamedTuple):
    w: np.ndarray
    x: np.ndarray


@dataclass
class Lms(filters.OwnFilter):
    step: float = 2

    def start(self):
        return State(np.zeros(96), np.zeros(96))

    def predict(self, state, far):
        state.x[1:], state.x[0] = state.x[:-1], far
        return state.w @ state.x

    def learn(self, state, error, confidence):
        state.w[:] += self.step * confidence * error * state.x


class Broken(Lms):
    def learn(self, state, error, confidence):
        raise KeyError("mine")


def test_standalone_it_is_just_its_own_recursion():
    filter, w, expected = Lms(), np.zeros(96), []
    for d, x in zip(LINE.mic, np.lib.stride_tricks.sliding_window_view(np.pad(LINE.far, (95, 0)), 96), strict=True):
        expected.append(e := d - w @ x[::-1])
        w += 2 * e * x[::-1]
    np.testing.assert_allclose(filter.process(LINE.mic, LINE.far), expected, atol=1e-7)
    np.testing.assert_allclose(filter.impulse_response, w, atol=1e-7)


def test_the_example_gets_the_pipelines_alignment_and_step_control():
    call = make_call(path="g168-d2", seconds=9, talk=((5, 7),), delay_ms=300)
    out = stream(call.mic, call.far, 8000, filter=f"{EXAMPLE}:Pnlms:taps=256", suppress=False)
    assert erle_db(call, out, 3, 5) > 20
    assert voice_db(call, out, 5, 7) > 10


@pytest.mark.parametrize("make", [Lms, lambda: EchoCanceller(8000, Lms(), suppress=False)])
def test_a_copy_goes_on_alone_and_both_are_freed(make):
    gc.collect()
    attached, original = len(python_call._functions), make()
    original.process(LINE.mic[:12000], LINE.far[:12000])
    twin = pickle.loads(pickle.dumps(original))
    first, second = (one.process(LINE.mic[12000:], LINE.far[12000:]) for one in (original, twin))
    np.testing.assert_array_equal(first, second)
    assert first.std() < 0.3 * LINE.mic.std()
    del original, twin
    gc.collect()
    assert len(python_call._functions) == attached


@pytest.mark.parametrize("make", [Broken, lambda: EchoCanceller(8000, Broken())])
def test_its_exception_reaches_the_caller_once(make):
    with pytest.raises(KeyError, match="mine"):
        make().process(LINE.mic, LINE.far)
    assert erle_db(LINE, Lms().process(LINE.mic, LINE.far), 0.5) > 20


def test_simulate_compares_it_with_ours(tmp_path, capsys):
    chosen = ["--filter", f"{EXAMPLE}:Pnlms", "--filter", "tlms"]
    assert run(["simulate", str(tmp_path), "--path", "g168-d2", "--seconds", "2", *chosen]) == 0
    assert len(list(tmp_path.glob("*Pnlms/out.*"))) == 1


def test_an_edited_kernel_is_what_runs(tmp_path):
    depths_db, file = [], tmp_path / "mine.py"
    for update in "w += gx", "w *= gx":
        file.write_text(EXAMPLE.read_text(encoding="utf-8").replace("w += gx", update).replace("@numba.njit", ""))
        depths_db.append(erle_db(LINE, sample_filter(f"{file}:Pnlms", 8000).process(LINE.mic, LINE.far), 0.5))
    assert depths_db[0] > 20
    assert abs(depths_db[1]) < 0.1


def test_a_process_that_would_be_ignored_is_refused():
    class Mine(filters.Nlms):
        def process(self, mic, far):
            return mic

    with pytest.raises(EchoCancelError, match=r"never call Mine\.process; subclass OwnFilter"):
        EchoCanceller(8000, Mine())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (None, "cannot read"),
        ("Mine = 3", "no subclass of OwnFilter named 'Mine'"),
        ("class Mine(OwnFilter): start = 0", "lacks learn, predict"),
        ("class Mine(OwnFilter): start = predict = learn = lambda self: [0.0]", "tuple of NumPy arrays"),
        ("class Mine(OwnFilter): __init__ = 0", "must be a dataclass"),
        ("@dataclass\nclass Mine(OwnFilter): taps: int; start = predict = learn = 0", "needs a value for taps"),
    ],
)
def test_a_faulty_file_is_refused_in_one_line(tmp_path, body, cause):
    if body:
        imports = "from dataclasses import dataclass\nfrom echocancel.filters import OwnFilter\n"
        (tmp_path / "mine.py").write_text(imports + body)
    with pytest.raises(EchoCancelError, match=cause):
        sample_filter(f"{tmp_path / 'mine.py'}:Mine", 8000)
