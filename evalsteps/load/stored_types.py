"""Columns of types that polars holds but cannot compute with, turned into ones that it can as they are read."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from evalsteps.load.binary import bytes_as_text
from evalsteps.load.dataset import CellReader
from evalsteps.load.pandas_types import INTERVAL, PERIOD, intervals_as_text, periods_as_text
from evalsteps.load.request import Request, is_repeat
from evalsteps.support.bad_data import bad_data

# Without the first, polars panics on a file in which any column has an offset such as +05:30. Without the second,
# its older releases give a Period as a bare number. They are set once, since changing the environment is unsafe while
# polars' threads read it.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
os.environ.setdefault("POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR", "load_as_extension")


@dataclass(frozen=True)
class _Converted:
    source: CellReader
    is_time: Mapping[str, bool]  # for each column that is converted

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = self.source.read(columns)
        return pl.DataFrame(
            {name: _plain(frame[name], self.is_time[name]) if name in self.is_time else frame[name] for name in columns}
        )


class Conversions:
    """What must be done to the columns of one table."""

    def __init__(self, schema: pl.Schema, columns: Mapping[str, str], request: Request) -> None:
        """`columns` leads from the config's names to those of `schema`."""
        # Bytes that only a user's schema looks at stay bytes.
        used = {stored for name, stored in columns.items() if name in request.wanted or is_repeat(name)}
        times = {stored for name, stored in columns.items() if name in request.times}
        self._is_time = {
            stored: stored in times
            for stored in columns.values()
            if _is_foreign(schema[stored]) or (schema[stored] == pl.Binary and stored in used)
        }
        self.schema = pl.Schema(schema)
        for stored, is_time in self._is_time.items():
            self.schema[stored] = _plain(pl.Series(stored, dtype=schema[stored]), is_time).dtype

    def applied_to(self, reader: CellReader) -> CellReader:
        return _Converted(reader, self._is_time) if self._is_time else reader


def _is_foreign(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.BaseExtension) or _has_fixed_offset(dtype)


def _has_fixed_offset(dtype: pl.DataType) -> bool:
    """polars knows offsets of whole hours by a name."""
    return isinstance(dtype, pl.Datetime) and bool(re.fullmatch(r"(?:UTC|GMT)?[+-][\d:]+", dtype.time_zone or ""))


def _plain(cells: pl.Series, is_time: bool) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = cells.ext.storage()
        try:
            if dtype.ext_name() == PERIOD:
                return periods_as_text(stored, json.loads(dtype.ext_metadata() or "")["freq"], is_time)
            if dtype.ext_name() == INTERVAL:
                return intervals_as_text(stored, json.loads(dtype.ext_metadata() or "")["closed"])
        except (ValueError, KeyError) as error:
            cause = f"{cells.name}: its type {dtype.ext_name()} cannot be read ({error}); store it as text"
            raise bad_data(cause, cells.name, code="unknown_type") from None
        return _plain(stored, is_time)
    if isinstance(dtype, pl.Datetime) and _has_fixed_offset(dtype):  # the numbers are in UTC whatever the zone
        return cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    return bytes_as_text(cells) if dtype == pl.Binary else cells
