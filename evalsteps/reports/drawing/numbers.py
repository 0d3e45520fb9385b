"""Figures with no more digits than their intervals support."""

import math

from evalsteps.reports.drawing.tables import Cell, Tile
from evalsteps.result.rows import Figure, GateOutcome, MetricRow
from evalsteps.support.words import figure

Estimate = Figure | MetricRow | GateOutcome  # a value with its interval
POINTS = "points"  # the unit of a difference between two shares
_WHOLE_AMOUNTS_FROM = 500
_MOST_DECIMALS = 9


def rounded(
    value: float | None, unit: str, low: float | None = None, high: float | None = None, currency: str = ""
) -> str:
    """The value, rounded to the second digit of the interval's half-width."""
    if value is None:
        return "no value"
    if unit == "count":
        is_rough = low is not None and high is not None and high - low > 2
        return figure(round(value, 0 if is_rough else 2), unit)
    if low is None or high is None or not high > low:
        if unit == "money" and abs(value) >= _WHOLE_AMOUNTS_FROM:
            return f"{value:,.0f} {currency}".rstrip()
        return figure(value, unit, currency)
    scale = 100 if unit == "share" else 1
    decimals = _decimals(scale * (high - low) / 2)
    if decimals > _MOST_DECIMALS or abs(value) >= 1e15:
        return figure(value, unit, currency)
    shown = round(scale * value, decimals) + 0.0  # never -0
    text = f"{shown:,.{max(decimals, 0)}f}"
    if unit == "share":
        return f"{text}%"
    if unit == "money":
        return f"{text} {currency}".rstrip()
    return text


def without_interval(estimate: Estimate, unit: str, currency: str = "") -> str:
    if unit == POINTS:
        return without_interval(estimate, "share").replace("%", " points")
    return rounded(estimate.value, unit, estimate.low, estimate.high, currency)


def interval(estimate: Estimate, unit: str) -> str:
    """The interval as text, or "" if there is none."""
    if unit == POINTS:
        return interval(estimate, "share").replace("%", "")
    low, high = estimate.low, estimate.high
    if low is None or high is None:
        return ""
    if unit == "count" and high - low > 2:
        low, high = round(low), round(high)
    return f"{rounded(low, unit, low, high)} to {rounded(high, unit, low, high)}"


def with_interval(estimate: Estimate, unit: str, currency: str = "") -> Cell:
    value = without_interval(estimate, unit, currency)
    ends = interval(estimate, unit)
    if estimate.value is None or not ends:
        return Cell(value)
    return Cell(value, (ends,))


def as_tile(title: str, estimate: Estimate, unit: str, currency: str) -> Tile:
    ends, doubts = interval(estimate, unit), None if isinstance(estimate, Figure) else estimate.doubts
    return Tile(
        title, without_interval(estimate, unit, currency), f"95% interval: {ends}" if ends else "", doubts or ()
    )


def rounded_like(amount: float, other: Estimate) -> float:
    """An amount of money, rounded as the other one is shown."""
    if other.low is None or other.high is None or not other.high > other.low:
        return amount
    return round(amount, _decimals((other.high - other.low) / 2))


def _decimals(half_width: float) -> int:
    return 1 - math.floor(math.log10(half_width))
