"""Cells that hold 0 in place of a value: formulas that were never calculated, and LibreOffice's errors."""

import re
import zipfile

from evalsteps.support.spellings import UNCALCULATED

_BOOK = "xl/workbook.xml"
_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"[^<>]*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v>(?P<value>[^<]*)</v>|<v ?/>)?</c>'
)
_ODS_ERROR = re.compile(rb'<table:table-cell\s[^<>]*calcext:value-type="error"')
_ODS_VALUE = re.compile(rb'\s(?:office|calcext):(?:[\w-]*value|value-type)="[^"]*"')


def ods_errors_as_text(content: bytes) -> bytes:
    """Without its stored value, an error cell is read as the text that it shows."""
    return _ODS_ERROR.sub(lambda tag: _ODS_VALUE.sub(b"", tag[0]) + b' office:value-type="string"', content)


def asks_for_calculation(archive: zipfile.ZipFile) -> bool:
    """A writer that cannot calculate stores 0 or nothing for a formula, and asks Excel to calculate on opening."""
    return _BOOK in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(_BOOK)


def marked_as_errors(sheet: bytes) -> bytes:
    """A column in which some formula has another value was given its values, and there 0 is one of them."""
    calculated = {cell["column"] for cell in _FORMULA.finditer(sheet) if cell["value"] not in (None, b"", b"0")}

    def marked(cell: re.Match[bytes]) -> bytes:
        error = b'<c r="%b%b" t="str"><v>%b</v></c>' % (cell["column"], cell["row"], UNCALCULATED.encode())
        return cell[0] if cell["column"] in calculated else error

    return _FORMULA.sub(marked, sheet)
