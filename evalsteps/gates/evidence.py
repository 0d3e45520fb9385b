"""What a gate is judged on in one slice."""

import math
from dataclasses import dataclass

from evalsteps.config import Gate
from evalsteps.metrics import Metric


@dataclass(frozen=True)
class Evidence:
    """With `versus`, the value is the model's figure minus the other side's."""

    slice: dict[str, str | None]
    rows: int
    value: float | None
    low: float | None = None
    high: float | None = None
    approximation_error: float = 0.0
    rounding: float = 0.0
    own: float | None = None
    other: float | None = None
    other_name: str = ""  # what the value is taken against
    was_sliced: bool = False  # whether an earlier run has slices by the same columns
    noise: float | None = None
    reason: str = ""  # why there is no value


def limits_of(gate: Gate, metric: Metric) -> tuple[float, float]:
    """The least and the most that the judged value may be."""
    if gate.worse_by_at_most is None and gate.better_by_at_least is None:
        return -math.inf if gate.min is None else gate.min, math.inf if gate.max is None else gate.max
    gain = (gate.better_by_at_least or 0.0) - (gate.worse_by_at_most or 0.0)
    return (gain, math.inf) if metric.direction > 0 else (-math.inf, 0.0 - gain)
