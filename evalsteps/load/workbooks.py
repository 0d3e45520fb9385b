"""Excel and ODS workbooks."""

from dataclasses import replace
from typing import BinaryIO

from evalsteps.load.dataset import LoadedPart
from evalsteps.load.error_cells import damaged_workbook, fill_in_xls_errors, with_errors_as_text
from evalsteps.load.layout import HEADER_WITHIN, header_row, matches
from evalsteps.load.request import Request
from evalsteps.load.rows import as_text, read_table
from evalsteps.result import Note
from evalsteps.support.bad_data import bad_data
from evalsteps.support.words import listing, suggestion


def read_excel(file: BinaryIO, request: Request) -> LoadedPart:
    from python_calamine import CalamineError, CalamineWorkbook

    file = with_errors_as_text(file)
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        names = _sheets_to_try(book.sheet_names, request)
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise damaged_workbook(error) from None
    header_at = {}
    names_found = {}
    for name, cells in sheets.items():
        head = [[as_text(cell) for cell in row] for row in cells[: 4 * HEADER_WITHIN]]
        at = header_row(head, request.header_names)
        if at is not None:
            header_at[name] = at
            names_found[name] = matches(head[at], request.header_names)
    if not header_at:
        return LoadedPart([], [])
    most = max(names_found.values())
    fitting = [name for name, count in names_found.items() if count == most]
    if len(fitting) > 1 and most:
        cause = f"the sheets {listing(fitting)} all have the columns; set sheet under [{request.section}]"
        raise bad_data(cause, code="ambiguous_sheet")
    chosen = fitting[0]
    fill_in_xls_errors(file, chosen, sheets[chosen])
    rows = ([as_text(cell) for cell in row] for row in sheets[chosen])
    part = read_table(rows, header_at[chosen], request)
    if len(sheets) == 1:
        return part
    return replace(part, notes=[*part.notes, Note("sheet", f"Read the sheet {chosen!r}.")])


def _sheets_to_try(names: list[str], request: Request) -> list[str]:
    sheet = request.source.sheet
    if sheet is None:
        return names
    if isinstance(sheet, int) and sheet <= len(names):
        return [names[sheet - 1]]
    if sheet not in names:
        raise bad_data(f"there is no sheet {sheet!r}. {suggestion(str(sheet), names)}", code="missing_sheet")
    return [str(sheet)]
