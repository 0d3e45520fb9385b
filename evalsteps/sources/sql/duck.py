"""DuckDB, whose rows come as Arrow batches."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import polars as pl

from evalsteps.sources import dataset
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request
from evalsteps.sources.sql.faults import Complaint, error_for, told
from evalsteps.sources.sql.queries import Query
from evalsteps.sources.typed import columnar
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError, RunError, missing_extra

# The types that reach polars as they are. It cannot hold the others whole (HUGEINT, BIT, INTERVAL), so they are text.
_KEPT = frozenset(
    """
    boolean tinyint smallint integer bigint utinyint usmallint uinteger ubigint float double decimal varchar blob
    date timestamp timestamp_s timestamp_ms timestamp_ns
    """.split()  # noqa: SIM905
) | {"timestamp with time zone"}
# By how DuckDB's message starts. An error in the midst of the rows comes through Arrow, and has lost its class.
_FAULTS: dict[str, Complaint] = {
    "Catalog Error: Table": "missing",
    "Binder Error: Referenced column": "missing",
    "IO Error: No files found": "missing",
    "IO Error: Could not set lock": "transient",
    "HTTP Error": "transient",
    "Conversion Error": "in the rows",
    "Invalid Input Error": "in the rows",
    "Not implemented Error": "in the rows",
    "Out of Range Error": "in the rows",
    "Catalog Error": "wrong query",
    "Binder Error": "wrong query",
    "Parser Error": "wrong query",
}


def read_duckdb(address: str, folder: Path, query: Query, request: Request) -> LoadedPart:
    try:
        import duckdb
        import pyarrow
    except ImportError:
        raise missing_extra("DuckDB", "duckdb") from None
    name, _, options = address.partition("?")
    path, is_file = folder / unquote(name), name != ":memory:"
    if is_file:
        _check_file(path)
    # A run downloads no code unless its URL asks for that.
    settings = {"autoinstall_known_extensions": "false", "file_search_path": str(folder.absolute())}
    settings |= parse_qsl(options)
    settings.pop("access_mode", None)
    try:
        with _connected(str(path) if is_file else None, settings) as connection:
            text = query.written(lambda name: f"${name}")
            # Even on a read-only database, COPY and EXPORT write files.
            if [each.type for each in connection.extract_statements(text)] != [duckdb.StatementType.SELECT]:
                advice = ", and a PIVOT in it must list its values: ON model IN ('new', 'old')"
                has_pivot = "PIVOT" in map(str.upper, query.tokens)
                raise ConfigError(f"{request.section}.query must be a single SELECT{advice if has_pivot else ''}")
            days = {name: request.parameters[name] for name in query.parameters}
            return _read(connection.sql(text, params=days or None), request)
    except (duckdb.Error, pyarrow.ArrowException, OSError) as error:
        cause = told(error, f"duckdb:///{address}")
    fault: Complaint = next((fault for start, fault in _FAULTS.items() if cause.startswith(start)), "lasting")
    raise error_for(fault, cause, request)


@contextmanager
def _connected(path: str | None, settings: Mapping[str, str]) -> Iterator[Any]:
    import duckdb

    try:
        connection = duckdb.connect(path or ":memory:", read_only=path is not None)
    except duckdb.ConnectionException:
        # The calling program has the file open for writing. Its database is shared, and so are most settings.
        connection = duckdb.connect(str(path))
        settings = {"file_search_path": settings["file_search_path"]}
    with connection:
        for key, value in settings.items():  # after connecting, when extensions have added theirs
            connection.execute(f'SET "{key}" = ?', [value])
        connection.execute("BEGIN TRANSACTION READ ONLY")
        yield connection


def _check_file(path: Path) -> None:
    """Given another kind of file, DuckDB would go and fetch an extension for it."""
    if not path.is_file():
        raise bad_data(f"there is no DuckDB file {path}", code="missing_file")
    try:
        with path.open("rb") as file:
            start = file.read(12)
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}", code="database_refused") from None
    if start[8:] != b"DUCK":
        raise bad_data(f"{path} is not a DuckDB file", code="damaged_file")


def _read(relation: Any, request: Request) -> LoadedPart:
    header = relation.columns
    places = columnar.places_to_read(header, request)
    fields = [f'#{at + 1}{"" if _is_kept(relation.types[at]) else "::VARCHAR"} AS "{at}"' for at in places]
    relation = relation.project(", ".join(fields))
    if request.most_rows:
        relation = relation.limit(request.most_rows)
    return columnar.read_frames(_frames(relation), header, request)


def _is_kept(column_type: Any) -> bool:
    if column_type.id in ("list", "array"):
        return _is_kept(column_type.children[0][1])
    if column_type.id in ("struct", "map"):
        return all(_is_kept(child) for _, child in column_type.children)
    return column_type.id in _KEPT


def _frames(relation: Any) -> Iterator[pl.DataFrame]:
    for batch in relation.to_arrow_reader(dataset.batch_rows(len(relation.columns))):
        yield pl.DataFrame([_printable(column) for column in pl.DataFrame(batch)])


def _printable(column: pl.Series) -> pl.Series:
    """Times are in UTC whatever the session's zone. 'infinity' is the largest integer, on which polars would panic."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC")
    if column.dtype not in (pl.Date, pl.Datetime):
        return column
    ticks = column.to_physical()
    largest = 2**31 - 1 if column.dtype == pl.Date else 2**63 - 1
    is_endless = (ticks.abs() == largest).fill_null(False)
    if not is_endless.any():
        return column
    finite = column.clear(len(column)).zip_with(is_endless, column).cast(pl.String)
    endless = ticks.sign().replace_strict({1: "infinity", -1: "-infinity"}, default=None)
    return endless.zip_with(is_endless, finite)
