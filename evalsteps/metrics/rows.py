"""What a metric sees of the data: a batch of rows, and the sums that it asks to have taken over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalsteps.support.arrays import Amount, Array, Ints, Mask

if TYPE_CHECKING:
    from evalsteps.metrics.base import View
    from evalsteps.metrics.built_in.trial import TrialRows

_ABSENT: Any = None  # what a config does not give, no metric of it asks for


class Mistake(NamedTuple):
    """[row]: the decision that would cost most, and how much more than the right one."""

    decision: Ints
    regret: Array


class Prices(Protocol):
    """What each row costs, given its label."""

    def of(self, decision: Ints) -> Array: ...

    def always(self, decision: int) -> Array: ...

    def costliest(self) -> Mistake: ...


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A batch as one side sees it. Every array has an entry per row. A weight or a mask that is None is 1 in all."""

    label: NDArray[Any]  # the class's index, or the number; 0 where there is none
    classes: int
    labelled: Mask | None
    sample_weight: Array | None  # how many rows of the population each one stands for
    weight: Array | None  # how much each counts as evidence: the sample weight, but 0 without a label
    prices: Prices = _ABSENT
    amounts: Mapping[str, Amount] = field(default_factory=dict)  # by setting; true and false are 1 and 0
    decision: Ints = _ABSENT  # the class's index
    wave: tuple[Ints, int] | None = None  # of a campaign: each row's, and their number
    rival: Ints = _ABSENT  # the champion's decision
    trial: "TrialRows" = _ABSENT
    prediction: Array = _ABSENT  # in a regression
    error: Array = _ABSENT  # the label minus the prediction
    quantiles: Mapping[float, Array] = field(default_factory=dict)  # a forecast of each, the lowest first
    scores: Sequence[Array] = ()  # by class; in a binary task, the positive class's alone
    cells: Mapping[str, pl.Series] = field(default_factory=dict)  # what own metrics read, by the read's alias
    bins: Mapping[str, tuple[Ints, int]] = field(default_factory=dict)  # by watched column: each row's bin, of n
    states: Mapping[str, Ints] = field(default_factory=dict)  # likewise: whether its cell is seen, unseen or empty

    @property
    def waves(self) -> tuple[Ints, int]:
        """Without waves, all rows are in one."""
        return self.wave or (np.zeros(len(self.label), np.int8), 1)

    @property
    def offers(self) -> tuple[Ints, int]:
        """In a campaign: the place of the offer that each row would get, and the number of offers."""
        place, count = self.amounts["campaign.place"], self.amounts["campaign.offers"]
        return np.broadcast_to(np.asarray(place, np.int32), self.label.shape), int(count)

    @cached_property
    def overestimate(self) -> Array:
        """In a binary task, the score minus the label. Several sums need it."""
        return np.asarray(self.scores[0] - self.label)

    @cached_property
    def costliest(self) -> Mistake:
        return self.prices.costliest()


class Tail(Protocol):
    """What a sum may lack because its large rows are rare; see tails.py."""

    def sums(self, classes: int) -> Sequence["Sum"]:
        """What it reads besides the metric's sums. Without any, it does not apply."""

    def scenarios(self, view: "View", of: "Sum", z: float) -> Sequence[Array]:
        """What each scenario adds to the sum's total, given the normal quantile z: [..., slice, 1]."""


@dataclass(frozen=True, eq=False)
class Sum:
    """The weighted sum of `term` in each slice and bucket. A row of weight 0 adds nothing, even if its term is NaN.

    Metrics share a sum by sharing the object, so a function that makes one should be cached. The name is only for
    people.
    """

    name: str
    term: Callable[[Rows], NDArray[Any] | None] = lambda rows: None  # None is 1 in every row
    split: Callable[[Rows], tuple[Ints, int]] | None = None  # a sum for each of n parts: each row's part, and n
    weighted_by: Literal["weight", "sample_weight", "nothing"] = "weight"
    shared: bool = False  # the same for every side
    peak: bool = False  # the largest term among the evidence, instead of the sum
    with_replicates: bool = True  # False keeps the total alone, for a sum with many parts that needs no interval
    counts_rows: bool = False  # without weights it is a number of rows; `as_count` gives that number in any case
    is_count: bool = False  # every weight above 0 is taken as 1
    tail: Tail | None = None  # for a sum of amounts, which a few large rows may decide
    slope: "Sum | None" = None  # what it gains for each unit of a campaign's acceptance, by offer
    of_column: str = ""  # a watched column's sums are taken together, so that only a few columns are in memory at once


@cache
def as_count(wanted: Sum) -> Sum:
    return replace(wanted, name=f"rows of {wanted.name}", is_count=True, with_replicates=False)


def _is_evidence(rows: Rows) -> Mask | None:
    return None if rows.weight is None else rows.weight > 0


def _has_sample_weight(rows: Rows) -> Mask | None:
    return None if rows.sample_weight is None else rows.sample_weight > 0


ROWS = Sum("rows", weighted_by="nothing", shared=True)
LABELLED = Sum("labelled", term=lambda rows: rows.labelled, weighted_by="nothing", shared=True)
EVIDENCE = Sum("rows with a weight above 0", term=_is_evidence, weighted_by="nothing", shared=True)
WEIGHED = Sum("rows with a sample weight above 0", term=_has_sample_weight, weighted_by="nothing", shared=True)
SAMPLE_WEIGHT = Sum("sample weight", weighted_by="sample_weight", shared=True, counts_rows=True)
WEIGHT = Sum("weight", shared=True, counts_rows=True)
CLASS_WEIGHT = Sum("class weight", split=lambda rows: (rows.label, rows.classes), shared=True, counts_rows=True)
