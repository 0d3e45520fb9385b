"""Sources that know their types: Parquet, Arrow IPC and polars frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, BinaryIO, Literal

import polars as pl

from evalsteps.schemas import Problem
from evalsteps.sources.cells.vectors import element_advice, holds_vectors
from evalsteps.sources.dataset import Held, LoadedPart, RowGroup, keep, text_columns
from evalsteps.sources.request import Request
from evalsteps.sources.typed.foreign_types import ForeignParquet, is_foreign
from evalsteps.sources.typed.pandas_types import RangeIndex, metadata_in_arrow
from evalsteps.sources.typed.panics import unprinted_panics
from evalsteps.sources.typed.stored_types import Conversions
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.cloud import connections, faults, objects, urls
from evalsteps.support.spill import Spill

Format = Literal["Parquet", "Arrow"]
_SCHEMA_BYTES = 4 << 20  # an Arrow file's schema is at its start, and is looked for this far


class DamagedFile(BadData):
    """Its problem names the file already: it may come up long after loading, when the rows are read."""


@dataclass(frozen=True)
class _Rows:
    scan: pl.LazyFrame
    places: Mapping[str, int]
    start: int
    rows: int
    name: str
    format: Format
    etag: str | None

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        with _reading(self.name, self.format, self.etag):
            return self.scan.slice(self.start, self.rows).select(pl.nth([self.places[c] for c in columns])).collect()

    def piece(self, start: int, rows: int) -> "_Rows":
        return replace(self, start=self.start + start, rows=rows)


@dataclass(frozen=True)
class _Remembered:
    """Numbers are read in every pass and are costly to decode, so they are kept while there is room."""

    rows: _Rows
    numbers: frozenset[str]
    spill: Spill
    kept: dict[str, pl.Series] = field(default_factory=dict)

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        found = {name: self.kept[name] for name in columns if name in self.kept}
        if rest := [name for name in columns if name not in found]:
            found |= self.rows.read(rest).to_dict()
        for name in self.numbers.intersection(rest):
            if found[name].dtype.is_float() and self.spill.fits(found[name].estimated_size()):
                self.kept[name] = found[name] = found[name].rechunk()  # or numpy would get a copy each time
        return pl.DataFrame(found)

    def piece(self, start: int, rows: int) -> "_Remembered":
        kept = {name: column.slice(start, rows) for name, column in self.kept.items()}
        return replace(self, rows=self.rows.piece(start, rows), kept=kept)


def read_columnar(
    file: BinaryIO | None, path: str | None, format: Format, request: Request, etag: str | None = None
) -> LoadedPart:
    """With a `path` the row groups point into the file; without one, the rows are copied out of `file`.

    `etag` is that of an object which is read where it is stored.
    """
    source: Any = path or file
    with _reading(path or "", format, etag):
        if format == "Parquet" and file and is_foreign(pl.scan_parquet(source, glob=False, hive_partitioning=False)):
            foreign = ForeignParquet(source)
            names = [foreign.header[at] for at in places_to_read(foreign.header, request)]
            return read_frames(foreign.frames(names, request.batch_rows()), foreign.header, request)
        if format == "Parquet":
            scan = _scan_parquet(source, request)
        elif file is not None and _is_stream(file):
            # As bytes: polars would start at the descriptor's position, which Python's buffer has moved on.
            content = file.read()
            return read_frame(
                with_index(pl.read_ipc_stream(content), metadata_in_arrow(content[:_SCHEMA_BYTES])), request
            )
        else:
            scan = pl.scan_ipc(source, glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        if index := RangeIndex.described_in(_pandas_metadata(file, source, format)):
            scan = index.added_to(scan, height)
        schema = scan.collect_schema()
    if request.most_rows:
        height = min(height, request.most_rows)
    header = schema.names()
    columns = {name: header[at] for name, at in request.positions(header).items()}
    conversions = Conversions(schema, columns, request)
    unusable = _unusable(conversions.schema, header, columns, request)
    places = {name: at for at, name in enumerate(header) if name in columns.values()}
    step = request.batch_rows(are_read_again=path is not None)
    readers = [
        _Rows(scan, places, at, min(step, height - at), path or "", format, etag) for at in range(0, height, step)
    ]
    if path is None:
        row_groups = [
            keep(conversions.applied_to(each).read(list(places)), columns, request.spill, each.rows) for each in readers
        ]
        return LoadedPart(row_groups, header, typed=True, nested=nested_in(schema), unusable=unusable)
    numbers = frozenset(columns[name] for name in columns if "number" in request.wanted.get(name, ()))
    text = text_columns(conversions.schema, columns)
    row_groups = []
    for rows in readers:
        # What is remembered lives in this process, and cannot go to a worker on another machine.
        reader = rows if request.workers.remote else _Remembered(rows, numbers, request.spill)
        row_groups.append(RowGroup(conversions.applied_to(reader), rows.rows, columns, text))
    return LoadedPart(row_groups, header, typed=True, nested=nested_in(schema), unusable=unusable)


def _scan_parquet(source: Any, request: Request) -> pl.LazyFrame:
    """Spark's INT96 times are UTC, but polars shows them as nanoseconds without a zone.

    It does not say which columns those are. They are the only ones that it agrees to read with a zone instead.
    """
    scan_as = partial(pl.scan_parquet, **_way_to(source), glob=False, hive_partitioning=False)
    scan = scan_as()
    schema = scan.collect_schema()
    header = schema.names()
    for at in request.positions(header).values():
        if schema[header[at]] == pl.Datetime("ns", None):
            zoned = scan_as(schema={**scan.collect_schema(), header[at]: pl.Datetime("us", "UTC")})
            with suppress(pl.exceptions.SchemaError):
                zoned.select(pl.nth(at)).head(1).collect()
                scan = zoned
    if pl.__version__.startswith("1.") and request.timezone != "UTC":
        _refuse_doubtful_times(source, schema, request)
    return scan


def _refuse_doubtful_times(source: Any, schema: pl.Schema, request: Request) -> None:
    """polars 1 reads no column with a zone instead, so there Spark's times cannot be told from local ones."""
    for name, at in request.positions(schema.names()).items():
        is_doubtful = name in request.times and schema.dtypes()[at] == pl.Datetime("ns", None)
        if is_doubtful and "ARROW:schema" not in pl.read_parquet_metadata(**_way_to(source)):
            cause = f"{name}: polars {pl.__version__} cannot tell whether these times are in UTC, as Spark's are"
            raise bad_data(f"{cause}; install polars 2 or later", name, code="ambiguous_time_zone")


def _way_to(source: Any) -> dict[str, Any]:
    """polars' arguments for a file, a path or an object."""
    is_remote = isinstance(source, str) and urls.is_url(source)
    return connections.for_polars(source) if is_remote else {"source": source}


def _pandas_metadata(file: BinaryIO | None, source: Any, format: Format) -> str | None:
    if format == "Parquet":
        return pl.read_parquet_metadata(**_way_to(source)).get("pandas")
    assert file
    file.seek(0)
    return metadata_in_arrow(file.read(_SCHEMA_BYTES))


def with_index(frame: pl.DataFrame, pandas_metadata: str | bytes | None) -> pl.DataFrame:
    index = RangeIndex.described_in(pandas_metadata)
    return index.added_to(frame.lazy(), frame.height).collect() if index else frame


def read_frame(frame: pl.DataFrame, request: Request) -> LoadedPart:
    return read_columns(frame, frame.columns, dict(enumerate(frame.columns)), request)


def read_frames(frames: Iterable[pl.DataFrame], header: Sequence[str], request: Request) -> LoadedPart:
    """A stream that is read once. Each frame has the columns at `places_to_read`, in that order and under any names."""
    places = places_to_read(header, request)
    whole = LoadedPart([], header, typed=True)
    for frame in frames:
        stored = dict(zip(places, frame.columns, strict=True))
        part = read_columns(frame.slice(0, request.most_rows), header, stored, request)
        kept = [
            keep(each.reader.read(frame.columns), each.columns, request.spill, each.rows) for each in part.row_groups
        ]
        whole = replace(part, row_groups=[*whole.row_groups, *kept])
        if request.most_rows and kept:
            break
    return whole


def read_columns(frame: pl.DataFrame, header: Sequence[str], stored: Mapping[int, str], request: Request) -> LoadedPart:
    """`frame` may have only some columns of `header`, and under other names. `stored` has those names by place."""
    columns = {name: stored[at] for name, at in request.positions(header).items()}
    conversions = Conversions(frame.schema, columns, request)
    unusable = _unusable(conversions.schema, header, columns, request)
    text = text_columns(conversions.schema, columns)
    used = list(dict.fromkeys(columns.values()))
    row_groups = []
    for rows in frame.iter_slices(request.batch_rows(are_read_again=True)):
        # Converted at once, since a worker could not take the cells in as they are.
        cells = conversions.applied_to(Held(pl.DataFrame({name: rows[name] for name in used}))).read(used)
        row_groups.append(RowGroup(Held(cells), rows.height, columns, text))
    stored_nested = nested_in(frame.schema)
    nested = [header[at] for at, name in stored.items() if name in stored_nested]
    return LoadedPart(row_groups, header, typed=True, nested=nested, unusable=unusable)


def places_to_read(header: Sequence[str], request: Request) -> list[int]:
    """If no wanted column is there, the first one, so that the rows are still counted."""
    return sorted(set(request.positions(header).values())) or [0]


def _is_stream(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    return start != b"ARROW1"


def nested_in(schema: pl.Schema) -> list[str]:
    return [name for name, dtype in schema.items() if dtype.is_nested() or dtype in (pl.Binary, pl.Object)]


def _unusable(schema: pl.Schema, header: Sequence[str], columns: Mapping[str, str], request: Request) -> list[Problem]:
    """The problems of columns that cannot be used. They are raised at once, unless a filter may drop these rows."""
    problems = []
    nested = nested_in(schema)
    for name in sorted((request.wanted.keys() & columns.keys()) - request.elements(header).keys()):
        dtype = schema[columns[name]]
        # A duration can be watched for drift, but has no unit to compute in.
        has_no_unit = dtype == pl.Duration and request.wanted[name] != frozenset(["raw"])
        if columns[name] in nested or has_no_unit:
            advice = (
                element_advice(name, getattr(dtype, "size", 0) == 1)
                if holds_vectors(dtype)
                else "it needs one number or text in each row"
            )
            problems.append(Problem(name, 1, (), f"{name}: the column holds {dtype} values; {advice}", "nested_values"))
    if problems and not request.filter:
        raise BadData(problems[0])
    return problems


@contextmanager
def _reading(name: str, format: Format, etag: str | None) -> Iterator[None]:
    try:
        with unprinted_panics:
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = (str(error).splitlines() or ["no cause given"])[0]
        if urls.is_url(name) and (fault := faults.fault_in_reading(name, error)):
            raise fault from None
        damaged = bad_data(f"the {format} file is cut off or damaged ({cause})", code="damaged_file")
        if isinstance(error, pl.exceptions.DuplicateError):
            damaged = bad_data(f"a {format} file cannot have a column twice ({cause})", code="duplicate_column")
        if "dictionary key must fit" in cause and "-1" in cause:
            what = "polars cannot read a pandas categorical with empty cells from it; store that column as text"
            damaged = bad_data(f"{what} ({cause})", code="unknown_type")
        if not name:
            raise damaged from None
        raise DamagedFile(*(problem.within(name) for problem in damaged.problems)) from None
    finally:
        if etag:  # whether the rows came or not, they may have been another object's
            objects.refuse_if_changed(name, etag)
