"""Leaves out the rows that `filter` does not pick, before anything else looks at them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalsteps.config.filters import RowFilter
from evalsteps.formulas.compiler import Recipe, work_out
from evalsteps.result import Note
from evalsteps.result.doubts import Doubt, doubt
from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES, row_problem
from evalsteps.sources.assembly.comparisons import Seen, TextTest, text_tests, texts_by_column, values_seen
from evalsteps.sources.assembly.decimal_marks import decimal_marks
from evalsteps.sources.assembly.derived import all_cells, copied, derive
from evalsteps.sources.assembly.elements import with_elements
from evalsteps.sources.assembly.parts import Parts, absent_columns, each_part, filled, regrouped, row_groups_of
from evalsteps.sources.assembly.repeated_columns import without_repeats
from evalsteps.sources.cells.numbers import parse_as, parse_text
from evalsteps.sources.dataset import LoadedPart, RowGroup, example_at
from evalsteps.sources.request import Request, element_in, wanted_by
from evalsteps.support.arrays import Ints
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import SPREADSHEET_ERRORS
from evalsteps.support.words import listing, nearest

_VALUES_SHOWN = 30
_VALUES_LOOKED_AT = 1_000


@dataclass(frozen=True)
class _Findings:
    """What a filter met, besides the rows to keep."""

    undecided: int = 0
    examples: tuple[tuple[int, str | None], ...] = ()  # of those, each with its row's place in the whole source
    seen: frozenset[tuple[str, str]] = frozenset()  # see comparisons.py

    def merge(self, later: "_Findings") -> "_Findings":
        examples = (*self.examples, *later.examples)[:EXAMPLES]
        return _Findings(self.undecided + later.undecided, examples, self.seen | later.seen)


def filtered(parts: Parts, request: Request, unread: Seen) -> tuple[Parts, list[Note], bool]:
    """The parts with only the rows that are kept, each of which still knows its place in the source.

    `unread` has the values of partitions that were left out beforehand. Also returns `Dataset.is_filter_unsettled`.
    """
    row_filter = request.filter
    assert row_filter
    own = replace(request, wanted=wanted_by(row_filter.recipe.reads), everything=False)
    if row_filter.is_inherited and not any(own.positions(part.header) for _, part in filled(parts)):
        _refuse_unusable(parts, request.wanted)
        message = f"All its rows are used, since it has none of the columns of {row_filter.setting}."
        return parts, [Note("filter_not_applied", message)] if own.wanted else [], False

    kept = each_part(parts, partial(without_repeats, request=own))
    seen = set(unread)
    # Tests of text come first, so that another model's files need not have the other columns, and its decimal marks
    # and lists have no say in how they are read.
    if absent_columns(kept, own) or not _reads_only_text(row_filter):
        for condition in filter(_reads_only_text, row_filter.conditions):
            if absent_columns(kept, own).keys().isdisjoint(condition.columns):
                kept, findings = _sift(kept, condition, {}, own)
                seen |= findings.seen
    if absent := absent_columns(kept, own).values():
        raise BadData(*(problem.within(_name_of(row_filter)) for problem in absent))
    kept = each_part(kept, partial(with_elements, request=own))
    marks = decimal_marks(kept, own)
    kept, findings = _sift(kept, row_filter, marks.by_column, own)
    if findings.undecided:
        raise _undecided(findings, row_filter, parts)
    if not filled(kept):
        raise _nothing_kept(parts, row_filter, own)
    tests = list(text_tests(texts_by_column(row_filter.recipe.compared), seen | findings.seen))
    if problems := [problem.within(_name_of(row_filter)) for test in tests for problem in test.problems()]:
        raise BadData(*problems)

    _refuse_unusable(kept, request.wanted)

    rows, left = (sum(each.rows for each in row_groups_of(some)) for some in (parts, kept))
    notes = [
        Note("filtered", f"{row_filter.setting} keeps {left:,} of {rows:,} rows, and leaves out {rows - left:,}."),
        *_notes_on_texts(tests, row_filter),
    ]
    # A few rows of many are copied, or every pass would read the whole table again. Not so for a user's schema, which
    # takes columns of any type.
    if 2 * left <= rows and not request.everything:
        row_groups = row_groups_of(kept)
        frames = request.workers.map(all_cells, row_groups, "Filtering")
        kept = regrouped(kept, [copied(*each, request.spill) for each in zip(row_groups, frames, strict=True)])
    is_lacking = any(test.text not in (*test.matches, *row_filter.excluded_texts) for test in tests)
    return kept, notes, marks.are_guessed or is_lacking or any(isinstance(note, Doubt) for note in notes)


def _notes_on_texts(tests: Sequence[TextTest], row_filter: RowFilter) -> Iterator[Note]:
    """A filter may well exclude a value that is not there today, unless that looks like a slip for one that is."""
    for test in tests:
        if test.near_misses:
            yield doubt("filter_near_miss", f"{row_filter.setting}: {test.misses_some}")
        elif not test.matches and (test.resembles_a_value or test.text not in row_filter.excluded_texts):
            yield test.matches_nothing(doubt("value_matches_nothing", ""))
        elif not test.matches:
            yield test.matches_nothing(Note("value_matches_nothing", ""))


def _name_of(row_filter: RowFilter) -> str:
    if row_filter.is_inherited:
        return f"{row_filter.setting}, which applies unless [reference] has a filter of its own"
    return row_filter.setting


def _reads_only_text(row_filter: RowFilter) -> bool:
    return not any(read.kind in ("number", "digits") or element_in(read.name) for read in row_filter.recipe.reads)


def _refuse_unusable(parts: Parts, names: Collection[str]) -> None:
    def checked(part: LoadedPart) -> LoadedPart:
        if problems := [problem for problem in part.unusable if problem.column in names]:
            raise BadData(*problems)
        return part

    each_part(filled(parts), checked)


def _sift(parts: Parts, row_filter: RowFilter, marks: Mapping[str, str], request: Request) -> tuple[Parts, _Findings]:
    """Rows that it cannot decide are kept."""
    _refuse_unusable(parts, row_filter.columns)
    row_groups = row_groups_of(parts)
    sifted = request.workers.map(partial(sift_one, row_filter.recipe, marks), row_groups, "Filtering")
    fewer, findings = [], _Findings()
    for row_group, (rows, found) in zip(row_groups, sifted, strict=True):
        fewer.append(derive(row_group, request.spill, rows))
        findings = findings.merge(found)
    return regrouped(parts, fewer), findings


def sift_one(recipe: Recipe, marks: Mapping[str, str], row_group: RowGroup) -> tuple[Ints, _Findings]:
    cells = row_group.read(list(dict.fromkeys(read.name for read in recipe.reads)))
    columns = {}
    for read in recipe.reads:
        values, _ = parse_as(read.kind, cells[read.name], marks.get(read.name, "."))
        if values.dtype == pl.String:  # #REF! is not the name of another model: it hides whose row this is
            values = values.clear(len(values)).zip_with(values.is_in(SPREADSHEET_ERRORS).fill_null(False), values)
        columns[read.alias] = values
    holds = work_out([recipe], columns, row_group.rows)[recipe.output]
    examples = []
    if holds.null_count():
        rows = row_group.row_numbers()
        shown = [f"{name} = " + parse_text(column).fill_null("(empty)") for name, column in cells.items()]
        examples = [(int(rows[at]), cell_text(shown, at)) for at in holds.is_null().arg_true().head(EXAMPLES)]
    seen = values_seen(cells, texts_by_column(recipe.compared))
    findings = _Findings(holds.null_count(), tuple(examples), frozenset(seen))
    return np.flatnonzero(holds.fill_null(True).to_numpy()), findings


def _undecided(findings: _Findings, row_filter: RowFilter, parts: Parts) -> BadData:
    inputs = [origin for origin, _ in parts]
    examples = [example_at(inputs, row, value) for row, value in findings.examples]
    what = f"for which {row_filter.formula[:200]!r} is neither true nor false, since a cell is empty or unreadable"
    advice = (
        ". To be ordered, dates must be written as 2026-03-01. To leave out rows with an empty cell, start the filter "
        "with not empty(COLUMN) and"
    )
    problem = row_problem(None, what, findings.undecided, examples, "filter_undecided", advice + " ...")
    return BadData(problem.within(_name_of(row_filter)))


def _nothing_kept(parts: Parts, row_filter: RowFilter, request: Request) -> BadData:
    lists = {name for _, part in parts for name in request.elements(part.header)}
    lists |= {str(problem.column) for _, part in parts for problem in part.unusable}
    names = [name for name in request.wanted if name not in lists]
    values: dict[str, set[str]] = {name: set() for name in names}
    for found in request.workers.map(partial(_some_values, names), row_groups_of(parts), "Filtering"):
        values = {name: set(sorted(values[name] | found[name])[:_VALUES_LOOKED_AT]) for name in names}
    sentences = [f"{_name_of(row_filter)}: {row_filter.formula[:200]!r} keeps no row."]
    for name, known in values.items():
        shown = listing(sorted(known), _VALUES_SHOWN) if known else "only empty cells"
        sentences.append(f"{name} has {shown}{' at least' if len(known) == _VALUES_LOOKED_AT else ''}.")
    for name, text in row_filter.recipe.compared:
        if (near := nearest(text, values.get(name, ()))) and text not in values[name]:
            sentences.append(f"Did you mean {near!r}?")
    column = names[0] if len(names) == 1 else None
    return bad_data(" ".join(sentences), column, code="filter_keeps_nothing", summary=sentences[0])


def _some_values(names: Sequence[str], row_group: RowGroup) -> dict[str, set[str]]:
    cells = row_group.read(names)
    return {name: set(parse_text(cells[name].unique()).drop_nulls().sort().head(_VALUES_LOOKED_AT)) for name in names}
