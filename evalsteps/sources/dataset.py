"""A dataset is a list of row groups, each small enough to read at once, and readable as often as needed."""

import bisect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsteps.result import Note
from evalsteps.schemas import Example, Problem
from evalsteps.sources.cells.numbers import Clues
from evalsteps.support.spill import Extent, Spill

BATCH_ROWS = 500_000
BATCH_CELLS = 6_000_000  # 48 MB as numbers


def batch_rows(width: int) -> int:
    """The rows of a batch that has so many columns."""
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(1, width)))


class CellReader(Protocol):
    def read(self, columns: Sequence[str]) -> pl.DataFrame: ...


@runtime_checkable
class Divisible(Protocol):
    """A reader that can read some of its rows without decoding the others."""

    def piece(self, start: int, rows: int) -> CellReader: ...


@dataclass(frozen=True)
class Held:
    """Cells in memory."""

    frame: pl.DataFrame

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.frame


@dataclass(frozen=True)
class Spilled:
    """Cells in the spill file, column by column."""

    columns: Mapping[str, Extent]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([self.columns[name].read_frame().to_series() for name in columns])

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine cannot see this one's spill file, so the rows travel instead.
        return Held, (self.read(list(self.columns)),)


@dataclass(frozen=True)
class RowGroup:
    """Some rows of a source, and the way to their cells."""

    reader: CellReader
    rows: int
    columns: Mapping[str, str]  # the config's name for a column -> the reader's
    text: frozenset[str] = frozenset()  # the columns that are stored as text
    constants: Mapping[str, str | None] = field(default_factory=dict)  # from the path, such as region=EU/
    first_row: int = 0
    row_column: str | None = None  # holds each row's place in the source, once rows have been filtered or moved
    clues: Mapping[str, Clues] = field(default_factory=dict)  # of the numbers whose text was not kept

    def read(self, names: Collection[str]) -> dict[str, pl.Series]:
        """A column that the source lacks is all null; the dataset's problems say so."""
        stored = list(dict.fromkeys(self.columns[name] for name in names if name in self.columns))
        frame = self.reader.read(stored) if stored else pl.DataFrame()
        cells = {}
        for name in names:
            if name in self.columns:
                cells[name] = frame[self.columns[name]]
            else:
                cells[name] = pl.repeat(self.constants.get(name), self.rows, dtype=pl.String, eager=True)
        return cells

    def row_numbers(self) -> NDArray[np.int64]:
        """Each row's place in the whole source, from 0."""
        if self.row_column is None:
            return np.arange(self.first_row, self.first_row + self.rows)
        return self.reader.read([self.row_column])[self.row_column].to_numpy()


@dataclass(frozen=True)
class _Piece:
    whole: CellReader
    start: int
    rows: int

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.whole.read(columns).slice(self.start, self.rows)


def in_pieces(row_group: RowGroup, most: int) -> Iterator[RowGroup]:
    """Unless the reader is divisible, each piece reads all of the row group's cells."""
    if row_group.rows <= most:
        yield row_group
        return
    for start in range(0, row_group.rows, most):
        whole, rows = row_group.reader, min(most, row_group.rows - start)
        piece = whole.piece(start, rows) if isinstance(whole, Divisible) else _Piece(whole, start, rows)
        yield replace(row_group, reader=piece, rows=rows, first_row=row_group.first_row + start)


def keep(frame: pl.DataFrame, columns: Mapping[str, str], spill: Spill, rows: int | None = None) -> RowGroup:
    """A row group for rows that were costly to parse, or that cannot be read twice."""
    reader: CellReader = Held(frame)
    if not spill.fits(size_in_memory(frame)):
        reader = Spilled({column.name: spill.put_frame(column.to_frame()) for column in frame})
    return RowGroup(reader, frame.height if rows is None else rows, columns, text_columns(frame.schema, columns))


def size_in_memory(frame: pl.DataFrame) -> float:
    # estimated_size leaves out the 16 bytes that each text cell takes besides its text.
    return frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())


def text_columns(schema: Mapping[str, pl.DataType], columns: Mapping[str, str]) -> frozenset[str]:
    return frozenset(name for name, stored in columns.items() if schema[stored] in (pl.String, pl.Categorical, pl.Enum))


@dataclass(frozen=True)
class LoadedPart:
    """What one file, query or frame gave."""

    row_groups: Sequence[RowGroup]
    header: Sequence[str]
    notes: Sequence[Note] = ()
    dot_is_doubtful: bool = False  # as in a file with semicolons, where 1.234 may be a thousand
    typed: bool = False  # whether the source states its columns' types
    nested: Collection[str] = ()  # the columns that were read, and hold lists, objects or bytes
    unusable: Sequence[Problem] = ()  # of wanted columns' types, which matter only if a filter keeps some row
    first_row: int = 0  # its place in the whole source
    elements: Collection[str] = ()  # the wanted names that have been taken out of their lists


@dataclass(frozen=True)
class Input:
    """Where rows came from, as result.json records it."""

    source: str
    rows: int
    bytes: int | None = None
    modified: str | None = None
    short_name: str | None = None
    rows_left_out: int | None = None  # of `rows`, by a filter


@dataclass(frozen=True)
class Dataset:
    row_groups: tuple[RowGroup, ...]
    inputs: tuple[Input, ...]
    header: tuple[str, ...]
    decimal_marks: Mapping[str, str]
    absent: frozenset[str] = frozenset()
    problems: tuple[Problem, ...] = ()
    notes: tuple[Note, ...] = ()
    untyped: bool = False
    nested: frozenset[str] = frozenset()  # see LoadedPart
    # What further rows could change:
    has_guessed_marks: bool = False  # some cells such as 1.250 are read as decimals for want of any other sign
    is_filter_unsettled: bool = False  # likewise in its columns, or a text that it names is in no row as it is spelt

    @property
    def rows(self) -> int:
        return sum(row_group.rows for row_group in self.row_groups)


def example_at(inputs: Sequence[Input], row: int, value: str | None) -> Example:
    """From a row's place in the whole source to its file, and its number there."""
    if len(inputs) <= 1 and not any("/" in (each.short_name or "") for each in inputs):
        return Example(row + 1, value)
    ends = np.cumsum([each.rows for each in inputs]).tolist()
    index = bisect.bisect_right(ends, row)
    first_row = ends[index] - inputs[index].rows
    return Example(row - first_row + 1, value, inputs[index].short_name)
