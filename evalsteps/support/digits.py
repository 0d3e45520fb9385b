"""A verdict's figures with few digits, but never so few that one seems to be on the other side of its limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_SIGNIFICANT, _MOST_SIGNIFICANT = 3, 15
_MOST_DECIMALS, _LARGEST = 9, 1e15  # beyond these, a figure is shown with an exponent


@dataclass(frozen=True)
class Digits:
    """How the figures of one sentence are shown. `decimals` is negative where amounts are rounded to tens or more."""

    unit: str
    decimals: int

    @classmethod
    def of(
        cls,
        unit: str,
        value: float,
        interval: Sequence[float] = (),
        *,
        beside: Sequence[float] = (),
        limits: Sequence[float] = (),
        rounding: float = 0.0,
    ) -> "Digits":
        """`beside` are the figures that `value` is the difference of. Each of the others keeps its side of a limit."""
        scale = _scale(unit)
        size = scale * max(map(abs, [value, *beside]))
        half_width = scale * (interval[1] - interval[0]) / 2 if interval else 0.0
        decimals = _decimals_for(size or half_width, _SIGNIFICANT)
        if unit == "share":
            decimals = min(decimals, 1)
        if half_width > 0:
            decimals = max(decimals, _decimals_for(half_width, 1)) if beside or size < 1 else decimals
            decimals = min(_decimals_for(half_width, 2), 2) if unit == "money" else decimals
        elif all(each == round(each) for each in (value, *beside)) and unit != "share":
            decimals = 0
        if unit != "money" or half_width <= 0:
            decimals = max(decimals, 0)
        if unit == "count" and half_width >= 1:
            decimals = 0
        pairs = [(each, limit) for each in (value, *interval) for limit in limits if abs(each - limit) > rounding]
        pairs += [(value, 0.0)] if abs(value) > rounding else []
        most = decimals + _MOST_SIGNIFICANT
        while decimals < most and not all(cls(unit, decimals)._keeps_side(*pair) for pair in pairs):
            decimals += 1
        return cls(unit, decimals)

    def show(self, value: float, currency: str = "", *, signed: bool = False) -> str:
        shown = round(_scale(self.unit) * value, self.decimals) + 0.0  # never -0
        if self.decimals > _MOST_DECIMALS or abs(shown) >= _LARGEST:
            digits = self.decimals - _decimals_for(abs(shown), 0)
            text = f"{shown:.{min(max(digits, 1), _MOST_SIGNIFICANT) if abs(shown) < _LARGEST else _SIGNIFICANT}g}"
        else:
            text = f"{shown:,.{max(self.decimals, 0)}f}"
        return _in_unit(text, shown, self.unit, currency, signed)

    def _keeps_side(self, value: float, limit: float) -> bool:
        scale = _scale(self.unit)
        gap = round(scale * value, self.decimals) - float(f"{scale * limit:.12g}")
        return gap != 0 and (gap > 0) == (value > limit)


def as_stated(limit: float, unit: str, currency: str = "", *, signed: bool = False) -> str:
    """A limit, with all the digits that the config gave it."""
    shown = _scale(unit) * limit + 0.0
    return _in_unit(f"{shown:,.12g}", shown, unit, currency, signed)


def _in_unit(text: str, value: float, unit: str, currency: str, signed: bool) -> str:
    text = f"+{text}" if signed and value > 0 else text
    if unit == "share":
        return f"{text}%"
    return f"{text} {currency}".rstrip() if unit == "money" else text


def _scale(unit: str) -> int:
    return 100 if unit == "share" else 1


def _decimals_for(size: float, significant: int) -> int:
    return significant - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
