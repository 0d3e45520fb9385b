"""Text columns in a smaller type that spells every cell the same, so that they are cheap to keep and to read again."""

import numpy as np
import polars as pl

FEW_SPELLINGS = 250
# By its length, the least number that is written with no sign and no leading zero.
_LEAST = np.array([0, 0, *(10**digits for digits in range(1, 19))])


def narrowed(text: pl.Series) -> pl.Series:
    start = text.head(2_000)
    if _whole_numbers(start) is not None and (numbers := _whole_numbers(text)) is not None:
        return numbers.shrink_dtype()
    if start.n_unique() <= FEW_SPELLINGS and 0 < len(spellings := text.unique().drop_nulls()) <= FEW_SPELLINGS:
        return text.cast(pl.Enum(spellings.sort()))
    return text


def _whole_numbers(text: pl.Series) -> pl.Series | None:
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count():
        return None
    lengths = text.str.len_bytes().to_numpy()
    return numbers if lengths.max() < len(_LEAST) and (numbers.to_numpy() >= _LEAST.take(lengths)).all() else None
