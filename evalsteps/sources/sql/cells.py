"""A driver's rows as columns. Each block of a column is converted at once, after a look at the types in it."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from operator import itemgetter
from types import NoneType
from typing import Any

import polars as pl

from evalsteps.sources.cells.binary import bytes_as_text
from evalsteps.sources.cells.vectors import vector_text
from evalsteps.sources.dataset import LoadedPart, RowGroup, keep
from evalsteps.sources.request import Request
from evalsteps.sources.text import rows
from evalsteps.sources.typed.columnar import places_to_read
from evalsteps.support.spellings import LARGE

Converter = Callable[[Sequence[Any]], pl.Series]

_FETCHED_AT_ONCE = 1_000  # the most that a single node of Redshift allows


def read_rows(
    fetch: Callable[[int], Sequence[Sequence[Any]]],
    header: Sequence[str],
    request: Request,
    converters: Mapping[int, Converter],
) -> LoadedPart:
    """`fetch` gives up to that many further rows. `converters` are for the columns, by place, that need their own."""
    if not header:
        return LoadedPart([], header)
    columns = {name: str(at) for name, at in request.positions(header).items()}
    numbers = _only_numbers(columns, header, request)
    row_groups, at_once = [], request.most_rows or rows.rows_at_once(request)
    while block := _next_block(fetch, places_to_read(header, request), at_once):
        frame = pl.DataFrame({str(at): converters.get(at, as_column)(cells) for at, cells in block.items()})
        row_groups.append(keep(_with_text(frame, but=numbers), columns, request.spill))
        if request.most_rows:
            break
    # Where a column has some text, all its cells decide what a comma or a % means.
    if mixed := numbers & {columns[name] for row_group in row_groups for name in row_group.text}:
        row_groups = [_respelt(row_group, numbers - mixed, request) for row_group in row_groups]
    return LoadedPart(row_groups, header)


def as_column(cells: Sequence[Any]) -> pl.Series:
    """Any mix of types becomes text, which loses nothing. SQLite allows one in every column."""
    kinds = set(map(type, cells)) - {NoneType}
    with suppress(OverflowError, TypeError, UnicodeError):  # more than 64 bits, or half an emoji
        if kinds <= {int}:
            return pl.Series(cells, dtype=pl.Int64)
        if kinds <= {int, float}:
            numbers = pl.Series(cells, dtype=pl.Float64)
            if int not in kinds or (numbers.abs() < LARGE).all():
                return numbers
        if kinds == {str}:
            return pl.Series(cells, dtype=pl.String).replace("", None)
        if kinds == {datetime.date}:
            return pl.Series(cells, dtype=pl.Date)
        if kinds == {datetime.datetime}:
            has_zone = next(filter(None, cells)).tzinfo is not None
            return pl.Series(cells, dtype=pl.Datetime("us", "UTC" if has_zone else None))
        if kinds == {bytes}:
            return bytes_as_text(pl.Series(cells, dtype=pl.Binary)).replace("", None)
        if kinds == {Decimal}:
            return pl.Series(list(map(str, cells)), dtype=pl.String).replace("None", None)
    return pl.Series([_text_of(cell) or None for cell in cells], dtype=pl.String)


def _text_of(cell: Any) -> str:
    if isinstance(cell, list | tuple | dict):
        return rows.encodable(vector_text(cell))
    return rows.as_text(cell)


def _next_block(
    fetch: Callable[[int], Sequence[Sequence[Any]]], places: Sequence[int], size: int
) -> dict[int, list[Any]]:
    block: dict[int, list[Any]] = {at: [] for at in places}
    count = 0
    while count < size and (fetched := fetch(min(_FETCHED_AT_ONCE, size - count))):
        count += len(fetched)
        for at, cells in block.items():
            cells += map(itemgetter(at), fetched)
    return block if count else {}


def _only_numbers(columns: Mapping[str, str], header: Sequence[str], request: Request) -> set[str]:
    """The stored columns whose text nothing needs."""
    names = {name for name, kinds in request.wanted.items() if kinds == {"number"}} - request.elements(header).keys()
    others = {stored for name, stored in columns.items() if name not in names}
    return set() if request.everything else set(columns.values()) - others


def _with_text(frame: pl.DataFrame, but: set[str]) -> pl.DataFrame:
    """Numbers become text, so that 1 is spelt alike in a block of whole numbers and in one with a fraction."""
    return frame.with_columns(_as_text(each) for each in frame if each.dtype.is_numeric() and each.name not in but)


def _as_text(numbers: pl.Series) -> pl.Series:
    """`rows.as_text` for a whole column."""
    text = numbers.cast(pl.String)
    if numbers.dtype.is_integer():
        return text
    text = text.str.strip_suffix(".0").str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
    # polars and Python write exponents differently.
    unusual = ((numbers != 0) & ~numbers.abs().is_between(1e-4, 1e16, closed="left")).arg_true()
    return text.scatter(unusual, list(map(rows.as_text, numbers.gather(unusual)))) if len(unusual) else text


def _respelt(row_group: RowGroup, numbers: set[str], request: Request) -> RowGroup:
    frame = row_group.reader.read(list(dict.fromkeys(row_group.columns.values())))
    return keep(_with_text(frame, but=numbers), row_group.columns, request.spill)
