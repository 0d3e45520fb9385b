"""A look at a file for `evalsteps init`: what each column is called, and what it holds."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import polars as pl

from evalsteps.cli.init import names
from evalsteps.config.sections import Data, Source
from evalsteps.sources import Request, load
from evalsteps.sources.cells.numbers import gather_clues, parse_numbers, parse_text, settle_mark
from evalsteps.sources.cells.vectors import LIKE_A_VECTOR, elements_of, holds_vectors
from evalsteps.sources.formats import is_workbook
from evalsteps.sources.text.layout import NUMBER
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import MISSING_WORDS, LabelRule
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table.columns import LazyBatch, stacked
from evalsteps.table.days.dates import day_texts, days_of, make_calendar

ROWS_LOOKED_AT = 100_000
MOST_CLASSES = 30
_MOST_SHEETS = 50  # that are tried without finding a table
_WORD_BREAK = re.compile(r"[_.\-]|(?<=[a-z])(?=[A-Z])")  # as in y_true, y.true, y-true and yTrue


_LIKE_A_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})\b|^\d{4}-\d\d-\d\dT"


def words_in(name: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split())


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    text: pl.Series  # null where there is no value
    numbers: pl.Series | None  # None unless every value is a number
    values: tuple[str, ...]  # the distinct ones, commonest first; none if there are many

    def is_named(self, pattern: str) -> bool:
        """`pattern` is looked for in the name's words, in lower case and with spaces between them."""
        return bool(re.search(pattern, self.words))

    @cached_property
    def words(self) -> str:
        return words_in(self.name)

    def has_only_words_of(self, label: "Column") -> bool:
        """Whether its name has only words for an output, for that label and for its classes, as churn_prob_1 has."""
        stems = {word[:4] for word in re.findall(r"[^\W\d_]+", f"{label.words} {' '.join(label.values).lower()}")}
        own = re.findall(r"[^\W\d_]+", self.words)
        return all(word in names.OUTPUT_WORDS or word[:4] in stems for word in own)

    @cached_property
    def keys(self) -> frozenset[str | None]:
        """Its values, as they are compared."""
        return frozenset(map(LabelRule().key, self.values))

    def equals(self, value: str) -> pl.Series:
        """Whether each cell equals the value, or null for an empty cell."""
        rule = LabelRule()
        return self.text.is_in([each for each in self._spellings if rule.key(each) == rule.key(value)])

    @cached_property
    def _spellings(self) -> list[str]:
        return self.text.drop_nulls().unique().to_list()

    @cached_property
    def days(self) -> list[datetime.date] | None:
        """The distinct days in order. None unless most cells are dates, and empty if day and month cannot be told."""
        if 2 * self.text.str.contains(_LIKE_A_DATE).sum() <= len(self.text):
            return None
        try:
            calendar = make_calendar(day_texts(self.text, Data()), self.name)
        except BadData:  # the trial run will ask which is the month
            return []
        days = days_of(self.text, Data(), calendar)
        return days.drop_nulls().unique().sort().to_list()

    @cached_property
    def amounts(self) -> pl.Series:
        """The column's numbers, or all null if it holds none."""
        return self.text.clear(len(self.text)).cast(pl.Float64) if self.numbers is None else self.numbers

    @property
    def is_flag(self) -> bool:
        return bool(self.values) and self.keys <= {"0", "1", "true", "false"}

    @cached_property
    def is_probability(self) -> bool:
        return self.numbers is not None and self.numbers.is_between(0, 1).all() and not self.is_flag

    @cached_property
    def has_fractions(self) -> bool:
        return self.numbers is not None and bool((self.numbers != self.numbers.floor()).any())

    @property
    def is_continuous(self) -> bool:
        """Whether the column holds numbers that are too many, or too fractional, to be classes."""
        return self.numbers is not None and (not self.values or self.has_fractions)

    @property
    def is_unique(self) -> bool:
        return not self.text.null_count() and self.text.n_unique() == len(self.text)


class Sheet(NamedTuple):
    columns: list[Column]  # the usable ones, from rows spread evenly over the data
    empty: list[Column]
    rows: int
    number: int | None = None  # from 1, in a workbook of several


def sheets_of(data: str) -> list[Sheet]:
    """Each sheet of a workbook that has a table. Any other source is one sheet."""
    if not is_workbook(data):
        return [_look_at(data, None)]
    found = list(_each_sheet(data))
    if not (tables := [each for each in found if isinstance(each, Sheet)]):
        raise next(each for each in found if isinstance(each, BadData))
    return tables if len(found) > 1 else [tables[0]._replace(number=None)]


def _each_sheet(data: str) -> Iterator[Sheet | BadData]:
    for number in count(1):
        try:
            yield _look_at(data, number)
        except BadData as error:
            if number > 1 and error.problems[0].code == "missing_sheet":
                return
            yield error
            if number >= _MOST_SHEETS or error.problems[0].code in ("missing_sheet", "no_files", "damaged_file"):
                return


def _refuse_row_as_header(columns: Sequence[Column]) -> None:
    """Names that could all be cells of their columns are a row of data. pandas' default names, 0, 1, 2, are names."""
    numeric = [each for each in columns if each.numbers is not None]
    fractions = [each.name for each in numeric if each.is_continuous]
    if fractions and fractions == [str(at) for at in range(len(fractions))]:
        return
    is_cell = [
        bool(NUMBER.fullmatch(each.name)) if each in numeric else not each.values or each.name in each.values
        for each in columns
    ]
    if all(is_cell) and any(each in numeric or each.values for each in columns):
        raise bad_data("the file has no header: its first line is a row of data. Add a line that names the columns")


def _look_at(data: str, sheet: int | None) -> Sheet:
    with Spill() as spill:
        dataset = load(Request(Source(sheet=sheet), "data", {}, spill, Threads(), everything=True), Path(), data)
        names_by_group = [{*each.columns, *each.constants} for each in dataset.row_groups]
        shared = [name for name in dataset.header if all(name in present for present in names_by_group)]
        stride = dataset.rows // ROWS_LOOKED_AT + 1
        samples = []
        for row_group in dataset.row_groups:
            by_name = LazyBatch((row_group,)).read(shared)
            samples.append({name: cells.gather_every(stride) for name, cells in by_name.items()})
    columns = []
    for name in shared:
        cells = stacked([sample[name] for sample in samples])
        if elements := _elements(cells):
            columns += [_describe(f"{name}[{at}]", each) for at, each in enumerate(elements)]
        elif name not in dataset.nested and not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Duration):
            columns.append(_describe(name, cells))
    empty = [column for column in columns if not column.text.count()]
    columns = [column for column in columns if column not in empty]
    if dataset.untyped:
        _refuse_row_as_header(columns)
    return Sheet(columns, empty, dataset.rows, sheet)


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
