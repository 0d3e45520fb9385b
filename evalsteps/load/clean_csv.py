"""The fast route: polars parses blocks of a UTF-8 file side by side, once each block is proven regular.

The proof is ours because polars fills short rows with nulls and, when only some columns are read, accepts long ones.
"""

import csv
import io
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np
import polars as pl

from evalsteps.load.dataset import RowGroup, keep, text_columns
from evalsteps.load.layout import Layout, split_rows
from evalsteps.load.narrowing import narrowed
from evalsteps.load.request import Request
from evalsteps.load.stray_quotes import swallowed_rows
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads

BLOCK_BYTES = 24 << 20
_QUOTE, _LF, _CR = b'"\n\r'


class _Irregular(Exception):
    pass


class _NotPlainNumbers(Exception):
    pass


@dataclass(frozen=True)
class _Block:
    """Whole lines, from byte `start` to `stop`. Its columns are named by position: "0", "1", ..."""

    fetch: Callable[[int, int], bytes]
    start: int
    stop: int
    separator: str
    width: int
    numbers: frozenset[str]
    doubts_quotes: bool

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {str(at): pl.Float64() if str(at) in self.numbers else pl.String() for at in range(self.width)}

    def read(self, columns: Sequence[str], content: bytes | None = None) -> pl.DataFrame:
        content = self.fetch(self.start, self.stop) if content is None else content
        scan = pl.scan_csv(content, has_header=False, separator=self.separator, schema=self.schema)
        return scan.select(columns).collect()


def read_clean(file: BinaryIO, path: str | None, layout: Layout, request: Request) -> list[RowGroup] | None:
    """The file's row groups, or None if it needs the careful route."""
    positions = request.positions(layout.header)
    file.seek(0)
    first = file.readline(BLOCK_BYTES)
    width = len(layout.header)
    if layout.rows_above or width < 2 or not positions or layout.separator == " " or request.most_rows:
        return None
    numbers = _plain_number_columns(positions, layout, request)
    fetch = partial(_from_path, path) if path else partial(_from_file, file, threading.Lock())
    spans = _spans(file, len(first))
    blocks = [_Block(fetch, *span, layout.separator, width, numbers, request.doubts_quotes) for span in spans]
    columns = {name: str(at) for name, at in positions.items()}
    in_place = request.workers.remote and path is not None
    workers = request.workers if in_place else Threads()
    # A user's schema sees the cells as they are written, and a number's text may still have to tell its decimal mark.
    as_written = {columns[name] for name in columns if request.everything or "number" in request.wanted.get(name, ())}
    narrow = frozenset(columns.values()) - as_written
    work = partial(_parse, columns=columns, narrow=narrow, spill=None if in_place else request.spill)
    try:
        _regular_rows(first.removeprefix(b"\xef\xbb\xbf"), layout.separator, width)
        try:
            return list(workers.map(work, blocks, "Reading"))
        except _NotPlainNumbers:
            return list(workers.map(work, [replace(block, numbers=frozenset()) for block in blocks], "Reading"))
    except _Irregular:
        return None


def _plain_number_columns(positions: Mapping[str, int], layout: Layout, request: Request) -> frozenset[str]:
    """Those that polars may parse as floats at once, since nothing needs their text."""
    # After a semicolon 1.234 may be a thousand, so the text is kept for the whole column to decide.
    if layout.separator == ";" or request.source.decimal == ",":
        return frozenset()
    only_numbers = {name for name, kinds in request.wanted.items() if list(kinds) == ["number"]}
    only_numbers -= request.elements(layout.header).keys()
    as_text = {at for name, at in positions.items() if name not in only_numbers}
    return frozenset(str(at) for at in positions.values() if at not in as_text)


def _spans(file: BinaryIO, start: int) -> list[tuple[int, int]]:
    """Where each block starts and stops. Blank lines at the file's end are left out."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(start, size - 4096))
    tail = file.read()
    size -= len(tail) - len(tail.rstrip(b"\r\n"))
    spans = []
    while start < size:
        file.seek(min(start + BLOCK_BYTES, size))
        file.readline(BLOCK_BYTES)
        stop = min(file.tell(), size)
        spans.append((start, stop))
        start = stop
    return spans


def _from_path(path: str, start: int, stop: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(stop - start)


def _from_file(file: BinaryIO, lock: threading.Lock, start: int, stop: int) -> bytes:
    with lock:
        file.seek(start)
        return file.read(stop - start)


def _parse(block: _Block, columns: Mapping[str, str], narrow: frozenset[str], spill: Spill | None) -> RowGroup:
    content = block.fetch(block.start, block.stop)
    rows = _regular_rows(content, block.separator, block.width, block.doubts_quotes)
    try:
        frame = block.read(list(dict.fromkeys(columns.values())), content)
    except pl.exceptions.PolarsError:
        raise (_NotPlainNumbers if block.numbers else _Irregular) from None
    if frame.height != rows or _has_empty_rows(frame) or _may_end_in_total(content):
        raise _Irregular
    if spill is None:
        return RowGroup(block, rows, columns, text_columns(block.schema, columns))
    return keep(frame.with_columns(narrowed(frame[name]) for name in narrow), columns, spill)


def _may_end_in_total(content: bytes) -> bool:
    last_line = content[content.rfind(b"\n", 0, -1) + 1 :]
    start = last_line[:16].lower()
    return any(word in start for word in (b"total", b"sum", b"gesamt"))


def _has_empty_rows(frame: pl.DataFrame) -> bool:
    if any(column.dtype != pl.String and not column.null_count() for column in frame):
        return False
    blank = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
    return bool(frame.select(pl.all_horizontal(blank).any()).item())


def _regular_rows(content: bytes, separator: str, width: int, doubts_quotes: bool = False) -> int:
    """The number of rows, if each has `width` fields and every quote is where RFC 4180 puts it."""
    if not content.isascii():
        try:
            content.decode("utf-8")
        except UnicodeDecodeError:
            raise _Irregular from None
    mark = separator.encode()
    # Only the bytes that shape the table. If it is regular, they are one row's over and over.
    skeleton = content.translate(None, bytes(set(range(256)) - set(mark + b'"\n\r\0')))
    if _QUOTE in skeleton:
        _check_quotes(np.frombuffer(content, np.uint8), mark[0])
        marks = np.frombuffer(skeleton, np.uint8)
        quotes = marks == _QUOTE
        within_quotes = np.logical_xor.accumulate(quotes)
        if doubts_quotes and (within_quotes & (marks == _LF)).any():
            _check_line_breaks(content, marks, within_quotes, separator, width)
        skeleton = marks[~(within_quotes | quotes)].tobytes()
    ending = b"\r\n" if _CR in skeleton else b"\n"
    if ending == b"\r\n" and content.count(b"\r\n") != skeleton.count(b"\r"):
        raise _Irregular
    if not content.endswith(b"\n"):
        skeleton += ending
    row = mark * (width - 1) + ending
    rows = len(skeleton) // len(row)
    if skeleton != row * rows:
        raise _Irregular
    return rows


def _check_line_breaks(
    content: bytes, marks: np.ndarray, within_quotes: np.ndarray, separator: str, width: int
) -> None:
    """Looks closer at the rows whose quotes hold a line break, and enough separators for another row."""
    is_break = marks == _LF
    row_of_mark = np.cumsum(is_break & ~within_quotes, dtype=np.int32)
    broken = np.unique(row_of_mark[is_break & within_quotes])
    separators = np.bincount(row_of_mark[(marks == ord(separator)) & within_quotes], minlength=broken[-1] + 1)
    doubtful = broken[separators[broken] >= width - 1]
    if not len(doubtful):
        return
    row_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == _LF)[~within_quotes[is_break]]
    edges = np.concatenate([[0], row_ends + 1, [len(content)]])
    texts = (content[edges[row] : edges[row + 1]].decode() for row in doubtful)
    try:
        if any(swallowed_rows(row, separator) for row in split_rows(texts, separator, strict=True)):
            raise _Irregular
    except csv.Error:
        raise _Irregular from None


def _check_quotes(content: np.ndarray, separator: int) -> None:
    """Quotes come in pairs, and outside each pair is a field's edge or, for a doubled quote, another pair."""
    quotes = np.flatnonzero(content == _QUOTE)
    opening = quotes[0::2]
    closing = quotes[1::2]
    before_opening = content[opening[opening > 0] - 1]
    after_closing = content[closing[closing < len(content) - 1] + 1]
    neighbours = np.concatenate([before_opening, after_closing])
    if len(quotes) % 2 or not np.isin(neighbours, [separator, _QUOTE, _LF, _CR]).all():
        raise _Irregular
