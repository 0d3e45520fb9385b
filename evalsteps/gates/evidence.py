"""What a gate is judged on in one slice, and the question that a comparator is asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalsteps.config import Gate
from evalsteps.engine.estimate import NOTABLY_WIDER, Estimate
from evalsteps.engine.estimator import FEWEST_SUPPORTING_ROWS, Estimator
from evalsteps.engine.measure import Measurement
from evalsteps.engine.tables import why_undefined
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.result import Note
from evalsteps.result.doubts import Doubt
from evalsteps.result.encoding import number
from evalsteps.result.rows import MODEL, Slice
from evalsteps.support.arrays import Array
from evalsteps.table.slices import slice_identity


class Support(NamedTuple):
    """The rows in a figure's own denominator, or in its rarer class."""

    rows: float
    whose: str


AMPLE = Support(math.inf, "")


@dataclass(frozen=True, kw_only=True)
class Accumulated:
    """What the periods' shortfalls against one limit add up to. Periods go by their names."""

    periods: int
    latest: str
    is_of_minimum: bool
    height: float  # as a share of what makes a breach
    since: str | None  # where the breach began, if there is one
    recovered: str | None  # where an earlier breach ended
    findable: float | None = None  # the smallest lasting shortfall that it soon finds, where that is unusually large
    is_short: bool = False  # whether that is for lack of periods


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """With `versus`, the value is the model's figure minus the other side's."""

    slice: Slice
    rows: int  # what min_rows is held against
    actual_rows: int = 0  # more than that, where a few control rows stand for many
    value: float | None = None
    low: float | None = None
    high: float | None = None
    approximation_error: float = 0.0
    rounding: float = 0.0
    own: float | None = None  # the model's figure
    other: float | None = None
    other_interval: tuple[float, float] | None = None  # at 95%, where the other side is of other rows
    other_name: str = ""  # what the value is taken against
    noise: float | None = None
    support: Support = AMPLE  # of the side that has less
    reason: str = ""  # why there is no value
    is_excused: bool = False  # the lack of a value is no breach, as in a first run
    compared_with: Slice | None = None  # in a gap between slices
    accumulated: Accumulated | None = None  # in a sequential gate, whose figures are those of the latest period
    lack: str = ""  # why it is too little to judge, although it may have the rows
    size: float | None = None  # for a total, the weight of its rows
    size_error: float = 0.0  # the relative standard error of that
    other_size: float | None = None
    doubts: tuple[Doubt, ...] = ()
    is_starved: bool = False  # it is too small to judge only because its rows were not labelled
    stretch: tuple[float, float] = (1.0, 1.0)  # how many times as long each arm is because errors come in runs
    has_tail: bool = False  # the interval is notably wider because of large rows that the sample may lack
    influence: Array | None = field(default=None, compare=False)  # [bucket]: how far each one moves this run's figure

    def held_to_limits(self, judge: str) -> tuple[float | None, float | None]:
        """What is held against the minimum, and against the maximum."""
        ends = {"pessimistic": (self.low, self.high), "optimistic": (self.high, self.low)}
        return ends.get(judge, (self.value, self.value))

    @property
    def has_runs(self) -> bool:
        return max(self.stretch) > NOTABLY_WIDER

    @property
    def is_compared_with(self) -> bool:
        return self.compared_with is not None and slice_identity(self.compared_with) == slice_identity(self.slice)


@dataclass(frozen=True)
class Comparison:
    evidence: Sequence[Evidence]  # for each of the question's places, and then for slices that only the other side has
    objection: str | None = None  # why the gate as a whole is breached if all its slices are skipped
    notes: Sequence[Note] = ()


@dataclass(frozen=True, kw_only=True)
class Question:
    gate: Gate
    metric: Metric
    measurement: Measurement  # that has the metric
    estimator: Estimator  # of the grouping that has the gate's slices
    places: Sequence[int]  # those slices
    absent: Sequence[Slice] = ()  # for a number of rows: the slices that should have some, and have none
    candidates: int = 1  # that are asked the same

    @property
    def needed_rows(self) -> int:
        """Drift is judged on any number of rows, unless the gate asks for more."""
        is_asked_of_column = self.metric.of_column is not None and self.gate.states_min_rows
        return self.gate.min_rows if self.metric.needs_labels or self.metric.needs_min_rows or is_asked_of_column else 0

    @property
    def row_noun(self) -> str:
        """What messages call the rows that min_rows is held against."""
        return "labelled row" if self.metric.needs_labels else "row"

    @property
    def needed_support(self) -> int:
        """One positive in a thousand rows proves no recall."""
        return min(self.gate.min_rows, FEWEST_SUPPORTING_ROWS) if self.metric.needs_support else 0

    @cached_property
    def slices_with_enough_rows(self) -> int:
        return sum(self._rows[place] >= self.needed_rows for place in self.places)

    @property
    def confidence(self) -> float:
        """The gate's confidence, with Bonferroni's correction.

        Twenty healthy slices would otherwise alarm in four runs of ten, and as often would one of twenty worthless
        candidates pass.
        """
        if self.gate.judge == "pessimistic" and self.candidates > 1:
            return 1 - (1 - self.gate.confidence) / self.candidates
        comparisons = slices = int(self.slices_with_enough_rows)
        if self.gate.versus == "best":  # any of them could have come out best
            comparisons = slices * (slices - 1) // 2
        if self.gate.judge != "optimistic" or comparisons <= 1:
            return self.gate.confidence
        return 1 - (1 - self.gate.confidence) / comparisons

    def evidence(self, judged: Estimate | None = None, confidence: float | None = None) -> list[Evidence]:
        """The evidence in each slice: of the model's own figure, or of an estimate that is judged in its stead."""
        own = self.estimator.of(self.metric)
        judged = judged or own
        if self.gate.judge == "sequential" or self.gate.versus not in (None, "champion", "naive"):
            judged = judged.of_rows_alone
        low, high, stretch, has_tail = judged.interval(confidence or self.confidence)
        noise = total(self.metric.noise(self.estimator.models[MODEL])) if self.metric.noise else None
        support = self.estimator.support(self.metric)
        actual_rows = self.estimator.labelled_rows(self.metric) if self.needed_rows else own.rows
        size, size_error = self.estimator.size(self.metric) if self.metric.is_total else (None, None)
        found = []
        for place in self.places:
            figure = number(own.value[place])
            evidence = Evidence(
                slice=self.estimator.slices[place],
                rows=int(self._rows[place] if self.needed_rows else own.rows[place]),
                actual_rows=int(actual_rows[place]),
                value=number(judged.value[place]),
                low=number(low[place]),
                high=number(high[place]),
                approximation_error=float(judged.approximation_error[place]),
                rounding=float(np.nan_to_num(judged.rounding[place])),
                stretch=tuple(stretch[:, place].tolist()),
                has_tail=bool(has_tail[place]),
                influence=judged.influence[place],
                own=figure,
                size=None if size is None else number(size[place]),
                size_error=0.0 if size_error is None else float(size_error[place]),
                noise=None if noise is None else number(noise[place]),
                support=Support(float(support[place]), "its"),
                reason=why_undefined(self.metric, own.rows[place], self.estimator, place) if figure is None else "",
            )
            found.append(evidence)
        return found + [Evidence(slice=values, rows=0, value=0.0, own=0.0) for values in self.absent]

    @cached_property
    def _rows(self) -> Array:
        """A few control rows may stand for thousands, and are then no more evidence than a few."""
        labelled, effective = self.estimator.labelled_rows(self.metric), self.estimator.effective_rows(self.metric)
        return np.where((effective < self.needed_rows) & (labelled >= self.needed_rows), effective, labelled)
