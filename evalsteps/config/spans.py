"""Lengths of time as a config writes them: "24h", "30d", "2w", "1mo"."""

import calendar
import datetime
import re
from collections.abc import Callable

_MONTHS = {"mo": 1, "q": 3, "y": 12}
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
CALENDAR_UNITS = ("d", "w", *_MONTHS)
CLOCK_UNITS = tuple(_SECONDS)


def span_in(units: tuple[str, ...], least: int) -> Callable[[str], str]:
    def checked(text: str) -> str:
        found = re.fullmatch(r"([0-9]{1,5})([a-z]+)", text)
        if not found or found[2] not in units or int(found[1]) < least:
            raise ValueError(
                f'must be a whole number from {least} and one of the units {", ".join(units)}, such as "30d"'
            )
        return text

    return checked


def _split(span: str) -> tuple[int, str]:
    unit = span.lstrip("0123456789")
    return int(span.removesuffix(unit)), unit


def seconds(span: str) -> int:
    count, unit = _split(span)
    return count * _SECONDS[unit]


def before(day: datetime.date, span: str) -> datetime.date:
    """A month before the last day of a month is the last day of the one before."""
    count, unit = _split(span)
    if unit not in _MONTHS:
        return datetime.date.fromordinal(max(1, day.toordinal() - seconds(span) // _SECONDS["d"]))
    year, month = divmod(max(12, 12 * day.year + day.month - 1 - count * _MONTHS[unit]), 12)
    last = calendar.monthrange(year, month + 1)[1]
    is_last = day.day == calendar.monthrange(day.year, day.month)[1]
    return datetime.date(year, month + 1, last if is_last else min(day.day, last))
