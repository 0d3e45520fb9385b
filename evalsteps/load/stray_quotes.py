"""Two stray quotes make one valid cell of all the rows between them. Only its content tells it from a line break."""

import re
from collections.abc import Sequence

from evalsteps.load.layout import NUMBER

_LINE_END = re.compile(r"\r\n?|\n")
_PROSE = re.compile(r"[,;] |\d,\d{3}\b")  # a mark that is punctuation, or that groups thousands
_NO_VALUE = ("", "na", "n/a", "nan", "null")
_BEYOND_CHANCE = 10  # lines that all have the table's width


def swallowed_rows(row: Sequence[str], separator: str) -> int:
    """How many other rows seem to be inside the cells of `row`."""
    for at, cell in enumerate(row):
        if "\n" not in cell and "\r" not in cell:
            continue
        others = _as_rows(cell, at, len(row), separator)
        full = [other for other in others if len(other) == len(row)]
        alike = sum(_are_alike(row, other, at, separator) for other in full)
        if 2 * alike >= len(others) or len(full) == len(others) >= _BEYOND_CHANCE:
            return len(others)
    return 0


def _as_rows(cell: str, at: int, width: int, separator: str) -> list[list[str]]:
    """The rows that the cell holds if its quotes are strays."""
    first, *between, last = _LINE_END.split(cell)
    # The first line ends one row and the last begins another, so together they have the fields of one.
    ending = first.split(separator)[1:]
    after = width - at - 1
    beginning = last.split(separator)
    is_whole = len(beginning) == at + 1 and len(ending) >= after
    joined = beginning + ending[len(ending) - after :] if is_whole else []
    return [joined, *(line.split(separator) for line in between if line.strip())]


def _are_alike(row: Sequence[str], other: Sequence[str], at: int, separator: str) -> bool:
    """Mostly numbers where `row` has numbers. If it has none, anything but prose."""
    opposite = [other[place] for place, cell in enumerate(row) if place != at and NUMBER.fullmatch(cell)]
    if not opposite:
        return not _PROSE.search(separator.join(other))
    filled = [cell for cell in opposite if cell.strip().lower() not in _NO_VALUE]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in filled) > len(filled)
