"""The table of numbers in a text file, among whatever titles and notes a program has added."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from spc_hw.arrays import Doubles
from spc_hw.errors import SpcError

_SAMPLE_LINES = 500
_RUN = 8
"""So many rows of numbers in a row are the table, and not part of a header."""
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_WITH_COMMA = r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?"
Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def read_table(path: Path, decimal: str | None = None) -> tuple[Doubles, list[str]]:
    """The columns that hold numbers, (rows, columns), with their names or else their numbers."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (
            (number, line.rstrip().replace("−", "-"))
            for number, line in enumerate(file, start=1)
            if line.strip(' \t\n;,"')
        )
        sample = list(islice(lines, _SAMPLE_LINES))
        separator = _separator([line for _, line in sample], decimal, path)
        head, rest = (_cells(part, separator, path) for part in (iter(sample), lines))
        rows = list(head)
        columns, start = _find_table(rows, path)
        values = _numbers(chain(rows[start:], rest), columns, path)
    headers = [cells for _, cells in rows[:start] if len(cells) > columns[-1]]
    named = [
        cells for cells in headers if all(cells[n] and not _is_number(cells[n]) for n in columns)
    ]
    # An oscilloscope puts a row of units under the names.
    unique = [cells for cells in named[-2:] if len({cells[n] for n in columns}) == len(columns)]
    return values, [unique[-1][n] if unique else str(n + 1) for n in columns]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_comment(cells: list[str]) -> bool:
    return "".join(cells[:1]).startswith(("#", "%"))


def _separator(lines: list[str], decimal: str | None, path: Path) -> str | None:
    """None stands for spaces."""
    last = [line for line in lines if re.search(r"\d", line) and line[0] not in "#%"]
    last = last[len(last) // 2 :]

    def mostly(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in last) > len(last) / 2

    for separator in "\t;|":
        if mostly(re.escape(separator)):
            return separator
    if decimal == "comma" and not mostly('"'):
        return None
    if all(re.fullmatch(f" *{_WITH_COMMA}", line) for line in last) and any(
        "," in line for line in last
    ):
        if not all("," in line for line in last):
            return None
        header = [line for line in lines if not re.match(r"\s*[-+]?\d", line)][-1:]
        if decimal is None and not (header and header[0].count(",") == 1):
            raise SpcError(
                f"{path}: {last[0].strip()} may be one number or two. "
                "Pass --decimal comma for one, or --decimal point for two."
            )
    return "," if mostly(",") and not mostly(f"^ *{_WITH_COMMA}( +{_WITH_COMMA})+$") else None


def _cells(lines: Iterator[tuple[int, str]], separator: str | None, path: Path) -> Iterator[Row]:
    for number, line in lines:
        try:
            cells = next(csv.reader([line], delimiter=separator)) if separator else line.split()
        except csv.Error as error:
            raise SpcError(f"{path}, line {number}: {error}. Is it a text file?") from error
        yield number, [cell.strip().strip('"') for cell in cells]


def _find_table(rows: list[Row], path: Path) -> tuple[list[int], int]:
    """Which columns hold the numbers, and which of `rows` is the table's first."""
    numeric = [
        () if _is_comment(cells) else tuple(n for n, cell in enumerate(cells) if _is_number(cell))
        for _, cells in rows
    ]
    tally = Counter(filter(None, numeric))
    if not tally:
        raise SpcError(f"{path} holds no table of numbers. If it is text, save it as UTF-8.")
    columns = max(tally, key=lambda places: tally[places] * len(places))
    fitting = [set(columns) <= set(places) for places in numeric]
    run = min(_RUN, sum(fitting))
    starts = (n for n in range(len(rows)) if all(fitting[n : n + run]) and n + run <= len(rows))
    start = next(starts, fitting.index(True))
    # An earlier row of numbers alone, or the last one if it nearly fits, is
    # part of the table, though perhaps a damaged one.
    for place, (_, cells) in enumerate(rows[:start]):
        filled = [cell for cell in cells if cell]
        counting = filled == [str(n) for n in range(len(filled))]  # as pandas names columns
        bare = len(numeric[place]) == len(filled)
        nearly = place == start - 1 and 2 * len(set(numeric[place]) & set(columns)) > len(columns)
        if (bare or nearly) and not counting:
            return list(columns), place
    return list(columns), start


def _numbers(rows: Iterator[Row], columns: list[int], path: Path) -> Doubles:
    values, marks = array("d"), set[str]()
    note: Row | None = None
    for number, cells in rows:
        if _is_comment(cells):
            continue
        if not any(map(_is_number, cells)):
            note = note or (number, cells)  # harmless if no number follows
            continue
        wanted = [cells[n] for n in columns if n < len(cells)]
        longer = any(map(_is_number, cells[columns[-1] + 1 :]))
        if note or longer or len(wanted) < len(columns) or not all(map(_is_number, wanted)):
            line, found = note or (number, cells)
            raise SpcError(
                f"{path}, line {line}: expected {len(columns)} numbers, as in the other lines, "
                f"and found {' '.join(found)!r:.60}. The file is damaged or cut short."
            )
        marks.update(mark for mark in ".," if mark in "".join(wanted))
        if len(marks) > 1:
            raise SpcError(f"{path}, line {number}: the numbers have both commas and points.")
        values.extend(float(cell.replace(",", ".")) for cell in wanted)
    return np.array(values).reshape(-1, len(columns))
