"""Sheets with a stray cell far from the others. calamine would take memory for every empty cell in between.

Such a sheet is cut down to its first rows, which show whether it has the columns, and a last row that says so.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from evalsteps.support.bad_data import BadData, bad_data

MAX_EMPTY_CELLS = 10_000_000
_EMPTY_PER_FILLED = 4  # a table may have this many gaps at any size
_HEAD_CELLS = 250_000
_CUT = "evalsteps cut off rows to "

_XLSX_TAG = re.compile(rb"""<(?:\w+:)?(c|row)(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]*)(\d+))?[^<>]*>(?:</)?""")
_XLSX_END = re.compile(rb"</(?:\w+:)?sheetData\s*>")
_ODS_SHEET = re.compile(rb"(<table:table\s[^<>]*(?<!/)>)(.*?)(?=</table:table>)", re.DOTALL)
_ODS_TAG = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEATS = re.compile(rb"""table:number-(?:rows|columns)-repeated\s*=\s*["'](\d+)""")
_ODS_FILLED = re.compile(rb"office:[\w-]*value|table:formula")
_ODS_GROUP = re.compile(rb"</?table:table-(?:row-group|header-rows|rows)(?=[\s/>])[^<>]*>")

# A filled cell's row and column, counted from 1, and the place in the content at which its row starts.
Cell = tuple[int, int, int]


class _Span(NamedTuple):
    """From A1 to the last row and column that are filled."""

    rows: int
    columns: int
    filled: int
    head_rows: int
    head_end: int  # in the content

    @property
    def excess(self) -> int:
        return max(0, self.rows * self.columns - self.filled * (1 + _EMPTY_PER_FILLED))

    @property
    def corner(self) -> str:
        letters, column = "", self.columns
        while column:
            column, letter = divmod(column - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.rows}"


def _span_of(cells: Iterator[Cell]) -> _Span:
    rows = columns = filled = 0
    head = None
    for row, column, row_start in cells:
        filled += 1
        if row > rows or column > columns:
            if head is None and max(row, rows) * max(column, columns) > _HEAD_CELLS:
                head = rows, row_start
            rows, columns = max(row, rows), max(column, columns)
    return _Span(rows, columns, filled, *(head or (rows, 0)))


def refuse_if_cut(sheet: str, last_row: list[Any]) -> None:
    if last_row and isinstance(last_row[0], str) and last_row[0].startswith(_CUT):
        raise _too_far(sheet, last_row[0].removeprefix(_CUT))


def _too_far(sheet: str, corner: str) -> BadData:
    return bad_data(
        f"the sheet {sheet!r} reaches to {corner}, past the limit of {MAX_EMPTY_CELLS:,} empty cells; "
        "delete the stray cells far from the table, or save it as CSV",
        code="sheet_too_large",
    )


def cut_xlsx(content: bytes) -> bytes:
    end = _XLSX_END.search(content)
    if not end and b"sheetData" not in content:
        return content
    span = _span_of(_xlsx_cells(content))
    if span.excess <= MAX_EMPTY_CELLS:
        return content
    row = span.head_rows + 1
    last = f'<row r="{row}"><c r="A{row}" t="str"><v>{_CUT}{span.corner}</v></c></row>'
    return content[: span.head_end] + last.encode() + (content[end.start() :] if end else b"")


def _xlsx_cells(content: bytes) -> Iterator[Cell]:
    """A row or a cell that does not say where it is follows the one before it."""
    row = column = row_start = 0
    for tag in _XLSX_TAG.finditer(content):
        name, letters, digits = tag.groups()
        if name == b"row":
            row, column, row_start = int(digits or row + 1), 0, tag.start()
            continue
        column = _column_number(letters) if letters else column + 1
        if not tag[0].endswith((b"/>", b"</")):  # those have only a style
            yield int(digits or row), column, row_start


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def cut_ods(content: bytes) -> bytes:
    """All of its sheets are in memory at once, so they share the limit."""
    room = MAX_EMPTY_CELLS

    def cut(sheet: re.Match[bytes]) -> bytes:
        nonlocal room
        span = _span_of(_ods_cells(sheet[2]))
        if span.excess <= room or span.rows * span.columns <= _HEAD_CELLS:
            room -= span.excess
            return sheet[0]
        cell = f'<table:table-cell office:value-type="string"><text:p>{_CUT}{span.corner}</text:p></table:table-cell>'
        head = _ODS_GROUP.sub(b"", sheet[2][: _after_last_value(sheet[2], span.head_end)])
        return sheet[1] + head + f"<table:table-row>{cell}</table:table-row>".encode()

    return _ODS_SHEET.sub(cut, content)


def _after_last_value(content: bytes, end: int) -> int:
    """Where the last filled row before `end` stops. The empty ones after it may stand for a million."""
    last = max((value.end() for value in _ODS_FILLED.finditer(content, 0, end)), default=None)
    return 0 if last is None else content.index(b"</table:table-row>", last) + len(b"</table:table-row>")


def _ods_cells(content: bytes) -> Iterator[Cell]:
    row = column = row_start = 0
    for tag in _ODS_TAG.finditer(content):
        name, attributes = tag.groups()
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
        if name == b"table-row":
            row, column, row_start = row + repeats, 0, tag.start()
            continue
        column += repeats
        if _ODS_FILLED.search(attributes):
            yield row, column, row_start


def refuse_far_cells_of_xls(sheets: Iterable[Any]) -> None:
    """`sheets` are xlrd's. The file cannot be rewritten so simply, and all of its sheets are in memory at once."""
    room = MAX_EMPTY_CELLS
    for sheet in sheets:
        filled = sum(sheet.row_len(row) - sheet.row_types(row).count(0) for row in range(sheet.nrows))
        span = _Span(sheet.nrows, sheet.ncols, filled, 0, 0)
        room -= span.excess
        if room < 0:
            raise _too_far(sheet.name, span.corner)
