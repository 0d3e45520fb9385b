"""A batch's rows, cut into pieces that are read one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from evalsteps.sources.dataset import size_in_memory
from evalsteps.support.spill import Extent, Spill
from evalsteps.table.ids.hashing import Hashes


@dataclass(frozen=True)
class Pieces:
    """A batch's pieces, in memory while there is room and else on disk.

    A piece is small, so all its columns are stored together.
    """

    contents: Sequence[pl.DataFrame | Extent]
    heights: Sequence[int]

    @classmethod
    def of(cls, frame: pl.DataFrame, heights: Sequence[int], spill: Spill) -> Self:
        """The rows stay in their order."""
        pieces = [frame.slice(start, stop - start) for start, stop in pairwise(np.cumsum([0, *heights]).tolist())]
        if spill.fits(size_in_memory(frame)):
            return cls(pieces, heights)
        return cls([spill.put_frame(piece) for piece in pieces], heights)

    @classmethod
    def by_hash(cls, frame: pl.DataFrame, hashes: Hashes, count: int, spill: Spill) -> Self:
        """Rows with the same hash are in the same piece, in every batch. Within it they stay in their order."""
        piece = (hashes % np.uint64(count)).astype(np.uint16 if count < 1 << 16 else np.int64)  # 16 bits sort by radix
        return cls.of(frame[piece.argsort(kind="stable")], np.bincount(piece, minlength=count).tolist(), spill)

    def read(self, index: int) -> pl.DataFrame:
        content = self.contents[index]
        return content.read_frame() if isinstance(content, Extent) else content
