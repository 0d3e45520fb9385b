"""Equal hashes across all batches, in bounded memory: each batch's are sorted and stored, then met range by range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.arrays import Ints, run_starts
from evalsteps.support.spill import Spill, StoredArray
from evalsteps.support.workers import Threads
from evalsteps.table.ids.hashing import GOLDEN, Hashes, mix

HASHES_AT_ONCE = 2_000_000
MOST_SUSPECTS = 1_000
Tags = NDArray[np.uint32]


@dataclass(frozen=True)
class SortedHashes:
    """One batch's hashes, sorted. All runs are cut into ranges at the same values."""

    hashes: StoredArray
    bounds: Ints  # where each range starts, and the last one ends

    @property
    def ranges(self) -> int:
        return len(self.bounds) - 1

    def part(self, index: int) -> Hashes:
        return self.hashes.read(int(self.bounds[index]), int(self.bounds[index + 1]))


def store_run(ordered: Hashes, all_rows: int, spill: Spill) -> SortedHashes:
    ranges = all_rows // HASHES_AT_ONCE + 1
    starts = np.array([index * 2**64 // ranges for index in range(ranges)], np.uint64)
    return SortedHashes(spill.store(ordered), np.append(ordered.searchsorted(starts), len(ordered)))


def tags_of(hashes: Hashes) -> Tags:
    return hashes.astype(np.uint32)


def repeated(runs: Sequence[SortedHashes]) -> tuple[Hashes, int]:
    """Some of the hashes that occur more than once, and the number of rows that have one of the others."""
    suspects = np.empty(0, np.uint64)
    others = 0
    for hashes, counts in Threads().map(partial(_repeated_in, runs), range(runs[0].ranges), "Checking ids"):
        room = MOST_SUSPECTS - len(suspects)
        suspects = np.append(suspects, hashes[:room])
        others += int(counts[room:].sum())
    return suspects, others


def _repeated_in(runs: Sequence[SortedHashes], index: int) -> tuple[Hashes, Ints]:
    hashes = np.concatenate([run.part(index) for run in runs])
    hashes.sort()
    again, counts = np.unique(hashes[~run_starts(hashes)], return_counts=True)
    return again, counts + 1


def tag_occurrences(runs: Sequence[SortedHashes], orders: Sequence[StoredArray], spill: Spill) -> Iterator[Tags]:
    """For rows without an id: each batch's tags, from a row's hash and how often that was seen before.

    Identical rows are interchangeable, so which of them comes first changes no sum.
    """
    tagged = [_tag_range(runs, index, spill) for index in range(runs[0].ranges)]
    for at, order in enumerate(orders):
        in_order = np.concatenate([parts[at].read() for parts in tagged])
        tags = np.empty_like(in_order)
        tags[order.read()] = in_order
        yield tags


def _distinct(ordered: Hashes) -> Hashes:
    return ordered[run_starts(ordered)]


def _tag_range(runs: Sequence[SortedHashes], index: int, spill: Spill) -> list[StoredArray]:
    # Run by run, so that memory follows the distinct hashes even if all rows are alike.
    distinct = np.concatenate([_distinct(run.part(index)) for run in runs])
    distinct.sort()
    distinct = _distinct(distinct)
    seen = np.zeros(len(distinct), np.int64)  # how often each came in earlier runs
    tagged = []
    for run in runs:
        hashes = run.part(index)
        starts = np.flatnonzero(run_starts(hashes))
        counts = np.diff(starts, append=len(hashes))
        places = distinct.searchsorted(hashes[starts])
        # A row's place among its equals in this run, plus their number in earlier runs.
        occurrence = np.arange(len(hashes)) + np.repeat(seen[places] - starts, counts)
        seen[places] += counts
        tagged.append(spill.store(tags_of(mix(hashes + occurrence.view(np.uint64) * GOLDEN))))
    return tagged
