"""Text columns in a smaller type that spells every cell the same, so that they are cheap to keep and to read again."""

import numpy as np
import polars as pl

FEW_SPELLINGS = 250
# By its length, the least number that is written with no sign and no leading zero.
_LEAST = np.array([0, 0, *(10**digits for digits in range(1, 19))])


def narrowed(text: pl.Series) -> pl.Series:
    # The start is tried first, since it rules out most columns at little cost.
    start = text.head(2_000)
    if _whole_numbers(start) is not None:
        numbers = _whole_numbers(text)
        if numbers is not None:
            return numbers.shrink_dtype()
    if start.n_unique() <= FEW_SPELLINGS:
        spellings = text.unique().drop_nulls()
        if 0 < len(spellings) <= FEW_SPELLINGS:
            return text.cast(pl.Enum(spellings.sort()))
    return text


def _whole_numbers(text: pl.Series) -> pl.Series | None:
    """None unless every cell is spelled as its number would be printed: 007 and +7 are not."""
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count():
        return None
    lengths = text.str.len_bytes().to_numpy()
    if lengths.max() >= len(_LEAST):
        return None
    return numbers if (numbers.to_numpy() >= _LEAST.take(lengths)).all() else None
