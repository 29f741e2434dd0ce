"""The names that `filter=` and `--filter` take, each with settings that suit echo: `NAME` or `NAME:key=value,...`.

In place of a name, `FILE.py:CLASS` is a user's own filter.
"""

import os
import re
from dataclasses import MISSING, fields
from typing import Any

from ..errors import EchoCancelError
from ..text import printable
from .apa import Apa, Nlms
from .base import PAPER_PEAK, SampleFilter
from .cascade import HammersteinSpline, TensorLms
from .echo_tlms import EchoTlms
from .frls import DrFrls
from .from_file import filter_class
from .rls import Rls
from .tot import RlsNkp, RlsTot

DEFAULT = "subband"
PRINTED = "printed"  # among a name's settings, it puts the paper's in place of ours
_ROBUST: dict[str, Any] = {"variable": "forgetting", "regularisation": 1}
_LINE_TOT = {"settles": True}  # in a room, the rank limits the depth long before that matters
_ROOM_TOT = {"shape": (32, 16, 2), "rank": 4, "start": "front"}
_PLAIN_CASCADE = {"taps": 1024, "bins": 17, "taps_step": 0.5, "table_step": 0.001}


def _presets(rate: int) -> dict[str, tuple[type[SampleFilter], dict[str, Any]]]:
    """At 8 kHz the tensor filters have the paper's sizes for line echo; above, they are sized for a room."""
    on_a_line = rate <= 8000
    return {
        "rls-tot": (RlsTot, _ROBUST | (_LINE_TOT if on_a_line else _ROOM_TOT)),
        "tlms": (EchoTlms, {"taps": 1024 if on_a_line else 2048}),
        "rls": (Rls, _ROBUST | {"taps": 256 if on_a_line else 384, "memory": 20}),
        "rls-nkp": (RlsNkp, _ROBUST | ({"rank": 4} if on_a_line else {"shape": (32, 32), "rank": 6})),
        "apa": (Apa, {"order": 4, "regularisation": 20}),
        "dr-frls": (DrFrls, {"reuses": 4}),
        "nlms": (Nlms, {"regularisation": 20}),
        "plain-tlms": (TensorLms, _PLAIN_CASCADE),
        "spline": (HammersteinSpline, _PLAIN_CASCADE),
    }


def _printed(rate: int) -> dict[str, tuple[type[SampleFilter], dict[str, Any]]]:
    """The RLS-TOT paper's Figure 2 at 8 kHz and its Figure 3 above, and Algorithm 1 with normalised steps.

    Neither paper gives a delta, and the second has no experiment on echo, so those values are ours.
    """
    on_a_line = rate <= 8000
    line = {"start": "printed", "scaled": True, "delta": 1, "rank": 3, "memory": 45, "memory_2": 45}
    room = {"start": "printed", "scaled": True, "delta": 10, "rank": 8, "memory": 100}
    table = {"start": "random", "scaled": True, "delta": 0.01, "interpolation": "nearest", "limit": PAPER_PEAK}
    tlms = table | {"taps": 256 if on_a_line else 1024, "bins": 64, "taps_step": 0.1, "table_step": 0.05}
    return {
        "rls-tot": (RlsTot, line if on_a_line else room | {"shape": (32, 32, 2)}),
        "rls-nkp": (RlsNkp, line if on_a_line else room | {"shape": (64, 32)}),
        "rls": (Rls, {"scaled": True, "delta": 1}),
        "tlms": (TensorLms, tlms),
    }


NAMES = DEFAULT, *_presets(0)


def sample_filter(choice: str | SampleFilter, rate: int) -> SampleFilter | None:
    """None for the default filter, which is not a per-sample one and has no settings."""
    if isinstance(choice, SampleFilter):
        return _runnable(choice)
    file, is_file, rest = str(choice).partition(".py:")
    name, _, listed = (rest if is_file else file).partition(":")
    if not is_file and name not in NAMES:
        raise EchoCancelError(f"there is no filter {name!r}; choose from {', '.join(NAMES)}, or give FILE.py:CLASS")
    if is_file and not os.path.isfile(os.path.expanduser(path := f"{file}.py")):  # these two take any text
        raise EchoCancelError(f"cannot read the filter's file {printable(path)}: there is no such file")
    kind, settings = (filter_class(f"{file}.py", name), {}) if is_file else _presets(rate).get(name, (None, {}))
    items = [item for item in listed.split(",") if item not in ("", PRINTED)]
    if PRINTED in listed.split(","):
        if name not in _printed(rate):
            raise EchoCancelError(f"{name} has no printed form; these have: {', '.join(_printed(rate))}")
        kind, settings = _printed(rate)[name]
    known = {item.name: item for item in fields(kind) if item.init} if kind else {}  # type: ignore[arg-type]
    given = {key: _value(text) for key, _, text in (item.partition("=") for item in items)}
    if unknown := given.keys() - known.keys():
        raise EchoCancelError(f"{name} has no setting {min(unknown)!r}; it has {', '.join(known) or 'none'}")
    for key, item in known.items():
        if key not in given and item.default is MISSING and item.default_factory is MISSING:
            raise EchoCancelError(f"{name} needs a value for {key}")
    return _runnable(kind(**settings | given)) if kind else None


def _runnable(filter: SampleFilter) -> SampleFilter:
    if type(filter).process is not SampleFilter.process:
        raise EchoCancelError(
            f"the pipeline would never call {type(filter).__name__}.process; "
            "subclass OwnFilter, and write start, predict and learn"
        )
    return filter


def _value(text: str) -> Any:
    """A number, several with an x between, true, false, none, or a word."""
    if re.fullmatch(r"[\d.e+-]+(x[\d.e+-]+)+", text):
        return tuple(map(_value, text.split("x")))
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(text.lower(), text)
