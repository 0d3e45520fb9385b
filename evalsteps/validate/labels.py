"""Labels that arrive apart from the predictions. Both sides are split by a hash of the id, and joined part by part."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from operator import and_, or_

import numpy as np
import polars as pl

from evalsteps.load import Dataset
from evalsteps.load.dataset import RowGroup, keep
from evalsteps.load.derived import derive
from evalsteps.load.numbers import parse_text
from evalsteps.result import Note
from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES
from evalsteps.support.bad_data import BadData
from evalsteps.support.spellings import LabelRule
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted, listing
from evalsteps.support.workers import Threads
from evalsteps.validate.faults import Fault, as_problems
from evalsteps.validate.hashing import combine, hash_key
from evalsteps.validate.keys import KeySpelling, as_join_key, spelling_of

ROWS_AT_ONCE = 2_000_000
_ROW = "row"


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
        asked_parts, known_parts = self._split(predictions, (), parts), self._split(labels, self.brought, parts)
        starts = np.array([row_group.first_row for row_group in predictions.row_groups])
        matches: list[list[RowGroup]] = [[] for _ in predictions.row_groups]
        faults: list[Fault] = []
        unmatched_count, unmatched_examples = 0, []
        for asked_part, known_part in zip(asked_parts, known_parts, strict=True):
            asked, known = _stacked(asked_part), _stacked(known_part)
            known = self._with_a_label(known)
            faults += self._conflicts(known)
            known = known.unique(self._keys, keep="first", maintain_order=True).drop(_ROW)
            unmatched = known.join(asked, self._keys, how="anti", maintain_order="left").select(self._keys)
            unmatched_count += unmatched.height
            unmatched_examples += [cell_text(unmatched.get_columns(), at) for at in range(min(3, unmatched.height))]
            matched = asked.join(known, self._keys, maintain_order="left").select(_ROW, *self._values)
            bounds = [*matched[_ROW].to_numpy().searchsorted(starts).tolist(), matched.height]
            for of_row_group, (start, stop) in zip(matches, pairwise(bounds), strict=True):
                of_row_group.append(self._stored(matched[start:stop]))
        if faults:
            raise BadData(*(problem.within("labels") for problem in as_problems(faults, labels.inputs)))

        notes = [*predictions.notes, *labels.notes]
        has_matches = any(each.rows for of_row_group in matches for each in of_row_group)
        if unmatched_count and not (self.has_spare_labels and has_matches):
            notes.append(self._note_on_unmatched(unmatched_count, unmatched_examples, predictions))
        marks = {name: labels.decimal_marks.get(name, ".") for name in self.brought}
        return replace(
            predictions,
            row_groups=tuple(map(self._with_labels, predictions.row_groups, matches)),
            notes=tuple(notes),
            decimal_marks={**predictions.decimal_marks, **marks},
            untyped=True,
        )

    def _split(self, dataset: Dataset, columns: Sequence[str], parts: int) -> list[Sequence[RowGroup]]:
        """For each part, what each row group has of it."""

        def split(by_value: Collection[str]) -> list[tuple[list[RowGroup], list[KeySpelling]]]:
            work = partial(self._split_row_group, columns, parts, by_value)
            return list(Threads().map(work, dataset.row_groups, "Matching labels"))

        found = split(by_value=())
        by_column = zip(self.on, zip(*(spellings for _, spellings in found), strict=True), strict=True)
        if numbers := [name for name, spellings in by_column if reduce(or_, spellings).needs_respelling]:
            found = split(by_value=numbers)
        return list(zip(*(row_groups for row_groups, _ in found), strict=True))

    def _split_row_group(
        self, columns: Sequence[str], parts: int, by_value: Collection[str], row_group: RowGroup
    ) -> tuple[list[RowGroup], list[KeySpelling]]:
        cells = row_group.read([*self.on, *columns])
        keys = [as_join_key(cells[name], name in by_value) for name in self.on]
        table = pl.DataFrame(
            {own: key.cast(pl.String) for own, key in zip(self._keys, keys, strict=True)}
            | {own: parse_text(cells[name]) for own, name in zip(self._values, columns, strict=False)}
            | {_ROW: pl.Series(row_group.row_numbers())}
        )
        part = combine(map(hash_key, keys)) % np.uint64(parts)
        order = part.astype(np.uint16 if parts < 1 << 16 else np.int64).argsort(kind="stable")  # 16 bits sort by radix
        table = table[order]
        bounds = part[order].searchsorted(np.arange(parts + 1, dtype=np.uint64)).tolist()
        return [self._stored(table[start:stop]) for start, stop in pairwise(bounds)], list(map(spelling_of, keys))

    def _with_a_label(self, known: pl.DataFrame) -> pl.DataFrame:
        if not self.brought:
            return known
        return known.filter(~reduce(and_, (self.rule.are_missing(known[name]) for name in self._values)))

    def _conflicts(self, known: pl.DataFrame) -> Iterator[Fault]:
        again = known.drop_nulls(self._keys).filter(pl.struct(self._keys).is_duplicated())
        meanings = [self.rule.keys(again[name]).fill_null("").alias(f"meaning of {name}") for name in self._values]
        differ = pl.struct([meaning.name for meaning in meanings]).n_unique().over(self._keys) > 1
        clashing = again.with_columns(meanings).filter(differ) if again.height else again
        if clashing.height:
            cells = clashing.select(*self._keys, *self._values).get_columns()
            examples = tuple((row, cell_text(cells, at)) for at, row in enumerate(clashing[_ROW].head(EXAMPLES)))
            what = "with a label that conflicts with another for the same id"
            yield Fault(", ".join(self.brought), what, clashing.height, examples, "conflicting_labels")

    def _with_labels(self, row_group: RowGroup, matches: Sequence[RowGroup]) -> RowGroup:
        matched = _stacked(matches)
        places = np.full(row_group.rows, -1)
        places[row_group.row_numbers().searchsorted(matched[_ROW].to_numpy())] = np.arange(matched.height)
        indexes = pl.Series(places).replace(-1, None)
        added = {name: matched[own].gather(indexes) for name, own in zip(self.brought, self._values, strict=True)}
        return derive(row_group, self.spill, added=added)

    def _note_on_unmatched(self, count: int, examples: Sequence[str | None], predictions: Dataset) -> Note:
        first_cells = predictions.row_groups[0].read(self.on).values()
        first = cell_text([as_join_key(cells.head(1), by_value=False) for cells in first_cells], 0)
        message = f"{counted(count, 'label')} matched no prediction by {', '.join(self.on)}"
        return Note(
            "unmatched_labels", f"{message}, such as {listing(examples[:3])}. The first prediction has {first!r}."
        )

    def _stored(self, frame: pl.DataFrame) -> RowGroup:
        return keep(frame, {name: name for name in frame.columns}, self.spill)


def _stacked(row_groups: Iterable[RowGroup]) -> pl.DataFrame:
    return pl.concat(pl.DataFrame(row_group.read(row_group.columns)) for row_group in row_groups)
