"""What the readers are asked for, and how a header is matched to it."""

import datetime
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from evalsteps.config.filters import RowFilter
from evalsteps.config.sections import Source
from evalsteps.formulas.compiler import Kind, Read
from evalsteps.sources.dataset import RowGroup, batch_rows
from evalsteps.support.arrays import Ints
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers

_REPEAT = "\0repeat "  # the NUL keeps it apart from any column of the source


class Element(NamedTuple):
    """What a name such as `probability[1]` stands for."""

    column: str
    position: int


@dataclass(frozen=True)
class Request:
    source: Source
    section: str  # the config section that messages point to
    wanted: Mapping[str, frozenset[Kind]]
    spill: Spill
    workers: Workers
    optional: frozenset[str] = frozenset()
    everything: bool = False  # also the columns that `wanted` does not name
    most_rows: int | None = None  # of each part, where only its columns are of interest
    doubts_quotes: bool = True  # False for text from a writer that is known to quote rightly
    parameters: Mapping[str, datetime.date] = field(default_factory=dict)  # those that a query may use
    filter: RowFilter | None = None
    times: frozenset[str] = frozenset()  # the wanted columns that say when a row was scored
    timezone: str = "UTC"  # that of their times without a zone
    needed_days: Callable[[RowGroup], Ints] | None = None  # given the times of partitions, the places of those to read
    may_prune: bool = True  # False where each row's place in the whole source must be known

    def for_readers(self) -> "Request":
        """The request with the filter's columns among the wanted ones."""
        if not self.filter:
            return self
        reads = [Read(name, kind) for name, kinds in self.wanted.items() for kind in kinds]
        return replace(self, wanted=wanted_by([*reads, *self.filter.recipe.reads]))

    def batch_rows(self, are_read_again: bool = False) -> int:
        """The rows to read at once. From a file that is read again, columns without a kind come a few at a time."""
        return batch_rows(sum(kinds != {"raw"} or not are_read_again for kinds in self.wanted.values()))

    @property
    def header_names(self) -> list[str]:
        """The names by which a header is recognised."""
        return [*self.wanted, *(element.column for element in map(element_in, self.wanted) if element)]

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where each wanted column is, or the list that it is an element of; and where their repeats are."""
        elements = self.elements(header)
        found = self._places({name: name for name in self.wanted}, header)
        if self.everything:
            used = set(found.values())
            others = {cell.strip(): at for at, cell in enumerate(header) if cell.strip() and at not in used}
            found = others | found
        return found | self._places({name: element.column for name, element in elements.items()}, header)

    def kinds_by_place(self, header: Sequence[str]) -> dict[str, frozenset[Kind]]:
        """How each column is read, by its place as text. A list or a repeated column has no kinds: it is text first."""
        positions, lists = self.positions(header), self.elements(header)
        has_repeats = any(map(is_repeat, positions))
        kinds: dict[str, frozenset[Kind]] = {}
        for name, at in positions.items():
            kinds[str(at)] = kinds.get(str(at), frozenset()) | self.wanted.get(name, frozenset())
        as_written = {str(at) for name, at in positions.items() if has_repeats or name in lists}
        return kinds | dict.fromkeys(as_written, frozenset())

    @staticmethod
    def _places(columns: Mapping[str, str], header: Sequence[str]) -> dict[str, int]:
        return {
            repeat_of(name, at) if is_further else name: at
            for name, column in columns.items()
            for is_further, at in enumerate(places_of(column, header))
        }

    def elements(self, header: Sequence[str]) -> dict[str, Element]:
        """The wanted names that stand for an element of one of these columns. A column with that very name wins."""
        return {
            name: element
            for name in self.wanted
            if (element := element_in(name)) and not places_of(name, header) and places_of(element.column, header)
        }


@lru_cache(maxsize=4096)
def element_in(name: str) -> Element | None:
    match = re.fullmatch(r"(.+)\[([0-9]{1,9})\]", name.strip(), re.DOTALL)
    return Element(match[1], int(match[2])) if match else None


def places_of(name: str, header: Sequence[str]) -> list[int]:
    """An exact name wins over one in another letter case."""
    places = [place for place, cell in enumerate(header) if cell.strip() == name.strip()]
    return places or [place for place, cell in enumerate(header) if folded(cell) == folded(name)]


def repeat_of(name: str, place: int) -> str:
    """The name under which a further column of this name is read: see repeated_columns.py."""
    return f"{_REPEAT}{place} {name}"


def is_repeat(name: str) -> bool:
    return name.startswith(_REPEAT)


def folded(name: str) -> str:
    """A column's name without what varies between files: letter case, spacing and a BOM."""
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def wanted_by(reads: Iterable[Read]) -> dict[str, frozenset[Kind]]:
    wanted: dict[str, frozenset[Kind]] = {}
    for read in reads:
        wanted[read.name] = wanted.get(read.name, frozenset()) | {read.kind}
    return wanted
