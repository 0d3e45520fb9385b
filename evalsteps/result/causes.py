"""Where a metric is weak, and why it changed."""

from dataclasses import dataclass

from evalsteps.result.encoding import optional


@dataclass(frozen=True, kw_only=True)
class Segment:
    """Rows on which the metric is worse than in the reference or, without one, than on the other rows."""

    rule: str  # a formula that is true of them
    rows: int  # those that the metric rests on
    value: float
    low: float | None
    high: float | None
    other: float | None  # None if the reference has no such rows
    share: float  # of the weight of all rows
    impact: float  # how far it moves the metric over all rows
    is_new: bool = False  # the reference has next to none of them, so it was held against the other rows


@dataclass(frozen=True, kw_only=True)
class Change:
    """The metric's change since the reference, split by one column. The two parts add up to it."""

    column: str
    mix: float  # from how the rows are spread over the column's values
    within: float  # from the metric among rows with the same value


@dataclass(frozen=True, kw_only=True)
class Shift:
    """The rows whose changed share does most to make a column's mix worse."""

    column: str
    rule: str
    share: float
    reference_share: float


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What the segments and the changes are of."""

    metric: str
    direction: int
    unit: str
    value: float
    columns: tuple[str, ...]  # those that were looked at
    reference: float | None = optional()  # the metric there
    change_low: float | None = optional()  # the 95% interval of the value minus that
    change_high: float | None = optional()
    shift: Shift | None = optional()
