"""The cost matrix of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalsteps.config.sections import CELLS
from evalsteps.metrics.rows import Mistake, Rows
from evalsteps.support.arrays import Amount, Array, Ints, pick

_ROUNDING = 1e-12


class CellPrices(NamedTuple):
    """What each outcome of a binary decision costs."""

    tn: Amount
    fp: Amount
    fn: Amount
    tp: Amount


def cells_of(amounts: Mapping[str, Amount]) -> CellPrices:
    """The four costs, from a campaign's terms, or else as they are stated, with 0 for a cell that is not."""
    if "campaign.value" in amounts:
        return _campaign_cells(amounts)
    return CellPrices(**{cell: amounts.get(f"costs.{cell}", 0.0) for cell in CELLS})


def _campaign_cells(amounts: Mapping[str, Amount]) -> CellPrices:
    """The expected costs of a retention campaign, in which a positive row is a customer who would leave."""
    value = amounts["campaign.value"]  # lost when the customer leaves
    offer = amounts["campaign.offer"]
    contact = amounts["campaign.contact"]
    acceptance = amounts["campaign.acceptance"]  # the chance that a leaver takes the offer, and stays
    redemption = amounts["campaign.redemption"]  # the chance that one who would stay anyway takes it
    return CellPrices(
        tn=0.0,
        fp=contact + redemption * offer,
        fn=value,
        tp=contact + acceptance * offer + (1 - acceptance) * value,
    )


@dataclass(frozen=True)
class TwoWayPrices:
    """What each row of a binary task costs, given its label."""

    cells: CellPrices
    leave: Array  # [row]: if it is decided to be negative
    treat: Array  # [row]: if it is decided to be positive

    def of(self, decision: Ints) -> Array:
        """[row]: the cost of each row's decision, which is 0 or 1 in a single byte."""
        return pick(decision.view(bool), self.treat, self.leave)

    def always(self, decision: int) -> Array:
        """[row]: the cost of the same decision for every row."""
        return self.treat if decision else self.leave

    def costliest(self) -> Mistake:
        gap = self.treat - self.leave
        return Mistake((gap > 0).view(np.int8), np.abs(gap))


def two_way_prices(amounts: Mapping[str, Amount], label: Ints) -> TwoWayPrices:
    cells, is_positive = cells_of(amounts), label.view(bool)
    return TwoWayPrices(cells, pick(is_positive, cells.fn, cells.tn), pick(is_positive, cells.tp, cells.fp))


def expected_gain(rows: Rows, chance: Array) -> Array:
    """What treating each row saves if it is positive with chance p: p (fn − tp) + (1 − p) (tn − fp) (Elkan, 2001).

    What is 0 but for rounding is 0, so that a row at the break-even point is never treated.
    """
    assert isinstance(rows.prices, TwoWayPrices)
    cells = rows.prices.cells
    if_positive = np.multiply(chance, np.subtract(cells.fn, cells.tp))
    # In place, since this runs on every row.
    gain = np.subtract(1, chance)
    gain *= np.subtract(cells.tn, cells.fp)
    gain += if_positive
    if_positive *= _ROUNDING
    gain[np.abs(gain) <= np.abs(if_positive, out=if_positive)] = 0
    return np.asarray(gain)


@dataclass(frozen=True)
class MatrixPrices:
    """What each row of a multiclass task costs, given its label."""

    actual: Ints  # [row]: its class
    fixed: Array  # [actual, predicted]: the cells that are the same for all rows, and 0 in the others
    varying: Mapping[tuple[int, int], Array]  # those others, by (actual, predicted): [row]

    def of(self, decision: Ints | int) -> Array:
        """[row]: the cost of each row's decision."""
        cost: Array = self.fixed[self.actual, decision]
        for (actual, predicted), amount in self.varying.items():
            is_predicted = decision == predicted
            if np.any(is_predicted):
                in_cell = (self.actual == actual) & is_predicted
                cost += amount * in_cell
        return cost

    def always(self, decision: int) -> Array:
        """[row]: the cost of the same decision for every row."""
        return self.of(decision)

    def costliest(self) -> Mistake:
        decision, highest = self.fixed.argmax(axis=1)[self.actual], self.fixed.max(axis=1)[self.actual]
        for (actual, predicted), amount in self.varying.items():
            is_higher = (self.actual == actual) & (amount > highest)
            decision, highest = np.where(is_higher, predicted, decision), np.where(is_higher, amount, highest)
        return Mistake(decision, highest - self.of(self.actual))
