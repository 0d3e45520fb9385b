"""What the readers are asked for, and how a header is matched to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalsteps.config.sections import Source
from evalsteps.formulas.compiler import Kind, Read
from evalsteps.support.bad_data import bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing
from evalsteps.support.workers import Workers


@dataclass(frozen=True)
class Request:
    source: Source
    section: str  # the config section that messages point to
    wanted: Mapping[str, frozenset[Kind]]
    spill: Spill
    workers: Workers
    optional: frozenset[str] = frozenset()
    everything: bool = False  # also the columns that `wanted` does not name
    most_rows: int | None = None  # a look at the start is enough
    doubts_quotes: bool = True  # False for text from a writer that is known to quote rightly

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where each wanted column is. An exact name wins over one in another letter case."""
        found = {}
        for name in self.wanted:
            places = [place for place, cell in enumerate(header) if cell.strip() == name.strip()]
            places = places or [place for place, cell in enumerate(header) if folded(cell) == folded(name)]
            if len(places) > 1:
                where = listing(place + 1 for place in places)
                raise bad_data(
                    f"the column {name!r} appears {len(places)} times (fields {where}); rename one",
                    name,
                    code="duplicate_column",
                )
            if places:
                found[name] = places[0]
        if self.everything:
            used = set(found.values())
            others = {cell.strip(): at for at, cell in enumerate(header) if cell.strip() and at not in used}
            found = others | found
        return found


def folded(name: str) -> str:
    """A column's name without what varies between files: letter case, spacing and a BOM."""
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def wanted_by(reads: Iterable[Read]) -> dict[str, frozenset[Kind]]:
    wanted: dict[str, frozenset[Kind]] = {}
    for read in reads:
        wanted[read.name] = wanted.get(read.name, frozenset()) | {read.kind}
    return wanted
