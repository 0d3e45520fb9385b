"""The validation step: every row is checked, and what later steps must know in advance is gathered on the way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import pandera.polars as pa
import polars as pl

from evalsteps.config.roles import LABEL, WEIGHT
from evalsteps.result import Note
from evalsteps.schemas.problems import MISSING, Problem
from evalsteps.sources import Dataset
from evalsteps.sources.assembly import comparisons
from evalsteps.sources.dataset import Input, RowGroup, keep
from evalsteps.support.arrays import Array
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.words import figures_apart
from evalsteps.support.workers import Workers
from evalsteps.table.classes import (
    MAX_SPELLINGS,
    Classes,
    ClassSettings,
    FoundClasses,
    Spellings,
    count_spellings,
    find_classes,
)
from evalsteps.table.columns import Columns, Frame, LazyBatch, ParsedBatch, lazy_batches_of
from evalsteps.table.faults import Fault, as_problems, breaks_schema, extreme_rows, fault_at, faults_in, schema_for
from evalsteps.table.formula_texts import doubts_on_texts
from evalsteps.table.ids.identity import BatchHashes, Identities, hash_batch, notes_on_units
from evalsteps.table.ids.keys import KeySpelling, spelling_of
from evalsteps.table.own_schema import import_schema, own_problems
from evalsteps.table.population import Population
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample, draw, merge_samples, sampling_rates
from evalsteps.table.slices import (
    NO_GROUPING,
    Cells,
    Cut,
    Grouping,
    cells_in,
    grouping_of,
    notes_on_spellings,
    refuse_too_many,
)

_MOST_WEIGHT = 1e50


@dataclass(frozen=True)
class Table:
    """A population's rows, once they have passed validation."""

    reader: RoleReader
    lazy_batches: tuple[LazyBatch, ...]
    groupings: tuple[Grouping, ...]  # all rows first
    sample: Sample | None  # None for a population without intervals
    inputs: tuple[Input, ...]
    notes: tuple[Note, ...]  # on the classes, the slices, the formulas and the ids
    groups: tuple[Grouping, ...] = ()  # those of the population's groups
    unlabelled: int = 0  # rows

    @property
    def rows(self) -> int:
        return sum(lazy_batch.rows for lazy_batch in self.lazy_batches)


@dataclass(frozen=True)
class _CheckedBatch:
    has_faults: bool  # of those that the schema does not look for
    extreme_rows: Frame
    encoded: Frame
    unlabelled: Fault | None
    slice_cells: list[set[Cells]]  # for each cut
    compared_values: comparisons.Seen
    key_spellings: dict[str, KeySpelling]
    hashes: BatchHashes | None
    sample: Sample | None


def validate(
    population: Population,
    dataset: Dataset,
    spill: Spill,
    workers: Workers,
    numeric_keys: frozenset[str] = frozenset(),
) -> Table:
    """Raises BadData with every problem. `numeric_keys` is for its own second try."""
    population = population.without(dataset.absent)
    columns = Columns.of(population.roles, population.derived, dataset, population.label_rule)
    lazy_batches = list(lazy_batches_of(dataset))
    found, class_rows = _find_classes(population.classes, columns, lazy_batches, workers)
    reader = RoleReader(columns, found.classes, numeric_keys, hashes_causes=population.only_explains)
    schema = schema_for(columns, found.classes, dataset.absent)
    rates = sampling_rates(class_rows, dataset.rows) if population.with_intervals else None

    cuts = (*population.cuts, *population.groups)
    has_faults = False
    extremes: list[Frame] = []
    encoded: list[RowGroup | None] = []
    unlabelled: list[Fault] = []
    samples: list[Sample] = []
    slice_cells: list[set[Cells]] = [set() for _ in cuts]
    compared_values: comparisons.Seen = set()
    key_spellings = dict.fromkeys(reader.keys_for("id", "cluster"), KeySpelling())
    identities = Identities(reader, dataset.rows, spill)
    # What is kept in this process would only have to travel back to a worker.
    check = partial(_check_batch, reader, schema, cuts, rates, not workers.remote)
    for checked in workers.map(check, lazy_batches, "Validating"):
        has_faults |= checked.has_faults
        extremes.append(checked.extreme_rows)
        encoded.append(_kept(checked.encoded, spill))
        compared_values |= checked.compared_values
        key_spellings = {key: seen | checked.key_spellings[key] for key, seen in key_spellings.items()}
        for known, new in zip(slice_cells, checked.slice_cells, strict=True):
            known |= new
        # Early, so that an id among the slices cannot fill the memory. Some cells may yet prove to be one slice.
        refuse_too_many(cuts, [len(cells) // 2 for cells in slice_cells])
        if checked.unlabelled:
            unlabelled.append(checked.unlabelled)
        if checked.hashes:
            identities.add(checked.hashes)
        if checked.sample:
            samples.append(checked.sample)
    if respelt := frozenset(key for key, spelling in key_spellings.items() if spelling.needs_respelling):
        return validate(population, dataset, spill, workers, respelt)
    groupings = [grouping_of(cut, cells) for cut, cells in zip(cuts, slice_cells, strict=True)]
    refuse_too_many(cuts, [len(grouping.slices) for grouping in groupings])

    faults: list[Fault] = []
    if has_faults or breaks_schema(extremes, schema):
        by_batch = workers.map(partial(_faults_of, reader, schema), lazy_batches, "Finding the faulty rows")
        faults += chain.from_iterable(by_batch)
    faults += identities.repeated_ids(lazy_batches, workers)
    problems = [*dataset.problems, *found.problems, *as_problems(faults, dataset.inputs)]
    if LABEL in schema.columns:
        problems += _too_few_labels(population.min_label_coverage, unlabelled, dataset)
    tests = list(comparisons.text_tests(columns.compared_in(reader.checked), compared_values))
    problems += [problem for test in tests for problem in test.problems()]
    if WEIGHT in schema.columns and not faults:
        problems += _extreme_weights(columns.roles[WEIGHT].shown, extremes)
    if own := population.own_schema:
        problems += own_problems(import_schema(own.setting, own.folder), dataset, lazy_batches)
    if problems:
        raise BadData(*problems)

    lazy_batches = [replace(each, encoded=kept) for each, kept in zip(lazy_batches, encoded, strict=True)]
    sample = None
    if rates is not None:
        tagged = zip(lazy_batches, identities.tags(), strict=True)
        lazy_batches = [replace(lazy_batch, tags=tags) for lazy_batch, tags in tagged]
        if not samples:  # rows without an id have only just got their tags
            samples = list(workers.map(partial(_draw_from, reader, rates), lazy_batches, "Sampling"))
        sample = merge_samples(samples)
    notes = (
        *found.notes,
        *notes_on_spellings(groupings),
        *doubts_on_texts(tests, population, columns),
        *(notes_on_units(reader, sample.frame) if sample else ()),
    )
    slices, groups = groupings[: len(population.cuts)], tuple(groupings[len(population.cuts) :])
    lacking = sum(fault.count for fault in unlabelled)
    return Table(reader, tuple(lazy_batches), (NO_GROUPING, *slices), sample, dataset.inputs, notes, groups, lacking)


def _find_classes(
    settings: ClassSettings | None, columns: Columns, lazy_batches: Sequence[LazyBatch], workers: Workers
) -> tuple[FoundClasses, list[int]]:
    """The classes, and the number of rows that are labelled with each."""
    if settings is None:
        return FoundClasses(Classes()), []
    labels: Spellings = Counter()
    predictions: dict[str, Spellings] = {}
    for by_role in workers.map(partial(_spellings_in, columns), lazy_batches, "Finding the classes"):
        for key, spellings in by_role.items():
            known = labels if key == LABEL else predictions.setdefault(columns.roles[key].shown, Counter())
            known.update({text: n for text, n in spellings.items() if text in known or len(known) < MAX_SPELLINGS})
    found = find_classes(settings, labels, predictions)
    if LABEL not in columns.roles:
        return found, []
    rows: Counter[int | None] = Counter()
    for text, count in labels.items():
        rows[found.classes.code_of(text)] += count
    return found, [rows[index] for index in range(len(found.classes.names))]


def _spellings_in(columns: Columns, lazy_batch: LazyBatch) -> dict[str, Spellings]:
    keys = [key for key, role in columns.roles.items() if role.holds_classes]
    return {key: count_spellings(column) for key, column in columns.read(lazy_batch, keys).frame.items()}


def _check_batch(
    reader: RoleReader,
    schema: pa.DataFrameSchema,
    cuts: Sequence[Cut],
    rates: Array | None,
    keeps: bool,
    lazy_batch: LazyBatch,
) -> _CheckedBatch:
    """Without sampling `rates`, the rows are not hashed either."""
    columns = reader.columns
    parsed = columns.read(lazy_batch, reader.checked)
    frame = reader.encode(parsed.frame)
    hashes, sample = None, None
    if rates is not None:
        hashes = hash_batch(reader, frame | reader.read(lazy_batch, reader.hashed_causes))
        if hashes.tags is not None:
            sample = draw(frame, hashes.tags, rates)
    return _CheckedBatch(
        has_faults=any(faults_in(frame, parsed, None, columns, lazy_batch)),
        extreme_rows=extreme_rows(frame, schema),
        encoded=reader.worth_keeping(frame) if keeps else {},
        unlabelled=_unlabelled_in(frame, parsed, columns, lazy_batch) if LABEL in frame else None,
        slice_cells=[cells_in(frame, cut) for cut in cuts],
        compared_values=comparisons.values_seen(parsed.cells, columns.compared_in(reader.checked)),
        key_spellings={key: spelling_of(frame[key]) for key in reader.keys_for("id", "cluster")},
        hashes=hashes,
        sample=sample,
    )


def _kept(encoded: Frame, spill: Spill) -> RowGroup | None:
    return keep(pl.DataFrame(encoded), {key: key for key in encoded}, spill) if encoded else None


def _faults_of(reader: RoleReader, schema: pa.DataFrameSchema, lazy_batch: LazyBatch) -> list[Fault]:
    parsed = reader.columns.read(lazy_batch, reader.checked)
    return list(faults_in(reader.encode(parsed.frame), parsed, schema, reader.columns, lazy_batch))


def _unlabelled_in(frame: Frame, parsed: ParsedBatch, columns: Columns, lazy_batch: LazyBatch) -> Fault | None:
    missing: pl.Series = frame[LABEL].is_null()
    for read in parsed.unreadable.keys() & set(columns.recipes[LABEL].reads):
        missing &= ~parsed.unreadable[read]  # those are faults of their own
    if not missing.any():
        return None
    return fault_at(columns.roles[LABEL].shown, MISSING, missing, [], lazy_batch, code="too_few_labels")


def _draw_from(reader: RoleReader, rates: Array, lazy_batch: LazyBatch) -> Sample:
    return draw(reader.read(lazy_batch, reader.checked), lazy_batch.read_tags(), rates)


def _extreme_weights(column: str, extremes: Sequence[Frame]) -> list[Problem]:
    """Intervals take the weights' fourth powers, which must fit a 64-bit number."""
    largest = max(float(frame[WEIGHT].to_numpy().max()) for frame in extremes)
    if largest == 0 or 1 / _MOST_WEIGHT <= largest <= _MOST_WEIGHT:
        return []
    message = (
        f"{column}: the largest weight is {largest:.3g}, which is too {'large' if largest > 1 else 'small'} to compute "
        f"with. Scale the weights under [columns], so that it is between {1 / _MOST_WEIGHT:g} and {_MOST_WEIGHT:g}"
    )
    return [Problem(column, 1, (), message, "extreme_weights")]


def _too_few_labels(least: float, unlabelled: Sequence[Fault], dataset: Dataset) -> list[Problem]:
    coverage = (dataset.rows - sum(fault.count for fault in unlabelled)) / dataset.rows
    if coverage >= least:
        return []
    have, need = figures_apart(coverage, least, "share")
    advice = f". {have} of the rows have a label, and data.min_label_coverage asks for {need}"
    return as_problems(unlabelled, dataset.inputs, advice)
