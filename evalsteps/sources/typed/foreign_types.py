"""Tables with a type that polars refuses even in an unused column: BigQuery's wide decimals, and DuckDB's INTERVAL."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalsteps.support.bad_data import bad_data
from evalsteps.support.errors import missing_extra

_MOST_DIGITS = 38  # of a decimal in polars


def is_foreign(scan: pl.LazyFrame) -> bool:
    try:
        dtypes = scan.collect_schema().dtypes()
    except pl.exceptions.PanicException as panic:
        return "could not import" in str(panic)
    return any(isinstance(each, pl.Decimal) and (each.precision or 0) > _MOST_DIGITS for each in dtypes)


def with_wide_decimals_as_text(table: Any) -> Any:
    """`table` is pyarrow's."""
    import pyarrow

    for at, field in enumerate(table.schema):
        if pyarrow.types.is_decimal256(field.type):
            table = table.set_column(at, field.name, table.column(at).cast(pyarrow.string()))
    return table


class ForeignParquet:
    """Read by pyarrow, which looks only at the columns that are asked for."""

    def __init__(self, source: Any) -> None:
        try:
            from pyarrow import parquet
        except ImportError:
            raise missing_extra("A Parquet file with an INTERVAL or a decimal of over 38 digits", "arrow") from None
        self._file = parquet.ParquetFile(source)
        self.header: list[str] = self._file.schema_arrow.names

    def frames(self, names: list[str], rows: int) -> Iterator[pl.DataFrame]:
        for column in self._file.schema:
            if column.name in names and column.converted_type == "INTERVAL":
                cause = f"{column.name}: an INTERVAL has no unit to compute in; store it as a number of days"
                raise bad_data(cause, column.name, code="unknown_type")
        in_utc = [each.name for each in self._file.schema if each.path in names and each.physical_type == "INT96"]
        for batch in self._file.iter_batches(rows, columns=names):
            frame = pl.DataFrame(with_wide_decimals_as_text(batch))
            yield frame.with_columns(frame[name].dt.replace_time_zone("UTC") for name in in_utc)
