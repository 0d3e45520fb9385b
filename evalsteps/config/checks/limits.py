"""Whether a gate's limits make sense for its metric: some data must be able to meet them, and some to breach them."""

import math
from collections.abc import Iterator

from evalsteps.config.gate import Gate
from evalsteps.metrics import Metric
from evalsteps.support.words import figure


def limit_mistakes(gate: Gate, metric: Metric) -> Iterator[str]:
    limits = {key: limit for key in ("min", "max") if (limit := getattr(gate, key)) is not None}
    if gate.versus is None:
        yield from _beyond_the_range(limits, metric)
        return
    # A gap may be limited both ways, as long as the worse one is among them.
    limits_the_worse_way = gate.is_gap and ("min" if metric.direction > 0 else "max") in limits
    if metric.direction and limits and (gate.has_margin or not limits_the_worse_way):
        yield "min and max could invert a comparison; use worse_by_at_most or better_by_at_least"
    elif not metric.direction and gate.has_margin:
        yield f"{metric.name} has no better or worse; limit its difference with min or max"
    else:
        yield from _beyond_any_difference(gate, metric)
    if gate.versus == "overall" and metric.is_total and metric.direction:
        yield f"{metric.name} is a total, of which a slice is only a part; compare a share or a mean with overall"
    if gate.versus == "naive" and not metric.has_naive:
        yield f"{metric.name} has no naive figure to compare with"


def _beyond_the_range(limits: dict[str, float], metric: Metric) -> Iterator[str]:
    low, high = metric.range
    for key, limit in limits.items():
        if limit > high or (limit < low and key == "max"):
            edge = f"above {figure(high)}" if limit > high else f"below {figure(low)}"
            yield f"{key} is {limit:g}, but {metric.name} is never {edge}{_as_a_share(limit) if high == 1 else ''}"


def _beyond_any_difference(gate: Gate, metric: Metric) -> Iterator[str]:
    least, most = gate.limits(metric.direction)
    low, high = widest = _range_of_difference(gate, metric)
    what = f"{metric.name}'s {'relative ' if gate.relative else ''}difference"
    if gate.versus == "best":
        low, high = (0.0, high) if metric.direction < 0 else (low, 0.0)
        what += " from the best slice"
    if least > high or most < low:
        mistake = "no data could meet its limit"
    elif least <= low and most >= high:
        mistake = "no data could breach its limit"
    elif -math.inf < least < widest[0] or widest[1] < most < math.inf:
        mistake = "one of its limits could never be reached"
    else:
        return
    largest = max(abs(limit) for limit in (least, most) if math.isfinite(limit))
    yield f"{mistake}: {what} is {_in_words(low, high)}{_as_a_share(largest)}"


def _range_of_difference(gate: Gate, metric: Metric) -> tuple[float, float]:
    low, high = metric.range
    if gate.relative:
        return -1.0 if low >= 0 else -math.inf, math.inf
    return low - high, high - low


def _in_words(low: float, high: float) -> str:
    if math.isinf(low):
        return f"never above {figure(high)}"
    return f"never below {figure(low)}" if math.isinf(high) else f"between {figure(low)} and {figure(high)}"


def _as_a_share(limit: float) -> str:
    return f"; write {limit:g}% as {limit / 100:g}" if 1 <= limit <= 100 else ""
