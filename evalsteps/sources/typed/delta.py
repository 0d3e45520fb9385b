"""Delta tables, as they stand when the run first looks. deltalake applies the log, and the rows are streamed once."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import polars as pl

from evalsteps.result import Note
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.files.folders import is_folder_in_bucket
from evalsteps.sources.files.table_formats import DELTA_LOG, read_it_from_python
from evalsteps.sources.pruning import Pruning
from evalsteps.sources.request import Request
from evalsteps.sources.typed.columnar import places_to_read, read_frames
from evalsteps.sources.typed.panics import unprinted_panics
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.cloud import connections, faults, urls
from evalsteps.support.errors import EvalstepsError, RunError, TransientError, missing_extra
from evalsteps.support.spill import Spill

if TYPE_CHECKING:
    from deltalake import DeltaTable

_LITERALS = {"string": "'{}'", "date": "DATE '{}'"} | dict.fromkeys(
    ("byte", "short", "integer", "long"), "CAST('{}' AS BIGINT)"
)
# A run may read one table as its data, labels and reference. Each run has one spill, so that stands for the run.
_OPENED: WeakKeyDictionary[Spill, dict[str, "DeltaTable"]] = WeakKeyDictionary()


def delta_root(path: str, folder: Path) -> str | None:
    """The table's location, if `path` is the root of one."""
    if urls.is_url(path):
        root = path.rstrip("/")
        log = f"{root}/{DELTA_LOG}/"
        try:
            return root if is_folder_in_bucket(log) else None
        except RunError as error:  # the first request of any run, and most are not after a Delta table
            kind = TransientError if isinstance(error, TransientError) else RunError
            raise kind(str(error).replace(log, path), code=error.code) from None
    target = folder.absolute() / os.path.expanduser(path)
    return str(target) if os.path.isdir(target / DELTA_LOG) else None


def read_delta(root: str, request: Request, pruning: Pruning) -> LoadedPart:
    try:
        import deltalake  # noqa: F401
        import pyarrow
    except ImportError:
        raise missing_extra(f"the Delta table {root}", "delta") from None
    with _reading(root):
        table = _opened(root, request.spill)
        header = [field.name for field in table.schema().fields]
        names = [header[at] for at in places_to_read(header, request)]
        # deltalake's own reader stops all of Python's threads while it waits for the store.
        stream = pyarrow.RecordBatchReader.from_stream(table.scan(columns=names, predicate=_needed(table, pruning)))
        part = read_frames(
            (frame.select(map(frame.get_column, names)) for frame in _frames(stream, request)), header, request
        )
    note = Note("delta_version", f"Read version {table.version()} of the Delta table {root}.")
    return replace(part, notes=[*part.notes, note])


def _needed(table: "DeltaTable", pruning: Pruning) -> str | None:
    """A condition in SQL that all needed partitions meet. Only those of text, dates and whole numbers can be told."""
    types = {field.name: getattr(field.type, "type", "") for field in table.schema().fields}
    columns = [name for name in table.metadata().partition_columns if types.get(name) in _LITERALS]
    # With column mapping, the log may have other names.
    partitions = [{name: each[name] or None for name in columns if name in each} for each in table.partitions()]
    needed = [partitions[place] for place in pruning.needed(partitions)]
    if len(needed) == len(partitions):
        return None
    conditions = []
    for name in (name for name in columns if all(each.get(name) for each in needed)):
        values = sorted({str(each[name]).replace("'", "''") for each in needed})
        literals = ", ".join(map(_LITERALS[types[name]].format, values))
        conditions.append('"{}" IN ({})'.format(name.replace('"', '""'), literals))
    return " AND ".join(conditions) or None if needed else "FALSE"


def _opened(root: str, spill: Spill) -> "DeltaTable":
    """The Delta table, which stays at the version at which it was opened."""
    from deltalake import DeltaTable

    location, options = connections.for_deltalake(root) if urls.is_url(root) else (Path(root).resolve().as_uri(), None)
    if re.search("%25[0-9A-Fa-f]{2}", location):  # it is decoded twice, and may then be another table's
        cause = f"deltalake cannot open {root}, whose path holds % and two hexadecimal digits; rename that folder"
        raise bad_data(cause, code="unreadable_table")
    tables = _OPENED.setdefault(spill, {})
    if location not in tables:
        tables[location] = DeltaTable(location, storage_options=options)
    return tables[location]


def _frames(batches: Iterable[Any], request: Request) -> Iterator[pl.DataFrame]:
    """The stream's small batches, joined into those of the usual size."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for batch in batches:
        frame = pl.DataFrame(batch)
        if rows and rows + frame.height > (request.most_rows or request.batch_rows()):
            yield pl.concat(waiting, rechunk=True)
            waiting, rows = [], 0
        waiting.append(frame)
        rows += frame.height
    if waiting:
        yield pl.concat(waiting, rechunk=True)


@contextmanager
def _reading(root: str) -> Iterator[None]:
    try:
        with unprinted_panics:
            yield
    except (BadData, EvalstepsError):
        raise
    except BaseException as error:  # while it streams, deltalake raises plain Exception
        if not faults.is_failure(error):
            raise
        raise _fault(root, error) from None


def _fault(root: str, error: BaseException) -> Exception:
    text = " ".join(str(error).split())
    fault = faults.fault_of(root, error) if urls.is_url(root) else None
    is_lost = isinstance(fault, faults.Refusal) and fault.is_no_object
    if is_lost or (not fault and "No such file" in text):
        cause = f"the Delta table {root} lacks a file that its log names; it was deleted, or not copied with the table"
        return bad_data(cause, code="unreadable_table")
    if fault:
        return fault
    if "Permission denied" in text:
        return RunError(f"cannot read the Delta table {root}: Permission denied", code="cannot_read")
    cause = (
        f"the Delta table {root} is damaged, or has something that deltalake cannot read, such as a column of Spark ML "
        f"vectors, even an unused one, which vector_to_array converts ({faults.quotable(text)})"
    )
    return read_it_from_python(cause, 'spark.read.format("delta").load(path).toPandas()', "unreadable_table")
