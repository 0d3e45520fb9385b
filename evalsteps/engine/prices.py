"""The cost matrix of each row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalsteps.config import Config
from evalsteps.config.roles import matrix_setting
from evalsteps.config.sections import CELLS
from evalsteps.support.arrays import Amount, Array, Ints, pick
from evalsteps.validate.classes import Classes


class Cells(NamedTuple):
    tn: Amount
    fp: Amount
    fn: Amount
    tp: Amount


def cells_of(amounts: Mapping[str, Amount]) -> Cells:
    if "campaign.value" not in amounts:
        return Cells(*(amounts.get(f"costs.{cell}", 0.0) for cell in CELLS))
    value, offer, contact, acceptance, redemption = (
        amounts[f"campaign.{key}"] for key in ("value", "offer", "contact", "acceptance", "redemption")
    )
    return Cells(0.0, contact + redemption * offer, value, contact + acceptance * offer + (1 - acceptance) * value)


@dataclass(frozen=True)
class TwoWayPrices:
    cells: Cells
    leave: Array
    treat: Array

    def of(self, decision: Ints) -> Array:
        return pick(decision.view(bool), self.treat, self.leave)

    def always(self, decision: int) -> Array:
        return self.treat if decision else self.leave


@dataclass(frozen=True)
class MatrixPrices:
    actual: Ints
    fixed: Array  # [actual, predicted]
    varying: Mapping[tuple[int, int], Array]

    def of(self, decision: Ints | int) -> Array:
        cost: Array = self.fixed[self.actual, decision]
        for (actual, predicted), amount in self.varying.items():
            if np.any(called := decision == predicted):
                cost += amount * ((self.actual == actual) & called)
        return cost

    def always(self, decision: int) -> Array:
        return self.of(decision)


def prices_of(
    config: Config, classes: Classes, label: Ints, amounts: Mapping[str, Amount]
) -> TwoWayPrices | MatrixPrices:
    if config.task == "binary":
        cells, positive = cells_of(amounts), label.view(bool)
        return TwoWayPrices(cells, pick(positive, cells.fn, cells.tn), pick(positive, cells.tp, cells.fp))
    assert config.costs and config.costs.matrix
    fixed, varying = np.zeros((len(classes.names),) * 2), {}
    for actual, row in config.costs.matrix.items():
        for predicted in row:
            cell = classes.index(actual), classes.index(predicted)
            if isinstance(amount := amounts[matrix_setting(actual, predicted)], np.ndarray):
                varying[cell] = amount
            else:
                fixed[cell] = amount
    return MatrixPrices(label, fixed, varying)
