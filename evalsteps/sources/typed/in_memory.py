"""What a Python program has in hand: a polars or pandas frame, a dict of arrays, or an Arrow stream."""

import datetime
import json
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from evalsteps.sources.cells.binary import UUID_BYTES, bytes_as_text, is_text
from evalsteps.sources.cells.vectors import vector_text
from evalsteps.sources.dataset import LoadedPart
from evalsteps.sources.request import Request, places_of
from evalsteps.sources.text.rows import as_text, encodable
from evalsteps.sources.typed.columnar import places_to_read, read_columns, read_frame, with_index
from evalsteps.sources.typed.foreign_types import with_wide_decimals_as_text
from evalsteps.sources.typed.pandas_types import PERIOD
from evalsteps.sources.typed.panics import unprinted_panics
from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import ConfigError


def read_in_memory(data: Any, request: Request) -> LoadedPart:
    data = readable_again(data)
    if isinstance(data, pl.DataFrame):
        return read_frame(data.with_columns(_uuids_as_text(each) for each in data if each.dtype == pl.Object), request)
    if isinstance(data, pl.LazyFrame):
        header = data.collect_schema().names()
        rows = data.select(pl.nth(places_to_read(header, request))).slice(0, request.most_rows)
        return replace(read_frame(rows.collect(), request), header=header)
    if isinstance(data, Mapping):
        columns = _of_mapping(data)
    elif _repeats_a_name(data):
        columns = [(name, pl.Series(values)) for name, values in zip(data.column_names, data.columns, strict=True)]
    elif _is_pandas(data) and data.ndim == 2:
        columns = _of_pandas(data)
    else:
        raise ConfigError(
            f"{request.section} must be a polars or pandas frame, a dict of arrays, an Arrow table or stream, or a "
            f"path, not {type(data).__name__}"
        )
    if request.most_rows:
        columns = [(name, _start_of(values, request.most_rows)) for name, values in columns]
    header = [encodable(str(name)) for name, _ in columns]
    indexed = {at for each in request.elements(header).values() for at in places_of(each.column, header)}
    # Column by column, so that neither pyarrow nor a column that we do not use can stand in the way.
    places = places_to_read(header, request) if header else []
    frame = pl.DataFrame([_series(columns[at][1], at in indexed).alias(str(at)) for at in places])
    return replace(read_columns(frame, header, {at: str(at) for at in places}, request), typed=False)


def readable_again(data: Any) -> Any:
    """An Arrow stream may give its rows only once, so it becomes a frame. Anything else stays as it is."""
    if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pl.DataFrame | pl.Series) or _is_pandas(data):
        return data
    try:
        # polars cannot hold a name twice, so pyarrow's own table is kept for that.
        if hasattr(data, "read_all"):
            data = data.read_all()
        if _repeats_a_name(data):
            return data
        metadata = getattr(getattr(data, "schema", None), "metadata", None) or {}
        if type(data).__module__.startswith("pyarrow"):
            data = with_wide_decimals_as_text(data)
        with unprinted_panics:
            return with_index(pl.DataFrame(data), metadata.get(b"pandas"))
    except (Exception, pl.exceptions.PanicException) as error:  # the stream's producer may raise anything
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        summary = "the Arrow stream cannot be read"
        raise bad_data(f"{summary} ({cause})", code="unreadable_stream", summary=summary) from None


def _uuids_as_text(objects: pl.Series) -> pl.Series:
    """polars has no type for them. Other objects stay as they are."""
    if all(cell is None or isinstance(cell, uuid.UUID) for cell in objects):
        return _from_cells(objects.to_list()).alias(objects.name)
    return objects


def _repeats_a_name(data: Any) -> bool:
    """Whether a pyarrow table has two columns of one name, as a query with a join gives."""
    names = data.column_names if hasattr(type(data), "column_names") else ()
    return len(set(names)) < len(names)


def _start_of(values: Any, rows: int) -> Any:
    if _is_pandas(values):
        return values.iloc[:rows]
    return list(islice(values, rows)) if isinstance(values, Sequence) else values[:rows]


def _is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def _of_pandas(frame: Any) -> list[tuple[Any, Any]]:
    """A pandas frame's columns, and then the named levels of its index."""
    levels = [(at, name) for at, name in enumerate(frame.index.names) if name is not None and name not in frame.columns]
    return [*frame.items(), *((name, frame.index.get_level_values(at)) for at, name in levels)]


def _of_mapping(arrays: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Rows are paired by position, so whatever shows that they do not belong together is refused."""
    columns = [(name, _as_column(str(name), values)) for name, values in arrays.items()]
    for name, values in columns[1:]:
        first, first_values = columns[0]
        if len(values) != len(first_values):
            cause = f"the columns differ in length: {first} has {len(first_values):,} rows and {name} {len(values):,}"
            raise bad_data(cause, str(name), code="unequal_lengths")
    indexes = [(name, values.index) for name, values in columns if _is_pandas(values)]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise bad_data(
                f"{indexes[0][0]} and {name} have different pandas indexes, so their rows may not belong together; "
                "align them, or pass .to_numpy() to pair them by position",
                str(name),
                code="misaligned_index",
            )
    return columns


def _as_column(name: str, values: Any) -> Any:
    is_sequence = isinstance(values, Sequence) and not isinstance(values, str | bytes)
    if is_sequence or isinstance(values, pl.Series) or hasattr(values, "isna"):
        return values
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return values.to_numpy() if isinstance(values, pl.DataFrame) else pl.Series(values)
    array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.ndim in (1, 2):
        return array
    what = f"an array of the shape {array.shape}" if array.ndim else f"of the type {type(values).__name__}"
    raise bad_data(f"{name} is {what}; it needs a value or a list for each row", name, code="not_a_column")


def _series(values: Any, is_indexed: bool) -> pl.Series:
    """`is_indexed` says that the config asks for elements of it. Otherwise a matrix of one column is that column."""
    if isinstance(values, pl.Series):
        return _uuids_as_text(values) if values.dtype == pl.Object else values
    if isinstance(values, Sequence):
        return _from_cells(values)
    if values.ndim == 1:
        return _from_numpy(values) if isinstance(values, np.ndarray) else _from_pandas(values)
    matrix = values if isinstance(values, np.ndarray) else values.to_numpy()
    if not matrix.size:
        return pl.Series([[]] * len(matrix), dtype=pl.List(pl.Float64))
    cells = _from_numpy(matrix.ravel())
    return cells if matrix.shape[1] == 1 and not is_indexed else cells.reshape(matrix.shape)


def _from_numpy(values: np.ndarray[Any, Any]) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        cells = _from_numpy(values.data)
        return cells.clear(len(cells)).zip_with(pl.Series(np.ma.getmaskarray(values)), cells)
    kind = values.dtype.kind
    if kind in "iufb" and values.itemsize <= 8:
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    if kind in "mM":
        return pl.Series(values if values.dtype == "M8[D]" else values.astype(f"{kind}8[us]"))
    items = values.tolist()
    if values.dtype == f"S{UUID_BYTES}":
        # numpy leaves out the zeros that a UUID may end with.
        items = [item if is_text(item) else item.ljust(UUID_BYTES, b"\0") for item in items]
    return _from_cells(items)


def _from_pandas(column: Any) -> pl.Series:
    """`column` is a series, an index, or the array of either."""
    array = getattr(column, "array", column)
    if column.dtype.name == "category" and column.dtype.categories.dtype.kind == "O":
        # Each category is spelt once. Cell by cell, an empty one would also turn every (0, 5] into (0.0, 5.0].
        categories = _from_cells([*column.dtype.categories, None])
        return categories.gather(array.codes.astype(np.int64))
    if column.dtype.type is str and str(getattr(column.dtype, "storage", "")).startswith("pyarrow"):
        return pl.Series(array.__arrow_array__())
    if column.dtype.kind in "iu" and not isinstance(column.dtype, np.dtype) and hasattr(column.dtype, "numpy_dtype"):
        numbers = column.to_numpy(column.dtype.numpy_dtype, na_value=0)
        return _from_numpy(np.ma.MaskedArray(numbers, np.asarray(column.isna())))
    values = column.to_numpy()
    # numpy has no missing integer, so integers with gaps come out as floats, which may have lost digits.
    became_float = values.dtype.kind == "f" and column.dtype.kind != "f"
    if values.dtype.kind in "iufbm" and not became_float:
        return _from_numpy(values)
    cells = column.tolist()
    for at in np.flatnonzero(column.isna()):
        cells[at] = None
    return _from_cells(cells)


def _from_cells(cells: Sequence[Any]) -> pl.Series:
    """Floats, durations and periods keep their type. Anything else becomes text, which loses nothing in any mix."""
    kinds = set(map(type, cells)) - {NoneType}
    if kinds <= {str}:
        with suppress(UnicodeEncodeError):  # half an emoji
            return pl.Series(list(cells), dtype=pl.String)
    if kinds <= {str, int, bool}:
        return pl.Series([None if cell is None else as_text(cell) for cell in cells], dtype=pl.String)
    if kinds == {float}:
        return pl.Series(list(cells), dtype=pl.Float64)
    known = [None if _is_missing(cell) else cell for cell in cells]
    kinds = set(map(type, known)) - {NoneType}
    if kinds and all(issubclass(kind, datetime.timedelta) for kind in kinds):
        return pl.Series(known, dtype=pl.Duration("us"))
    if kinds == {bytes}:
        return bytes_as_text(pl.Series(known, dtype=pl.Binary))
    if [kind.__name__ for kind in kinds] == ["Period"]:
        frequencies = {cell.freqstr for cell in known if cell is not None}
        if len(frequencies) == 1:  # as pandas stores them, so that they are read as from its files
            ordinals = pl.Series([None if cell is None else cell.ordinal for cell in known], dtype=pl.Int64)
            return ordinals.ext.to(pl.Extension(PERIOD, pl.Int64, json.dumps({"freq": frequencies.pop()})))
    return pl.Series([None if cell is None else _text_of(cell) for cell in known], dtype=pl.String)


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    # By name, since pandas need not be installed.
    return cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType")


def _text_of(cell: Any) -> str:
    return encodable(vector_text(cell)) if isinstance(cell, list | tuple | dict | np.ndarray) else as_text(cell)
