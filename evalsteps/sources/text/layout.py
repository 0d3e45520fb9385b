"""Finding the table in a text file or a sheet: its separator and its header row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from evalsteps.sources.cells.vectors import LIKE_A_VECTOR
from evalsteps.sources.request import folded
from evalsteps.sources.text.limits import MAX_ROW
from evalsteps.support.bad_data import bad_data

HEAD_BYTES = 1 << 20
HEADER_WITHIN = 50  # rows
SEPARATORS = ",;\t| "

# Anything that looks like a number, whatever its marks: 12, -1.234,5, 1e-3, 50%.
NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?%?\s*")
# Excel's first line, such as sep=; which may have been quoted, or padded with empty cells.
_SEP_LINE = re.compile(r'"?sep=(?P<separator>[^"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    rows_above: int


class _Fit(NamedTuple):
    """How well a separator splits the text. Fits are compared field by field, so the first counts most."""

    wanted_names: int
    rows_are_full: bool
    has_several_columns: bool
    # Split at its decimal commas, a file has full rows too, but only from below its header.
    header_has_no_numbers: bool


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """A `csv.reader`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def table_start(head: bytes) -> int:
    """The byte after a BOM and the text of a sep= line, which is left as a blank one."""
    text = head.decode("utf-8", "replace")
    rest = text.lstrip("\ufeff")
    sep_line = _SEP_LINE.match(rest)
    return len(text[: len(text) - len(rest) + (sep_line.end() - 1 if sep_line else 0)].encode())


def find_layout(head: str, names: Collection[str], stated: str | None) -> Layout | None:
    """The separator and row that show most of `names`. None if the text has no rows."""
    head = head.lstrip("\ufeff")
    lines = list(islice(io.StringIO(head, newline=""), 4 * HEADER_WITHIN))
    separators = SEPARATORS
    if sep_line := _SEP_LINE.match(head):
        lines[0] = "\n"
        separators = sep_line["separator"]
    fits = []
    for separator in stated or separators:
        rows = list(split_rows(lines, separator))
        header_at = header_row(rows, names)
        if header_at is not None:
            header = rows[header_at]
            # In one column of "Tier", "Tier 1" and "Tier 2", the first row of data would pass for a header.
            if separator == " " and any(matches(row, names) >= matches(header, names) > 0 for row in rows[:header_at]):
                header_at = next(at for at, row in enumerate(rows) if matches(row, names) == matches(header, names))
                header = rows[header_at]
            fits.append((_fit(header, rows[header_at + 1 :], names), Layout(separator, header_at)))
    if not fits:
        return None
    _, best = max(fits, key=lambda each: each[0])
    return best


def _fit(header: Sequence[str], below: Sequence[Sequence[str]], names: Collection[str]) -> _Fit:
    widths = [len(row) for row in below if row]
    if len(widths) > 1:
        widths.pop()  # the head may end in the middle of a row
    has_several_columns = len(header) > 1
    return _Fit(
        wanted_names=matches(header, names),
        rows_are_full=has_several_columns and all(width >= len(header) for width in widths),
        has_several_columns=has_several_columns,
        header_has_no_numbers=not any(map(_has_number, set(header))),
    )


def _has_number(cell: str) -> bool:
    return any(NUMBER.fullmatch(part) for part in re.split("[;\t|]", cell))


def header_row(rows: Sequence[Sequence[str]], names: Collection[str]) -> int | None:
    """The row with most of `names`; among equals, the first that is as full as a row of data."""
    filled_cells = [sum(1 for cell in row if cell.strip()) for row in rows]
    candidates = [at for at, count in enumerate(filled_cells) if count][:HEADER_WITHIN]
    if not candidates:
        return None
    usual, _ = Counter(count for count in filled_cells if count).most_common(1)[0]
    # An index column has no name, so a header may have one cell fewer than its rows.

    def preference(at: int) -> tuple[int, bool]:
        fewest = usual - 1 if usual > 2 or not rows[at][0].strip() else usual
        is_full = filled_cells[at] >= fewest and len(rows[at]) >= usual
        return matches(rows[at], names), is_full

    return max(candidates, key=preference)


def matches(row: Sequence[str], names: Collection[str]) -> int:
    return len({folded(cell) for cell in set(row)} & {folded(name) for name in names})


def _is_numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or re.match(LIKE_A_VECTOR, cell.strip()))


def refuse_data_above(rows: Sequence[Sequence[str]], header: Sequence[str], number_positions: Collection[int]) -> None:
    """Skipping a title is fine; skipping rows of data, as after sorting a file with its header, is not."""
    for at, row in enumerate(rows):
        positions = number_positions or range(len(header))
        if len(row) == len(header) and all(_is_numeric(row[position]) for position in positions):
            cause = f"line {at + 1} looks like data, but the header is in line {len(rows) + 1}; move it up"
            raise bad_data(cause, code="data_above_header")
