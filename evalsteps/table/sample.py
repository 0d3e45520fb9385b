"""A sample that does not depend on row order, and holds as much of a rare class as of a common one.

It only guides: where to put bins, and where to look for a cut-off.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalsteps.support.arrays import Array
from evalsteps.table.columns import Frame, stacked, unshared
from evalsteps.table.ids.repeats import Tags

SAMPLE_ROWS = 200_000
_DRAWS = 1 << 24  # a tag's other 8 bits are the bucket


@dataclass(frozen=True)
class Sample:
    frame: Frame
    tags: Tags
    stands_for: Array  # how many rows each one represents


def sampling_rates(class_rows: Sequence[int], rows: int) -> Array:
    """The share of the rows to draw: per class, and last for the rows without one."""
    counts = np.array([*class_rows, rows - sum(class_rows)], float)
    if rows <= SAMPLE_ROWS:
        return np.ones(len(counts))
    rows_per_class = SAMPLE_ROWS / np.count_nonzero(counts)
    return np.where(counts > 0, rows_per_class / counts.clip(1), 0).clip(0, 1)


def draw(frame: Frame, tags: Tags, rates: Array) -> Sample:
    strata = frame["label"].fill_null(-1).to_numpy() if len(rates) > 1 else np.zeros(len(tags), np.int8)
    limits = np.ceil(rates * _DRAWS).astype(np.uint32)
    draws = tags >> np.uint32(8)
    # The highest limit rules out most rows cheaply. Only the rest are held against their own class's.
    rows = np.flatnonzero(draws < limits.max())
    rows = rows[draws[rows] < limits[strata[rows]]]
    places = pl.Series(rows, dtype=pl.get_index_type())
    taken = {key: unshared(column.gather(places)) for key, column in frame.items()}
    return Sample(taken, tags[rows], _DRAWS / limits[strata[rows]])


def merge_samples(parts: Sequence[Sample], keys: Sequence[str]) -> Sample:
    """One sample from the batches' samples, with the roles of these keys."""
    frame = {key: stacked([part.frame[key] for part in parts]) for key in keys}
    tags = np.concatenate([part.tags for part in parts])
    stands_for = np.concatenate([part.stands_for for part in parts])
    return Sample(frame, tags, stands_for)
