"""Any database that SQLAlchemy has a dialect for. Nothing is ever committed."""

import re
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import polars as pl

from evalsteps.sources.cells.numbers import parse_numbers
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.sql import mysql, patience
from evalsteps.sources.sql.cells import Converter, as_column, read_rows
from evalsteps.sources.sql.faults import Complaint, error_for, told
from evalsteps.sources.sql.queries import Query
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import ConfigError, EvalstepsError, RunError, missing_extra

_MYSQL = ("mysql", "mariadb")
# What to install, by the name of a dialect or of a driver.
_PACKAGES = {
    "awsathena": '"PyAthena[SQLAlchemy]"',
    "bigquery": "sqlalchemy-bigquery",
    "clickhouse": "clickhouse-sqlalchemy",
    "clickhousedb": "clickhouse-connect",
    "cockroachdb": "sqlalchemy-cockroachdb psycopg2-binary",
    "databricks": "databricks-sqlalchemy",
    "hive": '"PyHive[hive]"',
    "redshift": "sqlalchemy-redshift psycopg2-binary",
    "snowflake": "snowflake-sqlalchemy",
    "trino": '"trino[sqlalchemy]"',
    "cx_oracle": "cx_Oracle",
    "mariadbconnector": "mariadb",
    "mysqlconnector": "mysql-connector-python",
    "mysqldb": "mysqlclient",
    "oracledb": "oracledb",
    "pymssql": "pymssql",
    "pyodbc": "pyodbc",
}
_NARROW_FLOAT = re.compile(r"(?:\w+\()*(?:float32|float4?|real)\)*", re.IGNORECASE)  # also Nullable(Float32)
# Drivers agree on no codes, so their words have to tell.
_REFUSED = re.compile(r"password|login failed|authenticat|unauthori[sz]ed|denied|credential|certificate", re.IGNORECASE)
_MISSING = re.compile(
    r"does not exist|no such|not found|invalid (object|column) name|unknown (table|database)", re.IGNORECASE
)
_PASSING = re.compile(
    r"timed out|timeout|deadlock|temporar|unavailable|connection (refused|reset|aborted)", re.IGNORECASE
)


def read_with_sqlalchemy(url: str, query: Query, request: Request) -> LoadedPart:
    if ";" in query.tokens:  # a second statement could lift what the session forbids, or commit
        raise ConfigError(f"{request.section}.query must be a single statement")
    engine = _engine(url, request)
    is_connected = False
    seconds = patience.FOR_A_GREETING if engine.name in _MYSQL else patience.FOR_A_WAREHOUSE
    try:
        with patience.within(seconds, engine.connect) as connection:
            is_connected = True
            return _read(connection, query, request)
    except (BadData, EvalstepsError):
        raise
    except Exception as error:  # a dialect from elsewhere may raise anything
        original = getattr(error, "orig", None) or error
        fault = mysql.fault_of(original) if engine.name in _MYSQL else _fault_of(error, original, is_connected)
        cause = told(original, url, lines=2)  # Snowflake gives the cause on its second
    raise error_for(fault, cause, request)


def _engine(url: str, request: Request) -> Any:
    import sqlalchemy  # slow to import, and most runs need none of it

    variable = request.source.url_env
    parsed = _parsed(url)
    if parsed is None:
        raise ConfigError(f"{variable} is not a valid SQLAlchemy URL; percent-encode any @ : / ? # % in its password")
    failure: Exception
    try:
        if not parsed.get_dialect().is_async:
            return sqlalchemy.create_engine(parsed, poolclass=sqlalchemy.NullPool)
        failure = ConfigError(f"{variable} names a driver for asyncio, {parsed.drivername}; name a plain one")
    except sqlalchemy.exc.NoSuchModuleError:
        failure = _not_installed(parsed.get_backend_name(), f"SQLAlchemy has no dialect {parsed.drivername}", variable)
    except ImportError as error:
        name = parsed.get_backend_name()
        if name in ("mariadb", *sqlalchemy.dialects.__all__):  # these load without their driver
            name = parsed.get_driver_name()
        failure = _not_installed(name, told(error, url), variable)
    except Exception as error:  # each dialect checks its options in its own way
        failure = ConfigError(f"{variable} is not a valid URL for {parsed.drivername}: {told(error, url)}")
    raise failure


def _parsed(url: str) -> Any:
    """The parsed URL, or None. An @ in the password would make the rest of it a host, which errors quote."""
    import sqlalchemy

    if re.search(r"://[^:/]*:[^@]*@(?:[^?]*@|[^?]*\?[^=]*@)", url):
        return None
    try:
        return sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        return None


def _not_installed(name: str, cause: str, variable: str | None) -> Exception:
    if name == "pymysql":
        return missing_extra(f"The database in {variable}", "mysql")
    if name not in _PACKAGES:
        return RunError(
            f"cannot read from the database in {variable}: {cause}. Correct the start of the URL, or pip install the "
            "package that your database's manual names for SQLAlchemy",
            code="missing_driver",
        )
    advice = f"Run: pip install {_PACKAGES[name]}"
    if name == "mysqldb":
        advice += ' (or start the URL with mysql+pymysql://, and install the "mysql" extra)'
    return RunError(f"cannot read from the database in {variable}: {cause}. {advice}", code="missing_driver")


def _read(connection: Any, query: Query, request: Request) -> LoadedPart:
    import sqlalchemy

    is_mysql = connection.dialect.name in _MYSQL
    zone = mysql.start_session(connection) if is_mysql else None
    # SQLAlchemy would take any other :word for a parameter too, even in a string.
    text = query.written(lambda name: f":{name}", piece=lambda piece: piece.replace(":", r"\:"))
    days = [sqlalchemy.bindparam(name, request.parameters[name], sqlalchemy.Date) for name in query.parameters]
    statement = sqlalchemy.text(text).bindparams(*days).execution_options(stream_results=True)
    with closing(connection.execute(statement)) as result:
        if not result.returns_rows:
            raise ConfigError(f"{request.section}.query must be a statement that returns rows")
        described = result.cursor.description
        converters = mysql.converters(described, zone) if is_mysql else _converters(described, connection.dialect.name)
        return read_rows(result.fetchmany, list(result.keys()), request, converters)


def _converters(description: Sequence[Sequence[Any]], dialect: str) -> dict[int, Converter]:
    """Converters for the columns whose Python values have lost something that their type's name still tells."""
    found: dict[int, Converter] = {}
    for at, (_, kind, *_) in enumerate(description):
        if _NARROW_FLOAT.fullmatch(str(kind)):
            found[at] = _narrow_floats
        elif dialect == "clickhousedb" and "DateTime" in str(kind):
            found[at] = _in_utc
    return found


def _narrow_floats(cells: Sequence[Any]) -> pl.Series:
    """Drivers widen a float32 of 0.7 to 0.699999988. Some call a double a float too, so the values must show it."""
    wide = as_column(cells)
    is_widened = wide.dtype == pl.Float64 and (wide.cast(pl.Float32).cast(pl.Float64) == wide).all()
    return parse_numbers(wide.cast(pl.Float32))[0] if is_widened and not (wide.abs() >= 2**24).any() else wide


def _in_utc(cells: Sequence[Any]) -> pl.Series:
    """ClickHouse's driver leaves the zone off a time in UTC."""
    times = as_column(cells)
    return times.dt.replace_time_zone("UTC") if times.dtype == pl.Datetime("us", None) else times


def _fault_of(error: Exception, original: BaseException, is_connected: bool) -> Complaint:
    said, kinds = str(original), {kind.__name__ for kind in type(original).__mro__}
    if getattr(error, "connection_invalidated", False):
        return "transient"
    if not is_connected:
        is_of_the_network = kinds & {"OperationalError", "InterfaceError", "OSError"}
        return "transient" if is_of_the_network and not (_REFUSED.search(said) or _MISSING.search(said)) else "lasting"
    if _MISSING.search(said):
        return "missing"
    if "DataError" in kinds:
        return "in the rows"
    if "ProgrammingError" in kinds or "syntax" in said.lower():
        return "lasting" if _REFUSED.search(said) else "wrong query"
    return "transient" if _PASSING.search(said) else "lasting"
