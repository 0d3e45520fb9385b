"""What a metric sees of the data: a batch of rows, and the sums that it asks to have taken over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from evalsteps.support.arrays import Amount, Array, Ints, Mask

_ABSENT: Any = None  # what a config does not give, no metric of it asks for


class Prices(Protocol):
    """What each row costs, given its label."""

    def of(self, decision: Ints) -> Array: ...

    def always(self, decision: int) -> Array: ...


@dataclass(frozen=True)
class Rows:
    """A batch, with one model's outputs. A weight or a mask that is None is 1 in every row."""

    label: NDArray[Any]  # the class's index, or the number; 0 where there is none
    classes: int
    labelled: Mask | None
    sample_weight: Array | None  # the sampling weight
    weight: Array | None  # the weight as evidence: 0 without a label
    prices: Prices = _ABSENT
    amounts: Mapping[str, Amount] = field(default_factory=dict)  # by setting; true and false are 1 and 0
    decision: Ints = _ABSENT
    rival: Ints = _ABSENT
    error: Array = _ABSENT
    scores: Sequence[Array] = ()  # by class; in a binary task, the positive class's alone


@dataclass(frozen=True)
class Sum:
    """The weighted sum of `term` in each slice and bucket. The name is its identity."""

    name: str
    term: Callable[[Rows], NDArray[Any] | None] = field(default=lambda rows: None, compare=False)
    split: Callable[[Rows], tuple[Ints, int]] | None = field(default=None, compare=False)  # each row's part, of n
    weighted_by: Literal["weight", "sample_weight", "nothing"] = "weight"
    shared: bool = False  # the same for every model
    peak: bool = False  # the largest term among the evidence, instead of the sum


ROWS = Sum("rows", weighted_by="nothing", shared=True)
LABELLED = Sum("labelled", lambda rows: rows.labelled, weighted_by="nothing", shared=True)
EVIDENCE = Sum("evidence", lambda r: None if r.weight is None else r.weight > 0, weighted_by="nothing", shared=True)
SAMPLE_WEIGHT = Sum("size", weighted_by="sample_weight", shared=True)
WEIGHT = Sum("weight", shared=True)
CLASS_WEIGHT = Sum("class weight", split=lambda rows: (rows.label, rows.classes), shared=True)
