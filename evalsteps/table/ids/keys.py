"""Ids and join keys as they are compared.

The whole column decides whether it holds numbers: 1e5 is 100000 among whole numbers, and a code among codes.
"""

from dataclasses import dataclass

import polars as pl

from evalsteps.sources.cells.binary import dashed
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.spellings import canonical_times, canonical_values

_PLAIN_WHOLE_NUMBER = r"^(?:0|-?[1-9][0-9]*)$"
_UUID = r"^(?i:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$"
_WITH_OFFSET = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?[+-]\d\d(?::?\d\d)?$"
_GLANCE = 100  # rows; most columns of codes give themselves away at once


@dataclass(frozen=True)
class KeySpelling:
    """What the cells of a key column have shown so far."""

    all_whole_numbers: bool = True
    some_spelt_otherwise: bool = False  # such as 11.0 or 1e+05

    def __or__(self, other: "KeySpelling") -> "KeySpelling":
        return KeySpelling(
            self.all_whole_numbers and other.all_whole_numbers, self.some_spelt_otherwise or other.some_spelt_otherwise
        )

    @property
    def needs_respelling(self) -> bool:
        """Whether the column must be read again, `by_value`. That is rare, so it is not looked for beforehand."""
        return self.all_whole_numbers and self.some_spelt_otherwise


def as_key(column: pl.Series, by_value: bool = False) -> pl.Series:
    """An integer stays one, and all else is text."""
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return column
    text = parse_text(column)
    # A column that is stored as numbers, as pandas stores integers with gaps, needs no proof.
    return canonical_values(text) if by_value or column.dtype.is_float() or column.dtype.is_decimal() else text


def as_join_key(column: pl.Series, by_value: bool) -> pl.Series:
    """A key for joining. It also spells times and UUIDs alike, since one side may be typed and the other text."""
    key = as_key(column, by_value)
    return canonical_times(_in_utc(_uuids_alike(key))) if key.dtype == pl.String else key


def _uuids_alike(texts: pl.Series) -> pl.Series:
    """Tools write them in either letter case, and with or without dashes."""
    if not texts.str.len_bytes().is_in([32, 36]).any():
        return texts
    is_uuid = texts.str.contains(_UUID).fill_null(False)
    return dashed(texts.str.replace_all("-", "", literal=True).str.to_lowercase()).zip_with(is_uuid, texts)


def _in_utc(texts: pl.Series) -> pl.Series:
    has_offset = texts.str.contains(_WITH_OFFSET).fill_null(False)
    if not has_offset.any():
        return texts
    times = texts.str.replace("T", " ").str.to_datetime("%F %T%.f%#z", time_unit="ns", strict=False)
    return times.dt.to_string("%F %T%.9f").zip_with(has_offset & times.is_not_null(), texts)


def spelling_of(key: pl.Series) -> KeySpelling:
    """`key` is what `as_key` gave."""
    if key.dtype != pl.String:
        return KeySpelling()
    if not _are_whole_numbers(key.head(_GLANCE)):
        return KeySpelling(all_whole_numbers=False)
    others = key.filter(~key.str.contains(_PLAIN_WHOLE_NUMBER))
    return KeySpelling(_are_whole_numbers(others), some_spelt_otherwise=len(others) > 0)


def _are_whole_numbers(texts: pl.Series) -> bool:
    return bool(canonical_values(texts).str.contains(_PLAIN_WHOLE_NUMBER).all())
