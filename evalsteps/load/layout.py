"""Finding the table in a text file or a sheet: its encoding, its separator and its header row."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from evalsteps.load.request import folded
from evalsteps.support.bad_data import bad_data

HEAD_BYTES = 1 << 20
HEADER_WITHIN = 50  # rows
SEPARATORS = ",;\t| "
MAX_CELL = 1 << 24

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?%?\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    rows_above: int
    header: list[str]


def wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:200:2], head[1:200:2]
    if odd.count(0) > len(odd) / 2 and not even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and not odd.count(0):
        return "utf-16-be"
    return None


def narrow_encoding(file: BinaryIO, section: str) -> str:
    """UTF-8 if all of the file is; Windows-1252 if none of it is."""
    file.seek(0)
    first_bad_line, has_utf8, lines = None, False, 0
    while block := file.read(HEAD_BYTES) + file.readline(HEAD_BYTES):
        if not block.isascii():
            has_utf8 = has_utf8 or not block.decode("utf-8", "ignore").isascii()
            try:
                block.decode("utf-8")
            except UnicodeDecodeError as error:
                first_bad_line = first_bad_line or lines + block.count(b"\n", 0, error.start) + 1
        lines += block.count(b"\n")
    if first_bad_line and has_utf8:
        raise bad_data(
            f"line {first_bad_line} is not UTF-8 though other text is; save the file in one encoding, "
            f"or set encoding under [{section}]"
        )
    return "cp1252" if first_bad_line else "utf-8"


def split_rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    if separator != " ":
        padding = re.compile(rf'" +(?={re.escape(separator)}|[\r\n]|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(head: str, names: Collection[str], stated: str | None) -> Layout | None:
    """The separator and row that show most of `names`. None if the text has no rows."""
    head = head.lstrip("\ufeff")
    declared = re.match(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]', head, re.IGNORECASE)
    lines = [line for line, _ in zip(io.StringIO(head, newline=""), range(4 * HEADER_WITHIN), strict=False)]
    if declared:
        lines[0] = "\n"
    options = []
    for separator in stated or (declared[1] if declared else SEPARATORS):
        rows = list(split_rows(lines, separator, strict=False))
        if (at := header_row(rows, names)) is None:
            continue
        below = [len(row) for row in rows[at + 1 :] if row]
        even = len(rows[at]) > 1 and all(width >= len(rows[at]) for width in below[:-1] or below)
        # Split at its decimal commas, a file is even too, but only from below its header.
        rank = matches(rows[at], names), even, len(rows[at]) > 1, not any(map(_has_number, rows[at]))
        options.append((rank, Layout(separator, at, rows[at])))
    return max(options, key=lambda option: option[0])[1] if options else None


def _has_number(cell: str) -> bool:
    return any(_NUMBER.fullmatch(part) for part in re.split("[;\t|]", cell))


def header_row(rows: Sequence[Sequence[str]], names: Collection[str]) -> int | None:
    filled = {at: count for at, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    candidates = list(filled)[:HEADER_WITHIN]
    if not candidates:
        return None
    usual = Counter(filled.values()).most_common(1)[0][0]
    # An index column has no name, so a header may have one cell fewer than its rows.
    full = {at: filled[at] >= min(usual, max(usual - 1, 2)) and len(rows[at]) >= usual for at in candidates}
    return max(candidates, key=lambda at: (matches(rows[at], names), full[at], -at))


def matches(row: Sequence[str], names: Collection[str]) -> int:
    return len({folded(cell) for cell in row} & {folded(name) for name in names})


def refuse_data_above(rows: Sequence[Sequence[str]], header: Sequence[str], number_positions: Collection[int]) -> None:
    """Skipping a title is fine; skipping rows of data, as after sorting a file with its header, is not."""
    for at, row in enumerate(rows):
        positions = number_positions or range(len(header))
        if len(row) == len(header) and all(_NUMBER.fullmatch(row[position]) for position in positions):
            raise bad_data(f"line {at + 1} looks like data, but the header is in line {len(rows) + 1}; move it up")
