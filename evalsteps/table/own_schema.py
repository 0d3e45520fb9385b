"""A pandera schema of the user's own, applied beside ours."""

import copy
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl

from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.schemas import Problem
from evalsteps.schemas.failures import failures
from evalsteps.sources import Dataset
from evalsteps.sources.cells.numbers import parse_flags, parse_numbers, parse_text
from evalsteps.sources.request import element_in, folded
from evalsteps.support.errors import ConfigError
from evalsteps.table.columns import LazyBatch, lazy_batches_of
from evalsteps.table.faults import Fault, as_problems, fault_at


def import_schema(setting: str, folder: Path) -> pa.DataFrameSchema:
    """Looks for the module beside the config first, then on Python's path."""
    module, _, name = setting.partition(":")
    package = module.partition(".")[0]
    beside = (folder / f"{package}.py").is_file() or (folder / package).is_dir()
    # Two configs may each have a checks.py, so a module from beside a config is not left among the imported ones.
    earlier = _take_modules(package) if beside else {}
    sys.path.insert(0, str(folder))
    try:
        importlib.invalidate_caches()
        found = getattr(importlib.import_module(module), name)
        schema = found.to_schema() if isinstance(found, type) and issubclass(found, pa.DataFrameModel) else found
    except (Exception, SystemExit) as error:
        raise ConfigError(f"data.schema: cannot load {setting}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder))
        if beside:
            _take_modules(package)
            sys.modules.update(earlier)
    if not isinstance(schema, pa.DataFrameSchema):
        raise ConfigError(f"data.schema: {setting} must be a DataFrameSchema or a DataFrameModel of pandera.polars")
    schema = copy.deepcopy(schema)
    schema.drop_invalid_rows = False
    for column in schema.columns.values():
        column.drop_invalid_rows = False
    return schema


def _take_modules(package: str) -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}


def own_problems(schema: pa.DataFrameSchema, dataset: Dataset) -> list[Problem]:
    """The problems under the user's schema, found batch by batch where every check looks at one cell at a time.

    Any other needs the table whole.
    """
    faults: list[Fault] = []
    others: dict[Problem, None] = {}
    for lazy_batch in [LazyBatch(dataset.row_groups)] if _needs_whole_table(schema) else lazy_batches_of(dataset):
        for found in _findings(schema, dataset, lazy_batch):
            if isinstance(found, Fault):
                faults.append(found)
            else:
                others[found] = None
    return [*others, *as_problems(faults, dataset.inputs)]


def _needs_whole_table(schema: pa.DataFrameSchema) -> bool:
    columns = schema.columns.values()
    if schema.checks or schema.unique or any(column.unique for column in columns):
        return True
    return not all(_looks_at_one_cell(check) for column in columns for check in column.checks)


def _looks_at_one_cell(check: Any) -> bool:
    if check.name == "unique_values_eq":  # the one check of pandera's own that looks at the whole column
        return False
    return bool(check.element_wise or check.is_builtin_check(check.name))


def _findings(schema: pa.DataFrameSchema, dataset: Dataset, lazy_batch: LazyBatch) -> Iterator[Fault | Problem]:
    cells = _cells_by_schema_name(schema, dataset, lazy_batch)
    typed = {}
    for name, column in cells.items():
        dtype = _stated_type(schema, name)
        typed[name] = _as_type(column, dtype, dataset.decimal_marks.get(name)) if dataset.untyped else column
        lost = typed[name].is_null() & column.is_not_null()
        if dtype is None or not lost.any():
            continue
        unfit = lost & ~_is_missing(column)
        if unfit.any():
            what = f"with a value that is not of the type {dtype}"
            yield fault_at(name, what, unfit, [column], lazy_batch, code="wrong_type")
    for failure in failures(pl.DataFrame(typed), schema):
        column_name = ", ".join(failure.columns) or None
        if failure.rows is None:
            # pandera's own words, or those of a check that raised, may quote a cell.
            is_foreign = failure.code == "schema_mismatch"
            summary = f"{column_name or 'the table'} does not fit the schema" if is_foreign else None
            yield Problem(column_name, 1, (), failure.what, failure.code, summary)
        else:
            shown = [cells[name] for name in failure.columns if name in cells]
            yield fault_at(column_name, failure.what, failure.rows, shown, lazy_batch, code=failure.code)


def _cells_by_schema_name(schema: pa.DataFrameSchema, dataset: Dataset, lazy_batch: LazyBatch) -> dict[str, pl.Series]:
    """The config may name a column in another letter case than the header, and the schema in either."""
    stored = dict.fromkeys(name for each in lazy_batch.row_groups for name in (*each.columns, *each.constants))
    stored.pop(AGE, None)
    in_header = set(map(folded, dataset.header))
    stored = {name: None for name in stored if folded(name) in in_header or not element_in(name)}
    spellings = {name.casefold(): name for name in [*dataset.header, *schema.columns]}
    cells = {}
    for name, column in lazy_batch.read(stored).items():
        spelling = name if name in schema.columns else spellings.get(name.casefold(), name)
        cells[spelling] = column
    return cells


def _stated_type(schema: pa.DataFrameSchema, name: str) -> Any:
    """The polars type that the schema gives a column, or None."""
    column = schema.columns.get(name)
    return None if column is None else getattr(column.dtype, "type", None)


def _is_missing(column: pl.Series) -> pl.Series:
    numbers, unreadable = parse_numbers(column)
    return numbers.is_null() if unreadable is None else numbers.is_null() & ~unreadable


def _as_type(column: pl.Series, dtype: Any, mark: str | None) -> pl.Series:
    """A text file has no types, so its columns take the schema's, or are numbers if all their cells are."""
    if dtype is None:
        numbers, unreadable = parse_numbers(column, mark or ".")
        return numbers if unreadable is None and numbers.count() else parse_text(column)
    if dtype == pl.Boolean:
        return parse_flags(column)[0]
    if not dtype.is_numeric():
        text = parse_text(column)
        if dtype.is_temporal():
            text = text.str.strptime(dtype, strict=False)
        return text.cast(dtype, strict=False)
    numbers = parse_numbers(column, mark or ".")[0]
    if not dtype.is_integer():
        return numbers.cast(dtype, strict=False)
    has_fraction = (numbers != numbers.floor()).fill_null(False)
    whole = numbers.set(has_fraction, None).cast(dtype, strict=False)
    if column.dtype != pl.String:
        return whole
    # Straight from the text where that works: a float would round a long integer.
    return parse_text(column).cast(dtype, strict=False).fill_null(whole)
