"""Which of a source's rows are mature, recent, or of the reference. The masks may overlap."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

from evalsteps.result.doubts import RowSource
from evalsteps.sources import Dataset

Masks = frozenset[RowSource]


@dataclass(frozen=True)
class Masked:
    """A source's rows, divided so that each row group lies wholly inside or outside of each mask."""

    dataset: Dataset
    masks: tuple[Masks, ...]  # for each row group, those that hold it

    @classmethod
    def whole(cls, dataset: Dataset, masks: Iterable[RowSource]) -> Self:
        """Each of the masks holds all rows."""
        return cls(dataset, (frozenset(masks),) * len(dataset.row_groups))

    def under(self, mask: RowSource) -> Dataset:
        return self._keeping(mask in masks for masks in self.masks)

    def parts(self) -> dict[Masks, Dataset]:
        """The rows under each combination of masks. No row is in two parts."""
        return {part: self._keeping(masks == part for masks in self.masks) for part in dict.fromkeys(self.masks)}

    def _keeping(self, are_kept: Iterable[bool]) -> Dataset:
        return replace(self.dataset, row_groups=tuple(compress(self.dataset.row_groups, are_kept)))
