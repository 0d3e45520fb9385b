"""What is particular to MySQL and MariaDB, which are read through SQLAlchemy."""

import datetime
import re
import zoneinfo
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from evalsteps.sources.sql import patience
from evalsteps.sources.sql.cells import Converter, as_column
from evalsteps.sources.sql.faults import Complaint

_TIMESTAMP, _BIT = 7, 16  # the protocol's codes of these types
# By the number of the server's or the client's error. Any other is lasting.
_FAULTS: dict[Complaint, tuple[int, ...]] = {
    "missing": (1054, 1109, 1146),
    # An ambiguous name, syntax, grouping, a subquery's shape, an unknown function, or a write.
    "wrong query": (1052, 1055, 1060, 1064, 1065, 1111, 1140, 1149, 1222, 1235, 1241, 1248, 1305, 1582, 1792),
    # A value that is no number, date, text or JSON, or is out of range; or a function that raises.
    "in the rows": (1292, 1300, 1366, 1367, 1411, 1525, 1644, 1690, 3140, 3141, 3156, 3854),
    # Too many connections, a shutdown, the network, locks, an interrupted query, or a lost server.
    "transient": (
        1040,
        1053,
        *range(1158, 1162),
        1203,
        1205,
        1213,
        1317,
        1927,
        1969,
        2002,
        2003,
        2005,
        2006,
        2013,
        3024,
    ),
}


def fault_of(error: BaseException) -> Complaint:
    if isinstance(error, TimeoutError):
        return "transient"
    number = getattr(error, "errno", None) or next(iter(error.args), None)
    return next((fault for fault, numbers in _FAULTS.items() if number in numbers), "lasting")


def start_session(connection: Any) -> datetime.tzinfo | None:
    """Makes the session read-only, and gives its time zone if that has a name that leaves no doubt."""
    connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
    connection.rollback()  # it holds from the next transaction on
    # The servers' default is a day or a year. A shorter limit is somebody's choice.
    if connection.exec_driver_sql("SELECT @@lock_wait_timeout").scalar() >= 86_400:
        connection.exec_driver_sql(f"SET SESSION lock_wait_timeout = {patience.FOR_A_LOCK}")
    name = connection.exec_driver_sql("SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)").scalar()
    if re.fullmatch(r"[+-]\d\d:\d\d", name):
        return datetime.datetime.strptime(name, "%z").tzinfo
    if name == "UTC" or ("/" in name and name in zoneinfo.available_timezones()):
        return zoneinfo.ZoneInfo(name)
    return None


def converters(description: Sequence[Sequence[Any]], zone: datetime.tzinfo | None) -> dict[int, Converter]:
    by_type: dict[int, Converter] = {_BIT: _bits}
    if zone:
        by_type[_TIMESTAMP] = partial(_instants, zone)
    return {at: by_type[column[1]] for at, column in enumerate(description) if column[1] in by_type}


def _bits(cells: Sequence[Any]) -> pl.Series:
    numbers = {cell: int.from_bytes(cell) if isinstance(cell, bytes) else cell for cell in set(cells)}
    return as_column(list(map(numbers.get, cells)))


def _instants(zone: datetime.tzinfo, cells: Sequence[Any]) -> pl.Series:
    """A TIMESTAMP is an instant, but is sent as the session's clock shows it."""
    clocks = as_column(cells)
    offset = zone.utcoffset(None)
    if clocks.dtype != pl.Datetime:  # there is a zero date among them, or all are null
        return as_column([cell.replace(tzinfo=zone) if isinstance(cell, datetime.datetime) else cell for cell in cells])
    if offset is None:
        return clocks.dt.replace_time_zone(str(zone), ambiguous="earliest", non_existent="null").dt.convert_time_zone(
            "UTC"
        )
    return (clocks - offset).dt.replace_time_zone("UTC")
