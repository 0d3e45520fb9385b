"""The two passes over a source: one draws a sample to choose on, and one adds up what was chosen."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from evalsteps.analyses.explain.bins import Bins, name_in_formula
from evalsteps.config.explain import cause_key
from evalsteps.engine.batch import BatchReader
from evalsteps.engine.bucketing import ByDay
from evalsteps.engine.fits import Fitted
from evalsteps.engine.measure import Measurement
from evalsteps.engine.sides import BatchSides, Reweighting, Side
from evalsteps.engine.summary import Dense, Merged, Summary, merge
from evalsteps.formulas.compiler import recipe_for_formula
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import overall
from evalsteps.metrics.rows import EVIDENCE, ROWS
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array, Ints, Mask
from evalsteps.support.spill import StoredArray
from evalsteps.table.columns import Columns, LazyBatch, ParsedBatch, stacked

BUCKETS = 256
SAMPLE_ROWS = 160_000  # of which half are chosen on
_DRAWS = 1 << 24  # a tag's other 8 bits are the bucket


class Totalled(NamedTuple):
    """What the second pass adds up.

    all: the moments of all rows. rule: those of a candidate's. first: those of its rows that no earlier candidate has.
    bins: Σ w and Σ w x in each bin of a column. undecided: for a condition, on how many rows it is neither true nor
    false, on how many of those the cell is not blank, and how many cells it cannot read.
    """

    of: Literal["all", "rule", "first", "bins", "undecided"]
    which: Hashable = None


@dataclass(frozen=True)
class Valued:
    """Rows with the metric's value in each. One that is no evidence has the weight 0, and the value 0."""

    values: Array
    weights: Array
    buckets: Ints


@dataclass(frozen=True)
class SearchSample:
    rows: Valued
    tags: Ints
    cells: Mapping[str, pl.Series]  # by column


@dataclass(frozen=True)
class Clause:
    """One condition of a rule, as it is written."""

    column: str
    formula: str


class _Tagged(NamedTuple):
    """A batch with explain's own tags, which also depend on the columns to explain by."""

    lazy_batch: LazyBatch
    tags: StoredArray


@dataclass(frozen=True)
class _Valuer:
    """Travels to the workers."""

    reader: BatchReader
    side: Side
    fitted: Fitted
    reweighting: Reweighting | None
    metric: Metric

    def __call__(self, tagged: _Tagged) -> Valued:
        assert self.metric.per_row
        values, weights, buckets, tags = [], [], [], tagged.tags.read()
        for batch in self.reader.read_in_parts(tagged.lazy_batch, with_ids=self.side.needs_ids):
            rows = BatchSides(batch, self.fitted, self.reweighting)[self.side]
            weight = rows.weight if self.metric.needs_labels else rows.sample_weight
            weights.append(np.ones(len(batch)) if weight is None else weight)
            with np.errstate(all="ignore"):
                values.append(np.where(weights[-1] > 0, self.metric.per_row(rows), 0.0))
            buckets.append(replace(batch, tags=tags[: len(batch)]).buckets())
            tags = tags[len(batch) :]
        return Valued(np.concatenate(values), np.concatenate(weights), np.concatenate(buckets))


class Explained:
    """The judged rows or the reference, once its study has been measured."""

    def __init__(self, measurement: Measurement, metric: Metric, place: int) -> None:
        passes, study = measurement.passes, measurement.study
        side = study.sides[MODEL]
        fitted = passes.fitted([*side.fits, *(study.controls.fits if study.controls else ())])
        self.rows = overall(measurement.overall.models[MODEL][EVIDENCE if metric.needs_labels else ROWS])
        by_day = _days_as_clusters(measurement, metric)
        self.are_rows_equal = not (passes.reader.roles.keys_for("weight", "cluster") or study.controls or by_day)
        self._selection = selection = passes.selection
        self._columns = selection.reader.columns
        tags = selection.tags_with(selection.reader.keys_for("cause"))
        self._batches = list(map(_Tagged, selection.lazy_batches, tags))
        self._place = place
        self._valuer = _Valuer(replace(passes.reader, bucketing=by_day), side, fitted, study.controls, metric)

    def has(self, column: str) -> bool:
        return cause_key(column) in self._columns.roles

    def sample(self, columns: Sequence[str]) -> SearchSample:
        """A sample of the rows, ordered by their tags so that nothing depends on the order of the source."""
        limit = int(np.ceil(_DRAWS * min(1, SAMPLE_ROWS / self.rows)))
        draw = partial(_draw, self._valuer, columns, limit, self._columns)
        parts = list(self._selection.workers.map(draw, self._batches, "Looking for segments"))
        tags = np.concatenate([part.tags for part in parts])
        order = tags.argsort(kind="stable")
        rows = Valued(
            values=np.concatenate([part.rows.values for part in parts])[order],
            weights=np.concatenate([part.rows.weights for part in parts])[order],
            buckets=np.concatenate([part.rows.buckets for part in parts])[order],
        )
        cells = {column: stacked([part.cells[column] for part in parts]).gather(order) for column in columns}
        return SearchSample(rows, tags[order], cells)

    def sums(self, rules: Sequence[Sequence[Clause]], split_by: Sequence[Bins], columns: Sequence[Bins]) -> Merged:
        """The sums that test the candidates, by `Totalled`. `columns` has all that the rules may read."""
        marks = {bins.column: bins.scales[self._place].decimal_mark for bins in columns if bins.scales}
        work = _Adder(self._valuer, rules, split_by, self._place, self._columns, marks)
        return merge(self._selection.workers.map(work, self._batches, "Confirming segments"))


def _days_as_clusters(measurement: Measurement, metric: Metric) -> ByDay | None:
    """Where the metric's interval allows for errors in runs, so does the search."""
    by_day, measured = measurement.passes.by_day, measurement.study.metrics[MODEL]
    own = [each for each in measured if each.name == metric.name]
    if by_day and own and measurement.overall.of(own[0]).interval().has_runs.item():
        return replace(by_day, in_halves=True)
    return None


def _draw(valuer: _Valuer, names: Sequence[str], limit: int, columns: Columns, tagged: _Tagged) -> SearchSample:
    rows, tags = valuer(tagged), tagged.tags.read()
    drawn = np.flatnonzero((tags >> np.uint32(8) < limit) & (rows.weights > 0))
    frame = columns.read(tagged.lazy_batch, [cause_key(name) for name in names]).frame
    cells = {name: _unshared(frame[cause_key(name)].gather(drawn)) for name in names}
    return SearchSample(Valued(rows.values[drawn], rows.weights[drawn], rows.buckets[drawn]), tags[drawn], cells)


def _unshared(cells: pl.Series) -> pl.Series:
    # Gathered text points into the batch's buffers, and would keep them all alive.
    return cells.cast(pl.String) + "" if cells.dtype in (pl.String, pl.Categorical, pl.Enum) else cells


@dataclass(frozen=True)
class _Adder:
    valuer: _Valuer
    rules: Sequence[Sequence[Clause]]
    split_by: Sequence[Bins]
    source: int
    columns: Columns
    marks: Mapping[str, str]

    def __call__(self, tagged: _Tagged) -> Summary:
        with np.errstate(all="ignore"):
            return {key: Dense(sums) for key, sums in self._sums(tagged)}

    def _sums(self, tagged: _Tagged) -> Iterator[tuple[Totalled, Array]]:
        rows, columns, lazy_batch = self.valuer(tagged), self.columns, tagged.lazy_batch
        yield Totalled("all"), _moments(rows, rows.weights > 0)
        holds: dict[Clause, Mask] = {}
        for clause in dict.fromkeys(clause for rule in self.rules for clause in rule):
            holds[clause], undecided = self._evaluate(clause, columns, lazy_batch)
            yield Totalled("undecided", clause), undecided
        is_left = rows.weights > 0
        for place, rule in enumerate(self.rules):
            inside = np.logical_and.reduce([rows.weights > 0, *(holds[clause] for clause in rule)])
            yield Totalled("rule", place), _moments(rows, inside)
            yield Totalled("first", place), _moments(rows, inside & is_left)
            is_left &= ~inside
        frame = columns.read(lazy_batch, [cause_key(bins.column) for bins in self.split_by]).frame
        terms = rows.weights, rows.weights * rows.values
        for bins in self.split_by:
            places = bins.places(frame[cause_key(bins.column)], self.source).astype(np.intp)
            yield Totalled("bins", bins.column), np.stack([np.bincount(places, term, bins.count) for term in terms])

    def _evaluate(self, clause: Clause, columns: Columns, lazy_batch: LazyBatch) -> tuple[Mask, Array]:
        """Evaluates a clause as a formula, not by its bins, so that a rule selects the rows that are reported."""

        def read(formula: str) -> ParsedBatch:
            recipes = {"": recipe_for_formula(formula, "flag", columns.derived)}
            marks = {**self.marks, **columns.decimal_marks}
            return replace(columns, recipes=recipes, decimal_marks=marks).read(lazy_batch, [""])

        parsed = read(clause.formula)
        holds, not_blank = parsed.frame[""], 0
        if holds.null_count():
            not_blank = int((holds.is_null() & ~read(f"empty({name_in_formula(clause.column)})").frame[""]).sum())
        unreadable = sum(int(mask.sum()) for mask in parsed.unreadable.values())
        return holds.fill_null(False).to_numpy(), np.array([holds.null_count(), not_blank, unreadable])


def _moments(rows: Valued, mask: Mask) -> Array:
    """[moment, bucket]: of the marked rows their number, Σ w, Σ w², Σ w x and Σ w x²."""
    chosen = np.flatnonzero(mask)
    buckets, weights, values = rows.buckets[chosen].astype(np.intp), rows.weights[chosen], rows.values[chosen]
    terms = None, weights, np.square(weights), weights * values, weights * np.square(values)
    return np.stack([np.bincount(buckets, term, BUCKETS) for term in terms])
