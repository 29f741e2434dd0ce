"""Any setting gives either a working filter or an EchoCancelError that names it."""

from dataclasses import fields
from inspect import isabstract

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from echocancel import EchoCancelError, filters
from echocancel.filters.names import NAMES, sample_filter

KINDS = [kind for name in filters.__all__[:-1] if not isabstract(kind := getattr(filters, name))]
KEYS = {name: [item.name for item in fields(sample_filter(name, 8000)) if item.init] for name in NAMES[1:]}
ODD_TEXTS = [
    "true",
    "False",
    "none",
    "nan",
    "inf",
    "-inf",
    "1e999",
    "many",
    "4x4",
    "2x2x2",
    "1xe",
    "1.5x2",
    "-1",
    "0",
    "0.5",
    "1e-320",
    "front",
    "forgetting",
]
TEXTS = st.sampled_from([*ODD_TEXTS, "", "9" * 400]) | st.integers(0, 40).map(str) | st.text("0123x.e-=", max_size=3)


@st.composite
def filter_strings(draw):
    name = draw(st.sampled_from(NAMES[1:]))
    given = draw(st.dictionaries(st.sampled_from(KEYS[name]), TEXTS, min_size=1, max_size=3))
    return f"{name}:" + ",".join(f"{key}={text}" for key, text in given.items())


@settings(max_examples=500)
@given(filter_strings())
@example("spline:taps=true")
@example(f"apa:taps={'9' * 400},order=0")
def test_a_filter_string_builds_or_is_refused(text):
    try:
        filter = sample_filter(text, 8000)
    except EchoCancelError:
        return
    assert np.isfinite(filter.impulse_response).all()


WORDS = [*NAMES, *sorted(set().union(*KEYS.values())), "printed", *":,=x~/\0\n\udc80", "gone.py:", "٣", "9" * 5000]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(WORDS) | TEXTS | st.text(max_size=2), max_size=8).map("".join), st.sampled_from(NAMES))
@example("~nobody-here/gone.py:Mine", "nlms")
@example("\0gone.py:Mine", "nlms")
def test_any_text_gives_a_filter_or_one_line(text, name):
    for choice in text, f"{name}:{text}":
        try:
            sample_filter(choice, 16000)
        except EchoCancelError as error:
            (line,) = str(error).splitlines()
            assert len(line.split()) > 3


@pytest.mark.parametrize("kind", KINDS)
def test_every_setting_refuses_values_of_the_wrong_kind(kind):
    wrong = [True, np.True_, None, np.nan, np.inf, -np.inf, "many", 1j, (2,) * 5, (True, 2), ((2, 2), 2), np.ones(2)]
    for item in (item for item in fields(kind) if item.init):
        for value in wrong:
            if (
                (value is None and item.default is None)
                or (value is np.inf and item.name in ("memory", "memory_2"))
                or (isinstance(value, bool | np.bool_) and item.name in ("normalised", "settles", "scaled"))
            ):
                kind(**{item.name: value})
            else:
                with pytest.raises(EchoCancelError, match=f": {item.name} "):
                    kind(**{item.name: value})


@pytest.mark.parametrize("name", ["rank", "order", "bins", "limit", "sweeps", "seed"])
@pytest.mark.parametrize("value", [True, None, np.nan, np.inf, -1, "many", (2, 2)])
def test_fit_tensor_refuses_values_of_the_wrong_kind(name, value):
    with pytest.raises(EchoCancelError, match=f"{name} is"):
        filters.fit_tensor(np.ones(9), np.ones(9), **{"rank": 1, "order": 1, name: value})


def test_numpy_numbers_are_taken_at_their_value():
    assert len(filters.Nlms(np.uint8(200)).build().state.line) == len(filters.Nlms(200).build().state.line)
