"""Formulas that were never calculated. Their writer stores 0 or nothing, and asks Excel to calculate on opening."""

import re
import zipfile

from evalsteps.support.spellings import UNCALCULATED

_BOOK = "xl/workbook.xml"
_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"[^<>]*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v>(?P<value>[^<]*)</v>|<v ?/>)?</c>'
)


def asks_for_calculation(archive: zipfile.ZipFile) -> bool:
    return _BOOK in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(_BOOK)


def marked_as_errors(sheet: bytes) -> bytes:
    """A column in which some formula has another value was given its values, and there 0 is one of them."""
    calculated = {cell["column"] for cell in _FORMULA.finditer(sheet) if cell["value"] not in (None, b"", b"0")}

    def marked(cell: re.Match[bytes]) -> bytes:
        error = b'<c r="%b%b" t="str"><v>%b</v></c>' % (cell["column"], cell["row"], UNCALCULATED.encode())
        return cell[0] if cell["column"] in calculated else error

    return _FORMULA.sub(marked, sheet)
