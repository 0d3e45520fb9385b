"""Excel and ODS workbooks: which sheet has the table, and its rows."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from evalsteps.result import Note
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.text.layout import HEADER_WITHIN, header_row, matches
from evalsteps.sources.text.rows import as_text, read_table
from evalsteps.sources.workbooks import error_cells, far_cells
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import listing, suggestion

_XLS_START = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class _Table:
    sheet: str
    cells: list[list[Any]]
    header_at: int
    names_found: int


def read_excel(file: BinaryIO, request: Request) -> LoadedPart:
    from python_calamine import CalamineError, CalamineWorkbook

    file.seek(0)
    is_xls = file.read(len(_XLS_START)) == _XLS_START
    file.seek(0)
    if is_xls:
        far_cells.refuse_far_cells_of_xls(_xls_sheets(file.read()))
    else:
        file = _rewritten(file)
    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(file) as book:
            names = _sheets_to_try(book.sheet_names, request)
            table = _best_table(book, names, request)
    except CalamineError as error:
        raise _damaged(error) from None
    if table is None:
        return LoadedPart([], [])
    far_cells.refuse_if_cut(table.sheet, table.cells[-1])
    part = read_table(([as_text(cell) for cell in row] for row in table.cells), table.header_at, request)
    if len(names) == 1:
        return part
    return replace(part, notes=[*part.notes, Note("sheet", f"Read the sheet {table.sheet!r}.")])


def _best_table(book: Any, names: list[str], request: Request) -> _Table | None:
    """The sheet whose header has most of the wanted names. Only that one stays in memory."""
    best = None
    fitting: list[str] = []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        head = [[as_text(cell) for cell in row] for row in sheet.to_python(False, nrows=4 * HEADER_WITHIN)]
        at = header_row(head, request.header_names)
        found = -1 if at is None else matches(head[at], request.header_names)
        if at is not None and (best is None or found > best.names_found):
            best, fitting = _Table(name, sheet.to_python(False, preserve_errors=True), at, found), [name]
        elif best and found == best.names_found:
            fitting.append(name)
        del sheet  # before the next one is read
    if best and best.names_found and len(fitting) > 1:
        cause = f"the sheets {listing(fitting)} all have the columns; set sheet under [{request.section}]"
        raise bad_data(cause, code="ambiguous_sheet")
    return best


def _sheets_to_try(names: list[str], request: Request) -> list[str]:
    sheet = request.source.sheet
    if sheet is None:
        return names
    if isinstance(sheet, int) and sheet <= len(names):
        return [names[sheet - 1]]
    if sheet not in names:
        raise bad_data(f"there is no sheet {sheet!r}. {suggestion(str(sheet), names)}", code="missing_sheet")
    return [str(sheet)]


def _xls_sheets(content: bytes) -> Iterator[Any]:
    """xlrd keeps only the filled cells, so it can measure a sheet that would fill calamine's memory."""
    import xlrd

    try:
        with xlrd.open_workbook(file_contents=content, on_demand=True, ragged_rows=True, logfile=io.StringIO()) as book:
            for name in book.sheet_names():
                yield book.sheet_by_name(name)
                book.unload_sheet(name)
    except Exception as error:  # xlrd has no one error for a damaged file
        raise _damaged(error) from None


def _rewritten(file: BinaryIO) -> BinaryIO:
    """The workbook, or a copy in which no error reads as 0, and sheets with far cells are cut."""
    try:
        with zipfile.ZipFile(file) as archive:
            changed = dict(_changed_members(archive))
            if not changed:
                return file
            copy = io.BytesIO()
            with zipfile.ZipFile(copy, "w") as target:
                for name in archive.namelist():
                    target.writestr(name, changed.get(name) or archive.read(name))
            return copy
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError, IndexError) as error:
        raise _damaged(error) from None


def _changed_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    if "xl/workbook.bin" in archive.namelist():  # its stray cells could not be found before they fill the memory
        raise bad_data("this is a binary workbook (.xlsb); save it as .xlsx or CSV", code="unsupported_format")
    is_uncalculated = error_cells.asks_for_calculation(archive)
    for name in archive.namelist():
        lower = name.lower()
        if lower == "content.xml" or (lower.startswith("xl") and lower.endswith(".xml")):
            content = archive.read(name)
            if lower == "content.xml":
                changed = far_cells.cut_ods(error_cells.ods_errors_as_text(content))
            else:
                changed = far_cells.cut_xlsx(error_cells.marked_as_errors(content) if is_uncalculated else content)
            if changed != content:
                yield name, changed


def _damaged(error: Exception) -> BadData:
    cause = f"the workbook is cut off, damaged or locked, or is a zip archive to unpack first ({error})"
    return bad_data(cause, code="damaged_file")
