"""The calendar day of each row, from the usual spellings. The whole column decides whether day or month is first."""

import datetime
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import polars as pl

from evalsteps.config.sections import Data
from evalsteps.load.numbers import parse_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError

_CLOCK = (
    r"(?i)^(?<day>.+?)(?:(?:T|,?\s+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?\s*(?<half>[ap]m)?"
    r"\s*(?:(?<utc>Z|UTC|GMT)|(?:UTC|GMT)?(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_EPOCH = r"^\d{10}(?:\d{3}){0,3}(?:\.\d+)?$"
_DAY_AND_HOUR = r"^20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d$"  # ten digits too, so it needs date_format
_MONTHS = ("january february march april may june july august september october november december").split()  # noqa: SIM905
_MOST_DAYS = 100_000
Calendar = Mapping[str, datetime.date]


def day_texts(column: pl.Series, data: Data) -> set[str]:
    """The distinct spellings of a day, where they need to be made sense of."""
    if column.dtype.is_temporal() or data.date_format:
        return set()
    text = _as_text(column).unique().drop_nulls()
    return set(text.filter(~text.str.contains(_EPOCH)).str.extract(_CLOCK).drop_nulls().unique().head(_MOST_DAYS))


def make_calendar(texts: Iterable[str], name: str) -> Calendar:
    """What each spelling means. One that is no date is left out."""
    either = {text: found for text in sorted(texts) if (found := re.fullmatch(r"(\d\d?)([./-])(\d\d?)\2(\d{4})", text))}
    day_first = next((text for text, found in either.items() if int(found[1]) > 12 >= int(found[3])), None)
    month_first = next((text for text, found in either.items() if int(found[3]) > 12 >= int(found[1])), None)
    doubtful = next((text for text, found in either.items() if int(found[1]) != int(found[3])), None)
    if doubtful and bool(day_first) == bool(month_first):
        mark = either[doubtful][2]
        doubt = (
            f"{day_first!r} has the day first and {month_first!r} the month"
            if day_first
            else f"{doubtful!r} may have the day or the month first"
        )
        raise bad_data(
            f'{name}: {doubt}; set date_format = "%d{mark}%m{mark}%Y" or "%m{mark}%d{mark}%Y" under [data]', name
        )
    calendar = {}
    for text in texts:
        with suppress(ValueError):
            if found := either.get(text):
                day, month = (found[3], found[1]) if month_first else (found[1], found[3])
                calendar[text] = datetime.date(int(found[4]), int(month), int(day))
            else:
                calendar[text] = _unambiguous(text)
    return calendar


def _unambiguous(text: str) -> datetime.date:
    if found := re.fullmatch(r"(\d{4})[./-](\d\d?)[./-](\d\d?)", text) or re.fullmatch(
        r"([12]\d{3})(\d\d)(\d\d)", text
    ):
        return datetime.date(*map(int, found.groups()))
    words = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    (name,), (day,), (year,) = (re.findall(each, words) for each in (r"[a-z]+", r"(?<!\d)\d\d?(?!\d)", r"\d{3,}"))
    (month,) = (number for number, full in enumerate(_MONTHS, 1) if len(name) >= 3 and full.startswith(name))
    return datetime.date(int(year[:5]), month, int(day))


def days_of(column: pl.Series, data: Data, calendar: Calendar) -> pl.Series:
    """Null where a cell is no date. A time without a zone is in data.timezone."""
    if not column.dtype.is_temporal():
        text = _as_text(column)
        distinct = text.unique().drop_nulls()
        days = _by_format(distinct, data) if data.date_format else _detected(distinct, data.timezone, calendar)
        days = days.clear(len(days)).zip_with((days.dt.year() < 1000).fill_null(False), days)  # %Y also takes 26
        return text.replace_strict(distinct, days, default=None, return_dtype=pl.Date)
    if column.dtype == pl.Time:
        return pl.repeat(None, len(column), dtype=pl.Date, eager=True)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone(data.timezone)
    return column.dt.date()


def _as_text(column: pl.Series) -> pl.Series:
    return parse_text(column).str.strip_suffix(".0") if column.dtype.is_float() else parse_text(column)


def _by_format(text: pl.Series, data: Data) -> pl.Series:
    form = str(data.date_format)
    if form == "%s":
        return _local_day(text.cast(pl.Float64, strict=False), data.timezone)
    # A format for the day alone also fits days that are followed by a time.
    has_clock = re.search(r"%[-_0]?[HIkRTlXc+]", form)
    try:
        if has_clock:
            return days_of(text.str.to_datetime(form.replace(".%f", "%.f"), strict=False), data, {})
        parts = text.str.extract_groups(_CLOCK).struct.unnest()
        return _at_zone(parts.with_columns(parts["day"].str.to_date(form, strict=False)), data.timezone)
    except pl.exceptions.PolarsError as error:
        raise ConfigError(f"data.date_format: {form!r} cannot be used: {str(error).splitlines()[0]}") from None


def _detected(text: pl.Series, zone: str, calendar: Calendar) -> pl.Series:
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    known = pl.Series(list(calendar), dtype=pl.String), pl.Series(list(calendar.values()), dtype=pl.Date)
    days = _at_zone(parts.with_columns(parts["day"].replace_strict(*known, default=None, return_dtype=pl.Date)), zone)
    if not (is_epoch := text.str.contains(_EPOCH) & ~text.str.contains(_DAY_AND_HOUR)).any():
        return days
    # Seconds, milliseconds or finer since 1970: the first ten digits are the seconds.
    return _local_day(text.str.head(10).cast(pl.Float64, strict=False), zone).zip_with(is_epoch, days)


def _at_zone(parts: pl.DataFrame, zone: str) -> pl.Series:
    hour, minute, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (60 * zone_hour + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    table = parts.select(
        day=pl.when((hour <= 24) & (minute < 60)).then("day"),
        seconds=60 * (pl.col("day").cast(pl.Int64) * 1440 + 60 * hour + minute - offset),
        zoned=(pl.col("utc").is_not_null() | pl.col("sign").is_not_null()) & (hour <= 24) & (minute < 60),
    )
    return _local_day(table["seconds"], zone).zip_with(table["zoned"], table["day"])


def _local_day(seconds: pl.Series, zone: str) -> pl.Series:
    sane = seconds.set((seconds.abs() > 2e11).fill_null(False), None).cast(pl.Int64, strict=False)
    return (sane * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone).dt.date()
