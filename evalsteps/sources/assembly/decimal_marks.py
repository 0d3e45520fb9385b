"""The decimal mark of each column of numbers that is stored as text. The whole column decides."""

from functools import partial
from typing import NamedTuple

from evalsteps.result import Note
from evalsteps.schemas import Problem
from evalsteps.sources.assembly.parts import Parts, filled, row_groups_of
from evalsteps.sources.cells.numbers import Clues, dots_are_doubtful, gather_clues, settle_mark
from evalsteps.sources.dataset import RowGroup
from evalsteps.sources.request import Request
from evalsteps.support.bad_data import BadData


class Marks(NamedTuple):
    by_column: dict[str, str]
    notes: list[Note]
    are_guessed: bool  # in some column, for want of a cell that proves either


def decimal_marks(parts: Parts, request: Request) -> Marks:
    numbers = frozenset(name for name, kinds in request.wanted.items() if "number" in kinds)
    clues: dict[str, Clues] = {}
    with_text = [row_group for row_group in row_groups_of(parts) if _as_text(row_group, numbers) or row_group.clues]
    for found in request.workers.map(partial(_clues_in, numbers), with_text, "Reading numbers"):
        clues |= {name: clues.get(name, Clues()).merge(each) for name, each in found.items()}
    doubtful = dots_are_doubtful(clues.values(), any(part.dot_is_doubtful for _, part in filled(parts)))
    marks = {}
    notes: list[Note] = []
    problems: list[Problem] = []
    for name, each in clues.items():
        try:
            marks[name], noticed = settle_mark(name, each, request.source.decimal, doubtful, request.section)
            notes += noticed
        except BadData as error:
            problems += error.problems
    if problems:
        raise BadData(*problems)
    are_guessed = any(each.cells.keys() & {".", ",", "either ."} == {"either ."} for each in clues.values())
    return Marks(marks, notes, are_guessed and not request.source.decimal)


def _as_text(row_group: RowGroup, numbers: frozenset[str]) -> list[str]:
    """Those of the columns that are stored as text, or in the names of folders."""
    return sorted(numbers & {*row_group.text, *row_group.constants})


def _clues_in(numbers: frozenset[str], row_group: RowGroup) -> dict[str, Clues]:
    columns = row_group.read(_as_text(row_group, numbers))
    rows = row_group.row_numbers()
    found = {name: gather_clues(column, 0) for name, column in columns.items()} | dict(row_group.clues)
    return {name: found[name].at_rows(rows) for name in sorted(found)}
