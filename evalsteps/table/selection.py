"""A population's rows, once their table has passed its checks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from evalsteps.result import Note
from evalsteps.sources.dataset import Input
from evalsteps.support.spill import Spill, StoredArray
from evalsteps.support.workers import Workers
from evalsteps.table.columns import LazyBatch
from evalsteps.table.ids.identity import BatchHashes, hash_batch, stored, tags_for
from evalsteps.table.reader import RoleReader
from evalsteps.table.sample import Sample
from evalsteps.table.slices import Grouping

Output = TypeVar("Output")


@dataclass(frozen=True, kw_only=True)
class Selection:
    reader: RoleReader  # of the population's own roles
    lazy_batches: tuple[LazyBatch, ...]
    groupings: tuple[Grouping, ...]  # all rows first, and then one for each of the population's cuts
    groups: tuple[Grouping, ...]  # one for each of the population's groups
    sample: Sample | None  # None for a population that only counts
    unlabelled: int  # rows
    inputs: tuple[Input, ...]
    notes: tuple[Note, ...]  # on the classes, the slices, the formulas and the ids
    spill: Spill
    workers: Workers

    @property
    def rows(self) -> int:
        return sum(lazy_batch.rows for lazy_batch in self.lazy_batches)

    def map(self, work: Callable[[LazyBatch], Output], doing: str) -> Iterator[Output]:
        """One pass over the batches, in order. `doing` names the work in the progress bar."""
        return self.workers.map(work, self.lazy_batches, doing)

    def tags_with(self, keys: Sequence[str]) -> list[StoredArray]:
        """For each batch, tags that depend on these unchecked roles too.

        Without an id, rows that differ only in such roles got the table's own tags by their order.
        """
        if self.reader.ids:
            return [lazy_batch.tags for lazy_batch in self.lazy_batches if lazy_batch.tags is not None]
        hashes = self.map(partial(_hashes_of, self.reader, [*self.reader.checked, *keys]), "Hashing")
        return tags_for([stored(each, self.rows, self.spill) for each in hashes], self.spill)


def _hashes_of(reader: RoleReader, keys: Sequence[str], lazy_batch: LazyBatch) -> BatchHashes:
    return hash_batch(reader, reader.read(lazy_batch, keys), keys)
