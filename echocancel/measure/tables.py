"""Measurements as rows of text, and as CSV."""

import csv
import io
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, TypeAlias

from ..text import printable
from .octaves import CENTRES_HZ
from .result import Measurement

Named: TypeAlias = Sequence[tuple[str, Measurement]]

# field: (label, format)
FIGURES = {
    "erle_db": ("ERLE, far end only", "{:.1f} dB"),
    "settled_erle_db": ("ERLE, settled", "{:.1f} dB"),
    "echo_left_s": ("Echo left", "{:.1f} s"),
    "voice_lost_db": ("Local voice lost", "{:.1f} dB"),
    "convergence_s": ("Convergence", "{:.1f} s"),
    "far_only_s": ("Far end only", "{:.1f} s"),
    "double_talk_s": ("Double talk", "{:.1f} s"),
    "near_only_s": ("Near end only", "{:.1f} s"),
    "silence_s": ("Silence", "{:.1f} s"),
    "erl_db": ("Echo return loss", "{:z.1f} dB"),
    "delay_ms": ("Delay", "{:z.1f} ms"),
    "jumps": ("Delay jumps", "{}"),
    "drift_ppm": ("Drift", "{:+z.0f} ppm"),
    "tail_ms": ("Echo tail", "{:.0f} ms"),
    "noise_dbfs": ("Noise", "{:.0f} dBFS"),
    "clipping_percent": ("Clipping", "{:.1f}%"),
    "dropouts": ("Dropouts", "{}"),
    "latency_ms": ("Canceller's latency", "{:.1f} ms"),
    "true_erle_db": ("True ERLE, far end only", "{:.1f} dB"),
    "true_double_talk_erle_db": ("True ERLE, double talk", "{:.1f} dB"),
    "misalignment_db": ("Misalignment", "{:.1f} dB"),
}
NEED_TRUE_PARTS = "true_erle_db", "true_double_talk_erle_db", "misalignment_db"
BRIEF = {
    "erle_db": "ERLE",
    "settled_erle_db": "Settled",
    "echo_left_s": "Echo left",
    "far_only_s": "Rests on",
    "voice_lost_db": "Voice lost",
    "convergence_s": "Converges",
    "delay_ms": "Delay",
    "jumps": "Jumps",
    "drift_ppm": "Drift",
    "clipping_percent": "Clipping",
}


def cell(found: Measurement, name: str) -> str:
    value = len(found.jumps) if name == "jumps" else getattr(found, name)
    if value is None:
        return "-"
    return ("at least " if name == "erle_db" and found.noise_limited else "") + FIGURES[name][1].format(value)


def side_by_side(named: Named) -> list[list[str]]:
    """A row for each figure, and a column for each measurement."""
    simulated = any("echo" in found.details.powers for _, found in named)
    names = [name for name in FIGURES if simulated or name not in NEED_TRUE_PARTS]
    rows = [[FIGURES[name][0], *(cell(found, name) for _, found in named)] for name in names]
    for hertz in CENTRES_HZ:
        if any(hertz in found.octave_erle_db for _, found in named):
            figures_db = (found.octave_erle_db.get(hertz) for _, found in named)
            rows.append([f"ERLE at {hertz} Hz", *("-" if db is None else f"{db:z.1f} dB" for db in figures_db)])
    return [["", *(name for name, _ in named)], *rows]


def row_each(named: Named) -> list[list[str]]:
    return [["Session", *BRIEF.values()], *([name, *(cell(found, key) for key in BRIEF)] for name, found in named)]


def without_folders(named: Named) -> Named:
    """For a page that may be passed on. Each name keeps only as much of its path as tells it from the others."""
    paths = [PurePath(name).parts for name, _ in named]
    for depth in range(1, max(map(len, paths)) + 2):
        if len(set(short := [str(PurePath(*parts[-depth:])) for parts in paths])) == len(set(paths)):
            break
    return [(name, found) for name, (_, found) in zip(short, named, strict=True)]


def as_csv(named: Named) -> str:
    rows = [{"session": _as_text(name), **_flat(found)} for name, found in named]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _flat(found: Measurement) -> dict[str, object]:
    values: dict[str, Any] = found.as_dict() | {"jumps": len(found.jumps), "findings": " ".join(found.findings)}
    octaves_db, _ = values.pop("octave_erle_db"), values.pop("echo_left_times_s")
    return values | {f"erle_{hertz}_hz_db": octaves_db.get(str(hertz)) for hertz in CENTRES_HZ}


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula, even after a separator of its own locale."""
    name = printable(name).replace(";", ";'")
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
