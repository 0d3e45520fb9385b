"""From the source's cells to one column per role: parsed, with formulas worked out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsteps.config.roles import LABEL, Role
from evalsteps.formulas.compiler import Read, Recipe, work_out
from evalsteps.sources import Dataset
from evalsteps.sources.assembly.comparisons import texts_by_column
from evalsteps.sources.cells.numbers import parse_as, parse_text
from evalsteps.sources.dataset import RowGroup, batch_rows, in_pieces
from evalsteps.support.arrays import Ints
from evalsteps.support.spellings import LabelRule
from evalsteps.support.spill import StoredArray

Frame = dict[str, pl.Series]  # by role


@dataclass(frozen=True)
class LazyBatch:
    """Row groups that are read together as one batch. Validation adds each row's tag: see identity.py."""

    row_groups: tuple[RowGroup, ...]
    tags: StoredArray | None = None
    encoded: RowGroup | None = None  # by role: classes, slices and flags as validation left them, a byte or two each

    @property
    def rows(self) -> int:
        return sum(row_group.rows for row_group in self.row_groups)

    def row_numbers(self) -> Ints:
        return np.concatenate([row_group.row_numbers() for row_group in self.row_groups])

    def read_tags(self) -> NDArray[np.uint32]:
        """In a population without intervals, all rows have the tag 0."""
        return np.zeros(self.rows, np.uint32) if self.tags is None else self.tags.read()

    def read(self, names: Collection[str]) -> dict[str, pl.Series]:
        parts = [row_group.read(names) for row_group in self.row_groups]
        return {name: stacked([part[name] for part in parts]) for name in names}


def lazy_batches_of(dataset: Dataset, width: int = 1) -> Iterator[LazyBatch]:
    """`width` is the number of columns that are read, or worked out, at once."""
    together: list[RowGroup] = []
    rows, most = 0, batch_rows(width)
    for row_group in (piece for each in dataset.row_groups for piece in in_pieces(each, most)):
        if together and rows + row_group.rows > most:
            yield LazyBatch(tuple(together))
            together, rows = [], 0
        together.append(row_group)
        rows += row_group.rows
    yield LazyBatch(tuple(together))


def stacked(parts: Sequence[pl.Series]) -> pl.Series:
    """Parts that differ in type become text, which loses nothing."""
    if len({part.dtype for part in parts}) > 1:
        parts = [parse_text(part) if part.dtype.is_float() else part.cast(pl.String) for part in parts]
    return pl.concat(parts) if len(parts) > 1 else parts[0]


def _runs_of_one_type(parts: Sequence[pl.Series]) -> list[pl.Series]:
    """A call to polars takes as long as thousands of rows do, so those of small files are put together first."""
    if len(parts) == 1:
        return list(parts)
    return [pl.concat(run, rechunk=True) for _, run in groupby(parts, lambda part: part.dtype)]


def unshared(column: pl.Series) -> pl.Series:
    """Text that was picked from a batch points into the batch's buffers, and would keep them all alive."""
    return column + "" if column.dtype == pl.String else column


@dataclass(frozen=True)
class ParsedBatch:
    frame: Frame
    cells: Mapping[str, pl.Series]  # by the source's column, as they were stored
    unreadable: Mapping[Read, pl.Series]  # marks the cells that are not of their kind, where there are any


@dataclass(frozen=True)
class Columns:
    roles: Mapping[str, Role]
    recipes: Mapping[str, Recipe]
    decimal_marks: Mapping[str, str]
    label_rule: LabelRule
    derived: Mapping[str, str]  # the formulas under [columns]

    @property
    def width(self) -> int:
        """How many columns a batch holds at once. Those that are watched for drift come a few at a time."""
        return len({self.recipes[key].output for key, role in self.roles.items() if role.purpose != "feature"})

    def names(self, keys: Collection[str]) -> set[str]:
        """The source's columns behind those of the roles that it has."""
        return {read.name for key in keys if key in self.recipes for read in self.recipes[key].reads}

    def compared_in(self, keys: Collection[str]) -> dict[str, set[str]]:
        return texts_by_column(pair for key in keys for pair in self.recipes[key].compared)

    def read(self, lazy_batch: LazyBatch, keys: Collection[str]) -> ParsedBatch:
        recipes = {key: self.recipes[key] for key in keys}
        reads = list(dict.fromkeys(read for recipe in recipes.values() for read in recipe.reads))
        names = list(dict.fromkeys(read.name for read in reads))
        by_row_group = [row_group.read(names) for row_group in lazy_batch.row_groups]
        # Each type is parsed by itself, since one file may hold as text what another holds as numbers.
        stored = {name: _runs_of_one_type([cells[name] for cells in by_row_group]) for name in names}
        columns, unreadable = {}, {}
        for read in reads:
            parsed = [self._parse(read, cells) for cells in stored[read.name]]
            columns[read.alias] = stacked([values for values, _ in parsed])
            if any(mask is not None for _, mask in parsed):
                unreadable[read] = pl.concat(_or_none_marked(mask, len(values)) for values, mask in parsed)
        columns |= work_out([recipe for recipe in recipes.values() if recipe.steps], columns, lazy_batch.rows)
        frame = {key: columns[recipe.output] for key, recipe in recipes.items()}
        if LABEL in recipes and recipes[LABEL].steps:
            frame[LABEL] = _where_known(frame[LABEL], recipes[LABEL], columns, self.label_rule)
        return ParsedBatch(frame, {name: stacked(stored[name]) for name in names}, unreadable)

    def _parse(self, read: Read, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        mark = self.decimal_marks.get(read.name, ".")
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 1e6
        if read.kind in ("number", "flag"):
            cells = self._without_stated_missing(read, cells)
        return parse_as(read.kind, cells, mark)

    def _without_stated_missing(self, read: Read, cells: pl.Series) -> pl.Series:
        """A label that is a number, or follows from one, may have words of its own for none, such as ? or -999."""
        if not self.label_rule.missing or LABEL not in self.recipes or read not in self.recipes[LABEL].reads:
            return cells
        return cells.zip_with(~self.label_rule.are_missing(parse_text(cells)), cells.clear(len(cells)))


def _or_none_marked(mask: pl.Series | None, rows: int) -> pl.Series:
    return pl.repeat(False, rows, eager=True) if mask is None else mask


def _where_known(label: pl.Series, recipe: Recipe, columns: Mapping[str, pl.Series], rule: LabelRule) -> pl.Series:
    """NA is no outcome, also where a formula derives the label from it, unless the formula asks for it."""
    for read in recipe.reads:
        if read.kind in ("text", "canonical"):
            texts = columns[read.alias]
            asked_for = [text.lower() for name, text in recipe.compared if name == read.name]
            unknown = (rule.are_missing(texts) & ~texts.str.to_lowercase().is_in(asked_for)).fill_null(False)
            label = label.clear(len(label)).zip_with(unknown & texts.is_not_null(), label)
    return label
