"""The validation step: every row is checked, and what later steps must know in advance is gathered on the way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandera.polars as pa
import polars as pl

from evalsteps.config import Config
from evalsteps.load import Dataset
from evalsteps.load.dataset import Input
from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES, MISSING
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.words import figures_apart
from evalsteps.support.workers import Workers
from evalsteps.validate import comparisons
from evalsteps.validate.classes import MAX_SPELLINGS, Classes, Spellings, count_spellings, settle_classes
from evalsteps.validate.columns import Columns, Frame, LazyBatch, lazy_batches_of
from evalsteps.validate.faults import Fault, as_problems, fault_at, faults_in, schema_for
from evalsteps.validate.hashing import Hashes, as_key, combine, hash_key, hash_numbers
from evalsteps.validate.own_schema import import_schema, own_problems
from evalsteps.validate.repeats import Run, Tags, repeated, store_run, tag_occurrences, tags_of
from evalsteps.validate.sample import Sample, draw, merge_samples, sampling_rates
from evalsteps.validate.slices import ALL_ROWS, Cells, Cut, Grouping, cells_in, cuts_of, grouping_of, refuse_too_many


@dataclass(frozen=True)
class RoleReader:
    """Reads a batch's roles, with classes as their indexes and ids as they are compared."""

    columns: Columns
    classes: Classes

    @property
    def ids(self) -> list[str]:
        return [key for key in self.columns.roles if key.startswith("id:")]

    def keys(self, *left_out: str) -> list[str]:
        roles = self.columns.roles
        return [key for key in roles if roles[key].purpose != "unused" and not key.startswith(left_out)]

    def read(self, lazy_batch: LazyBatch, keys: Sequence[str]) -> Frame:
        return self.settle(self.columns.read(lazy_batch, keys).frame)

    def settle(self, frame: Frame) -> Frame:
        settled = dict(frame)
        for key, column in frame.items():
            role = self.columns.roles[key]
            if role.purpose == "key":
                settled[key] = as_key(column)
            elif role.kind == "raw" and role.purpose in ("label", "output"):
                settled[key] = self.classes.encode(column, predicted=role.purpose == "output")
        return settled

    def hash_contents(self, frame: Frame, keys: Sequence[str]) -> Hashes:
        is_text = {key: self.columns.roles[key].purpose in ("key", "slice") for key in keys}
        return combine(hash_key(as_key(frame[key])) if is_text[key] else hash_numbers(frame[key]) for key in keys)


@dataclass(frozen=True)
class Table:
    """Rows that passed validation."""

    reader: RoleReader
    lazy_batches: tuple[LazyBatch, ...]
    groupings: tuple[Grouping, ...]  # all rows first
    sample: Sample
    inputs: tuple[Input, ...]
    notes: tuple[Note, ...]

    @property
    def rows(self) -> int:
        return sum(lazy_batch.rows for lazy_batch in self.lazy_batches)


@dataclass(frozen=True)
class _Seen:
    faults: list[Fault]
    unlabelled: Fault | None
    cells: list[set[Cells]]
    values: comparisons.Seen
    ordered_hashes: Hashes
    order: Ints | None = None
    tags: Tags | None = None
    sample: Sample | None = None


def validate(config: Config, dataset: Dataset, spill: Spill, workers: Workers) -> Table:
    """Raises BadData with every problem."""
    columns, lazy_batches, cuts = Columns.of(config, dataset), list(lazy_batches_of(dataset)), cuts_of(config)
    classes, class_rows, problems, notes = _find_classes(config, columns, lazy_batches, workers)
    reader, rates = RoleReader(columns, classes), sampling_rates(class_rows, dataset.rows)
    schema = schema_for(config, columns, classes, dataset.absent)
    faults, unlabelled, runs, stored, samples = [], [], [], [], []
    cells: list[set[Cells]] = [set() for _ in cuts]
    values: comparisons.Seen = set()
    for seen in workers.map(partial(_look_at, reader, schema, cuts, rates), lazy_batches, "Validating"):
        faults += seen.faults
        values |= seen.values
        unlabelled += [seen.unlabelled] if seen.unlabelled else []
        cells = [known | new for known, new in zip(cells, seen.cells, strict=True)]
        refuse_too_many(cuts, [len(each) // 2 for each in cells])
        runs.append(store_run(seen.ordered_hashes, dataset.rows, spill))
        stored.append(spill.store(np.asarray(seen.order if seen.tags is None else seen.tags)))
        samples += [seen.sample] if seen.sample else []
    groupings = [grouping_of(cut, found) for cut, found in zip(cuts, cells, strict=True)]
    refuse_too_many(cuts, [len(each.slices) for each in groupings])

    if reader.ids:
        faults += _repeated_ids(reader, runs, lazy_batches, workers)
    problems = [*dataset.problems, *problems, *as_problems(faults, dataset.inputs)]
    if "label" in schema.columns:
        problems += _too_few_labels(config, unlabelled, dataset)
    if config.data.own_schema:
        problems += own_problems(import_schema(config.data.own_schema, config.folder), dataset, lazy_batches)
    if problems:
        raise BadData(*problems)

    if not reader.ids:
        stored = [spill.store(tags) for tags in tag_occurrences(runs, stored, spill)]
    lazy_batches = [replace(lazy_batch, tags=tags) for lazy_batch, tags in zip(lazy_batches, stored, strict=True)]
    samples = samples or list(workers.map(partial(_draw_from, reader, rates), lazy_batches, "Sampling"))
    everything = (ALL_ROWS, *groupings)
    notes += comparisons.notes_on_comparisons(comparisons.compared_in(columns, reader.keys()), values)
    return Table(
        reader, tuple(lazy_batches), everything, merge_samples(samples), dataset.inputs, (*dataset.notes, *notes)
    )


def _find_classes(
    config: Config, columns: Columns, lazy_batches: Sequence[LazyBatch], workers: Workers
) -> tuple[Classes, list[int], list[Problem], list[Note]]:
    if config.task == "regression":
        return Classes(), [], [], []
    labels: Spellings = Counter()
    predictions: Spellings = Counter()
    for found in workers.map(partial(_spellings_in, columns), lazy_batches, "Finding the classes"):
        for key, spellings in found.items():
            known = labels if key == "label" else predictions
            known.update({text: n for text, n in spellings.items() if text in known or len(known) < MAX_SPELLINGS})
    classes, problems, notes = settle_classes(config, labels, predictions)
    rows: Counter[int | None] = Counter()
    for text, count in labels.items():
        rows[classes.code_of(text)] += count
    return classes, [rows[index] for index in range(len(classes.names))], problems, notes


def _spellings_in(columns: Columns, lazy_batch: LazyBatch) -> dict[str, Spellings]:
    keys = [key for key, role in columns.roles.items() if role.kind == "raw" and role.purpose in ("label", "output")]
    return {key: count_spellings(column) for key, column in columns.read(lazy_batch, keys).frame.items()}


def _look_at(
    reader: RoleReader, schema: pa.DataFrameSchema, cuts: Sequence[Cut], rates: Array, lazy_batch: LazyBatch
) -> _Seen:
    columns, keys = reader.columns, reader.keys()
    reading = columns.read(lazy_batch, keys)
    frame = reader.settle(reading.frame)
    faults = list(faults_in(frame, reading, schema, columns, lazy_batch))
    missing = frame["label"].is_null()
    for read in reading.unreadable.keys() & set(columns.recipes["label"].reads):
        missing &= ~reading.unreadable[read]
    unlabelled = fault_at(columns.roles["label"].shown, MISSING, missing, [], lazy_batch) if missing.any() else None
    cells = [cells_in(frame, cut) for cut in cuts]
    values = comparisons.values_seen(reading.cells, comparisons.compared_in(columns, keys))
    if not reader.ids:
        hashes = reader.hash_contents(frame, keys)
        order = hashes.argsort()
        return _Seen(faults, unlabelled, cells, values, hashes[order], order.astype(np.uint32))
    hashes = combine(hash_key(frame[key]) for key in reader.ids)
    tags = tags_of(hashes)
    if any(frame[key].null_count() for key in reader.ids):
        hashes = hashes[np.logical_and.reduce([frame[key].is_not_null().to_numpy() for key in reader.ids])]
    hashes.sort()
    return _Seen(faults, unlabelled, cells, values, hashes, None, tags, draw(frame, tags, rates))


def _draw_from(reader: RoleReader, rates: Array, lazy_batch: LazyBatch) -> Sample:
    assert lazy_batch.tags is not None
    return draw(reader.read(lazy_batch, reader.keys()), lazy_batch.tags.read(), rates)


def _too_few_labels(config: Config, unlabelled: Sequence[Fault], dataset: Dataset) -> list[Problem]:
    coverage = (dataset.rows - sum(fault.count for fault in unlabelled)) / dataset.rows
    if coverage >= config.data.min_label_coverage:
        return []
    have, need = figures_apart(coverage, config.data.min_label_coverage, "share")
    advice = f". {have} of the rows have a label, and data.min_label_coverage asks for {need}"
    return [replace(each, message=each.message + advice) for each in as_problems(unlabelled, dataset.inputs)]


def _repeated_ids(
    reader: RoleReader, runs: Sequence[Run], lazy_batches: Sequence[LazyBatch], workers: Workers
) -> list[Fault]:
    """Two ids can share a hash, so the suspects' ids are read and compared."""
    suspects, others = repeated(runs)
    if not len(suspects):
        return []
    found = pl.concat(workers.map(partial(_rows_with, reader, suspects), lazy_batches, "Finding repeated ids"))
    counts = found.group_by(pl.exclude("count", "row")).agg(
        pl.col("count").sum(), pl.col("row").list.explode(keep_nulls=False, empty_as_null=False)
    )
    counts = counts.filter(pl.col("count") > 1)
    first = counts.explode("row", empty_as_null=False).sort("row").head(EXAMPLES)
    ids = first.drop("count", "row").get_columns()
    examples = tuple((row, cell_text(ids, at)) for at, row in enumerate(first["row"]))
    column = ", ".join(reader.columns.roles[key].shown for key in reader.ids)
    rows = int(counts["count"].sum()) + others
    return [Fault(column, "with an id that is not unique", rows, examples)] if rows else []


def _rows_with(reader: RoleReader, suspects: Hashes, lazy_batch: LazyBatch) -> pl.DataFrame:
    frame = reader.read(lazy_batch, reader.ids)
    ids = pl.DataFrame({str(at): frame[key].cast(pl.String) for at, key in enumerate(reader.ids)})
    suspected = np.isin(combine(hash_key(frame[key]) for key in reader.ids), suspects)
    rows = ids.with_columns(row=pl.Series(lazy_batch.row_numbers())).filter(pl.Series(suspected)).drop_nulls()
    return rows.group_by(ids.columns).agg(pl.len().cast(pl.Int64).alias("count"), pl.col("row").head(EXAMPLES))
