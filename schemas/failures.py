"""Validation that cannot be switched off, with every failure returned as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from evalsteps.schemas.problems import EXAMPLES, MISSING, Example, Problem, row_problem


@dataclass(frozen=True)
class Failure:
    """A failed check. `rows` marks the faulty rows, and is None where the fault is not in single rows."""

    columns: tuple[str, ...]
    what: str
    rows: pl.Series | None


def find_problems(frame: pl.DataFrame | pl.LazyFrame, schema: pa.DataFrameSchema) -> list[Problem]:
    """Every way in which `frame` breaks `schema`.

    Unlike `schema.validate`, it checks the values of a LazyFrame and ignores the PANDERA_VALIDATION_* variables.
    """
    table = frame.lazy().collect()
    problems = []
    for failure in failures(table, schema):
        column = ", ".join(failure.columns) or None
        if failure.rows is None:
            problems.append(Problem(column, 1, (), failure.what))
            continue
        cells = [table[name] for name in failure.columns]
        examples = [Example(row + 1, cell_text(cells, row)) for row in failure.rows.arg_true().head(EXAMPLES)]
        problems.append(row_problem(column, failure.what, int(failure.rows.sum()), examples))
    return problems


def failures(frame: pl.DataFrame, schema: pa.DataFrameSchema) -> Iterator[Failure]:
    try:
        with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            schema.validate(frame, lazy=True)
    except SchemaErrors as caught:
        for error in caught.schema_errors:
            yield _failure(error, frame.height, schema)


def cell_text(columns: Sequence[pl.Series], row: int) -> str | None:
    values = [column[row] for column in columns]
    if all(value is None for value in values):
        return None
    text = ", ".join("" if value is None else str(value) for value in values)
    return text if len(text) <= 100 else text[:97] + "..."


def _failure(error: SchemaError, height: int, schema: pa.DataFrameSchema) -> Failure:
    check, reason = error.check, error.reason_code
    columns: Sequence[str] = [str(error.schema.name)] if isinstance(error.schema, pa.Column) else []
    if reason == SchemaErrorReason.COLUMN_NOT_IN_DATAFRAME:
        return Failure((str(error.failure_cases),), f"there is no column {error.failure_cases!r}", None)
    if reason == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        what = MISSING
    elif reason in (SchemaErrorReason.DUPLICATES, SchemaErrorReason.SERIES_CONTAINS_DUPLICATES):
        what = "with a value that is not unique"
        columns = columns or [name for name in schema.unique or () if isinstance(name, str)]
    elif reason == SchemaErrorReason.DATAFRAME_CHECK:
        what = str(check.error or check.name)
        columns = columns or (check.statistics or {}).get("columns", [])
        if what == "there are no rows":
            return Failure((), what, None)
        if not what.startswith("with "):
            what = f"failing the check {what}"
    else:
        return Failure(tuple(columns), str(error).splitlines()[0], None)
    output = None if error.check_output is None else error.check_output.lazy().collect()
    if output is None or output.height != height:
        return Failure(tuple(columns), f"{', '.join(columns) or 'the table'} is {what}", None)
    return Failure(tuple(columns), what, output["check_output"].not_().fill_null(False))
