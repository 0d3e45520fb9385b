"""SQLite, through Python's own driver, with the file opened read-only."""

import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, unquote

from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.sql import patience
from evalsteps.sources.sql.cells import read_rows
from evalsteps.sources.sql.queries import WINDOW_END, WINDOW_START, Query
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError, TransientError

_CELL = r"(?<= )'.*"


def read_sqlite(address: str, folder: Path, query: Query, request: Request) -> LoadedPart:
    name, _, options = address.partition("?")
    path = folder / unquote(name.removeprefix("file:") if "uri" in parse_qs(options) else name)
    if not path.is_file():
        raise bad_data(f"there is no SQLite file {path}", code="missing_file")
    try:
        try:
            return _read(path, query, request, str)
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
        # Slower, but it lets half an emoji through.
        return _read(path, query, request, partial(str, encoding="utf-8", errors="surrogatepass"))
    except UnicodeDecodeError as error:
        cause = f"{path}: the query gives text that is not UTF-8"
        raise bad_data(f"{cause} ({error.object[:40]!r})", code="wrong_encoding", summary=cause) from None
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "")
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise TransientError(f"{path}: {error}", code="database_locked") from None
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise bad_data(f"{path}: {error}", code="damaged_file") from None
        # SQLite has one error code for a missing table and for a syntax error.
        if str(error).startswith("no such"):
            raise bad_data(f"{path}: {error}", code="missing_table_or_column") from None
        # Its words of the query are in double quotes, and a cell in single ones.
        raise ConfigError(f"{request.section}.query: {re.sub(_CELL, '...', str(error))}") from None


def _read(path: Path, query: Query, request: Request, decode: Callable[[bytes], str]) -> LoadedPart:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True, timeout=patience.FOR_A_LOCK)) as connection:
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # or VACUUM INTO could still write a file
        if sys.version_info >= (3, 12):  # or a misspelt name in double quotes is a text
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_DQS_DML, False)
        connection.text_factory = decode
        days = {name: request.parameters[name].isoformat() for name in query.parameters}  # SQLite's dates are text
        text = query.written(lambda name: f":{name}")
        cursor = connection.execute(text, days)
        part = read_rows(cursor.fetchmany, [column[0] for column in cursor.description or ()], request, {})
        if request.section == "reference" and part.row_groups:
            _refuse_idle_dates(connection, text, days)
        return part


def _refuse_idle_dates(connection: sqlite3.Connection, text: str, days: dict[str, str]) -> None:
    """To SQLite every number is below every text, and 31.01.2026 is above 2026-03-01. The reference would be all rows.

    Then a date selects the same rows wherever in its century it lies. The data's own rows are checked by their times.
    """
    counting = f"SELECT count(*) FROM (\n{text}\n)"
    for name in sorted(days.keys() & {WINDOW_START, WINDOW_END}):
        ends = [days | {name: days[name][:2] + rest} for rest in ("00-01-01", "99-12-31")]
        if len({connection.execute(counting, each).fetchone() for each in ends}) == 1:
            raise bad_data(
                f"the query gives the same rows whatever :{name} is, so it seems to compare that date with a Unix time "
                "or with other text; convert the column, as with date(COLUMN, 'unixepoch')",
                code="query_compares_text",
            )
