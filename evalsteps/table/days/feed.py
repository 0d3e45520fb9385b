"""What the days of the rows say of the feed: whether it has stopped, and which periods it has missed."""

import datetime

import numpy as np
import polars as pl

from evalsteps.result import Note
from evalsteps.result.doubts import Doubt, doubt
from evalsteps.support.words import listing
from evalsteps.table.days.window import Window

_PERIODS_NAMED = 8
_MOST_PERIODS = 1_000  # the latest ones are counted as empty, since one far date can make millions
_DAYS_OF_GRACE = 7
_PAUSES_LOOKED_AT = 30
# If rows come on random days, a silence is three times the longest of n pauses with the chance 3! n! / (n + 3)!.
_TIMES_THE_LONGEST, _FEWEST_PAUSES, _FEWEST_EVEN_PAUSES = 3, 12, 3
_ENOUGH_TO_SPARE_ONE = 20  # then the longest is left out at the same risk, since it may be an earlier outage
_EVEN = 1.2  # the longest pause of a regular feed against its shortest; months differ by less


def doubts_on_silence(recent: Window, days: pl.Series, allowed: float | None) -> list[Doubt]:
    """`days` are those with rows, in order. `allowed` is the silence that a gate on age_days permits."""
    advice = "Has the feed stopped? Mend it, or set the as-of day to one that it reached."
    assert recent.last is not None
    past = days.filter(days <= recent.last)
    if past.is_empty() or (allowed is None and not recent.holds(days).any()):
        return [doubt("no_recent_rows", f"No row is in the window {recent}. {advice}")]
    silence = (recent.last - past[-1]).days
    pauses = np.diff(past.cast(pl.Int32).to_numpy())[-_PAUSES_LOOKED_AT:]
    is_even = len(pauses) >= _FEWEST_EVEN_PAUSES and pauses.max() <= _EVEN * pauses.min()
    if allowed is not None or not (is_even or len(pauses) >= _FEWEST_PAUSES):
        has_stopped = allowed is not None and silence > allowed
    else:
        longest = np.sort(pauses)[-2 if len(pauses) >= _ENOUGH_TO_SPARE_ONE else -1]
        has_stopped = silence > _TIMES_THE_LONGEST * longest
    if not has_stopped or (silence <= _DAYS_OF_GRACE and recent.holds(days).any()):
        return []
    return [doubt("no_recent_rows", f"No row has come in the {silence:,} days since {past[-1]}. {advice}")]


def notes_on_empty_periods(period: str, window: Window, days: pl.Series) -> list[Note]:
    """A note on periods without rows. It is a doubt where they are most of the periods since the feed's first row."""
    inside = days.filter(window.holds(days))
    first, last = (window.first, window.last) if window.first and window.last else (inside[0], inside[-1])
    starts = _starts(period, first, last)
    is_empty = ~starts.is_in(inside.dt.truncate(period).implode())
    empty = starts.filter(is_empty)
    if empty.is_empty():
        return []
    more = f" and {len(empty) - _PERIODS_NAMED:,} more" if len(empty) > _PERIODS_NAMED else ""
    message = f"No row is in the periods that start on {listing(empty.head(_PERIODS_NAMED).cast(pl.String))}{more}."
    due = (starts >= days.head(1).dt.truncate(period)) & (~is_empty | _are_whole(starts, period, first, last))
    if 2 * (is_empty & due).sum() <= due.sum():
        return [Note("empty_periods", message)]
    advice = "That is most periods since the first row. Mend the feed, or choose a longer period."
    return [doubt("empty_periods", f"{message} {advice}")]


def whole_periods(period: str, window: Window, days: pl.Series) -> list[str]:
    """The periods in which rows were due: from the feed's first row on, and wholly within the window."""
    inside = days.filter(window.holds(days))
    first, last = window.first or inside[0], window.last or inside[-1]
    starts = _starts(period, max(first, days[0]), last).tail(_MOST_PERIODS)
    return starts.filter(_are_whole(starts, period, max(first, days[0]), last)).cast(pl.String).to_list()


def _starts(period: str, first: datetime.date, last: datetime.date) -> pl.Series:
    """The periods' first days, kept in polars since the first period may start before Python's year 1."""
    return pl.date_range(pl.lit(first).dt.truncate(period), last, period, eager=True)


def _are_whole(starts: pl.Series, period: str, first: datetime.date, last: datetime.date) -> pl.Series:
    """A period that starts on the last day has only just begun, even if it is one day long."""
    return (starts >= first) & (starts < last) & (starts.dt.offset_by(period).dt.offset_by("-1d") <= last)
