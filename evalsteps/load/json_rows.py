"""JSON Lines and JSON arrays. Each block takes the fast route if it can, and both routes give the same cells."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, TypeVar

import polars as pl

from evalsteps.load.dataset import LoadedPart, RowGroup, keep
from evalsteps.load.json_blocks import Block, Fault, JsonText
from evalsteps.load.json_records import Cells, Keys, decoded_cells
from evalsteps.load.narrowing import narrowed
from evalsteps.load.regular_json import read_regular
from evalsteps.load.request import Request, folded
from evalsteps.load.rows import as_text, encodable
from evalsteps.load.vectors import element_advice, vector_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.decoding import UNICODE, detect_encoding
from evalsteps.support.spellings import LARGE
from evalsteps.support.workers import in_threads

Numbers = TypeVar("Numbers", pl.Series, pl.Expr)
_LIKE_THOUSANDS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$"  # 1.234


class _NotPlainNumbers(Exception):
    """Text such as "1,5" among numbers. Then the whole column decides what a comma means, so it must all be text."""


def read_json(file: BinaryIO, request: Request) -> LoadedPart:
    text = JsonText(file, request.source.encoding or detect_encoding(file, UNICODE), request.section)
    try:
        try:
            # A user's schema sees the cells as they are written.
            return _read(text, request, as_written=request.everything or request.source.decimal == ",")
        except _NotPlainNumbers:
            return _read(text, request, as_written=True)
    except Fault as fault:
        raise text.described(fault) from None


def _read(text: JsonText, request: Request, as_written: bool) -> LoadedPart:
    keys = Keys(request)
    nested: set[str] = set()
    row_groups = []
    # To the end whatever `most_rows` says, since the last record may bring a new key.
    for cells in _all_cells(text, keys, request, as_written):
        nested |= cells.nested
        rows = min(cells.rows, request.most_rows or cells.rows)
        empty = pl.repeat(None, rows, dtype=pl.String, eager=True)
        frame = pl.DataFrame({str(keys.places[key]): cells.columns.get(key, empty).head(rows) for key in keys.read})
        row_groups.append(keep(frame, {place: place for place in frame.columns}, request.spill, rows))
    written = list(keys.places)
    header = [encodable(key) for key in written]
    positions = request.positions(header)
    elements = request.elements(header)
    lists = [name for name, at in positions.items() if written[at] in nested and name not in elements]
    _refuse_lists(lists, request)
    return LoadedPart([_named(each, positions) for each in row_groups], header, nested=set(lists))


def _all_cells(text: JsonText, keys: Keys, request: Request, as_written: bool) -> Iterator[Cells]:
    def stored(cells: Cells) -> Cells:
        columns = {key: _stored(column, _kinds_of(key, request), as_written) for key, column in cells.columns.items()}
        return replace(cells, columns=columns)

    def read_fast(block: Block) -> tuple[Block, dict[str, object], Cells | None]:
        regular = read_regular(block, keys.is_read)
        return (block, regular.keys, stored(regular.cells)) if regular else (block, {}, None)

    rows = 0
    faults: list[Fault] = []
    for block, found, fast in in_threads(read_fast, _up_to_a_fault(text.blocks(), faults)):
        keys.add(found)
        for cells in [fast] if fast else map(stored, decoded_cells(block, rows, keys, request)):
            rows += cells.rows
            yield cells
    if faults:
        raise faults[0]


def _up_to_a_fault(blocks: Iterator[Block], faults: list[Fault]) -> Iterator[Block]:
    """Blocks are cut ahead of their decoding, but the fault to report is the first in the file."""
    try:
        yield from blocks
    except Fault as fault:
        faults.append(fault)


def _kinds_of(key: str, request: Request) -> set[str]:
    """None for a list of which elements are wanted."""
    if request.elements([key]):
        return set()
    names = [name for name in request.wanted if folded(name) == folded(key)]
    return {kind for name in names for kind in request.wanted[name]}


def _stored(column: pl.Series, kinds: set[str], as_written: bool) -> pl.Series:
    """As text, or in a type that is cheaper and means the same to all that read it."""
    if as_written or not kinds:
        return _as_text(column)
    if column.dtype == pl.Int64:
        return column
    if "number" not in kinds:
        return narrowed(_as_text(column))
    numbers = column if column.dtype == pl.Float64 else _plain_numbers(_as_text(column))
    needs_text = kinds - {"number", "digits"} or ("digits" in kinds and (numbers.abs() >= LARGE).any())
    return _as_text(column) if needs_text else numbers


def _plain_numbers(texts: pl.Series) -> pl.Series:
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count() or texts.str.contains(_LIKE_THOUSANDS).any():
        raise _NotPlainNumbers
    return numbers


def _as_text(column: pl.Series) -> pl.Series:
    """What the careful route makes of these values."""
    if column.dtype == pl.String:
        return column.replace("", None) if (column == "").any() else column
    if column.dtype == pl.Float64:
        texts = column.cast(pl.String).str.strip_suffix(".0").str.replace(_LIKE_THOUSANDS, "${1}0")
        unusual = _has_exponent(column).arg_true()
        return texts.scatter(unusual, [as_text(each) for each in column.gather(unusual)]) if len(unusual) else texts
    if column.dtype.is_nested():
        texts = "[" + column.cast(pl.List(pl.String)).list.join(",") + "]"
        unusual = column.list.eval(_has_exponent(pl.element())).list.any().arg_true()
        lists = column.gather(unusual).to_list()
        return texts.scatter(unusual, [vector_text(each) for each in lists]) if lists else texts
    return column.cast(pl.String)


def _has_exponent(numbers: Numbers) -> Numbers:
    """Python prints these with one, and polars in a way of its own."""
    return (numbers != 0) & ((numbers.abs() < 1e-4) | (numbers.abs() >= 1e15))


def _named(row_group: RowGroup, positions: dict[str, int]) -> RowGroup:
    """Its columns go by their places until the file's keys are all known."""
    columns = {name: str(at) for name, at in positions.items() if str(at) in row_group.columns}
    text = frozenset(name for name, place in columns.items() if place in row_group.text)
    return replace(row_group, columns=columns, text=text)


def _refuse_lists(names: list[str], request: Request) -> None:
    for name in names:
        # A list among numbers is refused later too, unless a filter has left its row out by then.
        if name in request.wanted and not (request.filter and "number" in request.wanted[name]):
            hint = f'{element_advice(name)}, or write one value in each record (pandas: to_json(orient="records"))'
            raise bad_data(f"{name}: holds lists or objects; {hint}", name, code="nested_values")
