"""Whether judged rows are among those that a model was fitted on, or that its threshold was found on.

Both sides are split by a hash of their keys, and compared part by part.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from evalsteps.config.roles import CLUSTER, LABEL
from evalsteps.result import Note, doubts
from evalsteps.result.doubts import RowSource, found_in
from evalsteps.sources import Dataset
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted, figure
from evalsteps.support.workers import Workers
from evalsteps.table.columns import Columns, LazyBatch, lazy_batches_of
from evalsteps.table.ids.hashing import Hashes, combine, hash_key
from evalsteps.table.ids.keys import as_join_key
from evalsteps.table.ids.partitions import Pieces
from evalsteps.table.population import TableSpec
from evalsteps.table.reader import RoleReader
from evalsteps.table.selection import Selection

_ROWS_AT_ONCE = 4_000_000
_MATTERS = 0.05  # of the judged rows, beyond chance, may have helped to find the threshold


class Hashed(NamedTuple):
    hashes: Hashes
    empty: int = 0  # rows that lack a key
    shapes: Sequence[int] = ()  # for each key, the rows in which it is a whole number, and those in which it is a date


@dataclass(frozen=True, kw_only=True)
class _Split:
    """One side's keys."""

    batches: Sequence[Pieces]
    parts: int
    rows: int
    empty: int
    shapes: Sequence[float]  # as shares of the rows
    checksum: int  # the same for the same keys in any order

    @classmethod
    def of(cls, found: Iterable[Hashed], parts: int, spill: Spill) -> Self:
        batches, counts, checksum = [], [], 0
        for hashes, empty, shapes in found:
            batches.append(Pieces.by_hash(pl.DataFrame({"hash": hashes}), hashes, parts, spill))
            counts.append([len(hashes), empty, *shapes])
            checksum = (checksum + int(hashes.sum())) % 2**64
        rows, empty, *shapes = np.sum(counts, axis=0).tolist()
        shares = [each / rows for each in shapes]
        return cls(batches=batches, parts=parts, rows=rows, empty=empty, shapes=shares, checksum=checksum)

    def rows_among(self, other: Self) -> int:
        return sum(own.join(theirs, "hash", how="semi").height for own, theirs in zip(self, other, strict=True))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (pl.concat(each.read(part) for each in self.batches) for part in range(self.parts))


@dataclass(frozen=True)
class TrainingRows:
    """The training rows by their cluster, and by their id, as far as the source has those columns."""

    known: dict[tuple[str, ...], _Split]  # by the keys of the roles
    notes: Sequence[Note]  # on the columns that it lacks

    @classmethod
    def of(cls, spec: TableSpec, dataset: Dataset, other_rows: int, spill: Spill, workers: Workers) -> Self:
        """`spec` has the roles of the ids and of the cluster. Raises BadData."""
        present = [key for key in spec.roles if dataset.absent.isdisjoint(spec.names([key]))]
        lacking = " or ".join(repr(role.text) for key, role in spec.roles.items() if key not in present)
        if dataset.problems:
            raise BadData(*dataset.problems)
        if not present:
            raise bad_data(f"it has no column {lacking}, by which its rows are recognised", code="missing_column")
        ways = [tuple(key for key in present if key == CLUSTER), tuple(key for key in present if key != CLUSTER)]
        parts, known = (dataset.rows + other_rows) // _ROWS_AT_ONCE + 1, {}
        for keys in filter(None, ways):
            work = partial(hashed_keys, spec.columns(keys, dataset), keys)
            known[keys] = _Split.of(workers.map(work, list(lazy_batches_of(dataset)), "Reading ids"), parts, spill)
            if empty := known[keys].empty:
                names = ", ".join(spec.roles[key].text for key in keys)
                message = f"{names}: empty in {counted(empty, 'row')}, which could be any of the judged ones"
                raise bad_data(message, names, code="missing_value")
        note = Note("training_unchecked", f"It has no column {lacking}, so rows are not compared by that.")
        return cls(known, [note] if lacking else [])

    def notes_on(self, selection: Selection, source: RowSource) -> list[Note]:
        """A doubt, if any of these rows was trained on. A reference need not have ids."""
        ways = [keys for keys in self.known if selection.reader.columns.roles.keys() >= set(keys)]
        if cause := next(filter(None, (self._overlap(selection, keys) for keys in ways)), None):
            return found_in(source, [doubts.doubt("seen_in_training", cause, [doubts.UNSEEN])])
        unchecked = Note("training_unchecked", "Without ids, its rows cannot be compared with the training rows.")
        return found_in(source, [unchecked] if not ways and source == "reference" else [])

    def _overlap(self, selection: Selection, keys: tuple[str, ...]) -> str | None:
        columns, known = selection.reader.columns, self.known[keys]
        with Spill() as scratch:
            own = _Split.of(selection.map(partial(hashed_keys, columns, keys), "Comparing ids"), known.parts, scratch)
            seen = own.rows_among(known)
        names = " and ".join(columns.roles[key].text for key in keys)
        if seen:
            rows = f"{seen:,} of {counted(own.rows, 'row')} ({figure(seen / own.rows, 'share')})"
            return f"{rows} share their {names} with the training rows. Use rows that the model has not seen."
        if are_unlike(own.shapes, known.shapes):
            cause = f"{names} holds numbers or ISO dates on one side only"
            return f"The training rows cannot be recognised: {cause}. Spell the values alike."
        return None


@dataclass(frozen=True)
class ScoredRows:
    """A reference's labelled rows, by their score and by their ids, if it has any."""

    keys: tuple[str, ...]
    known: _Split

    @classmethod
    def of(cls, selection: Selection, score: str, other_rows: int, spill: Spill) -> Self:
        keys, parts = (score, *selection.reader.ids), (selection.rows + other_rows) // _ROWS_AT_ONCE + 1
        return cls(keys, _Split.of(selection.map(partial(_labelled, selection.reader, keys), "Hashing"), parts, spill))

    def share_of(self, judged: Selection) -> float:
        """The share of those labelled rows that are among these, or 0 where chance explains nearly all of them.

        Without ids, a new row has a known score about as often as a known row shares its own (Good, 1953).
        """
        known = self.known
        if not (known.rows and judged.reader.columns.roles.keys() >= {*self.keys, LABEL}):
            return 0.0
        with Spill() as scratch:
            hashed = judged.map(partial(_labelled, judged.reader, self.keys), "Comparing scores")
            own = _Split.of(hashed, known.parts, scratch)
            if not own.rows or own.checksum == known.checksum:
                return float(bool(own.rows))
            share = own.rows_among(known) / own.rows
        chance = sum(int(part["hash"].is_duplicated().sum()) for part in known) / known.rows
        noise = 4 * math.sqrt(chance * (1 - chance) * (1 / own.rows + 2 / known.rows))
        return share if share > chance + noise + _MATTERS else 0.0


def are_unlike(shapes: Sequence[float], other_shapes: Sequence[float]) -> bool:
    """Whether a key has a shape in all rows of one side, and in none of the other."""
    return any(set(shares) == {0, 1} for shares in zip(shapes, other_shapes, strict=False))


def hashed_keys(columns: Columns, keys: Sequence[str], lazy_batch: LazyBatch) -> Hashed:
    frame = columns.read(lazy_batch, keys).frame
    spelt = [_loosely(frame[key]) for key in keys]
    empty = int(np.logical_or.reduce([each.is_null().to_numpy() for each in spelt]).sum())
    return Hashed(combine(map(hash_key, spelt)), empty, [count for each in spelt for count in _shapes_in(each)])


def _loosely(cells: pl.Series) -> pl.Series:
    """A match that is missed would let a gate pass, so this drops what exports lose: letter case and leading zeros.

    It also drops the apostrophe that keeps an id from being a formula in a list of ours.
    """
    key = as_join_key(cells, by_value=True)
    return (
        key.str.to_lowercase().str.strip_prefix("'").str.replace(r"^0+([0-9]+)$", "$1")
        if key.dtype == pl.String
        else key
    )


def _shapes_in(key: pl.Series) -> tuple[int, int]:
    dates = int(key.str.contains(r"^\d{4}-\d\d-\d\d").sum()) if key.dtype == pl.String else 0
    return key.cast(pl.Int64, strict=False).count(), dates


def _labelled(reader: RoleReader, keys: Sequence[str], lazy_batch: LazyBatch) -> Hashed:
    frame = reader.read(lazy_batch, [*keys, LABEL])
    return Hashed(reader.hash_contents(frame, keys)[frame[LABEL].is_not_null().to_numpy()])
