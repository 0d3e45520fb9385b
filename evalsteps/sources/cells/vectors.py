"""One element of each cell of a column: of lists, of Spark ML's vectors, or of the text of either."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from evalsteps.support.spellings import MISSING_WORDS

_SPARK_FIELDS = {"type", "size", "indices", "values"}
_SPARSE, _DENSE = 0, 1

_NUMBER = r"(?i:[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)|nan|null|none)"
# One separator throughout, so that the decimal commas of [0,1, 0,9] are not taken for four numbers.
_SEQUENCES = "|".join(rf"{_NUMBER}(?:{separator}{_NUMBER})*" for separator in (",", r",\s+", r"\s+"))
_NUMBERS = rf"\s*(?:{_SEQUENCES})?\s*"
_DENSE_TEXT = rf"^(?:\[{_NUMBERS}\]|\{{{_NUMBERS}\}})$"  # PostgreSQL writes braces
_SPARSE_TEXT = rf"^\((?<size>[0-9]+),\s*\[(?<indices>[0-9,\s]*)\],\s*\[(?<values>{_NUMBERS})\]\)$"
LIKE_A_VECTOR = r"^[\[{].*[0-9].*[\]}]$|^\([0-9]+,\s*\[.*\]\)$"


def holds_vectors(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Struct):
        return {field.name for field in dtype.fields} == _SPARK_FIELDS
    return isinstance(dtype, pl.List | pl.Array)


def element_advice(name: str, is_single: bool = False) -> str:
    if is_single:
        return f"write {name}[0] for its one element"
    return f"name one element, such as {name}[1] for the second"


def vector_text(cell: Any) -> str:
    """A Python list or array, or the fields of a Spark vector, as Spark prints it."""
    if isinstance(cell, Mapping) and str(cell.get("type")) == str(_DENSE):
        return vector_text(cell.get("values"))
    if isinstance(cell, Mapping) and str(cell.get("type")) == str(_SPARSE):
        size = str(cell.get("size")).removesuffix(".0")  # pandas makes floats of whole numbers with gaps
        return f"({size},{vector_text(cell.get('indices'))},{vector_text(cell.get('values'))})"
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        return f"[{','.join(map(vector_text, cell))}]"
    # Text gets quotes, so that "1,2" does not become two elements.
    return ascii(cell) if isinstance(cell, str) and not re.fullmatch(_NUMBER, cell) else str(cell)


def elements_of(column: pl.Series, index: int) -> pl.DataFrame:
    """For each cell its `element`, and whether it `is_short` or `is_unreadable`. An empty cell has an empty element."""
    if isinstance(column.dtype, pl.Struct) and holds_vectors(column.dtype):
        return _of_vectors(column.struct.unnest().with_columns(is_there=column.is_not_null()), index)
    if holds_vectors(column.dtype):
        lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
        found = {"element": lists.list.get(index, null_on_oob=True), "is_short": lists.list.len() <= index}
        return pl.DataFrame(found).with_columns(pl.col("is_short").fill_null(False), is_unreadable=False)
    return _of_vectors(_parsed(column.cast(pl.String)), index)


def _parsed(texts: pl.Series) -> pl.DataFrame:
    """The cells split into the fields of Spark's vectors. Text that is no vector has no type."""
    text, size, indices, values = pl.col("text"), pl.col("size"), pl.col("indices"), pl.col("values")
    stripped = texts.str.strip_chars()
    parts = stripped.str.extract_groups(_SPARSE_TEXT).struct.unnest().with_columns(text=stripped)
    items = r"[^\s,\[\]{}]+"
    return parts.select(
        is_there=text.is_not_null() & ~text.str.to_lowercase().is_in(["", "none", *MISSING_WORDS]),
        type=pl.when(text.str.contains(_DENSE_TEXT)).then(_DENSE).when(size.is_not_null()).then(_SPARSE),
        size=size.cast(pl.Int64, strict=False),
        indices=indices.str.extract_all(items).cast(pl.List(pl.Int64), strict=False),
        values=pl.coalesce(values, text).str.extract_all(items).cast(pl.List(pl.Float64), strict=False),
    )


def _of_vectors(vectors: pl.DataFrame, index: int) -> pl.DataFrame:
    size, values = pl.col("size"), pl.col("values").cast(pl.List(pl.Float64))
    indices = pl.col("indices").cast(pl.List(pl.Int64))
    is_dense = (pl.col("type") == _DENSE) & values.is_not_null()
    is_paired = (indices.list.len() == values.list.len()) & (indices.list.len() == indices.list.n_unique())
    is_sparse = (pl.col("type") == _SPARSE) & size.is_not_null() & is_paired
    place = indices.list.eval(pl.element() == index).list.arg_max()
    # A sparse vector leaves out its zeros.
    of_sparse = pl.when(indices.list.contains(index)).then(values.list.get(place, null_on_oob=True)).otherwise(0.0)
    return vectors.select(
        element=pl.when(is_dense).then(values.list.get(index, null_on_oob=True)).when(is_sparse).then(of_sparse),
        is_short=(pl.when(is_dense).then(values.list.len()).when(is_sparse).then(size) <= index).fill_null(False),
        is_unreadable=pl.col("is_there") & ~(is_dense | is_sparse).fill_null(False),
    )
