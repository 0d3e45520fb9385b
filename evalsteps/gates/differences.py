"""A figure minus one of other rows: of another slice, of the reference, or of an earlier run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalsteps.engine.gap_intervals import Reach, of_difference, of_relative_difference
from evalsteps.engine.intervals import Bounds
from evalsteps.gates.evidence import Evidence, Question
from evalsteps.result.encoding import number
from evalsteps.support.arrays import Array

_DRIVEN_ALIKE = 0.9  # a correlation
_MOST_CANCELLED = 1e6


def minus(question: Question, own: Evidence, other: Evidence, related: float = 0.0) -> Evidence:
    """Both have a figure, and `own` names the other. `related` is their correlation."""
    assert own.own is not None and other.own is not None
    compared = replace(own, other=other.own, other_size=other.size, value=None, low=None, high=None)
    size = abs(other.own) if question.gate.relative else 1.0
    if size == 0:
        return replace(
            compared, reason=f"it is 0 for {own.other_name}, and a relative difference cannot be taken from 0"
        )
    (low,), (high,) = bounds_of_gaps(question, own, [other], np.array([related]))
    has_interval = np.isfinite(low) and np.isfinite(high) and not _dwarfs_its_end(own)
    # In a relative gap the other figure is also the denominator.
    leverage = abs(own.own) / size if question.gate.relative else 1.0
    return replace(
        compared,
        value=(own.own - other.own) / size,
        low=number(low) if has_interval else None,
        high=number(high) if has_interval else None,
        approximation_error=(own.approximation_error + leverage * other.approximation_error) / size,
        rounding=max(own.rounding, other.rounding) / size,
        support=min(own.support, other.support._replace(whose=f"for {own.other_name}, its")),
        doubts=(*own.doubts, *other.doubts),
    )


def _dwarfs_its_end(found: Evidence) -> bool:
    """A gap's end is the figure less its arm, and after a huge outlier that is mostly rounding."""
    value = abs(found.own or 0.0)
    return any(0 < abs(end or 0.0) * _MOST_CANCELLED < value for end in (found.low, found.high))


def bounds_of_gaps(question: Question, own: Evidence, others: Sequence[Evidence], related: Array) -> Bounds:
    """The bounds of the gap to each of the others."""
    reach = Reach(*np.transpose([reach_of(other) for other in others]))
    if question.metric.shape != "proportion":
        # Where one huge value drives both figures, they fall together: the long arm of one must not meet the other's.
        is_shared = related > _DRIVEN_ALIKE
        reach = Reach(reach.value, np.where(is_shared, reach.up, reach.down), np.where(is_shared, reach.down, reach.up))
    with np.errstate(all="ignore"):
        return (of_relative_difference if question.gate.relative else of_difference)(reach_of(own), reach, related)


def reach_of(found: Evidence) -> Reach:
    value, low, high = np.array([found.own, found.low, found.high], float)
    return Reach(value, down=value - low, up=high - value)
