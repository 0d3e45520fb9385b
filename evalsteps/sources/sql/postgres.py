"""PostgreSQL, in one read-only transaction that leaves nothing in the session, so that a pooler may share it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.sql import patience
from evalsteps.sources.sql.faults import Complaint, error_for, told
from evalsteps.sources.sql.queries import Query
from evalsteps.sources.text.csv_file import read_text
from evalsteps.support.errors import ConfigError, missing_extra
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
# By SQLSTATE, or by its start: https://www.postgresql.org/docs/current/errcodes-appendix.html
# The first that fits holds, and any other fault is lasting.
_FAULTS: dict[Complaint, tuple[str, ...]] = {
    "missing": ("42P01", "42703"),
    "lasting": ("42501",),  # no privilege
    "wrong query": ("42", "25", "0A"),  # syntax, a write in a read-only transaction, an unsupported feature
    "in the rows": ("22", "P0"),  # a value that cannot be converted, or a function that raises
    "transient": ("08", "40", "53", "55P03", "57", "58"),  # the connection, conflicts, resources, locks, a shutdown
}
# A failure to connect comes without a SQLSTATE. These are the words of libpq, the server and PgBouncer.
_REFUSED = re.compile(
    r"authentication|no password supplied|pg_hba\.conf|does not exist|no such (database|user)|permission denied"
    r"|not permitted to log in|(unsupported startup|unrecognized configuration) parameter|invalid (\w+ )*value"
    r"|certificate|does not support SSL"
)


def read_postgres(url: str, query: Query, request: Request) -> LoadedPart:
    try:
        import psycopg
        from psycopg import sql
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    try:
        settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        settings = {}
    # libpq's errors quote the host and the port, which is where parts of a badly escaped password end up.
    address = "".join(settings.get(key, "") for key in ("host", "port", "dbname"))
    if not settings or "@" in address or not re.fullmatch(r"[\d,]*", settings.get("port", "")):
        variable = request.source.url_env
        raise ConfigError(f"{variable} is not a valid PostgreSQL URL; percent-encode any @ : / ? # % in its password")
    settings = {"connect_timeout": patience.FOR_A_GREETING, **settings, "client_encoding": "utf8"}
    # COPY takes no parameters, so the driver binds them on this side.
    text = query.written(lambda name: f"({sql.quote(request.parameters[name])})")
    try:
        # PgBouncer would hand a prepared statement on to the next client, whose own has the same name.
        with psycopg.connect(**settings, prepare_threshold=None) as connection:
            connection.read_only = True
            return _copy_out(connection, text, request)
    except psycopg.Error as error:
        fault, cause = _fault_of(error.sqlstate, str(error)), told(error, url)
    raise error_for(fault, cause, request)


def _fault_of(state: str | None, said: str) -> Complaint:
    if state is None:
        return "lasting" if _REFUSED.search(said) else "transient"
    return next((fault for fault, states in _FAULTS.items() if state.startswith(states)), "lasting")


def _copy_out(connection: Any, query: str, request: Request) -> LoadedPart:
    """COPY streams the rows as text, so NUMERIC loses nothing and memory stays flat."""
    connection.execute("SET LOCAL extra_float_digits = 3")
    if connection.execute("SHOW lock_timeout").fetchone() == ("0",):  # unless the URL or the role sets a limit
        connection.execute(f"SET LOCAL lock_timeout = '{patience.FOR_A_LOCK}s'")
    # Asking for binary results selects the protocol that refuses a second statement.
    described = connection.execute(f"SELECT * FROM (\n{query}\n) AS q LIMIT 0", binary=True).description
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
