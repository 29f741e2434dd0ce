"""How kernels are compiled and cached."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import pytest

from echocancel import EchoCancelError, EchoCanceller, prepare
from echocancel.compiled import jit
from echocancel.compiled.cache import family_cpu

PROGRAM = (
    "from package.engine import outer; from package.compiled import jit; print(jit.entry_point(outer.outer, 1)(1))"
)


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    shutil.copytree(Path(jit.__file__).parent, folder / "compiled", ignore=shutil.ignore_patterns("_*"))
    (folder / "engine").mkdir()
    (folder / "engine/outer.py").write_text(
        "from .inner import STEP\nfrom ..compiled.jit import kernel\n@kernel\ndef outer(x):\n    return x + STEP"
    )
    (folder / "engine/inner.py").write_text("STEP = 1")
    return folder


def start(package: Path, program=PROGRAM, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), "compiling" in done.stderr


def test_the_cache_is_used_until_any_source_changes(package):
    assert start(package) == (2, True)
    assert start(package) == (2, False)
    (package / "engine/inner.py").write_text("STEP = 5")
    assert start(package) == (6, True)
    assert len(list(package.rglob("*.nb?"))) == 2  # the old ones are gone


def test_the_cache_of_an_older_version_is_never_read(package):
    start(package)
    for index in package.rglob("*.nbi"):
        index.write_text("types that no longer exist")
    (package / "engine/inner.py").write_text("STEP = 5")
    assert start(package) == (6, True)


@pytest.mark.parametrize(("ending", "kept_bytes"), [("nbc", 300), ("nbc", 0), ("nbi", 0), ("nbi", 40)])
def test_a_damaged_cache_is_made_again(package, ending, kept_bytes):
    start(package)
    (file,) = package.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert start(package) == (2, True)
    assert start(package) == (2, False)


def test_a_cache_file_that_cannot_be_written_costs_only_the_compiling(package):
    start(package)
    (file,) = package.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert start(package) == (2, True)


def test_what_was_compiled_for_the_family_serves_this_processor(package):
    assert start(package, NUMBA_CPU_NAME=family_cpu(), NUMBA_CPU_FEATURES="") == (2, True)
    assert start(package) == (2, False)


def test_what_lies_beside_the_package_is_used_when_the_cache_is_elsewhere(package):
    start(package)
    assert start(package, NUMBA_CACHE_DIR=str(package / "elsewhere")) == (2, False)


def test_prepare_refuses_a_bad_filter_before_it_compiles():
    with pytest.raises(EchoCancelError, match="no filter 'magic'"):
        prepare("magic")


def test_it_runs_where_no_cache_can_be_written(package):
    (package / "compiled/__pycache__").touch()  # a file, which stops even an administrator
    nowhere = str(package / "compiled/__pycache__")
    assert start(package, HOME=nowhere, XDG_CACHE_HOME=nowhere) == (2, True)


def test_an_edit_where_there_are_no_kernels_keeps_the_cache(package):
    start(package)
    (package / "cli").mkdir()
    (package / "cli/help.py").write_text("TEXT = 'new'")
    assert start(package) == (2, False)


def test_a_state_from_outside_the_package_is_never_run_stale(package):
    program = "from package.compiled import jit; from package.engine import outer; from mine import Mine; "
    program += "print(jit.entry_point(outer.outer, Mine(1))(Mine(1)))"
    (package / "engine/outer.py").write_text(
        "from ..compiled.jit import dispatched, kernel\n"
        "def tick(self): ...\ntick = dispatched(tick)\n@kernel\ndef outer(x):\n    return tick(x)"
    )
    for step in 1, 50:
        (package.parent / "mine.py").write_text(
            f"import typing\nclass Mine(typing.NamedTuple):\n    x: int\n    def tick(self): return self.x + {step}"
        )
        assert start(package, program) == (1 + step, True)


class Stranger(NamedTuple):
    step: int
    flow: int
    tick: int
    restart: int
    recall: int


def test_other_numba_code_may_use_our_method_names_for_fields():
    EchoCanceller(16000)
    assert numba.njit(lambda n: n.step * n.flow + n.tick + n.restart + n.recall)(Stranger(2, 3, 4, 5, 6)) == 21
