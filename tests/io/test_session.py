"""Any session.json gives either a session or an EchoCancelError that names the file."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from echocancel import EchoCancelError
from echocancel.io.session import open_session

RELEASED = Path(__file__).parent / "released/simulated-v1"
GOOD = (RELEASED / "session.json").read_bytes()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
CHANGES = st.dictionaries(st.sampled_from(list(json.loads(GOOD))), VALUES)
PLACES = st.integers(0, len(GOOD))
CONTENTS = st.one_of(
    (VALUES | CHANGES.map(json.loads(GOOD).__or__)).map(json.dumps).map(str.encode),
    st.builds(lambda start, end, junk: GOOD[:start] + junk + GOOD[end:], PLACES, PLACES, st.binary(max_size=4)),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(RELEASED, tmp_path_factory.mktemp("sessions") / "call")


@settings(max_examples=50)
@given(content=CONTENTS)
@example(content=b'{"format_version": 1, "scene": []}')
@example(content=b'{"format_version": 1, "settings": null}')
@example(content=b"[" * 100_000)
@example(content=b'{"format_version": ' + b"9" * 5000 + b"}")
def test_any_description_gives_a_session_or_one_line(folder, content):
    (folder / "session.json").write_bytes(content)
    try:
        session = open_session(folder)
    except EchoCancelError as error:
        (line,) = str(error).splitlines()
        assert "session.json" in line
    else:
        assert isinstance(session.settings, dict)
        assert isinstance(session.scene, dict) if "echo" in session.tracks else session.scene is None


def test_a_pipe_in_its_place_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "session.json")
    with pytest.raises(EchoCancelError, match="not a regular file"):
        open_session(tmp_path)
