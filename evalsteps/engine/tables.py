"""The rows of a result's `metrics` and `baselines` tables, for one grouping."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalsteps.engine.estimate import Estimate, Estimator
from evalsteps.metrics import Metric, money
from evalsteps.metrics.rows import WEIGHT
from evalsteps.result.encoding import number
from evalsteps.result.untyped import Row
from evalsteps.support.arrays import Array


def why_undefined(metric: Metric, rows: float, estimator: Estimator, side: str = "model") -> str:
    control = estimator.views.plan.control_weights
    if rows or metric.needs == "treated" or not metric.needs_labels:
        return metric.undefined if side != "naive" else "no naive way of deciding has a value here"
    if control is not None:
        return "there is no control row to stand for the treated ones, whose labels show the offer's effect"
    return (
        "no row has a label and a weight above 0" if estimator.views.plan.config.data.weight else "no row has a label"
    )


def basis_of(metric: Metric) -> Row:
    if metric.needs not in ("costs", "campaign", "treated"):
        return {}
    return {"basis": "measured" if metric.needs == "treated" else "projected"}


def metric_rows(estimator: Estimator, declared: Mapping[str, Sequence[Metric]]) -> Iterator[Row]:
    slices = _slices(estimator)
    rival = {metric.name for metric in declared.get("champion", ())}
    own = {metric.name for metric in declared["model"]}
    for metric in [*declared["model"], *(each for each in declared.get("champion", ()) if each.name not in own)]:
        sides = {
            side: estimator.of(metric, side)
            for side, has in (("model", own), ("champion", rival))
            if metric.name in has
        }
        if len(sides) == 2:
            sides["difference"] = estimator.difference(metric, "champion")
        if metric.has_naive and "model" in sides:
            sides["naive"] = estimator.naive(metric)
        for side, estimate in sides.items():
            approximation_error = estimate.approximation_error.tolist()
            for at, (value, low, high, rows) in enumerate(_figures(estimate, len(slices))):
                row = {
                    "metric": metric.name,
                    "model": side,
                    "slice": slices[at],
                    "value": value,
                    "low": low,
                    "high": high,
                }
                row |= {"rows": rows, "reason": why_undefined(metric, rows, estimator, side) if value is None else None}
                if metric.noise:
                    row["noise"] = number(metric.noise(estimator.models[side])[at, 0])
                yield (
                    row
                    | basis_of(metric)
                    | (
                        {"approximate_within": approximation_error[at]}
                        if approximation_error[at] and value is not None
                        else {}
                    )
                )


def baseline_rows(estimator: Estimator) -> Iterator[Row]:
    view, slices = estimator.models["model"], _slices(estimator)
    if not view.baseline_costs:
        return
    costs = np.where(view[WEIGHT][:, 0] > 0, [cost[:, 0] for cost in view.baseline_costs.values()], np.nan)
    cheapest, shares = np.nan_to_num(costs, nan=np.inf).argmin(0), estimator.views.affordable()
    for index, name in enumerate(view.baseline_costs):
        share, amount = (_figures(estimator.of(metric, "model"), len(slices)) for metric in money.savings(name))
        for at, cost in enumerate(_plain(costs[index, : len(slices)])):
            row: Row = {
                "name": name,
                "slice": slices[at],
                "cost": cost,
                "savings": share[at][0],
                "savings_amount": amount[at][0],
            }
            row |= {"naive": cost is not None and index == int(cheapest[at]), "basis": "projected"}
            row |= {"savings_interval": list(share[at][1:3]), "savings_amount_interval": list(amount[at][1:3])}
            yield row | ({"affordable_share": float(shares[name][0, 0])} if name in shares else {})


def _slices(estimator: Estimator) -> list[dict[str, str | None]]:
    grouping = estimator.views.plan.groupings[estimator.views.grouping]
    return [grouping.values(at) for at in range(len(grouping.slices))]


def _figures(estimate: Estimate, count: int) -> list[tuple[float | None, float | None, float | None, int]]:
    value, low, high = (_plain(each[:count]) for each in (estimate.value, *estimate.bounds()))
    return list(zip(value, low, high, estimate.rows[:count].astype(int).tolist(), strict=True))


def _plain(values: Array) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, None))  # type: ignore[call-overload]
