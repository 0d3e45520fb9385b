"""One batch against the pandera schema, and the faults of all batches as problems."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl

from evalsteps.config.roles import Role
from evalsteps.formulas.compiler import Read
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.metrics.built_in.trial import DELIVERED
from evalsteps.schemas.failures import Failure, cell_text, failures
from evalsteps.schemas.predictions import class_column, number_column, probability_column, sums_to_one, weight_column
from evalsteps.schemas.problems import EXAMPLES, MISSING, Problem, row_problem
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.sources.dataset import Input, example_at
from evalsteps.support.spellings import SPREADSHEET_ERRORS
from evalsteps.table.classes import Classes
from evalsteps.table.columns import Columns, Frame, LazyBatch, ParsedBatch, stacked, unshared

_NO_RESULT = "where the formula has no finite result (an empty cell, a division by 0, or a key that a lookup lacks)"
_RANK_HINT = '; for scores that only rank, set score_kind = "rank"'

_ONLY_IF_TREATED = (REDEEMED, DELIVERED)  # flags that may be empty in other rows


@dataclass(frozen=True)
class Fault:
    """One kind of fault in one batch. `what` completes the sentence "3 rows ..."."""

    column: str | None
    what: str
    count: int
    examples: tuple[tuple[int, str | None], ...]  # each with its row's place in the whole source
    code: str = "invalid"


def fault_at(
    column: str | None,
    what: str,
    mask: pl.Series,
    cells: Sequence[pl.Series],
    lazy_batch: LazyBatch,
    *,
    code: str = "invalid",
) -> Fault:
    """`mask` marks the faulty rows, and `cells` are what is shown of them."""
    rows = lazy_batch.row_numbers()
    examples = tuple((int(rows[at]), cell_text(cells, at)) for at in mask.arg_true().head(EXAMPLES))
    return Fault(column, what, int(mask.sum()), examples, code)


def as_problems(faults: Iterable[Fault], inputs: Sequence[Input], advice: str = "") -> list[Problem]:
    kinds: dict[tuple[str | None, str, str], list[Fault]] = {}
    for fault in faults:
        kinds.setdefault((fault.column, fault.what, fault.code), []).append(fault)
    problems = []
    for (column, what, code), found in kinds.items():
        by_row = sorted((example for fault in found for example in fault.examples), key=lambda example: example[0])
        examples = [example_at(inputs, row, value) for row, value in by_row[:EXAMPLES]]
        problems.append(row_problem(column, what, sum(fault.count for fault in found), examples, code, advice))
    return problems


def schema_for(columns: Columns, classes: Classes, absent: frozenset[str]) -> pa.DataFrameSchema:
    """The schema of the roles. A role that lacks a column is left out, since that problem is known already.

    Every check must accept a range of values, which `extreme_rows` relies on.
    """
    present = {key for key, recipe in columns.recipes.items() if not any(read.name in absent for read in recipe.reads)}
    checked: dict[str, pa.Column] = {}
    seen = set()
    probabilities: dict[str, list[str]] = {}
    for key, role in columns.roles.items():
        if role.sums_to_one_with:
            probabilities.setdefault(role.sums_to_one_with, []).append(key)
        column = _column_for(key, role, classes) if key in present else None
        # One formula in two cells of a cost matrix is checked, and reported, once.
        identity = (columns.recipes[key].output, role.purpose, key in _ONLY_IF_TREATED)
        if column is not None and identity not in seen:
            checked[key] = column
            seen.add(identity)
    sums = [sums_to_one(keys) for keys in probabilities.values() if present.issuperset(keys)]
    return pa.DataFrameSchema(checked, checks=sums)


def _column_for(key: str, role: Role, classes: Classes) -> pa.Column | None:
    if role.holds_classes:
        return class_column(range(len(classes.names)), nullable=role.purpose == "label", error=classes.complaint)
    match role.purpose:
        case "label" | "outcome" | "detail":
            return number_column(nullable=True)
        case "prediction" | "rank" | "amount":
            return number_column()
        case "probability":
            return probability_column()
        case "propensity":
            return probability_column("a share", nullable=True)
        case "weight":
            return weight_column()
        case "outlay":
            return weight_column("an amount")
        case "share":
            return probability_column("a share")
        case "id" | "cluster" | "flag":
            return pa.Column(nullable=key in _ONLY_IF_TREATED)
    return None


def extreme_rows(frame: Frame, schema: pa.DataFrameSchema) -> Frame:
    """A few rows of a batch, one of which breaks the schema if any row does.

    That holds since each check of `schema_for` accepts a range of values, of one column or of the sum of several.
    """
    summed = [
        pl.DataFrame({key: frame[key] for key in check.statistics["columns"]}).sum_horizontal(ignore_nulls=False)
        for check in schema.checks
    ]
    places: set[int | None] = {0}
    for column in [*(frame[key] for key in schema.columns), *summed]:
        if column.null_count():
            places.add(column.is_null().arg_max())
        if column.dtype.is_float() and (is_nan := column.is_nan()).any():
            places.add(is_nan.arg_max())
    for column in [*(frame[key] for key, checked in schema.columns.items() if checked.checks), *summed]:
        places |= {column.arg_min(), column.arg_max()}
    rows = sorted(place for place in places if place is not None)
    return {key: unshared(frame[key].gather(rows)) for key in _checked_keys(schema)}


def breaks_schema(frames: Sequence[Frame], schema: pa.DataFrameSchema) -> bool:
    together = pl.DataFrame({key: stacked([frame[key] for frame in frames]) for key in _checked_keys(schema)})
    return any(failures(together, schema))


def _checked_keys(schema: pa.DataFrameSchema) -> set[str]:
    return {*schema.columns, *(key for check in schema.checks for key in check.statistics["columns"])}


def faults_in(
    frame: Frame, parsed: ParsedBatch, schema: pa.DataFrameSchema | None, columns: Columns, lazy_batch: LazyBatch
) -> Iterator[Fault]:
    """`frame` is the parsed one, with classes encoded and ids trimmed. Without a schema, the faults that it misses."""
    for read, mask in parsed.unreadable.items():
        if read.kind == "number":
            what, code = "with a value that is not a number", "not_a_number"
        else:
            what, code = "with a value that is neither true nor false", "not_a_flag"
        yield fault_at(read.name, what, mask, [parsed.cells[read.name]], lazy_batch, code=code)
    yield from _spreadsheet_errors(parsed, columns, frame, lazy_batch)
    if schema is not None:
        for failure in failures(pl.DataFrame({key: frame[key] for key in _checked_keys(schema)}), schema):
            yield from _as_fault(failure, parsed, columns, lazy_batch)
    if REDEEMED in frame and TREATED in frame:
        unknown = (frame[REDEEMED].is_null() & frame[TREATED]).fill_null(False)
        if unknown.any():
            shown = columns.roles[REDEEMED].shown
            yield fault_at(shown, f"treated, but {MISSING}", unknown, [], lazy_batch, code="missing_value")


def _spreadsheet_errors(parsed: ParsedBatch, columns: Columns, frame: Frame, lazy_batch: LazyBatch) -> Iterator[Fault]:
    """Where text is wanted, #REF! would pass for a slice, an id, or simply not the text that a formula looks for.

    Among numbers and classes it is refused as any other stray word is.
    """
    recipes = [
        columns.recipes[key] for key in frame if columns.recipes[key].steps or not columns.roles[key].holds_classes
    ]
    names = dict.fromkeys(
        read.name for each in recipes for read in each.reads if read.kind in ("raw", "text", "canonical")
    )
    errors = [error for error in SPREADSHEET_ERRORS if not columns.label_rule.is_missing(error)]
    # As a slice, a column has been boiled down to its few spellings.
    slices = [key for key in frame if columns.roles[key].purpose == "slice" and not columns.recipes[key].steps]
    encoded = {columns.recipes[key].reads[0].name: frame[key] for key in slices}
    for name in names:
        cells = encoded.get(name, parsed.cells[name])
        texts = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else cells
        if texts.dtype in (pl.String, pl.Categorical) and texts.cast(pl.String).str.starts_with("#").any():
            mask = cells.cast(pl.String).is_in(errors).fill_null(False)
            if mask.any():
                what = "with a spreadsheet's error in place of a value"
                yield fault_at(name, what, mask, [cells], lazy_batch, code="spreadsheet_error")


def _as_fault(failure: Failure, parsed: ParsedBatch, columns: Columns, lazy_batch: LazyBatch) -> Iterator[Fault]:
    """A schema's failure in terms of the source's cells. Cells that could not be parsed have been reported already."""
    if failure.rows is None:
        raise AssertionError(f"the schema could not be applied: {failure.what}")
    reads = [read for key in failure.columns for read in columns.recipes[key].reads]
    mask = failure.rows
    for read in set(reads) & parsed.unreadable.keys():
        mask = mask & ~parsed.unreadable[read]
    if not mask.any():
        return
    role, recipe = columns.roles[failure.columns[0]], columns.recipes[failure.columns[0]]
    what, cells = failure.what, [parsed.cells[read.name] for read in reads]
    if recipe.steps:
        cells = _with_names(parsed.cells, reads)
        if failure.code == "missing_value":
            what = _NO_RESULT
    elif failure.code == "not_a_probability" and role.purpose == "probability" and not role.sums_to_one_with:
        what += _RANK_HINT
    shown = ", ".join(columns.roles[key].shown for key in failure.columns)
    yield fault_at(shown, what, mask, cells, lazy_batch, code=failure.code)


def _with_names(cells: Mapping[str, pl.Series], reads: Iterable[Read]) -> list[pl.Series]:
    names = dict.fromkeys(read.name for read in reads)
    return [f"{name} = " + parse_text(cells[name]).fill_null("(empty)") for name in names]
