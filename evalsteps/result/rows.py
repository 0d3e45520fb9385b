"""The tables of a result: metrics, baselines and verdicts. In all of them, None stands for no value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from evalsteps.result.encoding import optional
from evalsteps.result.leading import OF_COLUMNS

Slice = Mapping[str, str | None]  # a value for each column, None for an empty cell; no columns for all rows
Ends = tuple[float | None, float | None]  # of an interval
Unit = Literal["number", "count", "share", "money"]
Basis = Literal["projected", "measured"]  # whether an amount follows from assumed costs, or from a control group
Status = Literal["pass", "warn", "fail", "invalid", "error"]
GateStatus = Literal["pass", "fail", "undefined", "skipped"]
Severity = Literal["fail", "warn"]
Mark = Literal["fail", "warn", "pass", "skipped"]
MARKS: tuple[Mark, ...] = ("fail", "warn", "pass", "skipped")  # worst first
# Whose figure a row is: a model's, by its name; the model's minus the champion's; or the best without a model.
MODEL, CHAMPION, DIFFERENCE, NAIVE = "model", "champion", "difference", "naive"
PERIOD = "period"  # the column of the slices that `data.period` makes


@dataclass(frozen=True, slots=True, kw_only=True)
class Figure:
    """A value and its interval."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricRow:
    """One metric of one model in one slice, with its 95% interval."""

    metric: str
    model: str
    slice: Slice
    value: float | None
    low: float | None
    high: float | None
    rows: int  # that the value rests on
    reason: str | None  # why there is no value
    noise: float | None = optional(null_beside="reason")  # what chance alone reaches, for a metric that it biases
    basis: Basis | None = optional()
    interval_of_rows: Ends | None = optional()  # with an uncertain acceptance taken as known
    approximate_within: float | None = optional()
    support: int | None = optional()  # the rows in its denominator or rarer class, if they are fewer than five
    weight: float | None = optional()  # for a total or a number of rows: the summed weight of its rows
    doubts: tuple[str, ...] | None = optional()  # the codes of those that touch it

    @property
    def figure(self) -> Figure:
        return Figure(value=self.value, low=self.low, high=self.high)


@dataclass(frozen=True, slots=True, kw_only=True)
class BaselineRow:
    """What one baseline costs in one slice, and what the model saves against it."""

    name: str
    slice: Slice
    cost: float | None
    savings: float | None
    savings_amount: float | None
    naive: bool  # whether it is the cheapest
    basis: Basis = "projected"
    savings_interval: Ends
    savings_amount_interval: Ends
    savings_interval_of_rows: Ends | None = optional()  # as in a MetricRow
    savings_amount_interval_of_rows: Ends | None = optional()
    affordable_share: float | None = optional()  # of its customers, under a budget or a capacity

    def interval_of_rows_in(self, unit: Unit) -> Ends | None:
        return self.savings_interval_of_rows if unit == "share" else self.savings_amount_interval_of_rows

    def saving_in(self, unit: Unit) -> Figure:
        """The model's saving as a share of this baseline's cost, or else as an amount."""
        if unit == "share":
            value, (low, high) = self.savings, self.savings_interval
        else:
            value, (low, high) = self.savings_amount, self.savings_amount_interval
        return Figure(value=value, low=low, high=high)


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    """What a reader needs to know of a metric."""

    meaning: str
    direction: Literal[1, -1, 0]  # whether more is better, worse or neither
    unit: Unit
    formula: str | None = optional()  # of a config's own metric
    estimate_of: str | None = optional()  # the metric that it is an estimate of, without labels


@dataclass(frozen=True, kw_only=True)
class GateOutcome:
    """How a gate fared in one slice: what lists and trends keep of a verdict."""

    name: str
    metric: str
    slice: Slice
    value: float | None  # with `versus`, the model's figure minus the other side's
    status: GateStatus
    severity: Severity
    low: float | None
    high: float | None
    min: float | None
    max: float | None
    unit: Unit
    versus: str | None = None
    baseline: str | None = optional()
    column: str | None = optional()  # what * stands for: a column in psi[*], or a class in recall[*]
    doubts: tuple[str, ...] | None = optional()  # the codes of those that touch it, accepted or not
    waived_until: str | None = optional()  # the last as-of day on which this breach fails no run

    @property
    def gated_metric(self) -> str:
        """The metric as the gate names it: `psi[*]`, where `metric` is `psi[age]`."""
        return self.metric if self.column is None else f"{self.metric.removesuffix(f'[{self.column}]')}[*]"

    @property
    def column_noun(self) -> str:
        """What `column` is."""
        return "column" if self.metric.partition("[")[0] in OF_COLUMNS else "class"

    @property
    def is_breach(self) -> bool:
        return self.status in ("fail", "undefined")

    @property
    def is_withheld(self) -> bool:
        """Whether its value is within its limits, and only a doubt keeps it from passing."""
        return self.status == "undefined" and bool(self.doubts) and 0 <= self.margin < math.inf

    @property
    def mark(self) -> Mark:
        """For a breach its severity, which a waiver lowers, and otherwise its status."""
        if self.is_breach:
            return "warn" if self.waived_until else self.severity
        return "pass" if self.status == "pass" else "skipped"

    @property
    def margin(self) -> float:
        """How far the value is within its limits."""
        if self.value is None:
            return math.inf
        above_minimum = math.inf if self.min is None else self.value - self.min
        below_maximum = math.inf if self.max is None else self.max - self.value
        return min(above_minimum, below_maximum)

    @property
    def worst_first(self) -> tuple[int, float]:
        """A key to sort by."""
        return MARKS.index(self.mark), self.margin

    @property
    def most_telling_first(self) -> tuple[int, bool]:
        """A key to sort gates by, for a trend. One on a count, such as `rows`, is flat unless it is breached."""
        return MARKS.index(self.mark), self.unit == "count" and not self.is_breach


@dataclass(frozen=True, kw_only=True)
class Verdict(GateOutcome):
    """One gate in one slice. Its interval is at `confidence`."""

    message: str  # a line that leads with the figure
    remarks: tuple[str, ...] | None = optional()  # further sentences on this entry, for which the line has no room
    caveats: tuple[str, ...] | None = optional()  # sentences that other entries may share, such as a doubt's cause
    rows: int
    judge: str
    confidence: float
    basis: Basis | None = optional()
    model_value: float | None = optional(null_beside="versus")
    other_value: float | None = optional(null_beside="versus")
    compared_with: Slice | None = optional()  # in a gap between slices
    labels_due: str | None = optional()  # for a gate that is skipped until that day, or until labels come
    periods: int | None = optional()  # that a sequential gate added up; its figures are those of the latest
    since: str | None = optional(null_beside="periods")  # the period in which its breach began
    window: Literal["recent"] | None = optional()  # where it is of the newest rows, in place of the mature ones

    @property
    def with_its_remarks(self) -> str:
        return " ".join([self.message, *(self.remarks or ())])

    def with_remarks(self, *remarks: str, first: bool = False) -> Self:
        own = self.remarks or ()
        return replace(self, remarks=((*remarks, *own) if first else (*own, *remarks)) or None)

    def with_caveats(self, *caveats: str) -> Self:
        return replace(self, caveats=(*(self.caveats or ()), *caveats))


def status_of(verdicts: Iterable[Verdict]) -> Status:
    severities = {verdict.mark for verdict in verdicts if verdict.is_breach}
    if "fail" in severities:
        return "fail"
    return "warn" if severities else "pass"
