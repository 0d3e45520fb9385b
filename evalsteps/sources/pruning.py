"""Which partitions of a source a run can do without: `key=value` folders, or those of a Delta table.

A partition is left out only where its values alone fail a condition of the filter, or lie outside the days that the run
needs. Those values are judged by the code that would judge them in the rows.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from evalsteps.config.filters import RowFilter
from evalsteps.result import Note
from evalsteps.sources.assembly.comparisons import Seen
from evalsteps.sources.assembly.filtering import sift_one
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.sources.dataset import Dataset, Held, LoadedPart, RowGroup
from evalsteps.sources.files.finding import File
from evalsteps.sources.request import Request, places_of
from evalsteps.support.arrays import Ints
from evalsteps.support.words import listing

Partition = Mapping[str, str | None]
_Values = tuple[str | None, ...]


def _values_of(column: str, partition: Partition) -> list[str | None]:
    values = list(partition.values())
    return [values[at] for at in places_of(column, list(partition))]


@dataclass(frozen=True)
class _Test:
    columns: Sequence[str]
    passing: Callable[[RowGroup], Ints]  # given a row for each partition, the places of those that may be needed
    numbers: Collection[str]  # the columns that are read as numbers
    known: dict[_Values, bool] = field(default_factory=dict)

    def values_in(self, partition: Partition) -> _Values | None:
        """None unless it has them all, and none hangs on a decimal mark, which takes the whole column to tell."""
        found = {name: _values_of(name, partition) for name in self.columns}
        if any(len(values) != 1 for values in found.values()):
            return None
        has_marks = any(re.search("[.,]", value or "") for name, (value,) in found.items() if name in self.numbers)
        return None if has_marks else tuple(value for (value,) in found.values())

    def verdicts(self, partitions: Sequence[Partition]) -> list[bool]:
        values = list(map(self.values_in, partitions))
        if new := [each for each in dict.fromkeys(values) if each is not None and each not in self.known]:
            frame = pl.DataFrame(new, schema=dict.fromkeys(self.columns, pl.String), orient="row")
            rows = RowGroup(Held(frame), len(new), {name: name for name in self.columns}, frozenset(self.columns))
            passing = set(self.passing(rows).tolist())
            self.known.update((each, place in passing) for place, each in enumerate(new))
        return [each is None or self.known[each] for each in values]


class Pruning:
    def __init__(self, request: Request) -> None:
        self.seen: Seen = set()  # of the partitions' values, so that a filter's near misses are noticed among them too
        self.by: dict[str, None] = {}  # the columns that ruled some partition out

        conditions = request.filter.conditions if request.filter and request.may_prune else []
        numbers = [name for name, kinds in request.wanted.items() if "number" in kinds]
        self._times = request.times if request.needed_days else frozenset()
        self._tests = [
            _Test(each.columns, partial(self._passing, each), numbers) for each in conditions if each.columns
        ]
        if request.needed_days and request.may_prune:
            self._tests.append(_Test(sorted(request.times), request.needed_days, numbers))

    def needed(self, partitions: Sequence[Partition]) -> list[int]:
        """The places of those that must be read."""
        places = list(range(len(partitions)))
        for test in self._tests:
            verdicts = test.verdicts([partitions[place] for place in places])
            if not all(verdicts):
                self.by |= dict.fromkeys(test.columns)
            places = [place for place, is_needed in zip(places, verdicts, strict=True) if is_needed]

        return places

    def is_belied_by(self, part: LoadedPart, partition: Partition) -> bool:
        """Whether a file has such a column itself, with another value than its folder. Then folders prove nothing."""
        for name in self.by:
            stated = _values_of(name, partition)
            own = (each.read([name])[name] for each in part.row_groups if stated and name in each.columns)
            if any(cells.dtype.is_nested() or set(parse_text(cells.unique())) != set(stated) for cells in own):
                return True
        return False

    def is_belied_by_link(self, file: File) -> bool:
        """Whether a link brings in a file under other values than its own, which may have been ruled out."""
        real = file.real_partition if self.by else {}
        return any(_values_of(name, real) not in ([], _values_of(name, file.partition)) for name in self.by)

    def may_have_changed(self, dataset: Dataset) -> bool:
        """The rows that a filter leaves out have no say in how the others are read, but those of other days do."""
        by_day = not self._times.isdisjoint(self.by)
        return bool(self.by and dataset.is_filter_unsettled) or (by_day and dataset.has_guessed_marks)

    @property
    def notes(self) -> list[Note]:
        message = f"Partitions that the run does not need, going by {listing(self.by)}, were neither read nor counted."
        return [Note("pruned", message)] if self.by else []

    def _passing(self, condition: RowFilter, rows: RowGroup) -> Ints:
        places, findings = sift_one(condition.recipe, {}, rows)
        self.seen |= findings.seen
        return places
