"""A column that is there several times, as after `SELECT *` over a join. It is no fault if all say the same."""

from dataclasses import replace

import polars as pl

from evalsteps.schemas.failures import cell_text
from evalsteps.sources.cells.numbers import parse_numbers, parse_text
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request, places_of, repeat_of
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import canonical_values
from evalsteps.support.words import listing


def without_repeats(part: LoadedPart, request: Request) -> LoadedPart:
    """Readers give the repeats of a wanted column under names of their own. They are compared here, and dropped."""
    elements = request.elements(part.header)
    compared = set()
    for name in request.wanted:
        column = elements[name].column if name in elements else name
        places = places_of(column, part.header)
        for repeat in (repeat_of(name, at) for at in places[1:]):
            compared.add(repeat)
            for row_group in (each for each in part.row_groups if repeat in each.columns):
                cells = list(row_group.read([name, repeat]).values())
                if len(differing := _differ(*cells).arg_true()):
                    row = row_group.row_numbers()[differing[0]] - part.first_row + 1
                    raise differing_columns(column, places, row, f" ({cell_text(cells, differing[0])})")
    if not compared:
        return part
    row_groups = [
        replace(each, columns={name: stored for name, stored in each.columns.items() if name not in compared})
        for each in part.row_groups
    ]
    return replace(part, row_groups=row_groups)


def differing_columns(name: str, places: list[int], row: int, cells: str = "") -> BadData:
    where = listing(place + 1 for place in places)
    cause = f"the column {name!r} appears {len(places)} times (fields {where}), and they differ in row {row}"
    return bad_data(f"{cause}{cells}; rename one", name, code="duplicate_column", summary=f"{cause}; rename one")


def _differ(first: pl.Series, second: pl.Series) -> pl.Series:
    """Where two columns differ by value, since the two sides of a join need not have one type."""
    if first.dtype == second.dtype and not (unequal := first.ne_missing(second)).any():
        return unequal
    if any(each.dtype.is_nested() or each.dtype in (pl.Object, pl.Duration) for each in (first, second)):
        return pl.Series([one != other for one, other in zip(first.to_list(), second.to_list(), strict=True)])
    if not (first.dtype.is_float() or second.dtype.is_float()):
        return canonical_values(parse_text(first)).ne_missing(canonical_values(parse_text(second)))
    (one, unreadable), (other, also_unreadable) = parse_numbers(first), parse_numbers(second)
    differ = one.ne_missing(other)
    for mask in (unreadable, also_unreadable):
        if mask is not None:
            differ |= mask
    return differ
