"""From the source's cells to one column per role: parsed, with formulas worked out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import Role, declared_roles
from evalsteps.formulas.compiler import Kind, Read, Recipe
from evalsteps.load import Dataset, wanted_by
from evalsteps.load.dataset import BATCH_ROWS, RowGroup
from evalsteps.load.numbers import MISSING_WORDS, parse_flags, parse_numbers, parse_text
from evalsteps.support.arrays import Ints
from evalsteps.support.spill import StoredArray

Frame = dict[str, pl.Series]  # by role


@dataclass(frozen=True)
class LazyBatch:
    """Row groups that together make one batch. Validation adds `tags`: 32 random bits that depend on each row alone."""

    row_groups: tuple[RowGroup, ...]
    tags: StoredArray | None = None

    @property
    def rows(self) -> int:
        return sum(row_group.rows for row_group in self.row_groups)

    def row_numbers(self) -> Ints:
        return np.concatenate([row_group.row_numbers() for row_group in self.row_groups])

    def read(self, names: Collection[str]) -> dict[str, pl.Series]:
        parts = [row_group.read(names) for row_group in self.row_groups]
        return {name: stacked([part[name] for part in parts]) for name in names}


def lazy_batches_of(dataset: Dataset) -> Iterator[LazyBatch]:
    together: list[RowGroup] = []
    rows = 0
    for row_group in dataset.row_groups:
        if together and rows + row_group.rows > BATCH_ROWS:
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


@dataclass(frozen=True)
class Reading:
    frame: Frame
    cells: Mapping[str, pl.Series]  # by the source's column, as they were stored
    unreadable: Mapping[Read, pl.Series]


def wanted_columns(config: Config) -> dict[str, frozenset[Kind]]:
    return wanted_by(read for role in declared_roles(config).values() for read in role.recipe(config.derived).reads)


@dataclass(frozen=True)
class Columns:
    roles: Mapping[str, Role]
    recipes: Mapping[str, Recipe]
    decimal_marks: Mapping[str, str]

    @classmethod
    def of(cls, config: Config, dataset: Dataset) -> Self:
        roles = declared_roles(config)
        return cls(roles, {key: role.recipe(config.derived) for key, role in roles.items()}, dataset.decimal_marks)

    def read(self, lazy_batch: LazyBatch, keys: Collection[str]) -> Reading:
        recipes = {key: self.recipes[key] for key in keys}
        reads = list(dict.fromkeys(read for recipe in recipes.values() for read in recipe.reads))
        names = list(dict.fromkeys(read.name for read in reads))
        # Row group by row group, since one file may hold as text what another holds as numbers.
        parts = [row_group.read(names) for row_group in lazy_batch.row_groups]
        columns, unreadable = {}, {}
        for read in reads:
            parsed = [self._parse(read, part[read.name]) for part in parts]
            columns[read.alias] = stacked([values for values, _ in parsed])
            if any(mask is not None for _, mask in parsed):
                masks = [pl.repeat(False, len(values), eager=True) if m is None else m for values, m in parsed]
                unreadable[read] = pl.concat(masks)
        steps = {alias: step for recipe in recipes.values() for alias, step in recipe.steps.items()}
        # Only what formulas read goes into a frame, since a frame may copy text to line its columns up.
        used = {read.alias: columns[read.alias] for recipe in recipes.values() if recipe.steps for read in recipe.reads}
        table = pl.LazyFrame(used or {"": pl.repeat(None, lazy_batch.rows, eager=True)})
        for alias, step in steps.items():
            table = table.with_columns(step.alias(alias))
        if outputs := list({recipe.output for recipe in recipes.values() if recipe.steps}):
            columns |= table.select(outputs).collect(engine="in-memory").to_dict()
        cells = {name: stacked([part[name] for part in parts]) for name in names}
        frame = {key: columns[recipe.output] for key, recipe in recipes.items()}
        if "label" in recipes and recipes["label"].steps:
            frame["label"] = _where_known(frame["label"], recipes["label"], columns)
        return Reading(frame, cells, unreadable)

    def _parse(self, read: Read, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        if read.kind == "number":
            return parse_numbers(cells, self.decimal_marks.get(read.name, "."))
        if read.kind == "flag":
            return parse_flags(cells)
        return (parse_text(cells) if read.kind == "text" else cells), None


def _where_known(label: pl.Series, recipe: Recipe, columns: Mapping[str, pl.Series]) -> pl.Series:
    """NA is no outcome, also where a formula derives the label from it, unless the formula asks for it."""
    for read in (read for read in recipe.reads if read.kind == "text"):
        words = set(MISSING_WORDS) - {text.lower() for name, text in recipe.compared if name == read.name}
        unknown = columns[read.alias].str.to_lowercase().is_in(list(words)).fill_null(False)
        label = label.clear(len(label)).zip_with(unknown, label)
    return label
