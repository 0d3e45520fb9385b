"""What pandas stores in Parquet and Arrow in ways of its own: Periods, Intervals and a RangeIndex.

pandas need not be installed to read them. Periods and Intervals become the text that it prints and writes to a CSV.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

PERIOD, INTERVAL = "pandas.period", "pandas.interval"
_FREQUENCY = re.compile(r"-?\d*(?P<unit>[A-Za-z]+)(?:-(?P<end>[A-Z]{3}))?")  # M, 2D, Q-NOV, W-SUN
_OLD_UNITS = {
    "A": "Y",
    "H": "h",
    "T": "min",
    "S": "s",
    "L": "ms",
    "U": "us",
    "N": "ns",
    "QE": "Q",
    "YE": "Y",
    "ME": "M",
}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# For each unit of the clock: the unit of polars that holds it, how many of those it has, and its spelling.
_CLOCKS: dict[str, tuple[Any, int, str]] = {
    "h": ("ms", 3_600_000, "%F %R"),
    "min": ("ms", 60_000, "%F %R"),
    "s": ("ms", 1_000, "%F %T"),
    "ms": ("ms", 1, "%F %T%.3f"),
    "us": ("us", 1, "%F %T%.6f"),
    "ns": ("ns", 1, "%F %T%.9f"),
}
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}


def periods_as_text(ordinals: pl.Series, frequency: str, is_time: bool) -> pl.Series:
    """pandas counts periods from the one that holds 1970-01-01. ValueError for a frequency that it does not have.

    The name of a fiscal quarter or year does not say when it starts, so as a time it is spelt by its days.
    """
    found = _FREQUENCY.fullmatch(frequency)
    unit = _OLD_UNITS.get(found["unit"], found["unit"]) if found else None
    end = found["end"] if found else None
    count = pl.first()
    if unit in _CLOCKS:
        stored_unit, ticks, form = _CLOCKS[unit]
        text = (count * ticks).cast(pl.Datetime(stored_unit)).dt.to_string(form)
    elif unit == "D":
        text = _day(count)
    elif unit == "B":  # five to a week, and the first is a Thursday
        text = _day((count + 3) // 5 * 7 + (count + 3) % 5 - 3)
    elif unit == "W":
        last = 7 * count + _WEEKDAYS.index(end or "SUN") - 4
        text = pl.format("{}/{}", _day(last - 6), _day(last))
    elif unit == "M":
        text = _month_start(count).dt.to_string("%Y-%m")
    elif unit in ("Q", "Y"):
        months, early = 3 if unit == "Q" else 12, 11 - _MONTHS.index(end or "DEC")
        if is_time and early:
            first = count * months - early
            text = pl.format("{}/{}", _month_start(first), _month_start(first + months) - pl.duration(days=1))
        else:
            text = pl.format("{}Q{}", 1970 + count // 4, count % 4 + 1) if unit == "Q" else count + 1970
    else:
        raise ValueError(f"periods of the unknown frequency {frequency!r}")
    return ordinals.to_frame().select(text.cast(pl.String)).to_series()


def _day(days: pl.Expr) -> pl.Expr:
    return days.cast(pl.Int32).cast(pl.Date)


def _month_start(months: pl.Expr) -> pl.Expr:
    return pl.date(1970 + months // 12, months % 12 + 1, 1)


def intervals_as_text(ends: pl.Series, closed: str) -> pl.Series:
    """`ends` has the fields left and right. Each distinct end is spelt by Python, as pandas has it done."""
    opening, closing = _BRACKETS[closed]
    texts = []
    for end in ends.struct.unnest():
        distinct = end.unique().drop_nulls()
        spellings = pl.Series([str(each) for each in distinct], dtype=pl.String)
        texts.append(end.to_physical().replace_strict(distinct.to_physical(), spellings, default=None))
    left, right = (text.cast(pl.String) for text in texts)
    return opening + left + ", " + right + closing


@dataclass(frozen=True)
class RangeIndex:
    """Evenly spaced ids, which pandas keeps only in the metadata."""

    name: str
    ids: range

    @staticmethod
    def described_in(metadata: str | bytes | None) -> "RangeIndex | None":
        """The range index that pandas' metadata describes, or None.

        An index without a name is only the rows' numbers.
        """
        with suppress(ValueError, TypeError, KeyError):
            (index,) = json.loads(metadata or "")["index_columns"]
            if index["kind"] == "range" and index["name"] is not None:
                return RangeIndex(str(index["name"]), range(index["start"], index["stop"], index["step"]))
        return None

    def added_to(self, rows: pl.LazyFrame, height: int) -> pl.LazyFrame:
        """Tools that split or filter a table copy its metadata, so it holds only for as many rows as it describes."""
        header = rows.collect_schema().names()
        if len(self.ids) != height or self.name in header:
            return rows
        ids = pl.first().cast(pl.Int64) * self.ids.step + self.ids.start
        return rows.with_row_index(self.name).select(pl.nth(range(1, len(header) + 1)), ids)


def metadata_in_arrow(content: bytes) -> str | None:
    """pandas' metadata, from the start of an Arrow file or stream. polars keeps it back, but it is plain JSON."""
    at = content.find(b'{"index_columns":')
    return None if at < 0 else content[at:].partition(b"\0")[0].decode(errors="replace")
