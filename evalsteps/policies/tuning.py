"""The threshold that reaches a target on labelled rows, found exactly and in bounded memory.

Lowering the threshold flags more rows. Each adds to a `gain` and a `loss`: the weights of the positive and the negative
rows, or for the least cost what flagging it saves and wastes. One pass adds these up in cells between the sample's
scores, and a second takes apart the few cells in which the answer may lie.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from evalsteps.config.model import CHEAPEST, Target
from evalsteps.engine.batch import Batch
from evalsteps.engine.estimator import FEWEST_SUPPORTING_ROWS
from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array, Mask
from evalsteps.support.words import figure

_ROUNDING = 1e-12  # so that 80 of 100 reach 0.8


@dataclass(frozen=True)
class Tuned:
    threshold: float  # where the target is out of reach, the one that comes nearest
    obstacle: str | None = None  # why it is out of reach


@dataclass(frozen=True)
class ThresholdFit(Fit[Tuned]):
    target: Target

    def run(self, passes: Passes) -> Tuned:
        sample = passes.sample
        edges = np.unique(sample.outputs[MODEL].scores[0][_weight_of(sample) > 0])
        curve = self._curve(passes, edges, in_full=np.empty(0))
        if min(curve.positives, curve.rows[-1:].sum() - curve.positives) < FEWEST_SUPPORTING_ROWS:
            return Tuned(0.5, f"it has fewer than {FEWEST_SUPPORTING_ROWS} labelled rows of one class")
        if len(sample) < passes.selection.rows:
            curve = self._curve(passes, edges, in_full=curve.cuts[curve.may_hold(self.target)])
        return curve.best(self.target)

    def _curve(self, passes: Passes, edges: Array, in_full: Array) -> "_Curve":
        batches = passes.map(partial(_cells_of, self.target, edges, in_full), "Finding the threshold")
        cells = reduce(lambda first, second: _summed(pl.concat([first, second])), batches)
        cells = cells.sort("cut", descending=True)
        gain, loss, rows = (cells[name].to_numpy().cumsum(dtype=np.longdouble) for name in ("gain", "loss", "rows"))
        return _Curve(cells["cut"].to_numpy(), gain, loss, rows, int(cells["positives"].sum()))


@dataclass(frozen=True)
class _Curve:
    """For each threshold, from the highest down: the sums of the rows that it flags."""

    cuts: Array
    gain: Array
    loss: Array
    rows: Array
    positives: int  # among all rows

    def best(self, target: Target) -> Tuned:
        if target.kind == CHEAPEST:
            place = int(np.argmax(self.gain - self.loss))
            pays = self.gain[place] > self.loss[place] * (1 + _ROUNDING)
            return Tuned(float(self.cuts[place]), None if pays else "no threshold costs less than flagging no one")
        places = np.flatnonzero(self._reaches(target, self.loss))
        if len(places):
            return Tuned(float(self.cuts[places[0 if target.kind == "recall" else -1]]))
        if target.kind == "fpr":
            least = figure(float(self.loss[0] / self.loss[-1]))
            return Tuned(float(self.cuts[0]), f"the highest score alone gives {least}")
        precision = np.where(self.rows >= FEWEST_SUPPORTING_ROWS, self.gain / (self.gain + self.loss), 0)
        most = f"the best on {FEWEST_SUPPORTING_ROWS} rows or more is {figure(float(precision.max()))}"
        return Tuned(float(self.cuts[precision.argmax()]), most)

    def may_hold(self, target: Target) -> Mask:
        """The cells with a threshold that could beat the best cut, were their gains all ahead of their losses."""
        loss_before = np.concatenate([[0], self.loss[:-1]])
        if target.kind == CHEAPEST:
            return np.asarray(self.gain - loss_before >= np.max(self.gain - self.loss))
        could, does = self._reaches(target, loss_before), np.flatnonzero(self._reaches(target, self.loss))
        places = np.arange(len(could))
        return np.asarray(places == does[0] if target.kind == "recall" else could & (places > does.max(initial=-1)))

    def _reaches(self, target: Target, loss: Array) -> Mask:
        if target.kind == "recall":
            return np.asarray(self.gain >= (target.level - _ROUNDING) * self.gain[-1])
        if target.kind == "fpr":
            return np.asarray(loss <= (target.level + _ROUNDING) * self.loss[-1])
        is_precise = self.gain >= (target.level - _ROUNDING) * (self.gain + loss)
        return np.asarray(is_precise & (self.rows >= FEWEST_SUPPORTING_ROWS))


def _weight_of(batch: Batch) -> Array:
    return np.ones(len(batch)) if batch.rows.weight is None else batch.rows.weight


def _cells_of(target: Target, edges: Array, in_full: Array, batch: Batch) -> pl.DataFrame:
    """A cell goes by its lowest score. In the cells that are taken `in_full`, each score is a cell of its own."""
    rows, weight = batch.outputs[MODEL], _weight_of(batch)
    scores = rows.scores[0] + 0.0  # -0 would group apart from 0
    cuts = np.concatenate([[-np.inf], edges])[edges.searchsorted(scores, "right")]
    cuts = np.where(np.isneginf(cuts) | np.isin(cuts, in_full), scores, cuts)
    worth = rows.prices.always(0) - rows.prices.always(1) if target.kind == CHEAPEST else 2.0 * rows.label - 1
    columns = {
        "cut": cuts,
        "gain": weight * np.maximum(worth, 0),
        "loss": weight * np.maximum(-worth, 0),
        "rows": np.ones(len(batch), np.int64),
        "positives": rows.label.astype(np.int64),
    }
    return _summed(pl.DataFrame(columns).filter(pl.Series(weight > 0)))


def _summed(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.group_by("cut").sum()
