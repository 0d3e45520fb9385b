"""Two stray quotes make one valid cell of all the rows between them. Only its content tells it from a line break."""

import re
from collections.abc import Iterator, Sequence

from evalsteps.sources.text.layout import NUMBER

_LINE = re.compile(r".+")
_PROSE = re.compile(r"[,;] |\d,\d{3}\b")  # a mark that is punctuation, or that groups thousands
_NO_VALUE = ("", "na", "n/a", "nan", "null")
_BEYOND_CHANCE = 10  # lines that all have the table's width


def swallowed_rows(row: Sequence[str], separator: str) -> int:
    """How many other rows seem to be inside the cells of `row`."""
    for at, cell in enumerate(row):
        if "\n" not in cell and "\r" not in cell:
            continue
        others = full = alike = 0
        for other in _as_rows(cell, at, len(row), separator):
            others += 1
            if len(other) == len(row):
                full += 1
                alike += _are_alike(row, other, at, separator)
        if 2 * alike >= others or full == others >= _BEYOND_CHANCE:
            return others
    return 0


def _as_rows(cell: str, at: int, width: int, separator: str) -> Iterator[list[str]]:
    """The rows that the cell holds if its quotes are strays."""
    lines = cell.replace("\r", "\n")
    first, _, rest = lines.partition("\n")
    between, _, last = rest.rpartition("\n")
    # The first line ends one row and the last begins another, so together they have the fields of one.
    after = width - at - 1
    ending = first.rsplit(separator, after)[1:]
    beginning = last.split(separator, width)
    yield beginning + ending if len(beginning) == at + 1 and len(ending) == after else []
    yield from (line[0].split(separator, width) for line in _LINE.finditer(between) if line[0].strip())


def _are_alike(row: Sequence[str], other: Sequence[str], at: int, separator: str) -> bool:
    """Whether the rows mostly have numbers where `row` does or, if it has none, anything but prose."""
    opposite = [other[place] for place, cell in enumerate(row) if place != at and NUMBER.fullmatch(cell)]
    if not opposite:
        return not _PROSE.search(separator.join(other))
    filled = [cell for cell in opposite if cell.strip().lower() not in _NO_VALUE]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in filled) > len(filled)
