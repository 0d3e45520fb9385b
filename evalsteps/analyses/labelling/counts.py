"""One pass that counts the rows with a label and without: by each model's decision and score, and by a trial's arm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps.campaigns.trials.arms import Arms, has_outcome
from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.engine.sides import SHARED, BatchSides, Side
from evalsteps.engine.views import Views
from evalsteps.metrics.built_in.trial import NO_ARM
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints

_RANGES, _RANGES_AMONG_CLASSES = 8, 4
_CELL, _COUNTS = "\0cell", "\0counts"
_BY_BUCKET = Sum(
    "rows by group",
    term=lambda rows: np.asarray(rows.amounts[_COUNTS]),
    split=lambda rows: rows.bins[_CELL],
    weighted_by="nothing",
)
_IN_ALL = replace(_BY_BUCKET, with_replicates=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouped(Side):
    """The rows in groups and ranges: a model's decisions and the ranges of its score in each, or else the arms."""

    model: str | None = None
    decider: Side = SHARED
    edges: Sequence[Array] = (np.empty(0),)  # for each group, where its ranges begin
    arms: Arms | None = None  # with them, a trial's rows and outcomes are counted instead of all rows and labels

    @classmethod
    def by_model(cls, passes: Passes, model: str, arms: Arms | None) -> "Grouped":
        """Each decision has ranges of its own, since few rows may be flagged."""
        plain = cls(model=model, decider=passes.study.sides[model], arms=arms)
        decision, values = plain._outputs(BatchSides(passes.sample, passes.fitted(plain.fits), None))
        decisions = 1 if plain.decider is SHARED else max(1, passes.sample.rows.classes)
        ranges = _RANGES if decisions <= 2 else _RANGES_AMONG_CLASSES
        weights, edges = passes.sample_stands_for, []
        for among in (decision == each for each in range(decisions)):
            shares = np.arange(1, ranges) / ranges
            found = (
                np.quantile(values[among], shares, weights=weights[among], method="inverted_cdf")
                if among.any()
                else shares
            )
            edges.append(found)
        return replace(plain, edges=edges)

    @classmethod
    def by_arm(cls, arms: Arms) -> "Grouped":
        return cls(arms=arms, edges=[np.empty(0)] * arms.count)

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [*self.decider.fits, *(self.arms.model.fits if self.arms and self.arms.model else ())]

    @property
    def needs_ids(self) -> bool:
        return self.decider.needs_ids or bool(self.arms and self.arms.model and self.arms.model.needs_ids)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.edges), len(self.edges[0]) + 1

    def rows(self, sides: BatchSides) -> Rows:
        rows, count = sides.batch.rows, len(sides.batch)
        counts = np.ones(count, bool) if rows.sample_weight is None else rows.sample_weight > 0
        is_known = np.ones(count, bool) if rows.labelled is None else rows.labelled
        group, values = self._outputs(sides)
        if self.arms:
            arm = self.arms.arm_of(sides.batch)
            counts, is_known, group = counts & (arm != NO_ARM), has_outcome(sides.batch), group if self.model else arm
        groups, ranges = self.shape
        cell = group.astype(np.int32) * ranges
        for edges in np.transpose(self.edges):
            cell += values > edges.take(group)
        return replace(rows, amounts={_COUNTS: counts}, bins={_CELL: (2 * cell + is_known, 2 * groups * ranges)})

    def _outputs(self, sides: BatchSides) -> tuple[Ints, Array]:
        """Each row's decision, and its score: among many classes the highest, and in a regression the prediction."""
        decision, values = np.zeros(len(sides.batch), np.int8), np.zeros(len(sides.batch))
        if self.model is None:
            return decision, values
        outputs, decided = sides.batch.outputs[self.model], sides.before_reweighting(self.decider).decision
        if outputs.scores:
            values = np.max(outputs.scores, axis=0)
        elif outputs.prediction is not None:
            values = outputs.prediction
        return decision if decided is None else decided, values


class LabelCounts:
    def __init__(self, passes: Passes, sides: Sequence[Grouped]) -> None:
        self._sum = _BY_BUCKET if passes.reader.roles.keys_for("cluster") else _IN_ALL
        self.views = passes.fold("Checking the labels", {side: [self._sum] for side in sides})

    def of(self, side: Grouped, views: Views) -> Array:
        """[slice, group, range, lacks or has a label, bucket]"""
        by_bucket = np.moveaxis(views.by_bucket(side, self._sum), 0, 1)
        return by_bucket.reshape(views.grouping.size, *side.shape, 2, -1)
