"""The calendar day of each row, from the usual spellings. The whole column decides whether day or month is first."""

import datetime
import re
import zoneinfo
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

import polars as pl

from evalsteps.config.sections import Data
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError

# Splits a cell into its day, in any spelling, and the time and zone that may follow.
_CLOCK = r"""(?ix)
    ^ (?<day>.+?)
    (?:
        (?: T | ,?\s+ )
        (?<hour>\d{1,2}) : (?<minute>\d\d) (?: :(?<second>\d\d) (?:[.,]\d+)? )?
        \s* (?<half>[ap]m)? \s*
        (?:
            (?<utc>Z|UTC|GMT)
            | (?:UTC|GMT)? (?<sign>[+-]) (?<zone_hour>\d\d) :? (?: (?<zone_minute>\d\d) (?: :(?<zone_second>\d\d) )? )?
        )?
        (?: \s* \[ (?<bracketed>[^\]]+) \] | \s+ (?<zone_name>[a-z][\w+/-]{2,}) )?
    )? $
"""
_EPOCH = r"^\d{10}(?:\d{3}){0,3}(?:\.\d+)?$"  # seconds since 1970, or their thousandths, millionths or billionths
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4})")  # 01/02/2024
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d\d?)[./-](\d\d?)")  # 2024-02-01
_DIGITS_ONLY = re.compile(r"([12]\d{3})(\d\d)(\d\d)")  # 20240201
_HOURLY = re.compile(r"(\d{4})-(\d\d)-(\d\d)[T ](?:[01]\d|2[0-3])")  # 2024-02-01T23
# pandas' periods, each of which counts as its first day.
_DAYS_FROM_TO = re.compile(r"(\d{4})-(\d\d)-(\d\d)/\d{4}-\d\d-\d\d")  # 2024-01-29/2024-02-04
_PART_OF_A_YEAR = re.compile(r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>\d\d)|-?Q(?P<quarter>[1-4]))?")  # 2024-02, 2024Q1
_WEEKDAY_OR_ORDINAL = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_HOUR_DIRECTIVE = re.compile(r"%[-_0]?[HIkRTlXc+]")  # those of strptime that read an hour
_LONE_HOUR = re.compile(r"(?!.*%[-_0]?[MRTXcr+]).*%[-_0]?[HIkl]")  # a format with an hour but no minute
_DAY_AND_HOUR = r"^20\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d$"  # ten digits too, so it needs date_format
_MONTHS = ("january february march april may june july august september october november december").split()  # noqa: SIM905
_MOST_DAYS = 100_000
_FURTHEST_SECONDS = 10**12  # from 1970: beyond the calendar, but not so far that polars overflows
Calendar = Mapping[str, datetime.date]


def day_texts(column: pl.Series, data: Data) -> set[str]:
    """The distinct spellings of a day, where they need to be made sense of."""
    if column.dtype.is_temporal() or data.date_format:
        return set()
    text = _as_text(column).unique().drop_nulls()
    return set(text.filter(~text.str.contains(_EPOCH)).str.extract(_CLOCK).drop_nulls().unique().head(_MOST_DAYS))


def make_calendar(texts: Iterable[str], name: str) -> Calendar:
    """What each spelling means. One that is no date is left out."""
    year_last = {text: found for text in sorted(texts) if (found := _YEAR_LAST.fullmatch(text))}
    month_is_first = _month_is_first(year_last.values(), name)
    calendar = {}
    for text in texts:
        with suppress(ValueError):
            if text in year_last:
                found = year_last[text]
                day, month = int(found["first"]), int(found["second"])
                if month_is_first:
                    day, month = month, day
                calendar[text] = datetime.date(int(found["year"]), month, day)
            else:
                calendar[text] = _unambiguous(text)
    return calendar


def _month_is_first(dates: Iterable[re.Match[str]], name: str) -> bool:
    """Only a number above 12 tells. BadData if the order matters and no date tells it, or if two disagree."""
    day_first = month_first = doubtful = None  # the first date of each kind
    for date in dates:
        first, second = int(date["first"]), int(date["second"])
        if first > 12 >= second:
            day_first = day_first or date.string
        if second > 12 >= first:
            month_first = month_first or date.string
        if first != second:
            doubtful = doubtful or date
    if doubtful is None or bool(day_first) != bool(month_first):
        return bool(month_first)
    if day_first:
        doubt = f"{day_first!r} has the day first and {month_first!r} the month"
    else:
        doubt = f"{doubtful.string!r} may have the day or the month first"
    mark = doubtful["mark"]
    advice = f'set date_format = "%d{mark}%m{mark}%Y" or "%m{mark}%d{mark}%Y" under [data]'
    summary = f"{name}: the dates do not tell day from month; {advice}"
    raise bad_data(f"{name}: {doubt}; {advice}", name, code="ambiguous_dates", summary=summary)


def _unambiguous(text: str) -> datetime.date:
    """A date with the year first, or with the month in words. ValueError if it is neither."""
    for form in (_YEAR_FIRST, _DIGITS_ONLY, _HOURLY, _DAYS_FROM_TO):
        if found := form.fullmatch(text):
            return datetime.date(*map(int, found.groups()))
    if found := _PART_OF_A_YEAR.fullmatch(text):
        return datetime.date(int(found["year"]), int(found["month"] or 3 * int(found["quarter"] or 1) - 2), 1)
    words = _WEEKDAY_OR_ORDINAL.sub("", text.lower())
    # Each unpacking raises ValueError unless there is exactly one.
    (name,) = re.findall(r"[a-z]+", words)
    (day,) = (digits for digits in re.findall(r"\d+", words) if len(digits) <= 2)
    (year,) = re.findall(r"\d{3,}", words)
    (month,) = (number for number, full in enumerate(_MONTHS, 1) if len(name) >= 3 and full.startswith(name))
    return datetime.date(int(year[:5]), month, int(day))


def days_of(column: pl.Series, data: Data, calendar: Calendar) -> pl.Series:
    """Each cell's day, or null where the cell is no date. A time without a zone is in data.timezone."""
    if not column.dtype.is_temporal():
        text = _as_text(column)
        distinct = text.unique().drop_nulls()
        days = _by_format(distinct, data) if data.date_format else _detected(distinct, data.timezone, calendar)
        has_short_year = (days.dt.year() < 1000).fill_null(False)  # %Y also takes 26, as the year 26
        days = days.clear(len(days)).zip_with(has_short_year, days)
        return text.replace_strict(distinct, days, default=None, return_dtype=pl.Date)
    if column.dtype == pl.Time:
        return pl.repeat(None, len(column), dtype=pl.Date, eager=True)
    if isinstance(dtype := column.dtype, pl.Datetime):
        if dtype.time_unit != "ns":  # those cannot leave the calendar
            furthest = _FURTHEST_SECONDS * (1000 if dtype.time_unit == "ms" else 1_000_000)
            column = column.to_physical().clip(-furthest, furthest).cast(dtype)
        if dtype.time_zone:
            column = column.dt.convert_time_zone(data.timezone)
    # A database's infinity lies beyond the calendar, and so may the last hour of 9999 in another zone.
    return column.dt.date().clip(datetime.date.min, datetime.date.max)


def _as_text(column: pl.Series) -> pl.Series:
    return parse_text(column).str.strip_suffix(".0") if column.dtype.is_float() else parse_text(column)


def _by_format(text: pl.Series, data: Data) -> pl.Series:
    form = str(data.date_format)
    if form == "%s":
        return _local_day(text.cast(pl.Float64, strict=False), data.timezone)
    # A format for the day alone also fits days that are followed by a time.
    has_clock = _HOUR_DIRECTIVE.search(form)
    try:
        if has_clock:
            return _by_format_with_clock(text, form, data)
        parts = text.str.extract_groups(_CLOCK).struct.unnest()
        return _at_zone(parts.with_columns(parts["day"].str.to_date(form, strict=False)), data.timezone)
    except pl.exceptions.PolarsError as error:
        raise ConfigError(f"data.date_format: {form!r} cannot be used: {str(error).splitlines()[0]}") from None


def _by_format_with_clock(text: pl.Series, form: str, data: Data) -> pl.Series:
    zones = None
    if form.endswith(" %Z") and "z" not in form:  # polars would skip the zone's name
        text, zones = text.str.extract(r"^(.*) \S+$"), text.str.extract(r"( \S+)$")
        form = form.removesuffix(" %Z")
    if _LONE_HOUR.match(form):  # polars takes no hour without a minute
        text, form = "00 " + text, f"%M {form}"
    times = text.str.to_datetime(form.replace(".%f", "%.f"), strict=False)
    if zones is None:
        return days_of(times, data, {})
    parts = (times.dt.to_string("%F %T") + zones).str.extract_groups(_CLOCK).struct.unnest()
    return _at_zone(parts.with_columns(parts["day"].str.to_date("%F", strict=False)), data.timezone)


def _detected(text: pl.Series, zone: str, calendar: Calendar) -> pl.Series:
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    spellings = pl.Series(list(calendar), dtype=pl.String)
    dates = pl.Series(list(calendar.values()), dtype=pl.Date)
    written_days = parts["day"].replace_strict(spellings, dates, default=None, return_dtype=pl.Date)
    days = _at_zone(parts.with_columns(written_days), zone)
    is_epoch = text.str.contains(_EPOCH) & ~text.str.contains(_DAY_AND_HOUR)
    if not is_epoch.any():
        return days
    # Seconds, milliseconds or finer since 1970: the first ten digits are the seconds.
    return _local_day(text.str.head(10).cast(pl.Float64, strict=False), zone).zip_with(is_epoch, days)


def _at_zone(parts: pl.DataFrame, zone: str) -> pl.Series:
    """The day in `zone`, from the groups of _CLOCK. A time that names no zone keeps its day."""
    hour, minute, second, zone_hour, zone_minute, zone_second = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute", "zone_second")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + pl.when(half == "pm").then(12).otherwise(0))
    is_a_time = (hour <= 24) & (minute < 60)
    offset = (3600 * zone_hour + 60 * zone_minute + zone_second) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    table = parts.select(
        day=pl.when(is_a_time).then("day"),
        seconds=60 * (pl.col("day").cast(pl.Int64) * 1440 + 60 * hour + minute) + second.clip(0, 59) - offset,
        zoned=(pl.col("utc").is_not_null() | pl.col("sign").is_not_null()) & is_a_time,
        name=pl.when(is_a_time).then(pl.coalesce("bracketed", "zone_name")),
    )
    # An offset says more than a name beside it: it tells apart the hour that comes twice in autumn.
    by_name = table["name"].is_not_null() & ~table["zoned"]
    seconds = table["seconds"]
    if by_name.any():
        seconds = _from_named_zones(seconds, table["name"]).zip_with(by_name, seconds)
    return _local_day(seconds, zone).zip_with(table["zoned"] | by_name, table["day"])


def _from_named_zones(clock_seconds: pl.Series, names: pl.Series) -> pl.Series:
    """Seconds since 1970 in UTC. Null for a time that its zone skipped, and for a name that is no zone."""
    clocks = (clock_seconds * 1000).cast(pl.Datetime("ms"))
    seconds = clock_seconds.clear(len(clock_seconds))
    for name in _zone_names().intersection(names.unique()):
        with suppress(pl.exceptions.ComputeError):  # the system may know a zone that polars does not
            there = clocks.dt.replace_time_zone(name, ambiguous="earliest", non_existent="null")
            seconds = there.dt.epoch("s").zip_with(names.eq_missing(name), seconds)
    return seconds


@cache
def _zone_names() -> frozenset[str]:
    """The zones' names, without abbreviations: CST is in China or Chicago, and people write EST in summer too."""
    return frozenset(name for name in zoneinfo.available_timezones() if "/" in name or not name.isupper()) | {
        "UTC",
        "GMT",
    }


def _local_day(seconds: pl.Series, zone: str) -> pl.Series:
    # Beyond some 6,000 years from 1970 it is no date, and could overflow.
    sane = seconds.set((seconds.abs() > 2e11).fill_null(False), None).cast(pl.Int64, strict=False)
    return (sane * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone).dt.date()
