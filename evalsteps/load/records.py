"""JSON Lines, JSON arrays and Excel sheets."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, BinaryIO

from evalsteps.load.dataset import LoadedPart, RowGroup
from evalsteps.load.error_cells import damaged_workbook, fill_in_xls_errors, with_errors_as_text
from evalsteps.load.layout import HEADER_WITHIN, header_row, matches
from evalsteps.load.repeated_columns import differing_columns
from evalsteps.load.request import Request, places_of
from evalsteps.load.rows import ROWS_AT_ONCE, as_text, encodable, keep_rows, read_table
from evalsteps.load.text import decoded_lines
from evalsteps.load.vectors import element_advice, vector_text
from evalsteps.result import Note
from evalsteps.support.bad_data import bad_data
from evalsteps.support.decoding import UNICODE, detect_encoding
from evalsteps.support.spellings import canonical
from evalsteps.support.words import listing, suggestion


class _Record(list[tuple[str, Any]]):
    """A JSON object as its pairs, so that a key that appears twice is seen."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Record, parse_int=str)


def read_json(file: BinaryIO, request: Request) -> LoadedPart:
    encoding = request.source.encoding or detect_encoding(file, UNICODE)
    lines = decoded_lines(file, encoding, request.section)
    records = enumerate(_records(lines), 1)  # whatever `most_rows` says, since the last may bring a new column
    nested: set[str] = set()
    keys: dict[str, None] = {}
    row_groups: list[RowGroup] = []
    while block := list(islice(records, ROWS_AT_ONCE)):
        objects = [_as_object(number, record, request) for number, record in block]
        # Writers leave out the keys of null values, so any record may bring a new one.
        keys |= dict.fromkeys(key for each in objects for key in each)
        written = list(keys)
        positions = request.positions([encodable(key) for key in written])
        used = {name: written[at] for name, at in positions.items()}
        elements = request.elements([encodable(key) for key in written])
        for name, key in used.items():
            if name in elements or not any(isinstance(each.get(key), list) for each in objects):
                continue
            nested.add(name)
            # A list among numbers is refused later too, unless a filter has left its row out by then.
            if name in request.wanted and not (request.filter and "number" in request.wanted[name]):
                hint = f'{element_advice(name)}, or write one value in each record (pandas: to_json(orient="records"))'
                raise bad_data(f"{name}: holds lists or objects; {hint}", name, code="nested_values")
        rows = ([_cell_text(each.get(key)) for key in used.values()] for each in objects)
        row_groups += keep_rows(rows, {name: at for at, name in enumerate(used)}, request)
    return LoadedPart(row_groups, [encodable(key) for key in keys], nested=nested)


def _cell_text(value: Any) -> str:
    if isinstance(value, list):
        return encodable(vector_text(dict(value) if isinstance(value, _Record) else value))
    return as_text(value)


def _records(lines: Iterable[str]) -> Iterator[Any]:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    first = next(numbered, None)
    if first is None:
        return
    number, first_line = first
    try:
        if first_line.lstrip().startswith("["):
            yield from _DECODER.decode(first_line + "".join(line for _, line in numbered))
            return
        for number, line in chain([first], numbered):  # noqa: B007
            yield _DECODER.decode(line.rstrip())
    except json.JSONDecodeError as error:
        raise bad_data(
            f"line {number + error.lineno - 1} is cut off or is not JSON ({error.msg}); "
            "expected an array of objects, or one object on each line",
            code="invalid_json",
        ) from None
    except RecursionError:
        raise bad_data(f"line {number} nests too deeply to be a row", code="invalid_json") from None


def _as_object(number: int, record: Any, request: Request) -> dict[str, Any]:
    if not isinstance(record, _Record):
        raise bad_data(f'row {number} is not a JSON object, such as {{"label": 1, "score": 0.9}}', code="invalid_json")
    found = dict(record)
    if len(found) < len(record):
        keys = [key for key, _ in record]
        for name in request.header_names:
            places = places_of(name, keys)
            if len({canonical(_cell_text(record[at][1])) for at in places}) > 1:
                raise differing_columns(name, places, f"row {number}")
    return found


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
