"""Notes that catch common mistakes, and doubts where such a mistake could make a gate pass."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalsteps.baselines.by_task import BinaryBaselines
from evalsteps.config import Config, Model
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.study import Analysis, Findings
from evalsteps.metrics.axes import ALL_ROWS, overall, total
from evalsteps.metrics.base import View
from evalsteps.metrics.built_in.decisions import POSITIVE, counts
from evalsteps.metrics.rows import ROWS, WEIGHT
from evalsteps.policies.prices import TwoWayPrices
from evalsteps.policies.pricing import is_campaign, pricing_of
from evalsteps.result import Note, doubts, leading
from evalsteps.result.doubts import Doubt
from evalsteps.result.rows import MODEL, MetricRow
from evalsteps.support.words import figure, listing
from evalsteps.tasks import Task

FEW = 30


def notes_for(config: Config) -> Analysis:
    return CommonMistakes(
        task=config.task,
        has_gates=any(gate.has_limit for gate in config.gates),
        has_label=bool(config.data.label or config.outcome),
        has_weights=config.data.weight is not None,
        rules={baseline.name: baseline.rule for baseline in config.baselines if baseline.rule},
    )


@dataclass(frozen=True, kw_only=True)
class CommonMistakes(Analysis):
    task: Task
    has_gates: bool
    has_label: bool
    has_weights: bool
    rules: Mapping[str, str]  # the formula of each baseline that has one

    def findings(self, measurements: Measurements) -> Findings:
        judged, notes = measurements.judged, list[Note]()
        for name, model in judged.study.outputs.items():
            rows = [row for row in judged.metric_rows if not row.slice and row.model == name]
            notes += _on_figures(name, model, rows)
        if self.task.has_classes and judged.study.has_labels and judged.study.outputs:
            notes += self._on_decisions(judged.overall.models[MODEL], _is_profitable(judged))
        notes += _on_approximation(judged.metric_rows)
        notes += _on_prices(judged)
        for measured in measurements.in_use:
            notes += doubts.found_in(measured.study.population.source, _on_rules(measured, self.rules))
        if not self.has_gates:
            notes.append(Note("no_gates", "There are no gates, so no limit is checked. Add one under [[gates]]."))
        if not self.has_gates and not self.has_label:
            notes.append(Note("no_label", "There is no label under [data], so the figures are those that need none."))
        for name, model in judged.study.outputs.items():
            notes += _on_threshold(name, model, is_priced=judged.study.pricing is not None)
        notes += self._on_controls(judged)
        return Findings(notes=notes)

    def _on_decisions(self, view: View, is_profitable: bool) -> Iterator[Note]:
        by_class, classes = counts(view), view.classes
        actual, called = total(by_class.actual)[:, ALL_ROWS], total(by_class.called)[:, ALL_ROWS]
        commonest, rarest = classes[int(actual.argmax())], classes[int(actual.argmin())]
        right, everyone = overall(by_class.hit.sum(axis=0)), actual.sum()
        if not is_profitable and np.count_nonzero(actual) > 1 and right <= actual.max() * (1 + 1e-12):
            yield Note(
                "no_better_than_majority",
                f"Accuracy is {figure(right / everyone, 'share')}, and always guessing {commonest!r} "
                f"gives {figure(actual.max() / everyone, 'share')}. Judge the model by its costs, or by recall and "
                "precision.",
            )
        never = [name for index, name in enumerate(classes) if actual[index] and not called[index]]
        if never and self.task.has_named_classes:
            yield Note("class_never_predicted", f"Never predicted: {listing(never)}. In averages their precision is 0.")
        if self.task.has_policy and not self.has_weights and 0 < actual.min() < FEW <= everyone:
            yield Note(
                "few_in_class",
                f"Only {actual.min():,.0f} of the rows are {rarest!r}, and most figures rest on "
                'those. Mind the intervals, or gate with judge = "pessimistic".',
            )

    def _on_controls(self, judged: Measurement) -> Iterator[Note]:
        view = judged.overall.models[MODEL]
        if not (judged.study.has_labels and judged.study.outputs):
            return
        if judged.study.controls and overall(view[ROWS]) and not overall(view[WEIGHT]):
            yield Note(
                "no_control_group",
                "Among the targeted customers, or among the others, all who have a label were treated. Their labels "
                "show the offer's effect, so figures that need labels have no value.",
            )


def _is_profitable(judged: Measurement) -> bool:
    """A campaign that pays treats many who would have stayed, so its accuracy says nothing."""
    of_model = (row for row in judged.metric_rows if row.model == MODEL and not row.slice)
    return is_campaign(judged.study) and any(
        row.metric == leading.NET_GAIN and (row.value or 0) > 0 for row in of_model
    )


def _on_rules(measured: Measurement, formulas: Mapping[str, str]) -> Iterator[Doubt]:
    """Notes on rules that treat no one, and so are no harder to beat than treating no one."""
    baselines, overall_rows = measured.study.baselines, measured.overall
    if not isinstance(baselines, BinaryBaselines) or not overall(overall_rows.models[MODEL][WEIGHT]):
        return
    for rule in baselines.rules:
        if not overall(counts(overall_rows.views.of(rule), POSITIVE).called):
            message = f"The rule of the baseline {rule.name!r} is true in no row: {formulas[rule.name]}. Correct it."
            yield doubts.doubt("rule_matches_nothing", message, [doubts.BASELINES, doubts.baseline(rule.name)])


def _on_figures(name: str, model: Model, overall_rows: Sequence[MetricRow]) -> Iterator[Note]:
    value = {row.metric: row.value for row in overall_rows if row.value is not None}
    auc = value.get("roc_auc", value.get("roc_auc_macro", 1))
    if auc < 0.5 - 1e-9:
        advice = "Are the labels swapped, or is the score that of the other class?"
        yield Note("auc_below_half", f"The {name}'s AUC is {figure(auc)}, below the 0.5 of guessing. {advice}")
    if value.get("r2", 0) < 0:
        message = f"The {name} is worse than always predicting the mean: R² is {figure(value['r2'])}."
        yield Note("worse_than_mean", message)
    if model.policy and "ece" in value:
        rows = next(row.rows for row in overall_rows if row.metric == "ece")
        yield from _on_calibration(name, value["ece"], value["prevalence"], rows)


def _on_calibration(name: str, ece: float, prevalence: float, rows: int) -> Iterator[Note]:
    # Each of the ten bins has a tenth of the rows, so its observed rate is off by about this much by chance.
    noise = math.sqrt(10 * prevalence * (1 - prevalence) / rows)
    if ece > noise + 0.15 * min(prevalence, 1 - prevalence):
        yield Note(
            "poorly_calibrated",
            f"expected_cost takes the {name}'s scores as probabilities, but they are off by {figure(ece, digits=2)} "
            f"on average, where {figure(prevalence, 'share')} are positive. Calibrate them, or use a threshold.",
        )


def _on_approximation(rows: Sequence[MetricRow]) -> Iterator[Note]:
    approximate = [row for row in rows if row.approximate_within is not None]
    if not approximate:
        return
    names = dict.fromkeys(row.metric for row in approximate)
    errors = [row.approximate_within or 0.0 for row in approximate if not row.slice and row.model == MODEL]
    yield Note(
        "approximate",
        f"{listing(names)} come from fine bins, and over all rows are off by {max(errors, default=0.0):.2g} at most. "
        "Each figure's bound is its approximate_within; exact = true under [compute] turns this off.",
    )


def _on_prices(judged: Measurement) -> Iterator[Note]:
    pricing, prices = pricing_of(judged.study), judged.passes.sample.rows.prices
    if pricing is None or pricing.is_campaign or not isinstance(prices, TwoWayPrices):
        return
    if np.mean(np.less(prices.cells.tp, 0) & np.greater(prices.cells.fn, 0)) > 0.5:
        yield doubts.doubt(
            "double_counted_gain",
            "tp is a gain and fn a loss. If both are the customer's value, keeping a customer counts twice and "
            "savings are overstated: enter it in one of the two cells, or use [campaign].",
            [doubts.PRICES],
        )


def _on_threshold(name: str, model: Model, is_priced: bool) -> Iterator[Note]:
    if model.cut is None or model.threshold is not None:
        return
    if is_priced:
        why = "it is the cheapest only if both kinds of mistake cost the same"
    elif model.score_kind == "rank":
        why = "scores that only rank have no natural middle"
    else:
        return
    yield Note("default_threshold", f"The {name} decides at 0.5 because no threshold is set, and {why}.")
