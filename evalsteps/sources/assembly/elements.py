"""A wanted name such as `probability[1]` that the header lacks is served from the column `probability`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalsteps.schemas import Example, Problem
from evalsteps.schemas.problems import EXAMPLES, row_problem
from evalsteps.sources.cells.vectors import elements_of, holds_vectors, vector_text
from evalsteps.sources.dataset import CellReader, LoadedPart, RowGroup, keep
from evalsteps.sources.request import Element, Request
from evalsteps.support.arrays import Ints
from evalsteps.support.bad_data import BadData, bad_data

_MARK = "\0element "  # the NUL keeps an element's stored name apart from any column of the source
_FAULTS = {
    "is_short": ("whose list is too short for it", "index_out_of_range", "; the first element is [0]"),
    "is_unreadable": ("with a value that is no list of numbers", "not_a_list", ""),
}


@dataclass(frozen=True)
class _WithElements:
    source: CellReader
    elements: CellReader
    names: frozenset[str]  # of the elements, as they are stored

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        ours = [name for name in columns if name in self.names]
        found: dict[str, pl.Series] = {}
        for reader, names in ((self.elements, ours), (self.source, [name for name in columns if name not in ours])):
            if names:
                frame = reader.read(names)
                found |= {name: frame[name] for name in names}
        return pl.DataFrame(found)


def with_elements(part: LoadedPart, request: Request) -> LoadedPart:
    """Readers give the whole list under an element's name. It is taken apart here, once."""
    elements = {name: each for name, each in request.elements(part.header).items() if name not in part.elements}
    if not elements:
        return part
    row_groups = []
    faults = _Faults()
    for row_group in part.row_groups:
        found = {}
        rows = row_group.row_numbers() - part.first_row
        for name, cells in row_group.read(elements).items():
            taken = _take(name, elements[name], cells)
            faults.add(name, cells, taken, rows)
            found[_MARK + name] = taken["element"]
        row_groups.append(_beside(row_group, found, request))
    if problems := list(faults.problems()):
        raise BadData(*problems)
    return replace(part, row_groups=row_groups, elements=(*part.elements, *elements))


def _take(name: str, element: Element, cells: pl.Series) -> pl.DataFrame:
    if holds_vectors(cells.dtype) or not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object)):
        taken = elements_of(cells, element.position)
        if not (taken["element"].dtype.is_nested() or taken["element"].dtype in (pl.Binary, pl.Duration)):
            return taken
    cause = f"{name}: the column {element.column!r} holds {cells.dtype} values, not lists of numbers or text"
    raise bad_data(cause, name, code="not_a_list")


def _beside(row_group: RowGroup, found: Mapping[str, pl.Series], request: Request) -> RowGroup:
    added = keep(pl.DataFrame(found), {stored.removeprefix(_MARK): stored for stored in found}, request.spill)
    return replace(
        row_group,
        reader=_WithElements(row_group.reader, added.reader, frozenset(found)),
        columns={**row_group.columns, **added.columns},
        text=row_group.text.difference(added.columns) | added.text,
    )


class _Faults:
    """The rows that lack an element, counted over the row groups of one part."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], tuple[int, list[Example]]] = {}

    def add(self, name: str, cells: pl.Series, taken: pl.DataFrame, places: Ints) -> None:
        for fault in _FAULTS:
            rows = taken[fault].arg_true()
            if len(rows):
                count, examples = self._found.get((name, fault), (0, []))
                first = rows.head(EXAMPLES)
                for at, cell in zip(first, cells.gather(first).to_list(), strict=True):
                    shown = cell if isinstance(cell, str) else vector_text(cell)
                    examples.append(Example(int(places[at]) + 1, shown[:80]))
                self._found[name, fault] = count + len(rows), examples[:EXAMPLES]

    def problems(self) -> Iterator[Problem]:
        for (name, fault), (count, examples) in self._found.items():
            what, code, advice = _FAULTS[fault]
            yield row_problem(name, what, count, examples, code, advice)
