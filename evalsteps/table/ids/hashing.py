"""A hash of our own, since polars' changes between versions and intervals must not.

A whole number hashes the same as its text, so a CSV and a Parquet file of the same rows give the same result.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 50_000  # so that they stay in the processor's cache through all steps


def mix(values: Hashes) -> Hashes:
    """The finaliser of SplitMix64: one-to-one, and every input bit reaches every output bit."""
    mixed = values + GOLDEN
    for start in range(0, len(mixed), _AT_ONCE):
        part = mixed[start : start + _AT_ONCE]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            part ^= part >> np.uint64(shift)
            part *= np.uint64(factor)
        part ^= part >> np.uint64(31)
    return mixed


def combine(parts: Iterable[Hashes]) -> Hashes:
    remaining = iter(parts)
    combined = next(remaining)
    for part in remaining:
        combined = mix(combined * GOLDEN + part)
    return combined


def hash_numbers(column: pl.Series) -> Hashes:
    # Adding 0 turns -0 into 0.
    return mix((column.cast(pl.Float64).fill_null(np.inf).to_numpy() + 0.0).view(np.uint64))


def hash_key(key: pl.Series) -> Hashes:
    if key.dtype != pl.String:
        if key.null_count():
            return np.where(key.is_null().to_numpy(), np.uint64(0), hash_key(key.cast(pl.Int64).fill_null(0)))
        return mix(key.cast(pl.Int64).to_numpy().view(np.uint64))
    whole = key.cast(pl.Int64, strict=False)
    if whole.null_count() == len(key):
        return _hash_text(key)
    # 007 and +7 are other ids than 7.
    is_number = (whole.cast(pl.String) == key).fill_null(False)
    if is_number.all():
        return hash_key(whole)
    return np.where(is_number.to_numpy(), hash_key(whole), _hash_text(key))


def _hash_text(text: pl.Series) -> Hashes:
    """Eight bytes at a time, for all rows at once. No value hashes to 0."""
    bytes_left = text.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    content = text.str.join("").cast(pl.Binary).item() + bytes(8)
    # Overlapping: words[i] is the eight bytes from byte i on.
    words = np.ndarray((len(content) - 7,), "<u8", content, strides=(1,))
    hashes = bytes_left.view(np.uint64) * GOLDEN
    # These, and bytes_left, hold only the rows that are not finished.
    rows = np.arange(len(bytes_left))
    places = bytes_left.cumsum() - bytes_left
    state = hashes
    while len(rows):
        unfinished = bytes_left > 0
        if not unfinished.all():
            hashes[rows] = state
            rows = rows[unfinished]
            places = places[unfinished]
            bytes_left = bytes_left[unfinished]
            state = state[unfinished]
            continue
        word = words[places]
        if bytes_left.min() < 8:
            # Shifts out the bytes that belong to the next row.
            word <<= (8 * np.maximum(8 - bytes_left, 0)).view(np.uint64)
        state = mix(state ^ word)
        places = places + 8
        bytes_left = bytes_left - 8
    return hashes
