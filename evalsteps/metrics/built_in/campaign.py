"""The figures of a budget request: what a campaign gains against doing nothing, what it pays out, and what it risks.

A formula returns [slice, replicate] unless it says otherwise.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from evalsteps.metrics.acceptance import Acceptance
from evalsteps.metrics.base import ANY_NUMBER, NOT_NEGATIVE, UNIT_RANGE, HistogramOf, Metric, View
from evalsteps.metrics.built_in.discrimination import at_or_above
from evalsteps.metrics.built_in.money import COST, always_cost, baseline_costs, largest_baseline_cost, model_cost, slope
from evalsteps.metrics.histogram import Levels
from evalsteps.metrics.rows import WEIGHT, Rows, Sum
from evalsteps.support.arrays import Amount, Array, ratio

GAINS = HistogramOf("gain")  # by score, with the two parts of the acceptance line as its channels
# Replicates take the best threshold to be the same between these quantiles of the acceptance. They are closer at the
# top, where a campaign that barely pays makes all of its profit.
_QUANTILES_FOR_REPLICATES = (*np.linspace(0, 0.9, 16), 0.95, 0.98, 0.995, 0.999, 1.0)


class AcceptanceLine(NamedTuple):
    """With acceptance a, treating a row gains a × kept − paid."""

    kept: Array
    paid: Array


def acceptance_line(rows: Rows, chance_to_leave: Amount) -> AcceptanceLine:
    """`chance_to_leave` is the label for what treating did gain, and the score for what it is expected to."""
    offer, contact = rows.amounts["campaign.offer"], rows.amounts["campaign.contact"]
    kept = chance_to_leave * (rows.amounts["campaign.value"] - offer)
    paid = contact + (1 - chance_to_leave) * (rows.amounts["campaign.redemption"] * offer)
    return AcceptanceLine(np.asarray(kept, float), np.asarray(paid, float))


def _cash_out(rows: Rows) -> Array:
    amounts = rows.amounts
    takes_offer = np.where(rows.label, amounts["campaign.acceptance"], amounts["campaign.redemption"])
    return np.asarray(rows.decision * (amounts["campaign.contact"] + takes_offer * amounts["campaign.offer"]))


CASH_OUT = Sum(
    "cash out",
    term=_cash_out,
    slope=slope(term=lambda rows: rows.decision * rows.label * rows.amounts["campaign.offer"]),
)
CUSTOMERS_KEPT = Sum(
    "kept",
    term=lambda rows: rows.decision * rows.label * rows.amounts["campaign.acceptance"],
    slope=slope(term=lambda rows: rows.decision * rows.label),
)
_TARGETED_EVIDENCE = Sum("targeted, with a label", term=lambda rows: rows.decision, counts_rows=True)
_KEPT = Sum("value at stake", term=lambda rows: rows.decision * acceptance_line(rows, rows.label).kept)
_PAID = Sum("paid at any acceptance", term=lambda rows: rows.decision * acceptance_line(rows, rows.label).paid)


def _total(view: View, of: Sum) -> Array:
    return np.where(view[WEIGHT] > 0, view[of], np.nan)


def _net_gain(view: View) -> Array:
    return np.asarray(view[always_cost(0)] - model_cost(view))


def _chance_of_loss(view: View) -> Array:
    """P(a × kept < paid), for an acceptance a with a beta distribution."""
    assert view.acceptance is not None
    kept, paid = _total(view, _KEPT), _total(view, _PAID)
    # Nothing is paid back, so where no value is at stake there is a loss at any rate, unless nothing is paid either.
    break_even = np.where(kept > 0, ratio(paid, kept), np.where((paid > 0) | (kept < 0), 1.0, 0.0))
    return np.where(np.isnan(kept), np.nan, view.acceptance.chance_below(break_even.clip(0, 1)))


def _best_gain(acceptance: Acceptance, levels: Levels) -> Array:
    """The mean, over the acceptance a, of the most that any threshold gains: max(a × kept - paid, 0)."""
    kept, paid = at_or_above(levels.mass)
    if levels.bound_side > 0:  # within a level, all that is kept might come before anything is paid
        paid = paid - levels.mass[1] * levels.order_unknown
    if kept.shape[1] == 1:
        lines = zip(kept[:, 0], paid[:, 0], strict=True)
        return np.array([[_mean_of_best_line(acceptance, *of_slice)] for of_slice in lines])
    stretches = acceptance.between(np.array([acceptance.quantile(share) for share in _QUANTILES_FOR_REPLICATES]))
    gains = [(mass * kept - chance * paid).max(axis=-1).clip(0, None) for chance, mass in zip(*stretches, strict=True)]
    return np.asarray(np.sum(gains, axis=0))


def _mean_of_best_line(acceptance: Acceptance, kept: Array, paid: Array) -> float:
    """The exact mean for one slice: each threshold is a line in a, and the highest lines are integrated piece by piece.

    Between two lines that are each the highest somewhere, any other that is must be so where those two cross.
    """
    kept, paid = np.append(kept, 0.0), np.append(paid, 0.0)  # treating no one
    highest, ahead, crossings = [int(paid.argmin())], [int((kept - paid).argmax())], [0.0]
    while ahead:
        left, right = highest[-1], ahead[-1]
        if not kept[right] > kept[left]:
            ahead.pop()
            continue
        crossing = (paid[right] - paid[left]) / (kept[right] - kept[left])
        between = int((crossing * kept - paid).argmax())
        if kept[left] < kept[between] < kept[right]:
            ahead.append(between)
        else:
            highest.append(ahead.pop())
            crossings.append(crossing)
    chance, mass = acceptance.between(np.clip([*crossings, 1.0], 0, 1))
    return float(mass @ kept[highest] - chance @ paid[highest])


@cache
def _best_gain_at(acceptance: Acceptance) -> partial[Array]:
    return partial(_best_gain, acceptance)  # made once, since a view keeps its results by formula


def _expected_max_profit(view: View) -> Array:
    """EMPC (Verbraken, Verbeke and Baesens, 2013), with each customer's own amounts. A replicate has fewer rows."""
    assert view.acceptance is not None
    best = view.over_levels(_best_gain_at(view.acceptance), GAINS)
    return ratio(best, view[WEIGHT][:, : best.shape[1]])


# What these metrics share, unless their declarations say otherwise.
_request_metric = partial(Metric, needs="campaign", direction=1, range=ANY_NUMBER, shape="linear", basis="projected")
REQUEST = (
    _request_metric(
        name="net_gain",
        meaning="The cost of doing nothing, less the model's.",
        needs="costs",
        sums=(COST,),
        formula=_net_gain,
        unit="money",
        naive=lambda view: view[always_cost(0)] - baseline_costs(view),
        grows_with_rows=True,
        scale=largest_baseline_cost,
    ),
    _request_metric(
        name="cash_out",
        meaning="The contacts, and the offers that are expected to be taken.",
        direction=-1,
        range=NOT_NEGATIVE,
        sums=(CASH_OUT,),
        formula=lambda view: _total(view, CASH_OUT),
        unit="money",
        grows_with_rows=True,
        scale=largest_baseline_cost,
    ),
    _request_metric(
        name="roi",
        meaning="The net gain for each unit of cash out.",
        sums=(COST, CASH_OUT, _TARGETED_EVIDENCE),
        formula=lambda view: ratio(_net_gain(view), view[CASH_OUT]),
        evidence=lambda view: view[_TARGETED_EVIDENCE],
        undefined="no cash goes out",
    ),
    _request_metric(
        name="customers_kept",
        meaning="How many of the targeted leavers are expected to take the offer and stay.",
        range=NOT_NEGATIVE,
        sums=(CUSTOMERS_KEPT,),
        formula=lambda view: _total(view, CUSTOMERS_KEPT),
        unit="count",
        grows_with_rows=True,
        scale=lambda view: view[WEIGHT],
    ),
    _request_metric(
        name="chance_of_loss",
        meaning="The chance that the acceptance is so low that the net gain is below 0.",
        needs="uncertain_acceptance",
        direction=-1,
        range=UNIT_RANGE,
        sums=(_KEPT, _PAID),
        formula=_chance_of_loss,
        shape="logit",
        unit="share",
    ),
    _request_metric(
        name="expected_max_profit",
        meaning="The net gain per customer at the best threshold for each acceptance, averaged over the acceptance.",
        needs="scores_and_uncertain_acceptance",
        range=NOT_NEGATIVE,
        sums=(),
        formula=_expected_max_profit,
        histograms=lambda classes: [GAINS],
        unit="money",
    ),
)
