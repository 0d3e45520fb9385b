"""What the decisions cost, and what they save against doing without the model.

A formula returns [slice, replicate] unless it says otherwise.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from evalsteps.metrics.axes import total
from evalsteps.metrics.base import ANY_NUMBER, NOT_NEGATIVE, Metric, View, constant
from evalsteps.metrics.rows import WEIGHT, Rows, Sum
from evalsteps.metrics.tails import CostlyMistakes
from evalsteps.support.arrays import Array, Ints, ratio

TREATED = "campaign.treated"
REDEEMED = "campaign.redeemed"
OVER, UNDER = "costs.over", "costs.under"

# The parts of COST for two classes; for more, it has a single part. decisions.OUTCOMES has its cells in another order.
COST_TN, COST_FP, COST_FN, COST_TP = range(4)

_ROUNDING = 1e-13  # a sum this much smaller than the costs in it is a rounding error


def _by_cost_cell(rows: Rows) -> tuple[Ints, int]:
    if rows.classes == 2:
        return 2 * rows.label + rows.decision, 4
    return np.zeros(len(rows.label), np.int8), 1


class ErrorPrices(NamedTuple):
    """[row]: what a unit of error costs in a regression, if the prediction is too high and if it is too low."""

    over: Array
    under: Array

    @property
    def both(self) -> Array:
        return self.over + self.under


def error_prices(rows: Rows) -> ErrorPrices:
    return ErrorPrices(*(np.broadcast_to(rows.amounts.get(key, 0.0), rows.label.shape) for key in (OVER, UNDER)))


def _cost(rows: Rows) -> Array:
    if rows.classes:
        return rows.prices.of(rows.decision)
    over, under = error_prices(rows)
    return np.where(rows.error > 0, under * rows.error, over * -rows.error)


def outlay(rows: Rows) -> Array:
    """[row]: what is set aside for each row if it is targeted, whether the offer is taken or not."""
    return np.broadcast_to(rows.amounts["campaign.offer"] + rows.amounts["campaign.contact"], rows.label.shape)


def _cost_of_keeping(rows: Rows) -> Array:
    return np.asarray(rows.label * (rows.amounts["campaign.offer"] - rows.amounts["campaign.value"]))


slope = partial(Sum, "slope in the acceptance", split=lambda rows: rows.offers, with_replicates=False)
_SLOPE_OF_COST = slope(term=lambda rows: rows.decision * _cost_of_keeping(rows))
COST = Sum("cost", term=_cost, split=_by_cost_cell, tail=CostlyMistakes(), slope=_SLOPE_OF_COST)
SPEND = Sum("spend", term=lambda rows: outlay(rows) * rows.decision, weighted_by="sample_weight")
TARGETED = Sum("targeted", term=lambda rows: rows.decision, weighted_by="sample_weight")


@cache
def always_cost(index: int) -> Sum:
    """The cost of deciding for the class at `index` in every row."""
    return Sum(
        f"cost of always {index}",
        term=lambda rows: rows.prices.always(index),
        shared=True,
        tail=CostlyMistakes(always=index),
        slope=slope(term=_cost_of_keeping, shared=True) if index == 1 else None,
    )


@cache
def stated_cost(setting: str) -> Sum:
    """The cost of a baseline for which `setting` gives a cost per row."""
    return Sum(setting, term=lambda rows: np.broadcast_to(rows.amounts[setting], rows.label.shape), shared=True)


def model_cost(view: View) -> Array:
    """Σ weight × the price of the row's decision, given its label."""
    return np.where(view[WEIGHT] > 0, view[COST].sum(axis=0), np.nan)


def baseline_costs(view: View, only: str | None = None) -> Array:
    """[baseline, slice, replicate]: of every baseline, or of the one that is named."""
    if only is None:
        costs = list(view.baseline_costs.values())
    else:
        costs = [view.baseline_costs[only]]
    return np.where(view[WEIGHT] > 0, np.stack(costs), np.nan)


def largest_baseline_cost(view: View) -> Array:
    """The largest baseline cost in absolute value: the scale of the amounts at stake."""
    return np.asarray(abs(baseline_costs(view)).max(axis=0))


# What these metrics share, unless their declarations say otherwise.
_cost_metric = partial(
    Metric,
    needs="costs",
    range=ANY_NUMBER,
    sums=(COST,),
    shape="linear",
    unit="money",
    basis="projected",
    grows_with_rows=True,
    scale=largest_baseline_cost,
)


class Savings(NamedTuple):
    share: Metric
    amount: Metric


def savings(baseline: str | None = None) -> Savings:
    """The savings against one baseline, or else against the cheapest.

    amount = the baseline's cost - the model's, and share = amount / |the baseline's cost|. Both formulas return
    [baseline, slice, replicate], of which the lowest counts, since which baseline is cheapest is itself uncertain.
    """

    def saved(view: View) -> Array:
        return np.asarray(baseline_costs(view, baseline) - model_cost(view))

    def denominator(view: View) -> Array:
        cheapest = abs(baseline_costs(view, baseline).min(axis=0))
        # Gains and costs that cancel leave a rounding error, which is no denominator.
        return np.where(cheapest > _ROUNDING * largest_baseline_cost(view), cheapest, 0.0)

    against = "the cheapest naive baseline" if baseline is None else f"the baseline {baseline}"
    share = _cost_metric(
        name="savings",
        meaning=f"The share of the cost of {against} that the model saves.",
        direction=1,
        formula=lambda view: ratio(saved(view), denominator(view)),
        unit="share",
        naive=constant(0.0),
        against_baseline=lambda name: savings(name).share,
        grows_with_rows=False,
        scale=lambda view: ratio(largest_baseline_cost(view), denominator(view)),
        undefined=f"{against} costs 0, and savings cannot be a share of that; see savings_amount",
    )
    amount = _cost_metric(
        name="savings_amount",
        meaning=f"The cost of {against}, less the model's.",
        direction=1,
        formula=saved,
        naive=constant(0.0),
        against_baseline=lambda name: savings(name).amount,
    )
    return Savings(share=share, amount=amount)


def _spend(view: View) -> Array:
    """[slice, 1]: Σ outlay of the targeted rows.

    It is rounded to 12 significant digits, so that a budget that fits exactly does not read as overspent.
    """
    rounded = [float(f"{amount:.12g}") for amount in total(view[SPEND])]
    return np.array(rounded)[:, None]


# For every task.
COSTS = (
    _cost_metric(
        name="cost",
        meaning="What the model's decisions cost in all.",
        direction=-1,
        formula=model_cost,
        per_row=_cost,
        naive=baseline_costs,
    ),
    *savings(),
)
# For a binary task only.
CAMPAIGN = (
    Metric(
        name="spend",
        meaning="The offers and contacts set aside for everyone who is targeted, taken or not.",
        needs="campaign",
        direction=-1,
        range=NOT_NEGATIVE,
        sums=(SPEND,),
        formula=_spend,
        shape="none",
        unit="money",
        basis="projected",
        grows_with_rows=True,
        needs_labels=False,
        needs_min_rows=True,
    ),
)
