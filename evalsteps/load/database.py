"""PostgreSQL and SQLite, read-only. The URL stays in this module: messages name its variable instead."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from evalsteps.load.dataset import LoadedPart
from evalsteps.load.request import Request
from evalsteps.load.rows import as_text, keep_rows
from evalsteps.load.text import read_text
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError, RunError, TransientError, missing_extra
from evalsteps.support.spill import scratch_file

# How a column is fetched, by PostgreSQL's id of its type. Times get one spelling here and not through the session's
# TimeZone or DateStyle, since those also decide which rows the query selects. JSON spells them in ISO 8601.
_FETCHED_AS = {
    16: "{0}::text",  # boolean
    790: "{0}::numeric",  # money
    1082: "to_json({0}) #>> '{{}}'",  # date
    1114: "replace(to_json({0}) #>> '{{}}', 'T', ' ')",  # timestamp
    1184: (  # timestamptz
        "replace(to_json({0} AT TIME ZONE 'UTC') #>> '{{}}', 'T', ' ') "
        "|| CASE WHEN isfinite({0}) THEN '+00' ELSE '' END"
    ),
}
_SQL_TOKEN = re.compile(
    r"""
    '[^']*' | "[^"]*"                    # a text or a quoted name, whole
    | (?P<comment> --[^\n]* | /\*.*?\*/ )
    | \S
    """,
    re.DOTALL | re.VERBOSE,
)
# SQLSTATEs, or their first two characters: https://www.postgresql.org/docs/current/errcodes-appendix.html
_NO_SUCH_TABLE_OR_COLUMN = ("42P01", "42703")
_NO_PRIVILEGE = "42501"
_WRONG_QUERY = ("42", "25", "0A")  # syntax or access, a write in a read-only transaction, an unsupported feature
_LASTING = ("22", "28", "42")  # a bad value, a refused login, syntax or access


def read_query(request: Request, folder: Path) -> LoadedPart:
    variable = str(request.source.url_env)
    query = str(request.source.query).strip()
    url = os.environ.get(variable, "").strip()
    if not url:
        raise ConfigError(f"{request.section}.url_env: the environment variable {variable} is not set")
    # A driver's name, as in SQLAlchemy's postgresql+psycopg://, is accepted and ignored.
    if found := re.match(r"sqlite(?:\+\w+)?:///(.+)", url):
        return _read_sqlite(folder / unquote(found[1].partition("?")[0]), query, request)
    if found := re.match(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url):
        return _read_postgres(f"postgresql://{found[1]}", variable, _without_semicolon(query), request)
    raise ConfigError(f"{request.section}.url_env: {variable} must start with postgresql:// or sqlite:///")


def _without_semicolon(query: str) -> str:
    """The query becomes a subquery, so a closing semicolon has to go."""
    tokens = [token for token in _SQL_TOKEN.finditer(query) if not token["comment"]]
    if tokens and tokens[-1].group() == ";":
        return query[: tokens[-1].start()]
    return query


def _read_sqlite(path: Path, query: str, request: Request) -> LoadedPart:
    if not path.is_file():
        raise bad_data(f"there is no SQLite file {path}", code="missing_file")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # or VACUUM INTO could still write a file
            connection.text_factory = partial(str, encoding="utf-8", errors="surrogatepass")  # for half an emoji
            cursor = connection.execute(query)
            header = [column[0] for column in cursor.description or ()]
            rows = ([as_text(cell) for cell in row] for row in cursor)
            return LoadedPart(keep_rows(rows, request.positions(header), request), header)
    except UnicodeDecodeError as error:
        cause = f"{path}: the query gives text that is not UTF-8 ({error.object[:40]!r})"
        raise bad_data(cause, code="wrong_encoding") from None
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "")
        if kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise TransientError(f"{path}: {error}", code="database_locked") from None
        if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise bad_data(f"{path}: {error}", code="damaged_file") from None
        # SQLite has one error code for a missing table and for a syntax error.
        if str(error).startswith("no such"):
            raise bad_data(f"{path}: {error}", code="missing_table_or_column") from None
        raise ConfigError(f"{request.section}.query: {error}") from None


def _read_postgres(url: str, variable: str, query: str, request: Request) -> LoadedPart:
    try:
        import psycopg
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    try:
        settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        settings = {}
    # libpq's errors quote the host and the port, which is where parts of a badly escaped password end up.
    address = "".join(settings.get(key, "") for key in ("host", "port", "dbname"))
    if not settings or "@" in address or not re.fullmatch(r"[\d,]*", settings.get("port", "")):
        raise ConfigError(f"{variable} is not a valid PostgreSQL URL; percent-encode any @ : / ? # % in its password")
    try:
        with psycopg.connect(**{"connect_timeout": 15, **settings, "client_encoding": "utf8"}) as connection:
            connection.read_only = True
            return _copy_out(connection, query, request)
    except psycopg.Error as error:
        cause = str(error).splitlines()[0]
        if settings.get("password"):
            cause = cause.replace(settings["password"], "***")
        state = error.sqlstate or ""
    # Raised out here, so that psycopg's error, which may quote the password, is not attached.
    if state in _NO_SUCH_TABLE_OR_COLUMN:
        raise bad_data(f"the database in {variable}: {cause}", code="missing_table_or_column")
    if state.startswith(_WRONG_QUERY) and state != _NO_PRIVILEGE:
        raise ConfigError(f"{request.section}.query: {cause}")
    message = f"cannot read from the database in {variable}: {cause}"
    # A failure to connect comes without a SQLSTATE.
    if state.startswith(_LASTING) or "authentication" in cause or "does not exist" in cause:
        raise RunError(message, code="database_refused")
    raise TransientError(message, code="database_unreachable")


def _copy_out(connection: Any, query: str, request: Request) -> LoadedPart:
    """COPY streams the rows as text, so NUMERIC loses nothing and memory stays flat."""
    connection.execute("SET LOCAL extra_float_digits = 3")
    described = connection.execute(f"SELECT * FROM (\n{query}\n) AS q LIMIT 0", prepare=True).description
    header = [column.name for column in described]
    positions = request.positions(header)
    fetched = {at: _FETCHED_AS.get(described[at].type_code, "{0}").format(f"c{at}") for at in positions.values()}
    # The constant keeps a row of nulls from being taken for an empty line.
    fields = ["1 AS present", *(f"{value} AS c{at}" for at, value in fetched.items())]
    aliases = ", ".join(f"c{at}" for at in range(len(header)))
    limit = f" LIMIT {request.most_rows}" if request.most_rows else ""
    selection = f"SELECT {', '.join(fields)} FROM (\n{query}\n) AS q({aliases}){limit}"
    statement = f"COPY ({selection}) TO STDOUT (FORMAT csv, HEADER)"

    def blocks() -> Iterator[bytes]:
        with connection.cursor().copy(statement) as copy:
            block = bytearray()
            for row in copy:
                block += row
                if len(block) > 1 << 20:
                    yield bytes(block)
                    block.clear()
            yield bytes(block)

    wanted = {f"c{at}": request.wanted.get(name, frozenset({"raw"})) for name, at in positions.items()}
    source = request.source.model_copy(update={"separator": ",", "encoding": "utf-8", "decimal": None})
    with scratch_file(blocks()) as file:
        copied = replace(request, wanted=wanted, source=source, everything=False, doubts_quotes=False)
        part = read_text(file, None, copied)
    row_groups = [
        replace(
            row_group,
            columns={name: row_group.columns[f"c{at}"] for name, at in positions.items()},
            text=frozenset(name for name, at in positions.items() if f"c{at}" in row_group.text),
        )
        for row_group in part.row_groups
    ]
    return LoadedPart(row_groups, header)
