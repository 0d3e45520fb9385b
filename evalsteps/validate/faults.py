"""One batch against the pandera schema, and the faults of all batches as problems."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import Role
from evalsteps.load.dataset import Input, example_at
from evalsteps.load.numbers import parse_text
from evalsteps.schemas import Problem
from evalsteps.schemas.failures import cell_text, failures
from evalsteps.schemas.predictions import class_column, number_column, probability_column, sums_to_one, weight_column
from evalsteps.schemas.problems import EXAMPLES, MISSING, row_problem
from evalsteps.validate.classes import Classes
from evalsteps.validate.columns import Columns, Frame, LazyBatch, Reading

_NO_RESULT = "where the formula has no finite result (an empty cell, a division by 0, or a key that a lookup lacks)"
_UNREADABLE = {"number": "with a value that is not a number", "flag": "with a value that is neither true nor false"}
_RANK_HINT = '; for scores that only rank, set score_kind = "rank"'


@dataclass(frozen=True)
class Fault:
    column: str | None
    what: str
    count: int
    examples: tuple[tuple[int, str | None], ...]  # each with its row's place in the whole source


def fault_at(
    column: str | None, what: str, mask: pl.Series, cells: Sequence[pl.Series], lazy_batch: LazyBatch
) -> Fault:
    rows = lazy_batch.row_numbers()
    examples = ((int(rows[at]), cell_text(cells, at)) for at in mask.arg_true().head(EXAMPLES))
    return Fault(column, what, int(mask.sum()), tuple(examples))


def as_problems(faults: Iterable[Fault], inputs: Sequence[Input]) -> list[Problem]:
    kinds: dict[tuple[str | None, str], list[Fault]] = {}
    for fault in faults:
        kinds.setdefault((fault.column, fault.what), []).append(fault)
    problems = []
    for (column, what), found in kinds.items():
        first = sorted((each for fault in found for each in fault.examples), key=lambda each: each[0])[:EXAMPLES]
        examples = [example_at(inputs, row, value) for row, value in first]
        problems.append(row_problem(column, what, sum(fault.count for fault in found), examples))
    return problems


def schema_for(config: Config, columns: Columns, classes: Classes, absent: frozenset[str]) -> pa.DataFrameSchema:
    """Over the roles. One that lacks a column is left out, since that problem is known already."""
    checked: dict[str, pa.Column] = {}
    outputs = set()
    present = {key for key, recipe in columns.recipes.items() if not any(r.name in absent for r in recipe.reads)}
    for key, role in columns.roles.items():
        column = _column_for(key, role, config, classes) if key in present else None
        same = (columns.recipes[key].output, role.purpose, str(column and column.checks))
        if column is not None and same not in outputs:
            checked[key] = column
            outputs.add(same)
    groups = [[f"{side}.scores.{name}" for name in model.scores or ()] for side, model in config.models.items()]
    return pa.DataFrameSchema(checked, checks=[sums_to_one(keys) for keys in groups if keys and present >= set(keys)])


def _column_for(key: str, role: Role, config: Config, classes: Classes) -> pa.Column | None:
    match role.purpose:
        case "label" | "output" if role.kind == "raw":
            return class_column(range(len(classes.names)), nullable=role.purpose == "label", error=classes.complaint)
        case "label":
            return number_column(nullable=True)
        case "output":
            ranks_only = config.models[key.partition(".")[0]].score_kind == "rank"
            return number_column() if ranks_only or config.task == "regression" else probability_column()
        case "weight":
            return weight_column()
        case "outlay":
            return weight_column("an amount")
        case "share":
            return probability_column("a share")
        case "amount":
            return number_column()
        case "key" | "flag":
            return pa.Column(nullable=key == "campaign.redeemed")
    return None


def faults_in(
    frame: Frame, reading: Reading, schema: pa.DataFrameSchema, columns: Columns, lazy_batch: LazyBatch
) -> Iterator[Fault]:
    """`frame` is the reading with classes encoded and ids trimmed."""
    for read, mask in reading.unreadable.items():
        yield fault_at(read.name, _UNREADABLE[read.kind], mask, [reading.cells[read.name]], lazy_batch)
    keys = {*schema.columns, *(key for check in schema.checks for key in check.statistics["columns"])}
    for failure in failures(pl.DataFrame({key: frame[key] for key in keys}), schema):
        if failure.rows is None:
            raise AssertionError(f"the schema could not be applied: {failure.what}")
        reads = [read for key in failure.columns for read in columns.recipes[key].reads]
        mask = failure.rows
        for read in set(reads) & reading.unreadable.keys():
            mask = mask & ~reading.unreadable[read]
        if mask.any():
            shown = ", ".join(columns.roles[key].shown for key in failure.columns)
            key = failure.columns[0]
            what, cells = failure.what, [reading.cells[read.name] for read in reads]
            if columns.recipes[key].steps:
                what, cells = _NO_RESULT if what == MISSING else what, _with_names(reading.cells, reads)
            elif key.endswith(".score") and "outside 0 to 1" in what:
                what += _RANK_HINT
            yield fault_at(shown, what, mask, cells, lazy_batch)
    if "campaign.redeemed" in frame:
        unknown = (frame["campaign.redeemed"].is_null() & frame["campaign.treated"]).fill_null(False)
        if unknown.any():
            yield fault_at(columns.roles["campaign.redeemed"].shown, f"treated, but {MISSING}", unknown, [], lazy_batch)


def _with_names(cells: Mapping[str, pl.Series], reads: Iterable[tuple[str, str]]) -> list[pl.Series]:
    names = dict.fromkeys(name for name, _ in reads)
    return [f"{name} = " + parse_text(cells[name]).fill_null("(empty)") for name in names]
