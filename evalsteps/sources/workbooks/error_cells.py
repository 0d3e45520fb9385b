"""A workbook's error cells as their text, such as #REF!. calamine would give them as empty."""

import re
from typing import Any

from evalsteps.sources.workbooks import xlsb
from evalsteps.support.spellings import UNCALCULATED

_TEXTS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}  # by their code
_XLSX_ERROR = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*\s)?t=["'])e(?=["'])""")
_XLSX_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"[^<>]*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v>(?P<value>[^<]*)</v>|<v ?/>)?</c>'
)
_ODS_ERROR = re.compile(rb'<table:table-cell\s[^<>]*calcext:value-type="error"')
_ODS_VALUE = re.compile(rb'\s(?:office|calcext):(?:[\w-]*value|value-type)="[^"]*"')
_XLS_ERROR = 5  # xlrd's type of such a cell


def fill_in_xls_errors(sheet: Any, cells: list[list[Any]]) -> None:
    """An .xls file cannot be rewritten so simply, so its error cells are taken from xlrd's `sheet`."""
    for at, row in enumerate(cells[: sheet.nrows]):
        for column, kind in enumerate(sheet.row_types(at)[: len(row)]):
            if kind == _XLS_ERROR:
                row[column] = _text_of(sheet.cell_value(at, column))


def _text_of(code: int) -> str:
    return _TEXTS.get(code, "#VALUE!")


def xlsx_errors_as_text(content: bytes) -> bytes:
    if b't="e"' not in content and b"t='e'" not in content:
        return content
    return _XLSX_ERROR.sub(rb"\1str", content)


def uncalculated_as_errors(sheet: bytes) -> bytes:
    """For a workbook that asks to be calculated when it is opened. Its writer stores 0 or nothing for a formula.

    A column in which some formula has another value was given its values, and there 0 is one of them.
    """
    calculated = {cell["column"] for cell in _XLSX_FORMULA.finditer(sheet) if cell["value"] not in (None, b"", b"0")}

    def marked(cell: re.Match[bytes]) -> bytes:
        error = b'<c r="%b%b" t="str"><v>%b</v></c>' % (cell["column"], cell["row"], UNCALCULATED.encode())
        return cell[0] if cell["column"] in calculated else error

    return _XLSX_FORMULA.sub(marked, sheet)


def ods_errors_as_text(content: bytes) -> bytes:
    """LibreOffice stores an empty text or a zero as the value. Without one, the text that the cell shows is read."""
    return _ODS_ERROR.sub(lambda tag: _ODS_VALUE.sub(b"", tag[0]) + b' office:value-type="string"', content)


def xlsb_errors_as_text(content: bytes) -> bytes:
    rewritten = bytearray()
    for kind, start, body, stop in xlsb.records(content):
        if kind in xlsb.ERROR_CELLS:
            rewritten += xlsb.text_record(content[body : body + 8], _text_of(content[body + 8]))
        else:
            rewritten += content[start:stop]
    return bytes(rewritten)
