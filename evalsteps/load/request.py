"""What the readers are asked for, and how a header is matched to it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalsteps.config.sections import Source
from evalsteps.formulas.compiler import Kind, Read
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing
from evalsteps.support.workers import Workers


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

    @property
    def header_names(self) -> list[str]:
        """The names by which a header is recognised."""
        return [*self.wanted, *(element.column for element in map(element_in, self.wanted) if element)]

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where each wanted column is, or the list that it is an element of."""
        found = {name: at for name in self.wanted if (at := _place_of(name, header)) is not None}
        if self.everything:
            used = set(found.values())
            others = {cell.strip(): at for at, cell in enumerate(header) if cell.strip() and at not in used}
            found = others | found
        for name, element in self.elements(header).items():
            if (at := _place_of(element.column, header)) is not None:
                found[name] = at
        return found

    def elements(self, header: Sequence[str]) -> dict[str, Element]:
        """The wanted names that stand for an element of one of these columns. A column with that very name wins."""
        return {
            name: element
            for name in self.wanted
            if (element := element_in(name))
            and _place_of(name, header) is None
            and _place_of(element.column, header) is not None
        }


def element_in(name: str) -> Element | None:
    match = re.fullmatch(r"(.+)\[([0-9]{1,9})\]", name.strip(), re.DOTALL)
    return Element(match[1], int(match[2])) if match else None


def _place_of(name: str, header: Sequence[str]) -> int | None:
    """An exact name wins over one in another letter case."""
    places = [place for place, cell in enumerate(header) if cell.strip() == name.strip()]
    places = places or [place for place, cell in enumerate(header) if folded(cell) == folded(name)]
    if len(places) > 1:
        where = listing(place + 1 for place in places)
        cause = f"the column {name!r} appears {len(places)} times (fields {where}); rename one"
        raise bad_data(cause, name, code="duplicate_column")
    return places[0] if places else None


def folded(name: str) -> str:
    """A column's name without what varies between files: letter case, spacing and a BOM."""
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def wanted_by(reads: Iterable[Read]) -> dict[str, frozenset[Kind]]:
    wanted: dict[str, frozenset[Kind]] = {}
    for read in reads:
        wanted[read.name] = wanted.get(read.name, frozenset()) | {read.kind}
    return wanted
