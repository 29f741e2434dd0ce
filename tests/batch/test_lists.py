"""Any file gives either recordings or an EchoCancelError that names it."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echocancel import EchoCancelError
from echocancel.batch.lists import DELIMITERS, read_list

WORDS = st.sampled_from(
    ["mic", "far", "out", "a.wav", "_mic", "..", "sep=", "\r\n", *"\n\r\"' ./\\\ufeff", *DELIMITERS]
)
TEXTS = st.lists(WORDS | st.text(max_size=2), max_size=20).map("".join)
HEADINGS = st.sampled_from(["", "mic\n", "mic,far\n", "far;out;Mic\r\n"])
LISTS = st.tuples(HEADINGS, TEXTS).map("".join).map(str.encode)
NAMES = st.text(st.sampled_from(f"\"'\n a{DELIMITERS}") | st.characters(categories=["L"])).map("a{}.wav".format)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "list.csv"


@settings(max_examples=100)
@given(content=st.one_of(LISTS, TEXTS.map(lambda text: text.encode("utf-16")), st.binary()), both=st.booleans())
def test_any_bytes_give_recordings_or_one_line(file, content, both):
    file.write_bytes(content)
    try:
        recordings = read_list(file, one_holds_both=both)
    except EchoCancelError as error:
        (line,) = str(error).splitlines()
        assert str(file) in line
    else:
        assert all(path.is_absolute() for one in recordings for path in (*one.mics, *one.fars))


@given(rows=st.lists(st.tuples(NAMES, NAMES), max_size=4), delimiter=st.sampled_from(DELIMITERS))
def test_what_a_spreadsheet_saves_is_read_back(file, rows, delimiter):
    with file.open("w", encoding="utf-8-sig", newline="") as text:
        csv.writer(text, delimiter=delimiter).writerows([("mic", "far"), *rows])
    assert [(one.mics[0].name, one.fars[0].name) for one in read_list(file, one_holds_both=False)] == rows
