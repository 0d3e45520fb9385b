"""The money section of a result: where it goes, and what other policies, budgets and acceptance rates would bring.

All of it is advice. The gates judge the configured policy alone.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from evalsteps.analyses.advice_sums import Advisor
from evalsteps.config import Config
from evalsteps.config.sections import CELLS
from evalsteps.engine.estimate import Estimator
from evalsteps.engine.plan import BUCKETS
from evalsteps.engine.views import SPEND_ON_ALL
from evalsteps.metrics import money
from evalsteps.metrics.decisions import OUTCOMES
from evalsteps.metrics.money import COST, SPEND, TARGETED
from evalsteps.metrics.rows import WEIGHT
from evalsteps.result.encoding import number
from evalsteps.result.untyped import listed
from evalsteps.support.arrays import Array, ratio, with_replicates

FOLDS = 10
Section = dict[str, Any]


def cells_of(estimator: Estimator) -> list[Section]:
    """The customers and the cost in each cell of the matrix, per slice."""
    view, grouping = estimator.models["model"], estimator.views.plan.groupings[estimator.views.grouping]
    customers, costs = view[OUTCOMES][[0, 1, 3, 2], :, 0].tolist(), view[COST][..., 0].tolist()
    return [
        {"slice": grouping.values(at)}
        | {cell: {"customers": number(customers[n][at]), "cost": number(costs[n][at])} for n, cell in enumerate(CELLS)}
        for at in range(len(grouping.slices))
    ]


def review(estimator: Estimator) -> Section:
    """`estimator` is that of all rows."""
    plan, view = estimator.views.plan, estimator.models["model"]
    advisor, config = plan.extra, plan.config
    if not isinstance(advisor, Advisor) or not view[WEIGHT][0, 0] > 0:
        return {}
    sums = {str(key[1]): each for key, each in estimator.views.merged.items() if key[0] == "advice"}
    nothing = view.baseline_costs["treat_none"][0, 0]
    naive = min(cost[0, 0] for cost in view.baseline_costs.values())
    policies = []
    for side in config.models:
        own = estimator.models[side]
        use = own[TARGETED][0, 0], own[SPEND][0, 0] if config.campaign else 0
        policies.append(_policy(estimator, side, use, True) | {"policy": describe(config, side)})
    for name in advisor.alternatives:
        policies.append(_alternative(estimator, name, sums[f"{name} gain"], sums[f"{name} use"]))
    section: Section = {"wasted": number(view[COST][1, 0, 0])}
    if advisor.thresholds:
        recommended, curve = _tune(estimator, advisor.thresholds.edges, sums)
        policies.append(recommended)
        section |= {"recommended": recommended, "threshold_curve": curve}
    by_name: dict[str, Section] = {each["name"]: each for each in policies}
    reached, possible = (by_name[name]["savings_amount"] or 0.0 for name in ("model", "perfect"))
    section |= {"policies": policies, "share_of_perfect": number(reached / possible) if possible > 0 else None}
    if "budget" in sums:
        spend, gain = (np.append(0, each[::-1].cumsum()) for each in sums["budget"])
        best = np.array([_best_baseline(estimator, sums, budget=each) for each in spend])
        section["budget_curve"] = _curve(gain, gain - best, budget=listed(spend))
    if advisor.acceptances is not None:
        section |= _sensitivity(estimator, advisor.acceptances, sums)
    return section | {"cost_of_nothing": number(nothing), "naive_cost": number(naive)}


def describe(config: Config, side: str) -> str:
    model = config.models[side]
    if model.prediction:
        return f"as {model.prediction} says"
    if model.top is not None:
        return f"the top {100 * model.top:g}%"
    return "expected cost" if model.policy else f"threshold {model.cut:g}"


def _curve(against_nothing: Array, against_naive: Array, **axes: Any) -> Section:
    return {**axes, "against_nothing": listed(against_nothing), "savings_amount": listed(against_naive)}


def _policy(estimator: Estimator, side: str, use: Any, with_interval: bool) -> Section:
    view = estimator.models[side]
    share, amount = (estimator.of(metric, side) for metric in money.savings())
    low, high = (number(each[0]) if with_interval else None for each in amount.bounds())
    cost = view[COST][:, 0, 0].sum()
    return {
        "name": side,
        "treated": number(use[0]),
        "spend": number(use[1]) if estimator.views.plan.config.campaign else None,
        "cost": number(cost),
        "savings": number(share.value[0]),
        "savings_amount": number(amount.value[0]),
        "low": low,
        "high": high,
        "against_nothing": number(view.baseline_costs["treat_none"][0, 0] - cost),
        "basis": "projected",
    }


def _alternative(estimator: Estimator, name: str, gain_by_bucket: Array, use: Any) -> Section:
    view = estimator.models["model"]
    cost = (view.baseline_costs["treat_none"] - with_replicates(gain_by_bucket))[None]
    estimator.models[name] = replace(view, sums=lambda wanted: cost if wanted == COST else view[wanted])
    # Only the configured policies know how their cut-off moves with the sample.
    row = _policy(estimator, name, use, estimator.views.plan.config.budget is None)
    return row | {"policy": {"perfect": "knowing every outcome", "expected_cost": "expected cost"}.get(name, name)}


def _tune(estimator: Estimator, thresholds: Array, sums: Section) -> tuple[Section, Section]:
    """Each tenth of the rows is judged at the threshold that is best for the other nine."""
    view, budget = estimator.models["model"], estimator.views.plan.config.budget
    size, spend = sums["threshold size"][:0:-1], sums["threshold spend"][:0:-1]
    fits = np.ones(len(size))
    if budget is not None:
        left = budget - (spend.cumsum() - spend)
        fits = np.where(spend > 0, ratio(left, spend).clip(0, 1), left >= 0)
    # Entry 0 treats no one, and each later one goes a threshold lower.
    gains = np.vstack(
        [np.zeros(BUCKETS), (sums["threshold gain"].reshape(-1, BUCKETS)[:0:-1] * fits[:, None]).cumsum(0)]
    )
    treated, spent = (np.append(0, (each * fits).cumsum()) for each in (size, spend))
    fold, total = np.arange(BUCKETS) % FOLDS, gains.sum(1)
    chosen = np.array([gains[:, fold != each].sum(1).argmax() for each in range(FOLDS)])
    best = int(total.argmax())
    row = _alternative(estimator, "recommended", gains[chosen[fold], np.arange(BUCKETS)], (treated[best], spent[best]))
    baseline_gain = max(view.baseline_costs["treat_none"][0, 0] - each[0, 0] for each in view.baseline_costs.values())
    threshold = float(thresholds[::-1][best - 1]) if best else None
    row |= {
        "policy": "treat no one" if threshold is None else f"threshold {threshold!r}",
        "threshold": threshold,
        "savings_amount_in_sample": number(total[best] - baseline_gain),
    }
    shown = total[:0:-1]
    return row, _curve(shown, shown - baseline_gain, threshold=listed(thresholds), treated=listed(treated[:0:-1]))


def _best_baseline(estimator: Estimator, sums: Section, budget: float | None, acceptance: float | None = None) -> float:
    """What the cheapest baseline gains against treating no one, at another budget or acceptance."""
    views, view = estimator.views, estimator.models["model"]
    nothing, gains = view.baseline_costs["treat_none"][0, 0], [0.0]
    ways = {"all": (view[money.always_cost(1)][0, 0], view[SPEND_ON_ALL][0, 0])}
    for each in views.plan.config.baselines:
        if each.rule:
            rule = view.once(each.name, lambda name=each.name: views.plain(f"rule:{name}"))  # type: ignore[misc]
            ways[f"rule:{each.name}"] = rule[COST][:, 0, 0].sum(), rule[SPEND][0, 0]
        else:
            gains.append(nothing - view.baseline_costs[each.name][0, 0])
    for name, (cost, spend) in ways.items():
        kept, paid = sums[f"{name} line"]
        share = budget / spend if budget is not None and spend > budget else 1.0
        gains.append(share * (nothing - cost if acceptance is None else acceptance * kept - paid))
    return float(max(gains))


def _sensitivity(estimator: Estimator, acceptances: Array, sums: Section) -> Section:
    kept, paid = sums["model line"]
    best = np.array([_best_baseline(estimator, sums, estimator.views.plan.config.budget, a) for a in acceptances])
    curves = {"held": acceptances * kept - paid, "reoptimised": sums.get("re-optimised")}
    sensitivity = {name: _curve(gain, gain - best) for name, gain in curves.items() if gain is not None}
    return {
        "sensitivity": {"acceptance": listed(acceptances), **sensitivity},
        "break_even_acceptance": number(paid / kept) if kept > 0 else None,
    }
