"""Reading a batch's roles in the form that is computed with: classes as their indexes, ids as they are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalsteps.config.roles import Purpose
from evalsteps.sources.cells.narrowing import as_enum
from evalsteps.sources.cells.numbers import parse_numbers, parse_text
from evalsteps.table.classes import Classes
from evalsteps.table.columns import Columns, Frame, LazyBatch
from evalsteps.table.ids.hashing import Hashes, combine, hash_key, hash_numbers
from evalsteps.table.ids.keys import as_key

_MOST_SPELLINGS = 20_000  # more are no slices


@dataclass(frozen=True)
class RoleReader:
    columns: Columns
    classes: Classes
    numeric_keys: frozenset[str] = frozenset()  # the ids and clusters whose text is all whole numbers
    is_cluster_inferred: bool = False  # from the ids, and not stated in the config

    def keys_for(self, *purposes: Purpose) -> list[str]:
        return [key for key, role in self.columns.roles.items() if role.purpose in purposes]

    @property
    def ids(self) -> list[str]:
        return self.keys_for("id")

    @property
    def checked(self) -> list[str]:
        """The roles that validation looks at. They are also a row's contents."""
        unchecked = self.keys_for("time", "feature", "cause", "derived")
        return [key for key in self.columns.roles if key not in unchecked]

    def read(self, lazy_batch: LazyBatch, keys: Sequence[str]) -> Frame:
        kept = lazy_batch.encoded.read(lazy_batch.encoded.columns.keys() & keys) if lazy_batch.encoded else {}
        found = kept | self.encode(self.columns.read(lazy_batch, [key for key in keys if key not in kept]).frame)
        return {key: found[key] for key in keys}

    def worth_keeping(self, encoded: Frame) -> Frame:
        """The roles that are small now, and were costly to encode or to work out."""
        return {
            key: column
            for key, column in encoded.items()
            if self.columns.roles[key].holds_classes or isinstance(column.dtype, pl.Enum | pl.Boolean)
        }

    def encode(self, frame: Frame) -> Frame:
        encoded = dict(frame)
        for key, column in frame.items():
            role = self.columns.roles[key]
            if role.purpose in ("id", "cluster"):
                encoded[key] = as_key(column, by_value=key in self.numeric_keys)
            elif role.holds_classes:
                encoded[key] = self.classes.encode(column, predicted=role.purpose == "prediction")
            elif role.purpose == "slice" and column.dtype in (pl.String, pl.Categorical):
                encoded[key] = as_enum(column.cast(pl.String), _MOST_SPELLINGS)
        return encoded

    def hash_contents(self, frame: Frame, keys: Sequence[str]) -> Hashes:
        roles = self.columns.roles
        return combine(self._hash(roles[key].purpose, frame[key]) for key in keys if not roles[key].is_aside)

    def _hash(self, purpose: Purpose, column: pl.Series) -> Hashes:
        if purpose in ("id", "cluster"):
            return hash_key(column)
        if purpose == "term" and column.dtype == pl.String:
            return hash_key(column)
        if purpose == "cause":
            return _hash_any(column)
        if purpose != "slice":
            return hash_numbers(column)
        if column.dtype.is_integer():
            return hash_key(as_key(column))
        # A slice has few values, so each is hashed once, in the spelling that all formats share.
        if isinstance(column.dtype, pl.Enum) and not column.null_count():
            return self._hash(purpose, column.dtype.categories).take(column.to_physical().to_numpy())
        texts = column.cast(pl.String).replace("NaN", None) if column.dtype.is_float() else column.cast(pl.String)
        spellings = texts.unique()
        places = texts.replace_strict(spellings, range(len(spellings)), return_dtype=pl.UInt32)
        hashes: Hashes = hash_key(as_key(spellings, by_value=True))[places.to_numpy()]
        return hashes


def _hash_any(column: pl.Series) -> Hashes:
    """Hashes a column cell by cell, so that a number and its text agree whatever else the batch holds."""
    if column.dtype.is_numeric():
        return hash_numbers(parse_numbers(column)[0])
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return np.zeros(len(column), np.uint64)
    texts = parse_text(column)
    spellings = texts.unique().drop_nulls()
    # Each spelling is hashed once, and an empty cell last.
    with_empty = spellings.clone().extend_constant(None, 1)
    numbers = with_empty.cast(pl.Float64, strict=False)
    is_word = (numbers.is_null() & with_empty.is_not_null()).to_numpy()
    hashes = np.where(is_word, hash_key(with_empty), hash_numbers(numbers.fill_nan(None)))
    places = texts.cast(pl.Enum(spellings)).to_physical().cast(pl.Int64).fill_null(len(spellings))
    return np.asarray(hashes[places.to_numpy()])
