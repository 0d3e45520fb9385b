"""A column's kind, from a sample of each source. A rule on it must be a formula, so only plain numbers are ordered."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.arrays import Array
from evalsteps.support.spellings import one_spelling_each
from evalsteps.table.features.scales import Numbers, numbers_with
from evalsteps.table.features.survey import clues_in

_GLANCE = 50  # cells; most columns of text show it in these, which spares parsing the rest


@dataclass(frozen=True)
class PlainNumbers:
    scales: tuple[Numbers, ...]  # for each source
    values: Array  # the finite ones of all samples
    has_words_for_empty: bool  # such as NA


def holds_single_values(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object))


def plain_numbers(column: str, samples: Sequence[pl.Series]) -> PlainNumbers | None:
    """The cells as numbers, or None if any is a word, a time, or a code such as 007."""
    scales, parts, has_words = [], [], False
    for cells in samples:
        if cells.dtype.is_temporal() or all(_has_words(cells.head(_GLANCE), Numbers(mark)) for mark in ".,"):
            return None
        if not cells.dtype.is_numeric() and parse_text(cells.unique()).str.contains(r"^0[0-9]").any():
            return None
        scales.append(numbers_with(column, clues_in(cells), stated_mark=None))
        values, unreadable = scales[-1].read(cells)
        if unreadable is not None:
            return None
        has_words |= parse_text(cells.filter(~np.isfinite(values))).count() > 0
        parts.append(values[np.isfinite(values)])
    return PlainNumbers(tuple(scales), np.concatenate(parts), has_words)


def _has_words(cells: pl.Series, scale: Numbers) -> bool:
    return scale.read(cells).unreadable is not None


def category_rows(samples: Sequence[pl.Series], most: int) -> tuple[Counter[str], int]:
    """The rows of each sample's `most` commonest values, each in one spelling; and the number of filled cells."""
    spellings: Counter[str] = Counter()
    filled = 0
    for cells in samples:
        counted = parse_text(cells).drop_nulls().rename("text").value_counts()
        filled += int(counted["count"].sum())
        spellings.update(dict(counted.sort("count", "text", descending=[True, False]).head(most).iter_rows()))
    rows: Counter[str] = Counter()
    for text, shortest in one_spelling_each(spellings).items():
        rows[shortest] += spellings[text]
    return rows, filled
