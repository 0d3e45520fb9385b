"""Telling rows apart: by their ids, which must be unique, or else by their contents.

Each row gets a tag, 32 random bits that depend on the row alone. Its bucket and its place in the sample follow from
that, so no figure depends on the order of the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from evalsteps.schemas.failures import cell_text
from evalsteps.schemas.problems import EXAMPLES
from evalsteps.support.arrays import Ints
from evalsteps.support.spill import Spill, StoredArray
from evalsteps.support.workers import Workers
from evalsteps.table.columns import Frame, LazyBatch
from evalsteps.table.faults import Fault
from evalsteps.table.ids.hashing import Hashes, combine, hash_key
from evalsteps.table.ids.repeats import SortedHashes, Tags, repeated, store_run, tag_occurrences, tags_of
from evalsteps.table.reader import RoleReader


@dataclass(frozen=True)
class BatchHashes:
    """With ids, the tags are known at once. Without, they wait until equal rows have been counted."""

    ordered: Hashes
    tags: Tags | None = None
    order: Ints | None = None  # for each of the ordered hashes, its row


@dataclass(frozen=True)
class StoredHashes:
    """A batch's hashes, in bounded memory."""

    run: SortedHashes
    tags: StoredArray | None
    order: StoredArray | None


def hash_batch(reader: RoleReader, frame: Frame, contents: Sequence[str]) -> BatchHashes:
    """`contents` are the roles that tell rows apart where they have no id."""
    if not reader.ids:
        hashes = reader.hash_contents(frame, contents)
        order = hashes.argsort()
        return BatchHashes(hashes[order], order=order.astype(np.uint32))
    hashes = combine(hash_key(frame[key]) for key in reader.ids)
    tags = tags_of(hashes)
    # A missing id is a fault of its own, and should not count as a repeated one too.
    if any(frame[key].null_count() for key in reader.ids):
        hashes = hashes[np.logical_and.reduce([frame[key].is_not_null().to_numpy() for key in reader.ids])]
    hashes.sort()
    return BatchHashes(hashes, tags=tags)


def stored(hashes: BatchHashes, table_rows: int, spill: Spill) -> StoredHashes:
    tags, order = (None if each is None else spill.store(each) for each in (hashes.tags, hashes.order))
    return StoredHashes(store_run(hashes.ordered, table_rows, spill), tags, order)


def tags_for(batches: Sequence[StoredHashes], spill: Spill) -> list[StoredArray]:
    """The tags of each batch. Equal rows without an id get different ones."""
    orders = [batch.order for batch in batches if batch.order is not None]
    if not orders:
        return [batch.tags for batch in batches if batch.tags is not None]
    return [spill.store(tags) for tags in tag_occurrences([batch.run for batch in batches], orders, spill)]


def repeated_ids(
    reader: RoleReader, batches: Sequence[StoredHashes], lazy_batches: Sequence[LazyBatch], workers: Workers
) -> list[Fault]:
    """Two ids can share a hash, so the suspects' ids are read and compared."""
    suspects, other_rows = repeated([batch.run for batch in batches])
    if not len(suspects):
        return []
    found = pl.concat(workers.map(partial(_rows_with, reader, suspects), lazy_batches, "Finding repeated ids"))
    places = pl.col("row").list.explode(keep_nulls=False, empty_as_null=False)
    counts = found.group_by(pl.exclude("count", "row")).agg(pl.col("count").sum(), places)
    counts = counts.filter(pl.col("count") > 1)
    rows = int(counts["count"].sum()) + other_rows
    if not rows:
        return []
    first = counts.explode("row", empty_as_null=False).sort("row").head(EXAMPLES)
    ids = first.drop("count", "row").get_columns()
    examples = tuple((row, cell_text(ids, at)) for at, row in enumerate(first["row"]))
    column = ", ".join(reader.columns.roles[key].shown for key in reader.ids)
    return [Fault(column, "with an id that is not unique", rows, examples, "not_unique")]


def _rows_with(reader: RoleReader, suspects: Hashes, lazy_batch: LazyBatch) -> pl.DataFrame:
    """Each id that has one of the suspected hashes, with its count and its first rows."""
    frame = reader.read(lazy_batch, reader.ids)
    ids = pl.DataFrame({str(at): frame[key].cast(pl.String) for at, key in enumerate(reader.ids)})
    suspected = np.isin(combine(hash_key(frame[key]) for key in reader.ids), suspects, kind="sort")
    rows = ids.with_columns(row=pl.Series(lazy_batch.row_numbers())).filter(pl.Series(suspected)).drop_nulls()
    return rows.group_by(ids.columns).agg(pl.len().cast(pl.Int64).alias("count"), pl.col("row").head(EXAMPLES))
