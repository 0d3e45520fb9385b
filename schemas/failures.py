"""Validation that cannot be switched off, with every failure returned as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from evalsteps.schemas.predictions import CODE_KEY, NO_ROWS
from evalsteps.schemas.problems import EXAMPLES, MISSING, Example, Problem, row_problem


@dataclass(frozen=True)
class Failure:
    """A failed check. `rows` marks the faulty rows, and is None where the fault is not in single rows.

    `what` completes the sentence "3 rows ...", or is a whole sentence where `rows` is None. `code` names the kind of
    fault: decide by that, never by the words.
    """

    columns: tuple[str, ...]
    what: str
    rows: pl.Series | None
    code: str


def find_problems(frame: pl.DataFrame | pl.LazyFrame, schema: pa.DataFrameSchema) -> list[Problem]:
    """Every way in which `frame` breaks `schema`.

    Unlike `schema.validate`, it checks the values of a LazyFrame and ignores the PANDERA_VALIDATION_* variables.
    """
    table = frame.lazy().collect()
    problems = []
    for failure in failures(table, schema):
        column = ", ".join(failure.columns) or None
        if failure.rows is None:
            problems.append(Problem(column, 1, (), failure.what, failure.code))
            continue
        cells = [table[name] for name in failure.columns]
        examples = [Example(row + 1, cell_text(cells, row)) for row in failure.rows.arg_true().head(EXAMPLES)]
        problems.append(row_problem(column, failure.what, int(failure.rows.sum()), examples, failure.code))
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
    reason = error.reason_code
    columns: tuple[str, ...] = (str(error.schema.name),) if isinstance(error.schema, pa.Column) else ()
    if reason == SchemaErrorReason.COLUMN_NOT_IN_DATAFRAME:
        name = error.failure_cases
        return Failure((str(name),), f"there is no column {name!r}", None, "missing_column")
    if reason == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        what, code = MISSING, "missing_value"
    elif reason in (SchemaErrorReason.DUPLICATES, SchemaErrorReason.SERIES_CONTAINS_DUPLICATES):
        what, code = "with a value that is not unique", "not_unique"
        columns = columns or tuple(name for name in schema.unique or () if isinstance(name, str))
    elif reason == SchemaErrorReason.DATAFRAME_CHECK:
        what, code = _wording_and_code(error.check)
        columns = columns or tuple(error.check.statistics.get("columns", ()))
        if code == NO_ROWS:
            return Failure((), what, None, code)
    else:
        return Failure(columns, str(error).splitlines()[0], None, "schema_mismatch")
    passed = None if error.check_output is None else error.check_output.lazy().collect()
    if passed is None or passed.height != height:
        return Failure(columns, f"{', '.join(columns) or 'the table'} is {what}", None, code)
    return Failure(columns, what, passed["check_output"].not_().fill_null(False), code)


def _wording_and_code(check: pa.Check) -> tuple[str, str]:
    wording = str(check.error or check.name)
    if check.statistics and CODE_KEY in check.statistics:
        return wording, check.statistics[CODE_KEY]
    # A user's own check, whose error may or may not be worded to follow "3 rows".
    if not wording.startswith("with "):
        wording = f"failing the check {wording}"
    return wording, "failed_check"
