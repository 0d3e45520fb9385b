"""Text columns in a smaller type that means the same, so that they are cheap to keep and to read again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from evalsteps.formulas.compiler import Kind
from evalsteps.sources.cells.numbers import settled_numbers
from evalsteps.sources.dataset import RowGroup, keep
from evalsteps.sources.request import Request

FEW_SPELLINGS = 250
_GLANCE = 20_000  # rows
# By its length, the least number that is written with no sign and no leading zero.
_LEAST = np.array([0, 0, *(10**digits for digits in range(1, 19))])


def compacted(frame: pl.DataFrame, kinds: Mapping[str, frozenset[Kind]], request: Request) -> RowGroup:
    """A row group of the columns in `kinds`, named as in `frame`. A column without kinds stays as it is written."""
    cells, clues = {}, {}
    for name, read_as in kinds.items():
        cells[name] = frame[name].head(request.most_rows or frame.height)
        # A user's schema sees the cells as they are written.
        if request.everything or not read_as or cells[name].dtype != pl.String:
            continue
        may_settle = read_as == {"number"} and not request.filter  # rows that it leaves out have no say in the mark
        if "number" not in read_as:
            cells[name] = narrowed(cells[name])
        elif may_settle and (settled := settled_numbers(cells[name], request.source.decimal)):
            cells[name], clues[name] = settled
    rows = min(frame.height, request.most_rows or frame.height)
    return replace(keep(pl.DataFrame(cells), {name: name for name in cells}, request.spill, rows), clues=clues)


def named(row_group: RowGroup, columns: Mapping[str, str]) -> RowGroup:
    """A compacted row group under the config's names. `columns` leads from those to its own."""
    columns = {name: stored for name, stored in columns.items() if stored in row_group.columns}
    return replace(
        row_group,
        columns=columns,
        text=frozenset(name for name, stored in columns.items() if stored in row_group.text),
        clues={name: row_group.clues[stored] for name, stored in columns.items() if stored in row_group.clues},
    )


def narrowed(text: pl.Series) -> pl.Series:
    """The column in the smallest type that spells every cell the same."""
    # The start is tried first, since it rules out most columns at little cost.
    start = text.head(2_000)
    if _whole_numbers(start) is not None:
        numbers = _whole_numbers(text)
        if numbers is not None:
            return numbers.shrink_dtype()
    if start.n_unique() <= FEW_SPELLINGS:
        return as_enum(text, FEW_SPELLINGS)
    return text


def as_enum(text: pl.Series, most_spellings: int) -> pl.Series:
    """The column as an Enum, or as text if it has no value or too many."""
    # The first rows usually show every value, which saves looking at all rows twice.
    for looked_at in (text.head(_GLANCE), text):
        spellings = looked_at.unique().drop_nulls()
        if 0 < len(spellings) <= most_spellings:
            coded = text.cast(pl.Enum(spellings.sort()), strict=False)
            if coded.null_count() == text.null_count():
                return coded
    return text


def _whole_numbers(text: pl.Series) -> pl.Series | None:
    """The cells as integers, or None unless each is spelled as its number would be printed: 007 and +7 are not."""
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() or numbers.is_empty():
        return None
    lengths = text.str.len_bytes().to_numpy()
    if lengths.max() >= len(_LEAST):
        return None
    return numbers if (numbers.to_numpy() >= _LEAST.take(lengths)).all() else None
