"""A workbook's error cells as their text, such as #REF!. calamine would give them as empty."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from evalsteps.support.bad_data import BadData, bad_data

_XLS_START = b"\xd0\xcf\x11\xe0"
_TEXTS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}  # by their code
_XLSX_ERROR = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*\s)?t=["'])e(?=["'])""")
_ODS_ERROR = re.compile(rb'<table:table-cell\s[^<>]*calcext:value-type="error"')
_ODS_VALUE = re.compile(rb'\s(?:office|calcext):(?:[\w-]*value|value-type)="[^"]*"')
# Records of [MS-XLSB]. A cell's starts with 8 bytes for its column and style.
_XLSB_ERRORS = (b"\x03", b"\x0b")  # a constant, and a formula's result
_XLSB_TEXT = b"\x06"


def with_errors_as_text(file: BinaryIO) -> BinaryIO:
    """The workbook, or a copy in which the error cells are text cells. For all formats but .xls."""
    if _is_xls(file):
        return file
    try:
        with zipfile.ZipFile(file) as archive:
            rewritten = dict(_rewritten_sheets(archive))
            if not rewritten:
                return file
            copy = io.BytesIO()
            with zipfile.ZipFile(copy, "w") as target:
                for name in archive.namelist():
                    target.writestr(name, rewritten.get(name) or archive.read(name))
            return copy
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError, IndexError) as error:
        raise damaged_workbook(error) from None


def fill_in_xls_errors(file: BinaryIO, sheet: str, cells: list[list[Any]]) -> None:
    """An .xls file cannot be rewritten so simply, so xlrd finds its error cells."""
    if not _is_xls(file):
        return
    import xlrd

    try:
        with xlrd.open_workbook(file_contents=file.read(), on_demand=True, logfile=io.StringIO()) as book:
            found = book.sheet_by_name(sheet)
    except Exception as error:  # xlrd has no one error for a damaged file
        raise damaged_workbook(error) from None
    for at, row in enumerate(cells[: found.nrows]):
        for column, kind in enumerate(found.row_types(at)[: len(row)]):
            if kind == xlrd.XL_CELL_ERROR:
                row[column] = _text_of(found.cell_value(at, column))


def damaged_workbook(error: Exception) -> BadData:
    cause = f"the workbook is cut off, damaged or locked, or is a zip archive to unpack first ({error})"
    return bad_data(cause, code="damaged_file")


def _is_xls(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(len(_XLS_START))
    file.seek(0)
    return start == _XLS_START


def _text_of(code: int) -> str:
    return _TEXTS.get(code, "#VALUE!")


def _rewritten_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    for name in archive.namelist():
        if rewrite := _rewriter_for(name.lower()):
            content = archive.read(name)
            if (changed := rewrite(content)) != content:
                yield name, changed


def _rewriter_for(name: str) -> Callable[[bytes], bytes] | None:
    if name == "content.xml":
        return _rewrite_ods
    if name.startswith("xl") and name.endswith(".xml"):
        return _rewrite_xlsx
    return _rewrite_xlsb if re.fullmatch(r"xl/worksheets/sheet[^/]*\.bin", name) else None


def _rewrite_xlsx(content: bytes) -> bytes:
    if b't="e"' not in content and b"t='e'" not in content:
        return content
    return _XLSX_ERROR.sub(rb"\1str", content)


def _rewrite_ods(content: bytes) -> bytes:
    """LibreOffice stores an empty text or a zero as the value. Without one, the text that the cell shows is read."""
    return _ODS_ERROR.sub(lambda tag: _ODS_VALUE.sub(b"", tag[0]) + b' office:value-type="string"', content)


def _rewrite_xlsb(content: bytes) -> bytes:
    rewritten = bytearray()
    start = 0
    while start < len(content):
        _, after_kind = _varint(content, start)
        size, body = _varint(content, after_kind)
        if content[start:after_kind] in _XLSB_ERRORS:
            text = _text_of(content[body + 8])
            cell = content[body : body + 8] + struct.pack("<I", len(text)) + text.encode("utf-16-le")
            rewritten += _XLSB_TEXT + bytes([len(cell)]) + cell
        else:
            rewritten += content[start : body + size]
        start = body + size
    return bytes(rewritten)


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """A number of up to four bytes, seven bits in each, and where it ends."""
    number = 0
    for place in range(4):
        number |= (content[at + place] & 0x7F) << 7 * place
        if content[at + place] < 0x80:
            break
    return number, at + place + 1
