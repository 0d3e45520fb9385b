"""The rows of a result's `metrics` and `baselines` tables, for one grouping."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from evalsteps.engine.estimate import Estimate
from evalsteps.engine.estimator import FEWEST_SUPPORTING_ROWS, Estimator
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.metrics.built_in import money, trial
from evalsteps.metrics.rows import WEIGHT
from evalsteps.result.rows import MODEL, NAIVE, BaselineRow, Ends, MetricRow, Slice
from evalsteps.support.arrays import Array


class _Sliced(Protocol):
    @property
    def slice(self) -> Slice: ...


Row = TypeVar("Row", bound=_Sliced)


class _Figures(NamedTuple):
    """Each has an entry per slice."""

    value: list[float | None]
    low: list[float | None]
    high: list[float | None]
    of_rows: list[Ends | None]  # the interval without an uncertain acceptance, where it has one


def why_undefined(metric: Metric, rows: float, estimator: Estimator, place: int) -> str:
    if metric.why_undefined and (why := metric.why_undefined(estimator.models[MODEL], place)):
        return why
    if rows or metric.rows or not metric.needs_labels:
        return metric.undefined
    if estimator.study.controls:
        return "there is no control row to stand for the treated ones, whose labels show the offer's effect"
    if estimator.views.plan.reader.roles.keys_for("weight"):
        return "no row has a label and a weight above 0"
    return "no row has a label"


def metric_rows(estimator: Estimator) -> Iterator[MetricRow]:
    study = estimator.study
    measured = {model: {metric.name: metric for metric in metrics} for model, metrics in study.metrics.items()}
    for name, metric in {name: each for metrics in measured.values() for name, each in metrics.items()}.items():
        models = [model for model, metrics in measured.items() if name in metrics]
        for model in models:
            yield from _rows_of(estimator, metric, model, estimator.of(metric, model))
        for shown, pair in study.differences.items():
            if set(pair).issubset(models):
                yield from _rows_of(estimator, metric, shown, estimator.minus(metric, *pair))
        if MODEL in models and metric.has_naive:
            yield from _rows_of(estimator, metric, NAIVE, estimator.naive(metric))
        if MODEL in models and metric.of_baseline:
            for baseline in estimator.models[MODEL].trial.baselines:
                own = metric.of_baseline(baseline)
                yield from _rows_of(estimator, own, trial.shown_as(baseline), estimator.of(own))


def _rows_of(estimator: Estimator, metric: Metric, model: str, estimate: Estimate) -> Iterator[MetricRow]:
    figures = _figures_of(estimate)
    rows = estimate.rows.astype(int).tolist()
    errors = estimate.approximation_error.tolist()
    noise = _as_numbers(total(metric.noise(estimator.models[model]))) if metric.noise else None
    is_figure_of_labels = metric.needs_support and model in estimator.models
    support = estimator.support(metric, model).tolist() if is_figure_of_labels else None
    has_size = model == MODEL and (metric.is_total or metric.is_row_count)
    weights = _as_numbers(estimator.size(metric)[0]) if has_size else None
    for place, values in enumerate(estimator.slices):
        is_thin = support and figures.value[place] is not None and support[place] < FEWEST_SUPPORTING_ROWS
        value, reason = figures.value[place], None
        if value is None and model == NAIVE and rows[place]:
            reason = "no naive way of deciding has a value here"
        elif value is None:
            reason = why_undefined(metric, rows[place], estimator, place)
        yield MetricRow(
            metric=metric.name,
            model=model,
            slice=values,
            value=value,
            low=figures.low[place],
            high=figures.high[place],
            interval_of_rows=figures.of_rows[place],
            rows=rows[place],
            reason=reason,
            noise=noise[place] if noise else None,
            basis=metric.basis,
            weight=weights[place] if weights else None,
            support=int(support[place]) if support and is_thin else None,
            approximate_within=errors[place] if errors[place] and value is not None else None,
        )


def baseline_rows(estimator: Estimator) -> Iterator[BaselineRow]:
    view = estimator.models[MODEL]
    if not view.baseline_costs:
        return
    costs = np.where(total(view[WEIGHT]) > 0, [total(cost) for cost in view.baseline_costs.values()], np.nan)
    cheapest = np.nan_to_num(costs, nan=np.inf).argmin(axis=0).tolist()
    affordable = estimator.study.baselines.affordable_shares(estimator.views)
    for index, name in enumerate(view.baseline_costs):
        as_share, as_amount = money.savings(name)
        share, amount = _figures_of(estimator.of(as_share)), _figures_of(estimator.of(as_amount))
        cost = _as_numbers(costs[index])
        reach = np.broadcast_to(total(affordable[name]) if name in affordable else 1.0, len(cost))
        for place, values in enumerate(estimator.slices):
            yield BaselineRow(
                name=name,
                slice=values,
                cost=cost[place],
                savings=share.value[place],
                savings_amount=amount.value[place],
                naive=cost[place] is not None and index == cheapest[place],
                savings_interval=(share.low[place], share.high[place]),
                savings_amount_interval=(amount.low[place], amount.high[place]),
                savings_interval_of_rows=share.of_rows[place],
                savings_amount_interval_of_rows=amount.of_rows[place],
                affordable_share=float(reach[place]) if name in affordable else None,
            )


def once_each(rows: Iterable[Row], subject: Callable[[Row], Hashable]) -> list[Row]:
    """One row for each subject and slice."""
    return list({(frozenset(row.slice.items()), subject(row)): row for row in rows}.values())


def _figures_of(estimate: Estimate) -> _Figures:
    low, high = estimate.bounds()
    of_rows: list[Ends | None] = [None] * len(low)
    if estimate.assumed_at:
        lows, highs = map(_as_numbers, estimate.of_rows_alone.bounds())
        of_rows = list(zip(lows, highs, strict=True))
    return _Figures(_as_numbers(estimate.value), _as_numbers(low), _as_numbers(high), of_rows)


def _as_numbers(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, None))  # type: ignore[call-overload]
