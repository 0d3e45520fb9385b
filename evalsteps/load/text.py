"""CSV and TSV, in any encoding and with any separator."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from evalsteps.load.clean_csv import read_clean
from evalsteps.load.dataset import LoadedPart
from evalsteps.load.layout import HEAD_BYTES, Layout, find_layout, narrow_encoding, split_rows, wide_encoding
from evalsteps.load.request import Request
from evalsteps.load.rows import read_table
from evalsteps.result import Note
from evalsteps.support.bad_data import BadData, bad_data

_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", " ": "spaces"}


class _BadQuote(BadData):
    pass


def read_text(file: BinaryIO, path: str | None, request: Request) -> LoadedPart:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    stated = request.source.encoding
    encoding = stated or wide_encoding(head)
    layout = _layout(head, encoding or "utf-8", request)
    if layout is None:
        return LoadedPart([], [])
    if encoding in (None, "utf-8") and (row_groups := read_clean(file, path, layout, request)) is not None:
        part = LoadedPart(row_groups, layout.header)
    else:
        encoding = encoding or narrow_encoding(file, request.section)
        layout = _layout(head, encoding, request) or layout
        part = _read_carefully(file, encoding, layout, request)
    notes = list(part.notes)
    if not stated and encoding not in (None, "utf-8"):
        notes.append(Note("encoding", f"The file was read as {'Windows-1252' if encoding == 'cp1252' else encoding}."))
    if not request.source.separator and layout.separator != ",":
        name = _SEPARATOR_NAMES.get(layout.separator, repr(layout.separator))
        notes.append(Note("separator", f"Fields are separated by {name}."))
    return replace(part, notes=notes, dot_is_doubtful=layout.separator == ";")


def _read_carefully(file: BinaryIO, encoding: str, layout: Layout, request: Request) -> LoadedPart:
    def read(lines: Iterator[str]) -> LoadedPart:
        return read_table(_rows(lines, layout), layout.rows_above, request)

    try:
        return read(decoded_lines(file, encoding, request.section))
    except _BadQuote:
        # Spark writes a quote within quotes as \", unless it is told otherwise.
        with suppress(BadData):
            lines = decoded_lines(file, encoding, request.section)
            part = read(re.sub(r'(\\\\)|\\"', lambda found: found[1] or '""', line) for line in lines)
            return replace(part, notes=[*part.notes, Note("escapes", "Quotes are escaped with a backslash.")])
        raise


def decoded_lines(file: BinaryIO, encoding: str, section: str) -> Iterator[str]:
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    number = 0
    try:
        for number, line in enumerate(text, 1):
            if "\0" in line:
                raise bad_data(f"line {number} holds NUL bytes; the file is damaged, or is not {encoding} text")
            yield line
    except UnicodeError:
        raise bad_data(f"the text after line {number} is not {encoding}; set encoding under [{section}]") from None
    finally:
        if not file.closed:
            text.detach()


def _layout(head: bytes, encoding: str, request: Request) -> Layout | None:
    return find_layout(head.decode(encoding, "replace"), request.wanted, request.source.separator)


def _rows(lines: Iterator[str], layout: Layout) -> Iterator[list[str]]:
    rows = split_rows(_without_sep_line(lines), layout.separator, strict=True)
    done = 0
    try:
        for row in rows:
            done += 1
            yield row
    except csv.Error as error:
        place = f"row {done - layout.rows_above}" if done > layout.rows_above else f"line {done + 1}"
        cause = f"{place} has a quote that is not closed, or text after a closing quote ({error})"
        raise _BadQuote(*bad_data(cause).problems) from None


def _without_sep_line(lines: Iterator[str]) -> Iterator[str]:
    first = next(lines, "")
    yield "\n" if first.lstrip('"').lower().startswith("sep=") else first
    for line in lines:
        # DOS tools end a file with Ctrl-Z.
        yield line.removesuffix("\x1a")
