"""Labels that arrive apart from the predictions. Both sides are split by a hash of the id, and joined part by part."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from operator import and_, or_

import numpy as np
import polars as pl

from evalsteps.result import Note
from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES
from evalsteps.sources import Dataset
from evalsteps.sources.assembly.derived import derive
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.sources.dataset import RowGroup
from evalsteps.support.bad_data import BadData
from evalsteps.support.spellings import LabelRule
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted, listing
from evalsteps.support.workers import Threads
from evalsteps.table.columns import LazyBatch, lazy_batches_of, stacked
from evalsteps.table.faults import Fault, as_problems
from evalsteps.table.ids.hashing import combine, hash_key
from evalsteps.table.ids.keys import KeySpelling, as_join_key, spelling_of
from evalsteps.table.ids.partitions import Pieces

ROWS_AT_ONCE = 2_000_000
_ROW, _PLACE = "row", "place"  # in the source, and in the batch


@dataclass(frozen=True)
class _JoinedPart:
    answers: list[tuple[Pieces, int]]  # for each batch of predictions, the piece that has its rows' labels
    faults: list[Fault]
    has_matches: bool
    unmatched: int  # labels
    unmatched_examples: list[str | None]


@dataclass(frozen=True, kw_only=True)
class LabelJoin:
    on: Sequence[str]
    brought: Sequence[str]  # the columns that the labels' source has to give
    rule: LabelRule
    spill: Spill
    has_spare_labels: bool = False  # as where a query fetched only the window, so that some are bound to match nothing

    @property
    def _keys(self) -> list[str]:
        """While they are joined, columns have names of ours, which cannot clash."""
        return [f"key {place}" for place in range(len(self.on))]

    @property
    def _values(self) -> list[str]:
        return [f"value {place}" for place in range(len(self.brought))]

    def joined(self, predictions: Dataset, labels: Dataset) -> Dataset:
        parts = (predictions.rows + labels.rows) // ROWS_AT_ONCE + 1
        batches = list(lazy_batches_of(predictions))
        # The pieces have a spill of their own, so that their memory and disk are free once the labels are in place.
        with Spill() as scratch:
            asked = self._split(batches, (), parts, scratch)
            known = self._split(list(lazy_batches_of(labels)), self.brought, parts, scratch)
            found = [self._join_part(asked, known, part, scratch) for part in range(parts)]
            if faults := [fault for each in found for fault in each.faults]:
                raise BadData(*(problem.within("labels") for problem in as_problems(faults, labels.inputs)))
            work = partial(self._with_labels, batches, found)
            row_groups = tuple(chain.from_iterable(Threads().map(work, range(len(batches)), "Matching labels")))

        notes = [*predictions.notes, *labels.notes]
        unmatched = sum(each.unmatched for each in found)
        if unmatched and not (self.has_spare_labels and any(each.has_matches for each in found)):
            examples = [example for each in found for example in each.unmatched_examples]
            notes.append(self._note_on_unmatched(unmatched, examples, predictions))
        marks = {name: labels.decimal_marks.get(name, ".") for name in self.brought}
        return replace(
            predictions,
            row_groups=row_groups,
            notes=tuple(notes),
            decimal_marks={**predictions.decimal_marks, **marks},
            untyped=True,
        )

    def _split(self, batches: Sequence[LazyBatch], columns: Sequence[str], parts: int, spill: Spill) -> list[Pieces]:
        """For each batch, its piece of every part."""

        def split(by_value: Collection[str]) -> list[tuple[Pieces, list[KeySpelling]]]:
            work = partial(self._split_batch, columns, parts, by_value, spill)
            return list(Threads().map(work, batches, "Matching labels"))

        found = split(by_value=())
        by_column = zip(self.on, zip(*(spellings for _, spellings in found), strict=True), strict=True)
        if numbers := [name for name, spellings in by_column if reduce(or_, spellings).needs_respelling]:
            found = split(by_value=numbers)
        return [pieces for pieces, _ in found]

    def _split_batch(
        self, columns: Sequence[str], parts: int, by_value: Collection[str], spill: Spill, batch: LazyBatch
    ) -> tuple[Pieces, list[KeySpelling]]:
        cells = [row_group.read([*self.on, *columns]) for row_group in batch.row_groups]
        keys = [stacked([as_join_key(each[name], name in by_value) for each in cells]) for name in self.on]
        values = [stacked([_as_value(each[name]) for each in cells]) for name in columns]
        table = pl.DataFrame(
            dict(zip(self._keys, keys, strict=True))
            | dict(zip(self._values, values, strict=False))
            # A label's row is named in messages, and a prediction's place is where its label goes.
            | ({_ROW: batch.row_numbers()} if columns else {_PLACE: np.arange(batch.rows, dtype=np.uint32)})
        )
        return Pieces.by_hash(table, combine(map(hash_key, keys)), parts, spill), list(map(spelling_of, keys))

    def _join_part(self, asked: Sequence[Pieces], labels: Sequence[Pieces], part: int, spill: Spill) -> _JoinedPart:
        known = self._with_a_label(_of_part(labels, part))
        faults: list[Fault] = []
        if known.select(self._keys).n_unique() < known.height:
            faults += self._conflicts(known)
            known = known.unique(self._keys, keep="first", maintain_order=True)
        is_matched = np.zeros(known.height, bool)
        answers: list[tuple[Pieces, int]] = []
        for some in _in_groups(asked, part):
            rows = _of_part(some, part)
            label_places = _places_among(known.select(self._keys), rows.select(self._keys))
            is_matched[label_places.drop_nulls().to_numpy()] = True
            answered = rows.select(_PLACE).hstack([known[name].gather(label_places) for name in self._values])
            pieces = Pieces.of(answered, [each.heights[part] for each in some], spill)
            answers += [(pieces, at) for at in range(len(some))]
        unmatched = known.select(self._keys).filter(~is_matched)
        examples = [cell_text(unmatched.get_columns(), at) for at in range(min(3, unmatched.height))]
        return _JoinedPart(answers, faults, bool(is_matched.any()), unmatched.height, examples)

    def _with_a_label(self, known: pl.DataFrame) -> pl.DataFrame:
        if not self.brought:
            return known
        return known.filter(~reduce(and_, (self._are_missing(known[name]) for name in self._values)))

    def _are_missing(self, values: pl.Series) -> pl.Series:
        distinct = values.unique().drop_nulls()
        return values.is_in(distinct.filter(self.rule.are_missing(parse_text(distinct))).implode()).fill_null(True)

    def _conflicts(self, known: pl.DataFrame) -> Iterator[Fault]:
        again = known.drop_nulls(self._keys).filter(pl.struct(self._keys).is_duplicated())
        again = again.with_columns(pl.col(self._values).cast(pl.String))
        meanings = [self.rule.keys(again[name]).fill_null("").alias(f"meaning of {name}") for name in self._values]
        differ = pl.struct([meaning.name for meaning in meanings]).n_unique().over(self._keys) > 1
        clashing = again.with_columns(meanings).filter(differ) if again.height and meanings else again.clear()
        if clashing.height:
            cells = clashing.select(*self._keys, *self._values).get_columns()
            examples = tuple((row, cell_text(cells, at)) for at, row in enumerate(clashing[_ROW].head(EXAMPLES)))
            what = "with a label that conflicts with another for the same id"
            yield Fault(", ".join(self.brought), what, clashing.height, examples, "conflicting_labels")

    def _with_labels(self, batches: Sequence[LazyBatch], parts: Sequence[_JoinedPart], index: int) -> list[RowGroup]:
        """The row groups of one batch."""
        answers = _together([pieces.read(at) for pieces, at in (part.answers[index] for part in parts)])
        order = np.empty(answers.height, np.uint32)
        order[answers[_PLACE].to_numpy()] = np.arange(answers.height, dtype=np.uint32)
        row_groups, start = [], 0
        for row_group in batches[index].row_groups:
            own = order[start : start + row_group.rows]
            added = {name: answers[value].gather(own) for name, value in zip(self.brought, self._values, strict=True)}
            row_groups.append(derive(row_group, self.spill, added=added))
            start += row_group.rows
        return row_groups

    def _note_on_unmatched(self, count: int, examples: Sequence[str | None], predictions: Dataset) -> Note:
        first_cells = predictions.row_groups[0].read(self.on).values()
        first = cell_text([as_join_key(cells.head(1), by_value=False) for cells in first_cells], 0)
        message = f"{counted(count, 'label')} matched no prediction by {', '.join(self.on)}"
        examples_of_both = f"such as {listing(examples[:3])}. The first prediction has {first!r}."
        return Note("unmatched_labels", f"{message}, {examples_of_both}", summary=f"{message}.")


def _as_value(cells: pl.Series) -> pl.Series:
    """Plain numbers stay numbers, which spares every later pass the reading of their text."""
    if cells.dtype == pl.Float64:
        return cells.fill_nan(None)
    return cells if cells.dtype.is_integer() else parse_text(cells)


def _of_part(batches: Sequence[Pieces], part: int) -> pl.DataFrame:
    return _together([pieces.read(part) for pieces in batches])


def _together(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Files may differ in a column's type."""
    return pl.DataFrame([stacked([frame[name] for frame in frames]) for name in frames[0].columns]).rechunk()


def _in_groups(batches: Sequence[Pieces], part: int) -> Iterator[Sequence[Pieces]]:
    """The pieces in groups that fit in memory. There are several only where most predictions share a key."""
    start, rows = 0, 0
    for at, pieces in enumerate(batches):
        if rows > ROWS_AT_ONCE:
            yield batches[start:at]
            start, rows = at, 0
        rows += pieces.heights[part]
    yield batches[start:]


def _places_among(known: pl.DataFrame, asked: pl.DataFrame) -> pl.Series:
    """For each row of `asked`, the place of the same keys in `known`, which has none twice. Null if it lacks them."""
    keys = known.columns
    types = {key: pl.String if pl.String in (known[key].dtype, asked[key].dtype) else pl.Int64 for key in keys}
    numbered = known.cast(pl.Schema(types)).with_row_index(_PLACE)
    return asked.cast(pl.Schema(types)).join(numbered, keys, how="left", maintain_order="left")[_PLACE]
