"""A part of a table: the rows that lie under the same masks. Each row is in one part, and is checked there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from evalsteps.config.roles import LABEL
from evalsteps.sources import Dataset
from evalsteps.sources.assembly import comparisons
from evalsteps.sources.dataset import keep
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.table.batch_check import BatchCheck
from evalsteps.table.classes import Classes, Spellings, add_spellings, count_spellings
from evalsteps.table.columns import Columns, Frame, LazyBatch, lazy_batches_of
from evalsteps.table.faults import Fault, breaks_schema, schema_for
from evalsteps.table.ids.identity import StoredHashes, stored
from evalsteps.table.ids.keys import KeySpelling
from evalsteps.table.population import Population, TableSpec, roles_of
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample, sampling_rates
from evalsteps.table.slices import Cells, Cut, refuse_too_many


class Part:
    """Its attributes fill as its batches are read: first by `count_classes`, and then by `check`."""

    batch_check: BatchCheck

    def __init__(self, populations: Sequence[Population], spec: TableSpec, dataset: Dataset) -> None:
        self.populations = populations
        self.dataset = dataset
        self.columns = spec.columns(roles_of(populations), dataset)
        self.lazy_batches = list(lazy_batches_of(dataset, self.columns.width))
        self.spellings: dict[str, Spellings] = {}  # by the role that holds classes
        self.has_faults = False
        self.extreme_rows: list[Frame] = []
        self.unlabelled: list[Fault] = []
        self.slice_cells: dict[Cut, set[Cells]] = {cut: set() for each in populations for cut in _all_cuts(each)}
        self.compared_values: comparisons.Seen = set()
        self.key_spellings: dict[str, KeySpelling] = {}
        self.hashes: list[StoredHashes] = []
        self.samples: list[Sample] = []

    def count_classes(self, workers: Workers) -> None:
        keys = [key for key, role in self.columns.roles.items() if role.holds_classes]
        batches = self.lazy_batches if keys else []
        for by_role in workers.map(partial(_spellings_in, self.columns, keys), batches, "Finding the classes"):
            for key, spellings in by_role.items():
                add_spellings(self.spellings.setdefault(key, Counter()), spellings)

    def check(self, reader: RoleReader, table_rows: int, spill: Spill, workers: Workers) -> None:
        self.batch_check = self._batch_check(reader, workers)
        for at, checked in enumerate(workers.map(self.batch_check.run, self.lazy_batches.copy(), "Validating")):
            self.has_faults |= checked.has_faults
            self.extreme_rows.append(checked.extreme_rows)
            self.compared_values |= checked.compared_values
            for key, spelling in checked.key_spellings.items():
                self.key_spellings[key] = self.key_spellings.get(key, KeySpelling()) | spelling
            for cut, cells in checked.slice_cells.items():
                self.slice_cells[cut] |= cells
            # Early, so that an id among the slices cannot fill the memory. Some cells may yet prove to be one slice.
            for cuts in map(_all_cuts, self.populations):
                refuse_too_many(cuts, [len(self.slice_cells[cut]) // 2 for cut in cuts])
            if checked.encoded:
                encoded = keep(pl.DataFrame(checked.encoded), {key: key for key in checked.encoded}, spill)
                self.lazy_batches[at] = replace(self.lazy_batches[at], encoded=encoded)
            if checked.unlabelled:
                self.unlabelled.append(checked.unlabelled)
            if checked.hashes:
                self.hashes.append(stored(checked.hashes, table_rows, spill))
            if checked.sample:
                self.samples.append(checked.sample)

    def faults(self, workers: Workers) -> list[Fault]:
        if not (self.has_faults or breaks_schema(self.extreme_rows, self.batch_check.schema)):
            return []
        by_batch = workers.map(self.batch_check.faults, self.lazy_batches, "Finding the faulty rows")
        return list(chain.from_iterable(by_batch))

    def _batch_check(self, reader: RoleReader, workers: Workers) -> BatchCheck:
        hashed = [each for each in self.populations if not each.only_counts]
        # What [explain] asks for must not move a row to another bucket, or it would change other figures' intervals.
        contents = roles_of([each for each in hashed if not each.only_explains] or hashed)
        return BatchCheck(
            reader=reader,
            schema=schema_for(self.columns, reader.classes, self.dataset.absent),
            cuts=list(self.slice_cells),
            contents=[key for key in contents if key in reader.checked],
            rates=sampling_rates(self._class_rows(reader.classes), self.dataset.rows) if hashed else None,
            keeps_encoded=not workers.remote,  # what is kept here would only have to travel back to a worker
        )

    def _class_rows(self, classes: Classes) -> list[int]:
        """The number of rows that are labelled with each class."""
        if LABEL not in self.spellings:
            return []
        rows: Counter[int | None] = Counter()
        for text, count in self.spellings[LABEL].items():
            rows[classes.code_of(text)] += count
        return [rows[index] for index in range(len(classes.names))]


def _all_cuts(population: Population) -> tuple[Cut, ...]:
    return (*population.cuts, *population.groups)


def _spellings_in(columns: Columns, keys: Sequence[str], lazy_batch: LazyBatch) -> dict[str, Spellings]:
    return {key: count_spellings(column) for key, column in columns.read(lazy_batch, keys).frame.items()}
