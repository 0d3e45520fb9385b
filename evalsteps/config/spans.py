"""Lengths of time as a config writes them: "24h", "30d", "2w", "1mo"."""

import calendar
import datetime
import re
from collections.abc import Callable

_MONTHS = {"mo": 1, "q": 3, "y": 12}
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_LAST_MONTH = 12 * datetime.MAXYEAR + 11
CALENDAR_UNITS = ("d", "w", *_MONTHS)
CLOCK_UNITS = tuple(_SECONDS)


def span_in(units: tuple[str, ...], least: int) -> Callable[[str], str]:
    def checked(text: str) -> str:
        found = re.fullmatch(r"(?P<count>[0-9]{1,5})(?P<unit>[a-z]+)", text)
        if not found or found["unit"] not in units or int(found["count"]) < least:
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
    return after(day, span, times=-1)


def after(day: datetime.date, span: str, times: int = 1) -> datetime.date:
    """The day so many spans later, within the calendar."""
    count, unit = _split(span)
    if unit not in _MONTHS:
        ordinal = day.toordinal() + times * seconds(span) // _SECONDS["d"]
        return datetime.date.fromordinal(min(max(1, ordinal), datetime.date.max.toordinal()))
    months_since_year_zero = min(12 * day.year + day.month - 1 + times * count * _MONTHS[unit], _LAST_MONTH)
    year, months_into_year = divmod(max(12, months_since_year_zero), 12)  # the calendar starts at year 1
    month = months_into_year + 1
    last = _days_in(year, month)
    if day.day == _days_in(day.year, day.month):
        return datetime.date(year, month, last)
    return datetime.date(year, month, min(day.day, last))


def _days_in(year: int, month: int) -> int:
    _, days = calendar.monthrange(year, month)
    return days
