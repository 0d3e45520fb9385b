"""A config's own metric: its formula as sums, and as a function of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from evalsteps.formulas.aggregates import ROW_FIELDS, MetricFormula, is_row_field, metric_formula, scored_class
from evalsteps.formulas.compiler import Read, Recipe, work_out
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import ANY_NUMBER, Metric, Need, View
from evalsteps.metrics.rows import SAMPLE_WEIGHT, WEIGHED, WEIGHT, Rows, Sum
from evalsteps.metrics.tails import LargeTerms
from evalsteps.support.arrays import Array, Mask, ratio
from evalsteps.support.spellings import LabelRule, canonical, canonical_values
from evalsteps.support.words import listing
from evalsteps.tasks import Task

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
    task: Task
    label_rule: LabelRule
    has_label: bool = True  # whether the config names one

    def declare(self, classes: Sequence[str] = ()) -> Metric:
        """The metric's declaration. In a multiclass task it can compute only once it is given the classes."""
        names = tuple(classes) if self.task.has_named_classes else ()
        formula, unknown = self._with_classes(names)
        # Where there is a label, a formula may read it by its column's name, so it runs over the labelled rows.
        needs_labels = self.has_label or self.formula.reads_row("label")
        weight = WEIGHT if needs_labels else SAMPLE_WEIGHT
        summed = partial(Sum, weighted_by=weight.weighted_by)
        sums, counts = {}, {}
        for aggregate in formula.aggregates:
            term = _Term(aggregate.term, names)
            at_stake = term.if_wrong if needs_labels else term
            tail = LargeTerms.of(at_stake, weight) if _number_columns(formula) else None
            sums[aggregate.name] = summed(f"term of {self.name}", term=term, tail=tail)
            if any(aggregate.name in divisor for divisor in formula.denominators):
                counts[aggregate.name] = summed(
                    f"rows that add to {self.name}", term=term.is_not_zero, counts_rows=True
                )
        value = partial(_value, formula, sums, weight)

        def figures(view: View) -> Array:
            return view.once(value, lambda: value(view))

        per_row = _no_row_value if unknown else partial(_per_row, formula, sums)
        is_total = _is_total(formula)
        uses_prediction = self.formula.reads_row("prediction")
        # A ratio is taken for a share, and no column gives it its size.
        amounts = [] if formula.denominators else _number_columns(formula)
        stakes = summed(f"amounts in {self.name}", term=partial(_largest_amount, amounts))
        return Metric(
            name=self.name,
            meaning=self.meaning or self.formula.text,
            needs=self._needs,
            direction=self.direction,
            range=ANY_NUMBER,
            sums=(*sums.values(), *counts.values(), stakes, *(() if needs_labels else (SAMPLE_WEIGHT, WEIGHED))),
            formula=_no_value if unknown else figures,
            per_row=per_row if formula.is_mean else None,
            scale_at_zero=lambda view: view[stakes] if is_total else ratio(view[stakes], view[weight]),
            is_scaled_total=is_total,
            shape="linear",
            undefined=f"its formula asks for {listing(unknown)}, and there is no such class" if unknown else _NO_VALUE,
            evidence=partial(_weight_in_denominators, formula, counts, weight),
            needs_labels=needs_labels,
            needs_min_rows=True,
            rows=None if needs_labels else lambda view: view[WEIGHED],
            naive="baselines" if not self.task.has_classes and uses_prediction and needs_labels else None,
            also_reads_decisions=uses_prediction,
            tests_for=tuple(pair for each in formula.aggregates for pair in each.term.compared),
            own_formula=self.formula.in_full,
        )

    @property
    def _needs(self) -> Need:
        if self.formula.reads_row("score"):
            return "scores"
        return "decisions" if self.task.has_classes else "errors"

    def _with_classes(self, classes: Sequence[str]) -> tuple[MetricFormula, list[str]]:
        """The formula with classes spelt as in the data, and the classes that the data lacks.

        A slip such as `row.label == 'cta'` must not just be false.
        """
        if not classes:
            return self.formula, []
        by_key = {self.label_rule.key(name): name for name in classes}
        texts = {named: canonical(str(named)) for named in self.formula.classes_named}
        keys = {named: self.label_rule.key(text) for named, text in texts.items()}
        spellings = {named: by_key[key] for named, key in keys.items() if key in by_key}
        if unknown := [text for named, text in texts.items() if named not in spellings]:
            return self.formula, unknown
        return metric_formula(self.formula.text, self.formula.derived, True, spellings), []


@dataclass(frozen=True)
class _Term:
    recipe: Recipe
    class_names: tuple[str, ...]  # in a multiclass task

    def __call__(self, rows: Rows) -> Array:
        """[row], with NaN where it has no value."""
        return _values_of(
            self.recipe, {read.alias: self._read(read, rows) for read in self.recipe.reads}, len(rows.label)
        )

    def if_wrong(self, rows: Rows) -> Array:
        """The terms had every row been decided for another class than its own. In a regression, the terms."""
        return self(replace(rows, decision=(rows.label + 1) % rows.classes) if rows.classes else rows)

    def is_not_zero(self, rows: Rows) -> Mask:
        return np.asarray(self(rows) != 0)

    def _read(self, read: Read, rows: Rows) -> pl.Series:
        if not is_row_field(read.name):
            return rows.cells[read.alias]
        if (of_class := scored_class(read.name)) is not None:
            is_known = of_class in self.class_names  # or else the metric has no value
            return pl.Series(rows.scores[self.class_names.index(of_class) if is_known else 0])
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


def _values_of(recipe: Recipe, columns: Mapping[str, pl.Series], length: int) -> Array:
    return work_out([recipe], columns, length)[recipe.output].to_numpy()


def _value(formula: MetricFormula, sums: Mapping[str, Sum], all_weight: Sum, view: View) -> Array:
    """[slice, replicate]. A replicate has fewer rows, so its sums are brought back to the weight of all of them."""
    weight = view[all_weight]
    columns, is_computable = {}, weight > 0
    for aggregate in formula.aggregates:
        found = view[sums[aggregate.name]]
        found = ratio(found, weight) if aggregate.is_mean else found * ratio(total_column(weight), weight)
        columns[Read(aggregate.name, "number").alias] = pl.Series(found.ravel())
        is_computable &= np.isfinite(found)
    value = _values_of(formula.outer, columns, weight.size).reshape(weight.shape)
    return np.where(is_computable, value, np.nan)


def _per_row(formula: MetricFormula, sums: Mapping[str, Sum], rows: Rows) -> Array:
    """[row]: the formula as if each row were the only one."""
    columns = {Read(name, "number").alias: pl.Series(wanted.term(rows)) for name, wanted in sums.items()}
    return _values_of(formula.outer, columns, len(rows.label))


def _no_row_value(rows: Rows) -> Array:
    return np.full(len(rows.label), np.nan)


def _is_total(formula: MetricFormula) -> bool:
    """Whether it changes when the same rows are there twice, tried on made-up sums. A floor or a cap may hide some."""
    return any(_grows_from(formula, 10.0**power) for power in range(10))


def _grows_from(formula: MetricFormula, size: float) -> bool:
    columns = {}
    for place, aggregate in enumerate(formula.aggregates):
        once = (0.7 + 0.1 * place) * (1 if aggregate.is_mean else size)
        columns[Read(aggregate.name, "number").alias] = pl.Series([once, once if aggregate.is_mean else 2 * once])
    of_rows, of_twice_the_rows = _values_of(formula.outer, columns, 2)
    return bool(abs(of_twice_the_rows - of_rows) > 1e-9 * abs(of_rows))


def _number_columns(formula: MetricFormula) -> list[Read]:
    reads = [read for each in formula.aggregates for read in each.term.reads]
    return [read for read in reads if read.kind == "number" and not is_row_field(read.name)]


def _largest_amount(amounts: Sequence[Read], rows: Rows) -> Array | None:
    """[row]: what each row could have added to a figure that is 0. Without amounts that is 1."""
    sizes = [np.nan_to_num(abs(rows.cells[read.alias].to_numpy()), posinf=0) for read in amounts]
    return np.max(sizes, axis=0) if sizes else None


def _no_value(view: View) -> Array:
    return np.full(view[WEIGHT].shape, np.nan)


def _weight_in_denominators(formula: MetricFormula, counts: Mapping[str, Sum], all_weight: Sum, view: View) -> Array:
    """The weight of the rows that add to the smallest denominator. A ratio rests on no more than those."""
    weights = [np.sum([view[counts[name]] for name in sorted(names)], axis=0) for names in formula.denominators]
    return np.asarray(np.min([view[all_weight], *weights], axis=0))
