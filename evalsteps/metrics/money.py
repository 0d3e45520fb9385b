"""What the decisions cost, and what they save against doing without the model."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from evalsteps.metrics.base import ANY_NUMBER, NOT_NEGATIVE, Formula, Metric, View, constant
from evalsteps.metrics.rows import WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

TREATED, REDEEMED = "campaign.treated", "campaign.redeemed"


def _cells(rows: Rows) -> tuple[Ints, int]:
    return (2 * rows.label + rows.decision, 4) if rows.classes == 2 else (np.zeros_like(rows.label), 1)


def outlay(rows: Rows) -> Array:
    """What is set aside for each row if it is targeted, whether the offer is taken or not."""
    return np.broadcast_to(rows.amounts["campaign.offer"] + rows.amounts["campaign.contact"], rows.label.shape)


def _realised(rows: Rows) -> Array:
    amounts = rows.amounts
    paid = amounts["campaign.contact"] + amounts["campaign.offer"] * amounts.get(REDEEMED, 1 - rows.label)
    return np.asarray(rows.label * amounts["campaign.value"] + amounts[TREATED] * paid)


def _arms(rows: Rows) -> tuple[Ints, int]:
    """Among the targeted rows with a label: 1 for the control group, 2 for the treated. All others are 0."""
    known = rows.decision if rows.labelled is None else rows.decision * rows.labelled
    return (known * (1 + rows.amounts[TREATED])).astype(np.int8), 3


COST = Sum("cost", lambda rows: rows.prices.of(rows.decision), _cells)
SPEND = Sum("spend", lambda rows: outlay(rows) * rows.decision, weighted_by="sample_weight")
TARGETED = Sum("targeted", lambda rows: rows.decision, weighted_by="sample_weight")
ARM_ROWS = Sum("arm rows", split=_arms, weighted_by="nothing")
ARM_WEIGHT = Sum("arm weight", split=_arms, weighted_by="sample_weight")
ARM_COST = Sum("arm cost", _realised, _arms, weighted_by="sample_weight")


@cache
def always_cost(index: int) -> Sum:
    return Sum(f"cost of always {index}", lambda rows: rows.prices.always(index), shared=True)


@cache
def stated_cost(setting: str) -> Sum:
    return Sum(setting, lambda rows: np.broadcast_to(rows.amounts[setting], rows.label.shape), shared=True)


def _cost(view: View) -> Array:
    return np.where(view[WEIGHT] > 0, view[COST].sum(0), np.nan)


def _baselines(view: View, name: str | None = None) -> Array:
    costs = np.stack([cost for each, cost in view.baseline_costs.items() if name in (None, each)])
    return np.where(view[WEIGHT] > 0, costs, np.nan)


def _dearest(view: View) -> Array:
    return np.asarray(abs(_baselines(view)).max(0))


def _declare(name: str, meaning: str, formula: Formula, **rest: Any) -> Metric:
    settings: dict[str, Any] = {
        "direction": 1,
        "unit": "money",
        "basis": "projected",
        "grows_with_rows": True,
        "scale": _dearest,
        **rest,
    }
    return Metric(name, meaning, "costs", range=ANY_NUMBER, sums=(COST,), formula=formula, shape="linear", **settings)


def savings(baseline: str | None = None) -> tuple[Metric, Metric]:
    """As a share and as an amount, against one baseline or else the cheapest."""

    def saved(view: View) -> Array:
        return np.asarray(_baselines(view, baseline) - _cost(view))

    def naive_size(view: View) -> Array:
        size = abs(_baselines(view, baseline).min(0))
        # Gains and costs that cancel leave a rounding error, which is no denominator.
        return np.where(size > 1e-13 * _dearest(view), size, 0.0)

    against = "the cheapest naive baseline" if baseline is None else f"the baseline {baseline}"
    amount = _declare(
        "savings_amount",
        f"The cost of {against}, less the model's.",
        saved,
        naive=constant(0.0),
        against_baseline=lambda name: savings(name)[1],
    )
    share = replace(
        amount,
        name="savings",
        meaning=f"The share of the cost of {against} that the model saves.",
        formula=lambda view: ratio(saved(view), naive_size(view)),
        unit="share",
        against_baseline=lambda name: savings(name)[0],
        grows_with_rows=False,
        scale=lambda view: ratio(_dearest(view), naive_size(view)),
        undefined=f"{against} costs 0, and savings cannot be a share of that; see savings_amount",
    )
    return share, amount


def _spend(view: View) -> Array:
    # A budget that fits exactly must not read as overspent by a rounding error.
    return np.array([[float(f"{amount:.12g}")] for amount in view[SPEND][:, 0]])


def _measured(view: View) -> Array:
    _, control, treated = ratio(view[ARM_COST], view[ARM_WEIGHT])
    return np.asarray((control - treated) * view[TARGETED][:, :1])


def _rows_in_even_arms(view: View) -> Array:
    """How many rows, split evenly, would measure a difference between the arms as well: 4 c t / (c + t)."""
    _, control, treated = view[ARM_ROWS]
    return ratio(4 * control * treated, control + treated)


MONEY = (
    _declare("cost", "What the model's decisions cost in all.", _cost, direction=-1, naive=_baselines),
    *savings(),
    Metric(
        "spend",
        "The offers and contacts set aside for everyone who is targeted, taken or not.",
        "campaign",
        -1,
        NOT_NEGATIVE,
        (SPEND,),
        _spend,
        "none",
        unit="money",
        grows_with_rows=True,
        basis="projected",
        needs_labels=False,
        needs_min_rows=True,
    ),
    Metric(
        "measured_savings_amount",
        "What the campaign really saved among those targeted, against its control group.",
        "treated",
        1,
        ANY_NUMBER,
        (ARM_ROWS, ARM_WEIGHT, ARM_COST, TARGETED),
        _measured,
        "linear",
        basis="measured",
        rows=lambda view: view[ARM_ROWS][1:].sum(0),
        effective_rows=_rows_in_even_arms,
        evidence=lambda view: view[ARM_WEIGHT][1:].min(0),
        undefined="among the targeted rows with a label, the control group or the treated group is empty",
        unit="money",
    ),
)
