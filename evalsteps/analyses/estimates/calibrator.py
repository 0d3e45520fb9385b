"""The chance that a row is positive, given its score: an isotonic regression on the reference, and its error."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from evalsteps.campaigns.trials.arms import Arms
from evalsteps.config.roles import CLUSTER
from evalsteps.config.trial import Trial
from evalsteps.engine.batch import Batch
from evalsteps.engine.fits import Fit
from evalsteps.engine.grid import Grid, grid_with_table
from evalsteps.engine.layers import BUCKETS, FEWEST_BUCKETS
from evalsteps.engine.passes import Passes
from evalsteps.metrics.built_in.money import TREATED
from evalsteps.metrics.built_in.trial import TREATMENT
from evalsteps.metrics.estimated import FEWEST_OF_A_CLASS, FEWEST_ROWS, Footing
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array, Ints, ratio, run_starts
from evalsteps.table import Population, Selection
from evalsteps.table.ids.hashing import hash_key

# The calibrator's error is kept for this many bands of scores. The first and the last are beyond its range.
BANDS = FEWEST_BUCKETS
_LEVELS_PER_CUBE_ROOT = 2.5  # of the rows. Finer levels fit noise, which makes the scores look better than they are.
_TAIL_ROWS = 15  # levels narrow towards both ends, down to about this many rows
_MARGIN = 0.05  # a score is far outside the reference's range if it is beyond it by this share of its width
_ERROR_OUTSIDE = 0.25  # the standard error of a chance of which nothing is known
_FEWEST_PAIRS = 30
_TABLE_ENTRIES = 1 << 14


@dataclass(frozen=True, kw_only=True)
class Calibrator:
    """Scores fall into levels, and neighbouring levels into bands."""

    grid: Grid
    chance: Array  # [level]
    band: Ints  # [level]
    footing: Ints  # [level]
    errors: Array  # [band, bucket]: how far each bucket of the reference moves a band's chance
    correlation: float = 0.0  # between the labels of one cluster, given their scores
    trusts_scores: bool = False  # each score is its row's chance

    @classmethod
    def unusable(cls, why: Footing) -> "Calibrator":
        return cls(
            grid=Grid(np.empty(0)),
            chance=np.array([0.5]),
            band=np.zeros(1, np.uint8),
            footing=np.array([why], np.int8),
            errors=np.zeros((BANDS, BUCKETS)),
        )

    @property
    def is_usable(self) -> bool:
        return bool((self.footing == Footing.SOUND).any())


@dataclass(frozen=True)
class AtTheirWord(Fit[Calibrator]):
    """Stands for a calibration where there is no reference."""

    def run(self, passes: Passes) -> Calibrator:
        return replace(Calibrator.unusable(Footing.SOUND), trusts_scores=True)


class _Counts(NamedTuple):
    weight: Array  # [level, bucket, class]
    rows: Array  # [class]
    squared_weight: Array  # [level]


@dataclass(frozen=True)
class CalibratorFit(Fit[Calibrator]):
    """The sample places the levels, and one pass weighs each class in them."""

    reference: Population
    trial: Trial | None

    @property
    def population(self) -> Population:
        return self.reference

    def run(self, passes: Passes) -> Calibrator:
        arms = self._arms_in(passes.selection)
        weight = _weight_of(arms, passes.sample)
        scores, stands_for = _scores_of(passes.sample)[weight > 0], passes.sample_stands_for[weight > 0]
        if not len(scores):
            return Calibrator.unusable(Footing.TOO_FEW)
        edges = _edges(scores, stands_for)
        grid = grid_with_table(edges, np.empty(0), _TABLE_ENTRIES)
        counts = _Counts(np.zeros((len(edges) + 1, BUCKETS, 2)), np.zeros(2), np.zeros(len(edges) + 1))
        for found in passes.map(partial(_count, grid, arms), "Calibrating"):
            counts = _Counts(*map(np.add, counts, found))
        if counts.rows.min() == 0:
            return Calibrator.unusable(Footing.ONE_CLASS)
        effective_rows = counts.weight.sum() ** 2 / counts.squared_weight.sum()
        if not effective_rows.round() >= FEWEST_ROWS or counts.rows.min() < FEWEST_OF_A_CLASS:
            return Calibrator.unusable(Footing.TOO_FEW)

        # The outer levels hold no sampled row. They take their neighbours' chances.
        inner = _Counts(counts.weight[1:-1], counts.rows, counts.squared_weight[1:-1])
        negative, positive = inner.weight.sum(axis=1).T
        from scipy import optimize  # slow to import, and only estimates need it

        fitted = optimize.isotonic_regression(positive / (negative + positive), weights=negative + positive).x
        chance = np.pad(fitted.clip(0, 1), 1, mode="edge")
        band = 1 + np.arange(len(fitted)) * (BANDS - 2) // len(fitted)
        return Calibrator(
            grid=grid,
            chance=chance,
            band=np.pad(band, 1, constant_values=(0, BANDS - 1)).astype(np.uint8),
            footing=np.pad(np.full(len(fitted), Footing.SOUND, np.int8), 1, constant_values=Footing.OUTSIDE),
            errors=_errors(inner, band),
            correlation=_correlation(passes.sample, weight, chance[grid.levels(_scores_of(passes.sample))]),
        )

    def _arms_in(self, selection: Selection) -> Arms | None:
        """None where the reference does not say who was treated."""
        if self.trial and selection.groups:
            return Arms.of(self.trial, selection, model=None, needs_treatment=False)
        return Arms() if TREATED in selection.reader.columns.roles else None


def _scores_of(batch: Batch) -> Array:
    return batch.outputs[MODEL].scores[0]


def _weight_of(arms: Arms | None, batch: Batch) -> Array:
    """A treated customer's label shows the offer's effect, so only the others count."""
    rows = batch.rows
    weight = np.ones(len(batch)) if rows.weight is None else rows.weight
    return weight if arms is None else weight * (arms.arm_of(batch) < TREATMENT)


def _edges(scores: Array, stands_for: Array) -> Array:
    """Each level's lowest score. The first and the last edge are where "far outside" begins.

    Levels are equal steps in the sum of a score's rank and that rank's logit, so they are narrow in the tails, where
    top shares and rare cases are. A score that many rows share has a level of its own.
    """
    values, places = np.unique(scores, return_inverse=True)
    rows = np.bincount(places, weights=stands_for)
    count = rows.sum()
    rank = (rows.cumsum() - rows / 2) / count
    stretched = special.logit((rank * count + _TAIL_ROWS) / (count + 2 * _TAIL_ROWS))
    position = (rank + 0.5 + stretched / (2 * np.log1p(count / _TAIL_ROWS))) / 2
    starts = values[run_starts(np.floor(position * round(_LEVELS_PER_CUBE_ROOT * np.cbrt(count))))]
    margin = _MARGIN * values[-1] - _MARGIN * values[0]
    return np.concatenate([[values[0] - margin], starts[1:], [np.nextafter(values[-1] + margin, np.inf)]])


def _count(grid: Grid, arms: Arms | None, batch: Batch) -> _Counts:
    levels, weight, label = grid.levels(_scores_of(batch)), _weight_of(arms, batch), batch.rows.label
    size = len(grid.edges) + 1
    cells = (levels * BUCKETS + batch.buckets()) * 2 + label
    return _Counts(
        weight=np.bincount(cells, weight, size * BUCKETS * 2).reshape(size, BUCKETS, 2),
        rows=np.bincount(label, weight > 0, 2),
        squared_weight=np.bincount(levels, np.square(weight), size),
    )


def _errors(counts: _Counts, band: Ints) -> Array:
    """[band, bucket]: Σ weight × (label - the band's share of positives) / the band's weight.

    That is a bucket's influence on the band's share, and the squares add up to its variance. For a sum over many
    scores, an isotonic regression is asymptotically as uncertain as such shares are (Groeneboom and Jongbloed, 2014).
    """
    weight = np.zeros((BANDS, BUCKETS, 2))
    np.add.at(weight, band, counts.weight)
    band_weight = weight.sum(axis=(1, 2))
    share = ratio(weight[..., 1].sum(axis=1), band_weight)
    residuals = weight[..., 1] - share[:, None] * weight.sum(axis=2)
    errors = np.nan_to_num(ratio(residuals, band_weight[:, None]))

    # A band of one class is no certainty: the bands that have only negatives might have had one positive among them.
    one_row = ratio(np.bincount(band, counts.squared_weight, BANDS), np.square(band_weight))
    unseen = np.zeros(BANDS)
    for is_pure in (share == 0, share == 1):
        unseen[is_pure] = one_row[is_pure] / np.sqrt(is_pure.sum())
    unseen[[0, -1]] = _ERROR_OUTSIDE
    from scipy import linalg  # slow to import, and only estimates need it

    independent_signs = linalg.hadamard(BUCKETS)[:BANDS] * np.random.default_rng(0).choice([-1, 1], BUCKETS)
    return np.asarray(errors + unseen[:, None] * independent_signs / np.sqrt(BUCKETS))


def _correlation(sample: Batch, weight: Array, chance: Array) -> float:
    """Σ r r' / Σ σ σ' over the pairs of rows in one cluster, where r = label - chance and σ² = chance (1 - chance).

    That is the moment estimate of an exchangeable correlation (Liang and Zeger, 1986). Where the reference does not
    tell, it is 1, which gives the widest intervals.
    """
    if CLUSTER not in sample.frame:
        return 1.0
    counts = weight > 0
    _, cluster = np.unique(hash_key(sample.frame[CLUSTER])[counts], return_inverse=True)
    label, chance = sample.rows.label[counts], chance[counts]

    def over_pairs(values: Array) -> float:
        return float(np.square(np.bincount(cluster, values)).sum() - np.square(values).sum()) / 2

    most = over_pairs(np.sqrt(chance * (1 - chance)))
    if over_pairs(np.ones(len(label))) < _FEWEST_PAIRS or most <= 0:
        return 1.0
    return float(np.clip(over_pairs(label - chance) / most, 0, 1))
