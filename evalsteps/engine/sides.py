"""A side: one way of looking at the rows, for which sums are taken. It is a model, a baseline or a policy's variant."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from evalsteps.engine.batch import Batch
from evalsteps.engine.fits import Fit, Fitted
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.built_in.trial import TrialRows
from evalsteps.metrics.histogram import Histogram
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints

if TYPE_CHECKING:
    from evalsteps.engine.views import Views


class Side(ABC):
    """One way of looking at the rows. Declare one as a frozen dataclass."""

    @abstractmethod
    def rows(self, sides: "BatchSides") -> Rows:
        """The batch as this side sees it."""

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        """Those whose values `rows` looks up."""
        return ()

    @property
    def needs_ids(self) -> bool:
        """Ids are costly to read, and only ties at a cut-off need them."""
        return False

    def moving_cutoff(self, fitted: Fitted) -> "MovingCutoff | None":
        return None


class SlicewiseSide(Side):
    """A side that differs from slice to slice, such as predicting each slice's own mean."""

    def rows(self, sides: "BatchSides") -> Rows:
        return sides.batch.rows

    @abstractmethod
    def rows_by_slice(self, sides: "BatchSides", grouping: int, slice_of_row: Ints) -> Rows: ...

    @abstractmethod
    def histogram(self, views: "Views", of: HistogramOf) -> Histogram:
        """The fold takes none for such a side, since its values have no one scale."""


@dataclass(frozen=True)
class SharedSide(Side):
    """The side for sums that depend on no model."""

    def rows(self, sides: "BatchSides") -> Rows:
        return sides.batch.rows


SHARED = SharedSide()


@dataclass(frozen=True, kw_only=True)
class MovingCutoff:
    """Other rows would have moved a side's cut-off. Two variants of the side show to what effect."""

    looser: Side
    tighter: Side
    used: Sum  # what the cut-off holds at a fixed amount per row: the rows taken, or the spend
    rows: Sum  # what that is per


class Reweighting(Protocol):
    """A trial. It changes the weight that rows have as evidence, for every side alike."""

    @property
    def fits(self) -> Sequence[Fit[Any]]: ...

    def trial_rows(self, sides: "BatchSides") -> TrialRows: ...

    def seen_by(self, side: Side, sides: "BatchSides", trial: TrialRows) -> TrialRows: ...


class BatchSides:
    """One batch as each side sees it. A side's rows are worked out once."""

    def __init__(self, batch: Batch, fitted: Fitted, reweighting: Reweighting | None) -> None:
        self.batch = batch
        self.fitted = fitted
        self._reweighting = reweighting
        self._unweighted: dict[Side, Rows] = {}
        self._reweighted: dict[Side, Rows] = {}

    def __getitem__(self, side: Side) -> Rows:
        rows = self.before_reweighting(side)
        if self._reweighting is None:
            return rows
        if side not in self._reweighted:
            trial = self._reweighting.seen_by(side, self, self._trial)
            self._reweighted[side] = replace(rows, weight=self._weight, trial=trial)
        return self._reweighted[side]

    def before_reweighting(self, side: Side) -> Rows:
        if side not in self._unweighted:
            self._unweighted[side] = side.rows(self)
        return self._unweighted[side]

    @cached_property
    def buckets(self) -> Ints:
        return self.batch.buckets()

    @cached_property
    def _trial(self) -> TrialRows:
        assert self._reweighting is not None
        return self._reweighting.trial_rows(self)

    @cached_property
    def _weight(self) -> Array:
        factor, weight = self._trial.control_weight, self.batch.rows.weight
        return factor if weight is None else factor * weight
