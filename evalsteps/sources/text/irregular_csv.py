"""Any other CSV file, row by row through Python's `csv`: quoted line breaks, padding, inch marks, and every fault."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from evalsteps.result import Note
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.text import limits
from evalsteps.sources.text.layout import HEAD_BYTES, Layout, split_rows, table_start
from evalsteps.sources.text.rows import read_table
from evalsteps.sources.text.stray_quotes import swallowed_rows
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import counted


class _BadQuote(BadData):
    pass


def read_irregular(file: BinaryIO, layout: Layout, request: Request) -> LoadedPart:
    """`file` is valid UTF-8."""

    def read(mend: Callable[[str], str]) -> LoadedPart:
        rows = _rows(map(mend, _lines(file, layout.separator)), layout.separator, request.doubts_quotes)
        return read_table(rows, layout.rows_above, request)

    try:
        return read(str)
    except _BadQuote:
        with suppress(BadData):  # people pad quoted cells
            mark = re.escape(layout.separator)
            quoted_cell = rf'(?<![^{mark} ])"(?:[^"]++|"")*+"'  # taken whole, so that nothing within it changes
            return read(partial(re.sub, rf"({quoted_cell})(?: +(?={mark}|[\r\n]|$))?", r"\1"))
        with suppress(BadData):  # Spark writes a quote within quotes as \", and a backslash as \\
            part = read(partial(re.sub, r'(\\\\)|\\(")', r"\1\2\2"))
            return replace(part, notes=[*part.notes, Note("escapes", "Quotes are escaped with a backslash.")])
        raise


def _lines(file: BinaryIO, separator: str) -> Iterator[str]:
    file.seek(0)
    file.seek(table_start(file.read(HEAD_BYTES)))
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        for number, line in enumerate(iter(partial(text.readline, limits.MAX_ROW + 1), ""), 1):
            if len(line) > limits.MAX_ROW:
                raise bad_data(f"line {number} {limits.TOO_LONG}", code="too_long")
            if len(line) > limits.MAX_COLUMNS <= line.partition('"')[0].count(separator):
                raise bad_data(f"line {number} {limits.TOO_WIDE}", code="too_wide")
            yield line.removesuffix("\x1a")  # DOS tools end a file with Ctrl-Z
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _rows(lines: Iterator[str], separator: str, doubts_quotes: bool) -> Iterator[list[str]]:
    rows, line = split_rows(lines, separator, strict=True), 1
    try:
        for row in rows:
            if rows.line_num > line and doubts_quotes and (count := swallowed_rows(row, separator)):
                raise bad_data(
                    f"line {line} opens a quote that takes in what looks like {counted(count, 'more row')}; remove "
                    "the stray quotes, or if that text is one cell, save the table as Parquet or JSON",
                    code="stray_quotes",
                )
            line = rows.line_num + 1
            yield row
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"line {line} {limits.TOO_LONG}; it may also have a quote that is not closed"
            raise bad_data(cause, code="too_long") from None
        cause = f"line {line} has a quote that is not closed, or text after a closing quote"
        raise _BadQuote(*bad_data(cause, code="bad_quote").problems) from None
