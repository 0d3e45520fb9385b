"""Whether judged rows are among those that a model was fitted on. Both sides are split by a hash, part by part."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsteps.config.roles import CLUSTER
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt
from evalsteps.sources import Dataset
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import counted, figure
from evalsteps.support.workers import Workers
from evalsteps.table.columns import Columns, LazyBatch, lazy_batches_of
from evalsteps.table.ids.hashing import Hashes, combine, hash_key, hash_numbers
from evalsteps.table.ids.keys import as_join_key
from evalsteps.table.ids.partitions import Pieces
from evalsteps.table.population import TableSpec
from evalsteps.table.selection import Selection

_ROWS_AT_ONCE = 4_000_000


class _Hashed(NamedTuple):
    hashes: Hashes
    empty: int  # rows that lack a key
    numbers: list[int]  # for each key, the rows in which it is a whole number


@dataclass(frozen=True, kw_only=True)
class _Split:
    """One side's keys."""

    batches: Sequence[Pieces]
    rows: int
    empty: int
    numbers: Sequence[int]

    @classmethod
    def of(cls, found: Iterable[_Hashed], parts: int, spill: Spill) -> "_Split":
        batches, counts = [], []
        for hashes, empty, numbers in found:
            batches.append(Pieces.by_hash(pl.DataFrame({"hash": hashes}), hashes, parts, spill))
            counts.append([len(hashes), empty, *numbers])
        rows, empty, *numbers = np.sum(counts, axis=0).tolist()
        return cls(batches=batches, rows=rows, empty=empty, numbers=numbers)

    def rows_among(self, other: "_Split", part: int) -> int:
        own, theirs = (pl.concat(each.read(part) for each in side.batches) for side in (self, other))
        return own.join(theirs, "hash", how="semi").height


@dataclass(frozen=True)
class TrainingRows:
    """The training rows by their cluster, and by their id, as far as the source has those columns."""

    known: dict[tuple[str, ...], _Split]  # by the keys of the roles
    parts: int

    @classmethod
    def of(cls, spec: TableSpec, dataset: Dataset, other_rows: int, spill: Spill, workers: Workers) -> "TrainingRows":
        """`spec` has the roles of the ids and of the cluster. Raises BadData."""
        present = [key for key in spec.roles if dataset.absent.isdisjoint(spec.names([key]))]
        if dataset.problems or not present:
            names = " or ".join(repr(role.text) for role in spec.roles.values())
            lacking = bad_data(f"it has no column {names}, by which its rows are recognised", code="missing_column")
            raise BadData(*dataset.problems or lacking.problems)
        ways = [tuple(key for key in present if key == CLUSTER), tuple(key for key in present if key != CLUSTER)]
        parts, known = (dataset.rows + other_rows) // _ROWS_AT_ONCE + 1, {}
        for keys in filter(None, ways):
            work = partial(_hashed, spec.columns(keys, dataset), keys)
            known[keys] = _Split.of(workers.map(work, list(lazy_batches_of(dataset)), "Reading ids"), parts, spill)
            if empty := known[keys].empty:
                names = ", ".join(spec.roles[key].text for key in keys)
                message = f"{names}: empty in {counted(empty, 'row')}, which could be any of the judged ones"
                raise bad_data(message, names, code="missing_value")
        return cls(known, parts)

    def doubts_on(self, selection: Selection) -> Iterator[Doubt]:
        columns = selection.reader.columns
        for keys, known in self.known.items():
            if not columns.roles.keys() >= set(keys):  # a reference need not have them
                continue
            with Spill() as scratch:
                own = _Split.of(selection.map(partial(_hashed, columns, keys), "Comparing ids"), self.parts, scratch)
                seen = sum(own.rows_among(known, part) for part in range(self.parts))
            names = " and ".join(columns.roles[key].text for key in keys)
            if seen:
                share = figure(seen / own.rows, "share")
                cause = f"{seen:,} of {counted(own.rows, 'row')} ({share}) share their {names} with the training rows."
                yield _doubt(f"{cause} Judge the model on rows that it has not seen.")
                return
            if any({a / own.rows, b / known.rows} == {0, 1} for a, b in zip(own.numbers, known.numbers, strict=True)):
                cause = f"The training rows cannot be recognised: {names} holds numbers on one side only."
                yield _doubt(f"{cause} Spell the values alike.")
                return


def _doubt(message: str) -> Doubt:
    return doubts.doubt("seen_in_training", message, [doubts.UNSEEN])


def _hashed(columns: Columns, keys: Sequence[str], lazy_batch: LazyBatch) -> _Hashed:
    frame = columns.read(lazy_batch, keys).frame
    spelt = [_loosely(frame[key]) for key in keys]
    empty = int(np.logical_or.reduce([each.is_null().to_numpy() for each in spelt]).sum())
    return _Hashed(combine(map(hash_key, spelt)), empty, [each.cast(pl.Int64, strict=False).count() for each in spelt])


def _loosely(cells: pl.Series) -> pl.Series:
    """A match that is missed would let a gate pass, so this drops what exports lose: letter case and leading zeros."""
    key = as_join_key(cells, by_value=True)
    return key.str.to_lowercase().str.replace(r"^0+([0-9]+)$", "$1") if key.dtype == pl.String else key


def fingerprint(selection: Selection, key: str) -> int:
    """A number that is the same for two sets of rows that have the same numbers in this role, in any order."""
    return sum(selection.map(partial(_sum_of_hashes, selection.reader.columns, key), "Comparing scores")) % 2**64


def _sum_of_hashes(columns: Columns, key: str, lazy_batch: LazyBatch) -> int:
    return int(hash_numbers(columns.read(lazy_batch, [key]).frame[key]).sum())
