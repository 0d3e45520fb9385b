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
from evalsteps.load.layout import HEAD_BYTES, Layout, find_layout, matches, split_rows
from evalsteps.load.request import Request
from evalsteps.load.rows import read_table
from evalsteps.load.stray_quotes import swallowed_rows
from evalsteps.result import Note
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.decoding import detect_encoding
from evalsteps.support.words import counted

_WITHOUT_BOM = ("utf-16-le", "utf-16-be")
_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", " ": "spaces"}
# An escaped backslash is matched too, so that a quote after it is not taken for an escaped one.
_BACKSLASH_ESCAPE = re.compile(r'\\[\\"]')


class _BadQuote(BadData):
    pass


def read_text(file: BinaryIO, path: str | None, request: Request) -> LoadedPart:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    stated = request.source.encoding
    # Only the head is looked at for now: the fast route proves as it goes that the rest is UTF-8.
    encoding = stated or detect_encoding(io.BytesIO(head))
    layout = find_layout(head.decode(encoding, "replace"), request.header_names, request.source.separator)
    if layout is None:
        return LoadedPart([], [])
    row_groups = read_clean(file, path, layout, request) if encoding == "utf-8" else None
    if row_groups is not None:
        part = LoadedPart(row_groups, layout.header)
    else:
        encoding = stated or detect_encoding(file)
        if encoding == "cp1252" and not stated:
            _refuse_garbled_text(file, request.section)
        part = _read_carefully(file, encoding, layout, request)
    if (
        not stated
        and encoding in _WITHOUT_BOM
        and not part.row_groups
        and not matches(part.header, request.header_names)
    ):
        # A few stray NUL bytes can pass for UTF-16. The file is then one garbled line, which would count as empty.
        cause = f"the file holds NUL bytes; it is damaged, or else set encoding under [{request.section}]"
        raise bad_data(cause, code="nul_bytes")
    notes = [*part.notes, *_notes_on_guesses(encoding, layout.separator, request)]
    return replace(part, notes=notes, dot_is_doubtful=layout.separator == ";")


def _notes_on_guesses(encoding: str, separator: str, request: Request) -> Iterator[Note]:
    if not request.source.encoding and encoding != "utf-8":
        name = "Windows-1252" if encoding == "cp1252" else encoding
        yield Note("encoding", f"The file was read as {name}.")
    if not request.source.separator and separator != ",":
        name = _SEPARATOR_NAMES.get(separator, repr(separator))
        yield Note("separator", f"Fields are separated by {name}.")


def _refuse_garbled_text(file: BinaryIO, section: str) -> None:
    """Windows-1252 decodes UTF-8 without an error, so in a file with both, Zürich and ZÃ¼rich would be two slices."""
    holds_utf8 = False
    first_other_line = None
    for number, line in enumerate(decoded_lines(file, "cp1252", section, errors="surrogateescape"), 1):
        if line.isascii():
            continue
        written = line.encode("cp1252", "surrogateescape")
        utf8_text = written.decode("utf-8", "ignore")
        holds_utf8 = holds_utf8 or not utf8_text.isascii()
        if first_other_line is None and utf8_text.encode() != written:
            first_other_line = number
        if holds_utf8 and first_other_line:
            raise bad_data(
                f"line {first_other_line} is not UTF-8 though other text is; save the file in one encoding, "
                f"or set encoding under [{section}]",
                code="mixed_encodings",
            )


def _read_carefully(file: BinaryIO, encoding: str, layout: Layout, request: Request) -> LoadedPart:
    def read(lines: Iterator[str]) -> LoadedPart:
        return read_table(_rows(lines, layout, request.doubts_quotes), layout.rows_above, request)

    try:
        return read(decoded_lines(file, encoding, request.section))
    except _BadQuote:
        # Spark writes a quote within quotes as \", unless it is told otherwise.
        with suppress(BadData):
            part = read(map(_with_doubled_quotes, decoded_lines(file, encoding, request.section)))
            return replace(part, notes=[*part.notes, Note("escapes", "Quotes are escaped with a backslash.")])
        raise


def _with_doubled_quotes(line: str) -> str:
    return _BACKSLASH_ESCAPE.sub(lambda escape: '""' if escape[0].endswith('"') else escape[0], line)


def decoded_lines(file: BinaryIO, encoding: str, section: str, errors: str = "strict") -> Iterator[str]:
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, errors, newline="")
    number = 0
    try:
        for number, line in enumerate(text, 1):
            if "\0" in line:
                cause = f"line {number} holds NUL bytes; the file is damaged, or is not {encoding} text"
                raise bad_data(cause, code="nul_bytes")
            yield line
    except UnicodeError:
        cause = f"the text after line {number} is not {encoding}; set encoding under [{section}]"
        raise bad_data(cause, code="wrong_encoding") from None
    finally:
        if not file.closed:
            text.detach()


def _rows(lines: Iterator[str], layout: Layout, doubts_quotes: bool) -> Iterator[list[str]]:
    rows = split_rows(_without_sep_line(lines), layout.separator, strict=True)
    done = 0
    try:
        for row in rows:
            done += 1
            text = "".join(row)
            if ("\n" in text or "\r" in text) and doubts_quotes and done > layout.rows_above:
                _refuse_stray_quotes(row, done - layout.rows_above - 1, layout.separator)
            yield row
    except csv.Error as error:
        place = f"row {done - layout.rows_above}" if done > layout.rows_above else f"line {done + 1}"
        cause = f"{place} has a quote that is not closed, or text after a closing quote ({error})"
        raise _BadQuote(*bad_data(cause, code="bad_quote").problems) from None


def _refuse_stray_quotes(row: list[str], number: int, separator: str) -> None:
    if count := swallowed_rows(row, separator):
        place = f"row {number}" if number else "the header"
        raise bad_data(
            f"{place} opens a quote that takes in what looks like {counted(count, 'more row')}; remove the stray "
            "quotes, or if that text is one cell, save the table as Parquet or JSON",
            code="stray_quotes",
        )


def _without_sep_line(lines: Iterator[str]) -> Iterator[str]:
    first = next(lines, "")
    yield "\n" if first.lstrip('"').lower().startswith("sep=") else first
    for line in lines:
        # DOS tools end a file with Ctrl-Z.
        yield line.removesuffix("\x1a")
