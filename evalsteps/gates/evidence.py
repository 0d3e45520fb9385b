"""What a gate is judged on in one slice, and the question that a comparator is asked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalsteps.config import Gate
from evalsteps.engine.estimate import Estimate, Estimator
from evalsteps.engine.study import MODEL
from evalsteps.engine.tables import why_undefined
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.result.encoding import number
from evalsteps.result.rows import Slice


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """With `versus`, the value is the model's figure minus the other side's."""

    slice: Slice
    rows: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    approximation_error: float = 0.0
    rounding: float = 0.0
    own: float | None = None  # the model's figure
    other: float | None = None
    other_name: str = ""  # what the value is taken against
    noise: float | None = None
    reason: str = ""  # why there is no value
    nothing_to_compare_yet: bool = False  # and that is no one's fault, as in a first run


@dataclass(frozen=True)
class Comparison:
    evidence: Sequence[Evidence]  # for each of the question's places
    objection: str | None = None  # why the gate as a whole is breached if all its slices are skipped


@dataclass(frozen=True, kw_only=True)
class Question:
    gate: Gate
    metric: Metric
    estimator: Estimator  # of the grouping that has the gate's slices
    places: Sequence[int]  # those slices
    confidence: float

    def evidence(self, judged: Estimate | None = None) -> list[Evidence]:
        """Of the model's own figure, or of an estimate that is judged in its stead."""
        own = self.estimator.of(self.metric)
        judged = judged or own
        low, high = judged.bounds(self.confidence)
        noise = total(self.metric.noise(self.estimator.models[MODEL])) if self.metric.noise else None
        found = []
        for place in self.places:
            rows, figure = int(own.rows[place]), number(own.value[place])
            evidence = Evidence(
                slice=self.estimator.slices[place],
                rows=rows,
                value=number(judged.value[place]),
                low=number(low[place]),
                high=number(high[place]),
                approximation_error=float(judged.approximation_error[place]),
                rounding=float(np.nan_to_num(judged.rounding[place])),
                own=figure,
                noise=None if noise is None else number(noise[place]),
                reason=why_undefined(self.metric, rows, self.estimator) if figure is None else "",
            )
            found.append(evidence)
        return found


class Limits(NamedTuple):
    """The least and the most that the judged value may be."""

    least: float
    most: float


def limits_of(gate: Gate, metric: Metric) -> Limits:
    if gate.worse_by_at_most is None and gate.better_by_at_least is None:
        return Limits(-math.inf if gate.min is None else gate.min, math.inf if gate.max is None else gate.max)
    gain = (gate.better_by_at_least or 0.0) - (gate.worse_by_at_most or 0.0)
    if metric.direction > 0:
        return Limits(gain, math.inf)
    return Limits(-math.inf, 0.0 - gain)  # not -gain, which could be -0
