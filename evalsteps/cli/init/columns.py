"""A look at a file for `evalsteps init`: what each column is called, and what it holds."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from evalsteps.config.sections import Source
from evalsteps.sources import Request, load
from evalsteps.sources.cells.numbers import gather_clues, parse_numbers, parse_text, settle_mark
from evalsteps.sources.cells.vectors import LIKE_A_VECTOR, elements_of, holds_vectors
from evalsteps.support.bad_data import BadData
from evalsteps.support.spellings import MISSING_WORDS, LabelRule
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table.columns import LazyBatch, stacked

ROWS_LOOKED_AT = 100_000
MOST_CLASSES = 30
_WORD_BREAK = re.compile(r"[_.\-]|(?<=[a-z])(?=[A-Z])")  # as in y_true, y.true, y-true and yTrue


@dataclass(frozen=True)
class Column:
    name: str
    text: pl.Series  # null where there is no value
    numbers: pl.Series | None  # None unless every value is a number
    values: tuple[str, ...]  # the distinct ones, commonest first; none if there are many

    def is_named(self, pattern: str) -> bool:
        """`pattern` is looked for in the name's words, in lower case and with spaces between them."""
        words = _WORD_BREAK.sub(" ", self.name).lower()
        return bool(re.search(pattern, words))

    def equals(self, value: str) -> pl.Series:
        """Whether each cell equals the value, or null for an empty cell."""
        rule = LabelRule()
        spellings = [each for each in self.text.drop_nulls().unique() if rule.key(each) == rule.key(value)]
        return self.text.is_in(spellings)

    @property
    def amounts(self) -> pl.Series:
        """The column's numbers, or all null if it holds none."""
        return self.text.clear(len(self.text)).cast(pl.Float64) if self.numbers is None else self.numbers

    @property
    def is_flag(self) -> bool:
        return bool(self.values) and set(map(LabelRule().key, self.values)) <= {"0", "1", "true", "false"}

    @property
    def is_probability(self) -> bool:
        return self.numbers is not None and self.numbers.is_between(0, 1).all() and not self.is_flag

    @property
    def is_continuous(self) -> bool:
        """Whether the column holds numbers that are too many, or too fractional, to be classes."""
        if self.numbers is None:
            return False
        return not self.values or bool((self.numbers != self.numbers.floor()).any())

    @property
    def is_unique(self) -> bool:
        return not self.text.null_count() and self.text.n_unique() == len(self.text)


def look_at(data: str) -> tuple[list[Column], int]:
    """The usable columns, from rows spread evenly over the data, and the number of all rows."""
    with Spill() as spill:
        dataset = load(Request(Source(), "data", {}, spill, Threads(), everything=True), Path(), data)
        names_by_group = [{*each.columns, *each.constants} for each in dataset.row_groups]
        names = [name for name in dataset.header if all(name in present for present in names_by_group)]
        stride = dataset.rows // ROWS_LOOKED_AT + 1
        samples = []
        for row_group in dataset.row_groups:
            by_name = LazyBatch((row_group,)).read(names)
            samples.append({name: cells.gather_every(stride) for name, cells in by_name.items()})
    columns = []
    for name in names:
        cells = stacked([sample[name] for sample in samples])
        if elements := _elements(cells):
            columns += [_describe(f"{name}[{at}]", each) for at, each in enumerate(elements)]
        elif not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Duration):
            columns.append(_describe(name, cells))
    return [column for column in columns if column.text.count()], dataset.rows


def _elements(cells: pl.Series) -> list[pl.Series]:
    """The elements of a column of probability vectors. Any other column, such as a vector of features, gives none."""
    is_text_of_vectors = cells.dtype == pl.String and cells.str.contains(LIKE_A_VECTOR).all()
    if not (holds_vectors(cells.dtype) or is_text_of_vectors):
        return []
    elements = []
    for at in range(MOST_CLASSES + 1):
        taken = elements_of(cells, at)
        if taken["is_short"].any():
            break
        if not taken["element"].dtype.is_float() or not taken["element"].is_between(0, 1).all():
            return []
        elements.append(taken["element"])
    return elements if len(elements) <= MOST_CLASSES else []


def _describe(name: str, cells: pl.Series) -> Column:
    text = parse_text(cells)
    is_missing = text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(False)
    text = text.set(is_missing, None)
    try:
        mark, _ = settle_mark(name, gather_clues(text, 0), stated=None, dot_is_doubtful=False, section="data")
    except BadData:
        mark = "."
    numbers, unreadable = parse_numbers(text, mark)
    return Column(name, text, numbers if unreadable is None else None, _few_values(text))


def _few_values(text: pl.Series) -> tuple[str, ...]:
    """Each value in its commonest spelling, commonest first."""
    counts = text.drop_nulls().alias("value").value_counts()
    commonest = counts.sort("count", "value", descending=[True, False])["value"]
    spellings: dict[str, str] = {}
    for spelling in commonest.head(4 * MOST_CLASSES):  # room for several spellings of each
        spellings.setdefault(LabelRule().key(spelling), spelling)
    return tuple(spellings.values()) if len(spellings) <= MOST_CLASSES else ()
