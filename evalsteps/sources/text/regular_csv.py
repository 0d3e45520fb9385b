"""A regular CSV file, read by polars block by block.

A file is regular if each line is one row with the header's fields, quoted as RFC 4180 has it. That is checked first,
because polars pads a short row and, when only some columns are read, accepts a long one.
"""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsteps.sources.cells.narrowing import compacted, named
from evalsteps.sources.dataset import LoadedPart, RowGroup
from evalsteps.sources.request import Request
from evalsteps.sources.text.layout import HEAD_BYTES, Layout, split_rows, table_start
from evalsteps.sources.text.rows import TOTAL, Census, notes_on_titles
from evalsteps.support.workers import Threads

BLOCK_BYTES = 24 << 20
_LINE_FEED, _RETURN = b"\n\r"
_NOT_PLAIN = b'"\x00\x1a'
Fetch = Callable[[int, int], bytes]  # from one byte of the file to just before another


class Irregular(Exception):
    """The file is for Python's reader, which also says what is wrong with it."""


@dataclass(frozen=True)
class _Block:
    """Whole lines. Its columns are named by position: "0", "1", ..."""

    fetch: Fetch
    start: int
    stop: int
    separator: str
    width: int
    header_width: int  # any further fields are trailing separators

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.parsed(columns)[0]

    def parsed(self, columns: Sequence[str]) -> tuple[pl.DataFrame, int]:
        """The cells as text, and how many empty rows were left out."""
        lines, names = self.fetch(self.start, self.stop).rstrip(b"\r\n"), list(map(str, range(self.width)))
        # Under a header, or polars would take a first row such as x^2 for compressed.
        header = self.separator.join(f'"{name}"' for name in names).encode()
        try:
            ending, empty = b"\n", 0
            if not self._are_plain(lines):
                (lines, empty), ending = self._without_empty_rows(lines), b""
            schema = dict.fromkeys(names, pl.String)
            scan = pl.scan_csv(b"".join([header, b"\n", lines, ending]), separator=self.separator, schema=schema)
            return scan.select(columns).collect(), empty
        except pl.exceptions.PolarsError:  # it is not UTF-8, or has too many columns for one pattern
            raise Irregular from None

    def _are_plain(self, lines: bytes) -> bool:
        """Whether they are ASCII without quotes, and each starts with a cell and has all its fields.

        Most large files are so, and counting takes a fraction of the time of the patterns below.
        """
        if (
            not lines
            or self.width > self.header_width
            or not lines.isascii()
            or any(each in lines for each in _NOT_PLAIN)
        ):
            return False
        codes, mark = np.frombuffer(lines, np.uint8), ord(self.separator)
        ends = np.flatnonzero((codes == mark) | (codes == _LINE_FEED))  # of each field but the very last
        breaks = ends[self.width - 1 :: self.width]
        if len(ends) % self.width != self.width - 1 or not np.array_equal(breaks, ends[codes[ends] == _LINE_FEED]):
            return False
        if b"\r" in lines and np.count_nonzero(codes == _RETURN) != np.count_nonzero(codes[breaks - 1] == _RETURN):
            return False
        firsts = codes[np.append(0, breaks + 1)]
        return bool(((firsts > ord(" ")) & (firsts != mark)).all())

    def _without_empty_rows(self, lines: bytes) -> tuple[bytes, int]:
        """The other lines, and the number of those rows. Raises Irregular."""
        mark = pl.escape_regex(self.separator)
        field, filled = rf'(?:"(?:[^"\r\n\x00]|"")*"|[^"{mark}\r\n\x00\x1a]*)', min(self.width, self.header_width)
        row = rf"{field}(?:{mark}{field}){{{filled - 1}}}{mark}{{{self.width - filled}}}\r?\n"
        blank = rf"(?:{mark}|[^\S\r\n])"
        text, empty = pl.Series([lines + b"\n"]).cast(pl.String), 0
        if text.str.contains(rf'(?:\A|\n)(?:{blank}|")*\r?\n').item():
            empty = text.str.count_matches(rf"(?m)^{blank}+\r?\n").item()
            text = text.str.replace_all(rf"(?m)^{blank}*\r?\n", "")
            if text.str.contains(rf'(?m)^(?:{blank}|")+\r?$').item():
                raise Irregular
        if not text.str.contains(rf"\A(?:{row})*\z").item():
            raise Irregular
        return text.cast(pl.Binary).item(), empty


class _Parsed(NamedTuple):
    row_group: RowGroup
    empty: int
    totals: int
    last_total: str | None  # the last row's first cell, if that row is a total


def read_regular(fetch: Fetch, size: int, layout: Layout, request: Request, in_place: bool) -> LoadedPart:
    """`in_place` leaves the rows in the file, for workers on other machines. Raises Irregular."""
    above, header, start, first_row = _top(fetch, size, layout)
    notes, census = notes_on_titles(above, header, request), Census.under(header)
    if not census.admits(first_row):
        raise Irregular
    blocks = [
        _Block(fetch, first, stop, layout.separator, len(first_row), len(header))
        for first, stop in _spans(fetch, start, size)
    ]
    columns = {name: str(at) for name, at in request.positions(header).items()}
    parse = partial(_parse, columns, None if in_place else (header, request))
    parsed = list((request.workers if in_place else Threads()).map(parse, blocks, "Reading"))
    filled = [each for each in parsed if each.row_group.rows]
    census.rows, census.last_total = sum(each.row_group.rows for each in filled), filled[-1].last_total
    census.empty, census.totals = sum(each.empty for each in parsed), sum(each.totals for each in parsed)
    return LoadedPart([each.row_group for each in filled], header, [*notes, *census.verdict()])


def _top(fetch: Fetch, size: int, layout: Layout) -> tuple[list[list[str]], list[str], int, list[str]]:
    """The rows above the header, the header, the byte after it, and the first row of data."""
    if layout.separator == " " or not layout.separator.isascii():
        raise Irregular
    head = io.BytesIO(fetch(0, min(size, HEAD_BYTES)))
    head.seek(table_start(head.getvalue()))
    try:
        rows = split_rows(map(bytes.decode, head), layout.separator, strict=True)
        *above, header = islice(rows, layout.rows_above + 1)
        start, first_row = head.tell(), next(row for row in rows if "".join(row).strip())
    except (csv.Error, ValueError, StopIteration):
        raise Irregular from None
    if head.tell() == HEAD_BYTES or not set("\r\n\0").isdisjoint("".join(header)):
        raise Irregular
    return above, header, start, first_row


def _spans(fetch: Fetch, start: int, size: int) -> Iterator[tuple[int, int]]:
    while start < size:
        stop = min(start + BLOCK_BYTES, size)
        if stop < size:
            ahead = fetch(stop, min(stop + HEAD_BYTES, size))
            if b"\n" not in ahead and stop + len(ahead) < size:
                raise Irregular
            stop += ahead.find(b"\n") + 1 or len(ahead)
        yield start, stop
        start = stop


def _parse(columns: dict[str, str], keeping: tuple[list[str], Request] | None, block: _Block) -> _Parsed:
    frame, empty = block.parsed(list(dict.fromkeys(["0", *columns.values()])))
    firsts = frame["0"]
    are_digits = str(firsts.min()) >= "0" and str(firsts.max()) < ":"  # far quicker than the pattern
    are_totals = pl.Series([False]) if are_digits else firsts.str.contains(TOTAL)
    if keeping:
        header, request = keeping
        row_group = named(compacted(frame, request.kinds_by_place(header), request), columns)
    else:
        row_group = RowGroup(block, frame.height, columns, text=frozenset(columns))
    return _Parsed(row_group, empty, int(are_totals.sum()), firsts[-1] if are_totals.tail(1).any() else None)
