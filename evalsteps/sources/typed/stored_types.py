"""Columns of types that polars holds but cannot compute with, turned into ones that it can as they are read."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from evalsteps.sources.cells.binary import bytes_as_text
from evalsteps.sources.dataset import CellReader
from evalsteps.sources.request import Request, is_repeat
from evalsteps.sources.typed.pandas_types import INTERVAL, PERIOD, intervals_as_text, periods_as_text
from evalsteps.support.bad_data import bad_data

# Without this, polars panics on a file in which any column has an offset such as +05:30. It is set once, since changing
# the environment is unsafe while polars' threads read it.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
if pl.__version__.startswith("1."):  # it would give a Period as a bare number
    for _name in (PERIOD, INTERVAL):
        with suppress(ValueError, pl.exceptions.PolarsError):  # the program has registered it itself
            pl.register_extension_type(_name, pl.Extension)

_OFFSET = re.compile(r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)")


class _Use(NamedTuple):
    is_time: bool
    is_in_formula: bool


@dataclass(frozen=True)
class _Converted:
    source: CellReader
    uses: Mapping[str, _Use]  # for each column that is converted

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = self.source.read(columns)
        return pl.DataFrame(
            {name: _plain(frame[name], self.uses[name]) if name in self.uses else frame[name] for name in columns}
        )


class Conversions:
    """What must be done to the columns of one table."""

    def __init__(self, schema: pl.Schema, columns: Mapping[str, str], request: Request) -> None:
        """`columns` leads from the config's names to those of `schema`."""
        # Bytes that only a user's schema looks at stay bytes.
        used = {stored for name, stored in columns.items() if name in request.wanted or is_repeat(name)}
        times = {stored for name, stored in columns.items() if name in request.times}
        computed = {stored for name, stored in columns.items() if set(request.wanted.get(name, ())) - {"raw"}}
        self._uses = {
            stored: _Use(stored in times, stored in computed)
            for stored in columns.values()
            if _is_foreign(schema[stored]) or (schema[stored] == pl.Binary and stored in used)
        }
        self.schema = pl.Schema(schema)
        for stored, use in self._uses.items():
            self.schema[stored] = _plain(pl.Series(stored, dtype=schema[stored]), use).dtype

    def applied_to(self, reader: CellReader) -> CellReader:
        return _Converted(reader, self._uses) if self._uses else reader


def _is_foreign(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.BaseExtension) or _offset_of(dtype) is not None


def _offset_of(dtype: pl.DataType) -> re.Match[str] | None:
    """The offset of a zone such as +05:30. None for a name, or for whole hours, which polars knows by a name."""
    return _OFFSET.fullmatch(dtype.time_zone or "") if isinstance(dtype, pl.Datetime) else None


def _plain(cells: pl.Series, use: _Use) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = cells.ext.storage()
        try:
            if dtype.ext_name() == PERIOD:
                return periods_as_text(stored, json.loads(dtype.ext_metadata() or "")["freq"], use.is_time)
            if dtype.ext_name() == INTERVAL:
                return intervals_as_text(stored, json.loads(dtype.ext_metadata() or "")["closed"])
        except (ValueError, KeyError) as error:
            cause = f"{cells.name}: its type {dtype.ext_name()} cannot be read ({error}); store it as text"
            raise bad_data(cause, cells.name, code="unknown_type") from None
        return _plain(stored, use)
    if offset := _offset_of(dtype):
        in_utc = cells.dt.convert_time_zone("UTC")
        return _as_local_text(in_utc, offset) if use.is_in_formula else in_utc
    return bytes_as_text(cells) if dtype == pl.Binary else cells


def _as_local_text(in_utc: pl.Series, offset: re.Match[str]) -> pl.Series:
    """A formula compares a time as text, and must see the day that it would in a CSV."""
    sign, hours, minutes = offset.groups()
    clocks = in_utc.dt.replace_time_zone(None).dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m")
    return clocks.cast(pl.String) + f"{sign}{hours:0>2}:{minutes}"
