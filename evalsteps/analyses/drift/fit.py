"""Finding a watched column's bins. The reference says what kind of column it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from evalsteps.analyses.drift.bins import Categories, DriftBins, Ranges, edges_of
from evalsteps.analyses.drift.scales import Days, Numbers, Scale
from evalsteps.config.roles import WEIGHT, feature_key
from evalsteps.config.sections import Data, Source
from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.load.numbers import Clues, gather_clues, parse_text, settle_mark
from evalsteps.support.arrays import Array
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import MISSING_WORDS, one_spelling_each
from evalsteps.validate import Population
from evalsteps.validate.columns import Columns, LazyBatch
from evalsteps.validate.dates import day_texts, make_calendar
from evalsteps.validate.faults import Fault, as_problems, fault_at

MAX_CATEGORIES = 10_000
FEW_NUMBERS = 10  # a column with no more distinct numbers than this is one of categories
MOST_STRAYS = 0.2  # of the cells that are not empty. With more words than this, numbers are codes among others.
VALUES_FOR_DECILES = 5_000_000


@dataclass(frozen=True)
class _Ordered:
    """What a scale makes of the reference."""

    values: Array
    weights: Array
    readable: int
    strays: int

    @property
    def is_mostly_readable(self) -> bool:
        return len(self.values) > 0 and self.strays <= MOST_STRAYS * (self.readable + self.strays)


@dataclass(frozen=True, kw_only=True)
class DriftBinsFit(Fit[DriftBins]):
    column: str
    is_score: bool
    recent: Population
    reference: Population
    data_settings: Data
    reference_settings: Source

    @property
    def population(self) -> Population:
        return self.reference

    def run(self, passes: Passes) -> DriftBins:
        recent = passes.on(self.recent)
        scale: Scale | None = self._numbers(passes, self.reference_settings)
        assert scale is not None
        numbers = self._ordered(passes, scale)
        if len(numbers.values) and self.is_score:
            return self._ranges(numbers, self._numbers(recent, self.data_settings), scale)
        if numbers.is_mostly_readable and len(np.unique(numbers.values)) > FEW_NUMBERS:
            return self._ranges(numbers, self._numbers(recent, self.data_settings), scale)
        if not numbers.is_mostly_readable and (scale := self._days(passes)):
            days = self._ordered(passes, scale)
            # If the data alone cannot tell day from month, it is taken to be written as the reference is.
            if days.is_mostly_readable and (recent_scale := self._days(recent) or self._days(recent, passes)):
                return self._ranges(days, recent_scale, scale)
        return self._categories(recent, passes, are_numbers=not numbers.strays)

    def _ranges(self, found: _Ordered, recent_scale: Scale, reference_scale: Scale) -> Ranges:
        return Ranges(
            edges=edges_of(found.values, found.weights),
            recent_scale=recent_scale,
            reference_scale=reference_scale,
            allows_strays=found.strays > 0,
        )

    def _numbers(self, passes: Passes, source: Source) -> Numbers:
        """With the decimal mark that the whole column shows. Where it is in doubt, cells with a comma are strays."""
        first = _cells(self.column, passes.table.reader.columns, passes.table.lazy_batches[0])
        if first.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return Numbers()
        clues = reduce(Clues.merge, passes.map_lazily(partial(_clues_in, self.column), "Drift"))
        try:
            mark, _ = settle_mark(self.column, clues, source.decimal, dot_is_doubtful=False, section="data")
        except BadData:
            return Numbers()
        return Numbers(mark)

    def _days(self, *of_each: Passes) -> Days | None:
        """None if the cells cannot tell day from month."""
        settings = Data(label=self.column, timezone=self.data_settings.timezone)  # date_format is the time column's
        work = partial(_day_texts_in, self.column, settings)
        texts = {text for passes in of_each for found in passes.map_lazily(work, "Drift") for text in found}
        try:
            return Days(settings, make_calendar(texts, self.column))
        except BadData:
            return None

    def _ordered(self, passes: Passes, scale: Scale) -> _Ordered:
        stride = -(-passes.table.rows // VALUES_FOR_DECILES)
        found = list(passes.map_lazily(partial(_ordered_in, self.column, scale, stride), "Drift"))
        return _Ordered(
            values=np.concatenate([each.values for each in found]),
            weights=np.concatenate([each.weights for each in found]),
            readable=sum(each.readable for each in found),
            strays=sum(each.strays for each in found),
        )

    def _categories(self, recent: Passes, reference: Passes, are_numbers: bool) -> Categories:
        spellings: set[str] = set()
        for passes in (recent, reference):
            for found in passes.map_lazily(partial(_spellings_in, self.column), "Drift"):
                spellings |= {text for text in found if not (are_numbers and text.lower() in MISSING_WORDS)}
                if len(spellings) > MAX_CATEGORIES:
                    message = f"{self.column}: psi needs numbers, dates, or at most {MAX_CATEGORIES:,} categories"
                    raise bad_data(message, self.column, code="too_many_categories")
        return Categories(tuple(sorted(set(one_spelling_each(spellings).values()))), are_numbers)


def refuse_strays(passes: Passes, scales: dict[str, Scale]) -> None:
    """The fold has only counted them, so this reads those columns again for examples."""

    def faults() -> Iterator[Fault]:
        for column, scale in scales.items():
            yield from filter(None, passes.map_lazily(partial(_strays_in, column, scale), "Drift"))

    if problems := as_problems(faults(), passes.table.inputs):
        raise BadData(*problems)


def _cells(column: str, columns: Columns, lazy_batch: LazyBatch) -> pl.Series:
    return columns.read(lazy_batch, [feature_key(column)]).frame[feature_key(column)]


def _clues_in(column: str, columns: Columns, lazy_batch: LazyBatch) -> Clues:
    texts = parse_text(_cells(column, columns, lazy_batch))
    if texts.str.contains(",", literal=True).any():
        return gather_clues(texts.unique(), 0)
    # Without a comma, all that matters is whether points are decimal ones, and a few cells show that.
    return gather_clues(texts.drop_nulls().head(1000), 0)


def _day_texts_in(column: str, settings: Data, columns: Columns, lazy_batch: LazyBatch) -> set[str]:
    return day_texts(_cells(column, columns, lazy_batch), settings)


def _ordered_in(column: str, scale: Scale, stride: int, columns: Columns, lazy_batch: LazyBatch) -> _Ordered:
    """Thinned to every `stride`th value in order."""
    scaled, unreadable = scale.read(_cells(column, columns, lazy_batch))
    values, weights = scaled.to_numpy(), np.ones(len(scaled))
    if WEIGHT in columns.roles:
        weights = columns.read(lazy_batch, [WEIGHT]).frame[WEIGHT].to_numpy()
    kept = np.flatnonzero(np.isfinite(values) & (weights > 0))
    if stride > 1:
        kept = kept[values[kept].argsort()[stride // 2 :: stride]]
    return _Ordered(values[kept], weights[kept], scaled.count(), 0 if unreadable is None else int(unreadable.sum()))


def _spellings_in(column: str, columns: Columns, lazy_batch: LazyBatch) -> set[str]:
    return set(parse_text(_cells(column, columns, lazy_batch).unique()).drop_nulls().head(2 * MAX_CATEGORIES))


def _strays_in(column: str, scale: Scale, columns: Columns, lazy_batch: LazyBatch) -> Fault | None:
    cells = _cells(column, columns, lazy_batch)
    unreadable = scale.read(cells).unreadable
    if unreadable is None:
        return None
    return fault_at(
        column, f"with a value that is not {scale.noun}", unreadable, [cells], lazy_batch, code="stray_value"
    )
