"""A config's own metric: its formula as sums, and as a function of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from evalsteps.formulas.aggregates import ROW_FIELDS, MetricFormula
from evalsteps.formulas.compiler import Read, Recipe
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import ANY_NUMBER, Metric, Need, View
from evalsteps.metrics.rows import SAMPLE_WEIGHT, WEIGHED, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Mask, ratio
from evalsteps.support.spellings import LabelRule, canonical_values
from evalsteps.support.words import listing

_NO_VALUE = (
    "its formula has no finite value here (an empty cell, a division by 0, a key that a lookup lacks, or the log or "
    "root of a number that has none)"
)


@dataclass(frozen=True, kw_only=True)
class OwnMetric:
    name: str
    formula: MetricFormula
    direction: Literal[1, -1]
    meaning: str | None
    task: str
    label_rule: LabelRule
    has_label: bool = True  # whether the config names one

    def declare(self, classes: Sequence[str] = ()) -> Metric:
        """In a multiclass task it only describes, until it is given the classes."""
        spelt, unknown = self._as_the_formula_spells(classes if self.task == "multiclass" else ())
        # Where there is a label, a formula may read it by its column's name, so it runs over the labelled rows.
        needs_labels = self.has_label or self.formula.reads_row("label")
        weight = WEIGHT if needs_labels else SAMPLE_WEIGHT
        summed = partial(Sum, weighted_by=weight.weighted_by)
        sums, counts = {}, {}
        for aggregate in self.formula.aggregates:
            term = _Term(aggregate.term, spelt)
            sums[aggregate.name] = summed(f"term of {self.name}", term=term)
            if any(aggregate.name in names for names in self.formula.denominators):
                counts[aggregate.name] = summed(
                    f"rows that add to {self.name}", term=term.is_not_zero, counts_rows=True
                )
        value = partial(_value, self.formula, sums, weight)
        uses_prediction = self.formula.reads_row("prediction")
        return Metric(
            name=self.name,
            meaning=self.meaning or self.formula.text,
            needs=self._needs,
            direction=self.direction,
            range=ANY_NUMBER,
            sums=(*sums.values(), *counts.values(), *(() if needs_labels else (SAMPLE_WEIGHT, WEIGHED))),
            formula=_no_value if unknown else lambda view: view.once(value, lambda: value(view)),
            per_row=None
            if not self.formula.is_mean
            else _no_row_value
            if unknown
            else partial(_per_row, self.formula, sums),
            shape="linear",
            undefined=f"its formula asks for {listing(unknown)}, and there is no such class" if unknown else _NO_VALUE,
            evidence=partial(_weight_in_denominators, self.formula, counts, weight),
            needs_labels=needs_labels,
            needs_min_rows=True,
            rows=None if needs_labels else lambda view: view[WEIGHED],
            naive="baselines" if self.task == "regression" and uses_prediction and needs_labels else None,
            also_reads_decisions=uses_prediction,
            own_formula=self.formula.text,
        )

    @property
    def _needs(self) -> Need:
        if self.formula.reads_row("score"):
            return "scores"
        return "errors" if self.task == "regression" else "decisions"

    def _as_the_formula_spells(self, classes: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
        """The classes' names, and those that it asks for in vain: `row.label == 'cta'` must not just be false."""
        if not classes:
            return (), []
        compared = (pair for aggregate in self.formula.aggregates for pair in aggregate.term.compared)
        asked = list(dict.fromkeys(text for column, text in compared if column in ROW_FIELDS.values()))
        spellings = {self.label_rule.key(text): text for text in asked}
        spelt = tuple(spellings.get(self.label_rule.key(name), name) for name in classes)
        return spelt, [text for text in asked if text not in spelt]


@dataclass(frozen=True)
class _Term:
    recipe: Recipe
    class_names: tuple[str, ...]  # in a multiclass task

    def __call__(self, rows: Rows) -> Array:
        """[row], with NaN where it has no value."""
        return _work_out(
            self.recipe, {read.alias: self._read(read, rows) for read in self.recipe.reads}, len(rows.label)
        )

    def is_not_zero(self, rows: Rows) -> Mask:
        return np.asarray(self(rows) != 0)

    def _read(self, read: Read, rows: Rows) -> pl.Series:
        if read.name not in ROW_FIELDS.values():
            return rows.cells[read.alias]
        if read.name == ROW_FIELDS["score"]:
            values = rows.scores[0]
        elif read.name == ROW_FIELDS["label"]:
            values = rows.label
        else:
            values = rows.decision if rows.classes else rows.prediction
        if self.class_names:
            return self._classes_as(read).gather(values)
        return pl.Series(values.astype(float))

    def _classes_as(self, read: Read) -> pl.Series:
        names = pl.Series(self.class_names)
        match read.kind:
            case "number":
                return names.cast(pl.Float64, strict=False)
            case "canonical":
                return canonical_values(names)
            case "flag":
                return pl.Series([None] * len(names), dtype=pl.Boolean)
        return names


def _work_out(recipe: Recipe, columns: Mapping[str, pl.Series], length: int) -> Array:
    table = pl.LazyFrame(dict(columns) or {"": pl.repeat(None, length, eager=True)})
    for alias, step in recipe.steps.items():
        table = table.with_columns(step.alias(alias))
    return table.select(recipe.output).collect(engine="in-memory").to_series().to_numpy()


def _value(formula: MetricFormula, sums: Mapping[str, Sum], all_weight: Sum, view: View) -> Array:
    """[slice, replicate]. A replicate has fewer rows, so its sums are brought back to the weight of all of them."""
    weight = view[all_weight]
    columns, is_computable = {}, weight > 0
    for aggregate in formula.aggregates:
        found = view[sums[aggregate.name]]
        found = ratio(found, weight) if aggregate.is_mean else found * ratio(total_column(weight), weight)
        columns[Read(aggregate.name, "number").alias] = pl.Series(found.ravel())
        is_computable &= np.isfinite(found)
    value = _work_out(formula.outer, columns, weight.size).reshape(weight.shape)
    return np.where(is_computable, value, np.nan)


def _per_row(formula: MetricFormula, sums: Mapping[str, Sum], rows: Rows) -> Array:
    """[row]: the formula as if each row were the only one."""
    columns = {Read(name, "number").alias: pl.Series(wanted.term(rows)) for name, wanted in sums.items()}
    return _work_out(formula.outer, columns, len(rows.label))


def _no_row_value(rows: Rows) -> Array:
    return np.full(len(rows.label), np.nan)


def _no_value(view: View) -> Array:
    return np.full(view[WEIGHT].shape, np.nan)


def _weight_in_denominators(formula: MetricFormula, counts: Mapping[str, Sum], all_weight: Sum, view: View) -> Array:
    """Of the rows that add to the denominator which has fewest. A ratio rests on no more than those."""
    weights = [np.sum([view[counts[name]] for name in sorted(names)], axis=0) for names in formula.denominators]
    return np.asarray(np.min([view[all_weight], *weights], axis=0))
