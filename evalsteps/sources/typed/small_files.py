"""Many small Parquet files in one call to polars. One by one, the calls take far longer than the rows do.

Whatever is unusual or wrong is left out here, for the reader of single files to handle and to name.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from evalsteps.sources.dataset import Held, LoadedPart, size_in_memory
from evalsteps.sources.files.finding import File
from evalsteps.sources.request import Request
from evalsteps.sources.typed.columnar import nested_in, places_to_read, read_columns
from evalsteps.sources.typed.pandas_types import RangeIndex
from evalsteps.sources.typed.panics import unprinted_panics
from evalsteps.support.bad_data import BadData

MANY_FILES = 10
_SMALL_BYTES = 1 << 20
_PATH = "\0path"  # the NUL keeps it apart from any column of the files
_FAULTS = (BadData, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_small_files(files: Sequence[File], request: Request) -> dict[str, LoadedPart]:
    """The rows of the small files, by location."""
    paths = [file.location for file in files if _is_small_parquet(file)]
    if len(paths) < MANY_FILES or request.workers.remote or request.most_rows:
        return {}
    parts: dict[str, LoadedPart] = {}
    with unprinted_panics:
        for alike in _by_schema(paths, request):
            with suppress(*_FAULTS):
                for rows_by_path in _in_batches(alike, request.batch_rows()):
                    parts |= _read_together(rows_by_path, request)
    return parts


def _is_small_parquet(file: File) -> bool:
    return not file.is_remote and file.name.endswith(".parquet") and 0 < file.size <= _SMALL_BYTES


def _scan(paths: Sequence[str]) -> pl.LazyFrame:
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False, include_file_paths=_PATH)


def _by_schema(paths: Sequence[str], request: Request) -> Iterator[list[str]]:
    """The files grouped by schema. Those with pandas' index, or perhaps with Spark's times, are left out."""
    by_schema = defaultdict(list)
    for path in paths:
        with suppress(*_FAULTS):
            if not RangeIndex.described_in(pl.read_parquet_metadata(path).get("pandas")):
                by_schema[tuple(_scan([path]).collect_schema().items())].append(path)
    for schema, alike in by_schema.items():
        places = request.positions([name for name, _ in schema]).values()
        if all(schema[at][1] != pl.Datetime("ns", None) for at in places):
            yield alike


def _in_batches(paths: Sequence[str], most: int) -> Iterator[dict[str, int]]:
    """Each file with its number of rows."""
    counts = dict(_scan(paths).group_by(_PATH).len().collect(engine="streaming").rows())
    batch: dict[str, int] = {}
    rows = 0
    for path in paths:
        if not 0 < counts.get(path, 0) <= most:
            continue
        if rows + counts[path] > most:
            yield batch
            batch, rows = {}, 0
        batch[path] = counts[path]
        rows += counts[path]
    if batch:
        yield batch


def _read_together(rows_by_path: dict[str, int], request: Request) -> dict[str, LoadedPart]:
    scan = _scan(list(rows_by_path)).drop(_PATH)
    schema = scan.collect_schema()
    header = schema.names()
    frame = scan.select(pl.nth(places_to_read(header, request))).collect()
    if frame.height != sum(rows_by_path.values()) or not request.spill.fits(size_in_memory(frame)):
        return {}
    whole = read_columns(frame, header, dict(enumerate(header)), request)
    (row_group,) = whole.row_groups
    cells = row_group.reader.read(list(row_group.columns.values()))
    nested = nested_in(schema)
    parts, start = {}, 0
    for path, rows in rows_by_path.items():
        own = replace(row_group, reader=Held(cells.slice(start, rows)), rows=rows)
        parts[path] = replace(whole, row_groups=[own], nested=nested)
        start += rows
    return parts
