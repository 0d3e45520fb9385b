"""The measuring step: each study's fits and its one main fold."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from evalsteps.engine.bucketing import Bucketing, ByRow, Rehashed
from evalsteps.engine.estimator import Estimator, has_few_units
from evalsteps.engine.passes import Passes, fold_together
from evalsteps.engine.plan import Plan
from evalsteps.engine.sides import SHARED, MovingCutoff, Side
from evalsteps.engine.study import Analysis, Study
from evalsteps.engine.tables import baseline_rows, metric_rows, once_each
from evalsteps.engine.views import Views
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.rows import CLASS_WEIGHT, EVIDENCE, LABELLED, ROWS, SAMPLE_WEIGHT, WEIGHT, Sum, as_count
from evalsteps.result.rows import MODEL, BaselineRow, MetricRow
from evalsteps.support.arrays import Array
from evalsteps.table import Population, Selection
from evalsteps.table.slices import Cut, slice_identity

_MEASURING = "Measuring"  # in the progress bar


class Measurement:
    """What one study found."""

    def __init__(self, passes: Passes, views: list[Views], others: Mapping[Population, "Measurement"]) -> None:
        """`views` are those of its main fold."""
        self.study = passes.study
        self.passes = passes
        self._views = views
        self._by_day = _fold(passes, bucketing=passes.by_day) if passes.by_day else None
        has_fixed_groups = passes.reader.roles.is_cluster_inferred and any(map(np.any, map(has_few_units, self._views)))
        self._by_row = _fold(passes, bucketing=ByRow()) if has_fixed_groups and not self.study.stand_in else None
        self._others = others

    @cached_property
    def estimators(self) -> list[Estimator]:
        """An estimator for each grouping."""
        return [
            self._estimator(views, *(fold[at] if fold else None for fold in (self._by_day, self._by_row)))
            for at, views in enumerate(self._views)
        ]

    def _estimator(self, views: Views, by_day: Views | None = None, by_row: Views | None = None) -> Estimator:
        return Estimator(views, self.passes.exact, partial(self._in_reference, views), by_day, by_row)

    def redraw(self, metric: Metric, draws: int) -> None:
        """Makes the metric's intervals the mean over so many draws of random buckets. Each takes a pass."""
        is_ranked = bool(metric.histograms(len(self.overall.models[MODEL].classes)))
        for salt in range(1 + len(self.overall.redrawn(metric)), draws):
            folded = _fold(self.passes, bucketing=Rehashed(salt), with_histograms=is_ranked)
            for estimator, views in zip(self.estimators, folded, strict=True):
                estimator.redrawn(metric).append(self._estimator(views))
        for outdated in ("metric_rows", "baseline_rows"):
            vars(self).pop(outdated, None)

    @property
    def overall(self) -> Estimator:
        return self.estimators[0]

    def estimator_for(self, cut: Cut) -> Estimator | None:
        return next((each for each in self.estimators if each.grouping.cut.serves(cut)), None)

    def tallies_of(self, analysis: Analysis) -> dict[Hashable, Any]:
        """The merged tallies of an analysis, by its own keys."""
        return self._views[0].folded.tallies_of(analysis)

    @cached_property
    def metric_rows(self) -> list[MetricRow]:
        rows = [row for estimator in self.estimators for row in metric_rows(estimator)]
        return once_each(rows, lambda row: (row.metric, row.model)) if self._slices_may_repeat else rows

    @cached_property
    def baseline_rows(self) -> list[BaselineRow]:
        rows = [row for estimator in self.estimators for row in baseline_rows(estimator)]
        return once_each(rows, lambda row: row.name) if self._slices_may_repeat else rows

    @property
    def _slices_may_repeat(self) -> bool:
        """Two gates' `where` can match the same slice."""
        return sum(bool(views.grouping.cut.where) for views in self._views) > 1

    def _in_reference(self, views: Views, wanted: Sum) -> Array:
        """The reference's total of a sum in each of these slices, and 0 where it has no such slice: [..., slice, 1]."""
        assert self.study.reference is not None
        reference, period_columns = self._others[self.study.reference], self.study.period_columns
        counterpart = reference.estimator_for(views.grouping.cut.without(period_columns))
        totals = total_column((counterpart or reference.overall).models[MODEL][wanted])
        aligned = np.zeros((*totals.shape[:-2], views.grouping.size, 1))
        if counterpart is None:
            return aligned
        places = {slice_identity(values): place for place, values in enumerate(counterpart.slices)}
        for own_place in range(len(views.grouping.slices)):
            place = places.get(slice_identity(views.grouping.values(own_place), ignoring=period_columns))
            if place is not None:
                aligned[..., own_place, :] = totals[..., place, :]
        return aligned


@dataclass(frozen=True)
class Measurements:
    judged: Measurement  # of the mature rows
    by_population: Mapping[Population, Measurement]
    analyses: Sequence[Analysis]  # whose tallies were taken

    @property
    def reported(self) -> list[Measurement]:
        """The measurements whose figures are this run's, the judged rows first."""
        return [each for each in self.in_use if each.study.population.source != "reference"]

    @property
    def in_use(self) -> list[Measurement]:
        """The measurements that are reported, and those of the reference that gates rest on."""
        return [each for rows, each in self.by_population.items() if not (rows.only_explains or rows.is_second_look)]


class Work(NamedTuple):
    """The first study is of the judged rows, which are also those that the analyses take their tallies from."""

    studies: Sequence[Study]
    analyses: Sequence[Analysis]


def measure(works: Sequence[Work], selections: Mapping[Population, Selection]) -> list[Measurements]:
    """There is a work for each candidate. They have the same judged rows, which are folded in one pass."""
    # Fits and references look other populations up, so each of these is given the lookup before it is complete.
    passes: dict[Population, Passes] = {}
    measured: dict[Population, Measurement] = {}
    for study in (study for work in works for study in work.studies):
        assert study.population not in passes, "each study needs a population of its own"
        passes[study.population] = Passes(study, selections[study.population], others=passes)
    for own in passes.values():
        if own.study.affordable:
            own.keep_only(own.value_of(own.study.affordable))
    judged = {work.studies[0].population: work.analyses for work in works}
    folds = [(passes[population], _plan(passes[population], analyses)) for population, analyses in judged.items()]
    views = dict(zip(judged, fold_together(folds, _MEASURING), strict=True))
    for population, own in passes.items():
        measured[population] = Measurement(own, views.get(population) or _fold(own), others=measured)
    return [
        Measurements(
            measured[studies[0].population], {each.population: measured[each.population] for each in studies}, analyses
        )
        for studies, analyses in works
    ]


def _fold(passes: Passes, bucketing: Bucketing = None, with_histograms: bool = True) -> list[Views]:
    return fold_together([(passes, _plan(passes, (), bucketing, with_histograms))], _MEASURING)[0]


def _plan(
    passes: Passes, analyses: Sequence[Analysis], bucketing: Bucketing = None, with_histograms: bool = True
) -> Plan:
    """A pass that takes all that the study's metrics and these analyses read."""
    study, classes = passes.study, len(passes.selection.reader.classes.names)
    sums: dict[Side, list[Sum]] = {SHARED: [ROWS, LABELLED, EVIDENCE, WEIGHT, SAMPLE_WEIGHT]}
    if classes:
        sums[SHARED].append(CLASS_WEIGHT)
    histograms: dict[Side, Sequence[HistogramOf]] = {}
    moving_cutoffs: dict[Side, MovingCutoff] = {}
    for name, side in study.sides.items():
        metrics = study.metrics[name]
        sums.setdefault(side, []).extend(_sums_of(metrics))
        histograms[side] = list(dict.fromkeys(of for metric in metrics for of in metric.histograms(classes)))
        # A top share or a budget ends at a cut-off that other rows would have moved, which intervals must allow for.
        # An estimate is of these very rows, so its cut-off stays.
        if not study.stand_in and (cutoff := side.moving_cutoff(passes.fitted(side.fits))):
            moving_cutoffs[side] = cutoff
            sums[side].append(cutoff.used)
            of_decisions = _sums_of(metric for metric in metrics if metric.depends_on_decisions)
            # Counts of rows only say how much evidence there is, so they do not move.
            moving = [wanted for wanted in of_decisions if wanted.weighted_by != "nothing"]
            sums[cutoff.looser] = [*moving, cutoff.used]
            sums[cutoff.tighter] = [*moving, cutoff.used]
    if study.controls or passes.reader.roles.keys_for("weight"):
        for side in (SHARED, *study.sides.values()):
            sums[side] += [as_count(wanted) for wanted in sums[side] if wanted.counts_rows]
    histograms |= study.baselines.histograms(histograms[study.sides[MODEL]])
    of_baselines = study.baselines.sums(_sums_of(study.metrics[MODEL]))
    for more in (study.more_sums, of_baselines, *(analysis.sums(study) for analysis in analyses)):
        for side, wanted in more.items():
            sums.setdefault(side, []).extend(wanted)
    # Only the folds that give whole intervals need tails, and an estimate has no mistakes to look at.
    if bucketing in (None, ByRow()) and not study.stand_in:
        for side in (*study.sides.values(), *of_baselines):
            sums[side] += [each for wanted in sums[side] if wanted.tail for each in wanted.tail.sums(classes)]
    if bucketing in (None, ByRow()) and study.pricing and any(study.pricing.acceptances):
        for side in (*study.sides.values(), *of_baselines):
            sums[side] += [wanted.slope for wanted in sums[side] if wanted.slope]
    return passes.plan(
        sums,
        histograms=histograms if with_histograms else None,
        reweighting=study.controls,
        moving_cutoffs=moving_cutoffs,
        analyses=analyses,
        stand_in=study.stand_in,
        bucketing=bucketing,
    )


def _sums_of(metrics: Iterable[Metric]) -> list[Sum]:
    return [wanted for metric in metrics for wanted in metric.sums]
