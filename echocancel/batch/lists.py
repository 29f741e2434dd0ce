"""Read the recordings from a CSV list, as a spreadsheet saves it or a person types it."""

import csv
import os
from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path

from ..errors import EchoCancelError
from .names import ROLE_WORDS, words_of
from .pairing import Recording, stem_of

MAX_LIST_BYTES = 2**28
MAX_TITLE_ROWS = 100  # above the headings; Excel's `sep=;` line counts as one
DELIMITERS = "\t;,|"  # a list of one column gets the first, which no file name holds
HEADINGS = {"mic": ROLE_WORDS["mic"], "far": ROLE_WORDS["far"], "out": ("out", "output")}  # the best first
SAVE_AS = 'save it as "CSV UTF-8"'

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def read_list(file: Path, *, one_holds_both: bool) -> list[Recording]:
    lines = _lines_of(file)
    try:
        headings, rows = _table_in(lines, file, needs_far=not one_holds_both)
        columns, recordings = _columns(headings, file), []
        for line, cells in rows:
            if cells == headings:  # as where lists were joined
                continue
            row = {name: cells[place] for name, place in columns.items() if place < len(cells)}
            _check_spellable(row.values(), f"line {line} of {file}")
            mic_name = row.get("mic")
            far_name = row.get("far") or (mic_name if one_holds_both else None)
            if not (mic_name and far_name):
                raise EchoCancelError(f"line {line} of {file} has no {'far end' if mic_name else 'mic'}")
            mic, far = (Path(os.path.abspath(file.parent / name)) for name in (mic_name, far_name))
            recordings.append(Recording(stem_of(mic), [mic], [far], out=row.get("out", "")))
    except csv.Error as error:
        raise EchoCancelError(f"{file} is not a CSV list: {error}") from error
    return recordings


def _lines_of(file: Path) -> list[str]:
    if file.stat().st_size > MAX_LIST_BYTES or not file.is_file():
        raise EchoCancelError(f"{file} is neither a folder nor a CSV file of at most {MAX_LIST_BYTES >> 20} MiB")
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            lines = list(text)
    except UnicodeError as error:
        raise EchoCancelError(f"{file} is not text in UTF-8; if it is a list, {SAVE_AS}") from error
    if any("\0" in line for line in lines):  # which no path can hold
        raise EchoCancelError(f"{file} has zero bytes in its text; if it is a list, {SAVE_AS}")
    return lines


def _check_spellable(names: Iterable[str], where: str) -> None:
    try:
        os.fsencode("".join(names))
    except UnicodeError as error:
        raise EchoCancelError(f"{where} has a name that this locale cannot spell; set PYTHONUTF8=1") from error


def _table_in(lines: list[str], file: Path, *, needs_far: bool) -> tuple[list[str], Iterator[Row]]:
    """The headings and the rows below them. The delimiter is the one with which the headings can be read."""
    wanted = [("mic", "far")] if needs_far else [("mic", "far"), ("mic",)]
    for names, delimiter in product(wanted, DELIMITERS):
        rows = _rows(lines, delimiter, file)
        for _, cells in islice(rows, MAX_TITLE_ROWS + 1):
            if all(_places(name, cells) for name in names):
                return cells, rows
    columns = "the columns mic and far" if needs_far else "the column mic"
    raise EchoCancelError(f"{file} needs a row that names {columns}, with commas, semicolons or tabs between cells")


def _rows(lines: list[str], delimiter: str, file: Path) -> Iterator[Row]:
    # An open quote swallows all later rows in silence, and with them this last, empty one.
    reader, line = csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True), 1
    for row in reader:
        if row and reader.line_num > len(lines):
            raise EchoCancelError(f"line {line} of {file} opens a quote that is never closed")
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells
        line = reader.line_num + 1


def _places(name: str, cells: list[str]) -> list[int]:
    """Where the best of a column's headings stands. Beside `far`, a column `speaker` is the user's own."""
    spelled = [" ".join(words_of(cell)) for cell in cells]
    best = next((heading for heading in HEADINGS[name] if heading in spelled), None)
    return [place for place, heading in enumerate(spelled) if heading == best]


def _columns(headings: list[str], file: Path) -> dict[str, int]:
    columns = {}
    for name in HEADINGS:
        if len(places := _places(name, headings)) > 1:
            raise EchoCancelError(f"{file} has more than one column named {headings[places[0]]}; keep one")
        if places:
            columns[name] = places[0]
    return columns
