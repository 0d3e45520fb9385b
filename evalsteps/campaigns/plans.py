"""A plan: what treating some customers is expected to cost and to bring, in parts that a spreadsheet can recompute."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Literal

import numpy as np

from evalsteps.engine.sides import Side
from evalsteps.engine.views import Views
from evalsteps.metrics.axes import total
from evalsteps.metrics.built_in.money import SPEND, TARGETED
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.result.money import Plan
from evalsteps.support.arrays import Amount, Array

Weighting = Literal["weight", "sample_weight"]


def _product(leaves: bool | None, terms: Sequence[str], rows: Rows) -> Array:
    """The decision × the chance of leaving or of staying × these of the campaign's terms."""
    found: Amount = 1.0 if leaves is None else rows.label if leaves else 1 - rows.label
    for term in terms:
        found = found * rows.amounts[f"campaign.{term}"]
    return np.asarray(rows.decision * found, float)


_PARTS: dict[str, Callable[[Rows], Array]] = {
    "leavers": partial(_product, True, ()),
    "stayers": partial(_product, False, ()),
    "customers_kept": partial(_product, True, ("acceptance",)),
    "value_kept": partial(_product, True, ("acceptance", "value")),
    "offers_to_leavers": partial(_product, True, ("acceptance", "offer")),
    "offers_to_stayers": partial(_product, False, ("redemption", "offer")),
    "offers_open_to_stayers": partial(_product, False, ("offer",)),
    "contacts": partial(_product, None, ("contact",)),
}


@cache
def plan_sums(weighted_by: Weighting) -> dict[str, Sum]:
    """By the fields of a `Plan`."""
    parts = {name: Sum(name, term, weighted_by=weighted_by, with_replicates=False) for name, term in _PARTS.items()}
    return parts | {"treated": TARGETED, "spend": SPEND}


def plans_in(views: Views, side: Side, weighted_by: Weighting) -> Iterator[Plan]:
    """The side's plan in each slice of a grouping."""
    totals = {name: total(views.of(side)[wanted]) for name, wanted in plan_sums(weighted_by).items()}
    for place in range(len(views.grouping.slices)):
        parts = {name: float(amounts[place]) for name, amounts in totals.items()}
        if np.isfinite(list(parts.values())).all():
            yield Plan(slice=views.grouping.values(place), **parts)
