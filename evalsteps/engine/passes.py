"""Passes over one population's rows. Fits make theirs through this, and so does the main fold."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from evalsteps.config.roles import DAY
from evalsteps.engine.batch import Batch, BatchReader
from evalsteps.engine.bucketing import Bucketing, ByDay
from evalsteps.engine.fits import Fit, Fitted, Value
from evalsteps.engine.histograms import ClassWeights, HistogramPlan, HistogramPlanner
from evalsteps.engine.layers import Layer, layers_of
from evalsteps.engine.plan import Plan
from evalsteps.engine.sides import SHARED, BatchSides, MovingCutoff, Reweighting, Side
from evalsteps.engine.study import Analysis, StandIn, Study, SumsBySide
from evalsteps.engine.summarize import summarize
from evalsteps.engine.summary import Summary, add_to
from evalsteps.engine.views import Folded, Views
from evalsteps.metrics.base import HistogramOf
from evalsteps.support.arrays import Array
from evalsteps.support.workers import Threads
from evalsteps.table import Population, Selection, sample
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.slices import Cut

Output = TypeVar("Output")
HistogramsBySide = Mapping[Side, Sequence[HistogramOf]]


class Passes:
    def __init__(self, study: Study, selection: Selection, others: Mapping[Population, "Passes"]) -> None:
        self.study = study
        self.selection = selection
        of_waves = Cut((study.pricing.wave,)) if study.pricing and study.pricing.wave else None
        waves = next((grouping for grouping in selection.groupings if grouping.cut == of_waves), None)
        self.reader = BatchReader(selection.reader, study.outputs, study.pricing, study.stand_in is not None, waves)
        self.exact = study.exact or selection.rows <= sample.SAMPLE_ROWS
        self._others = others
        self._values: dict[Fit[Any], Any] = {}

    def on(self, population: Population) -> "Passes":
        return self._others[population]

    def keep_only(self, groupings: Sequence[int]) -> None:
        """Leaves the groupings at other places out of every fold. It must come before the first."""
        self.selection = replace(self.selection, groupings=tuple(self.selection.groupings[at] for at in groupings))

    @cached_property
    def sample(self) -> Batch:
        """All rows if they are few. It holds as much of a rare class as of a common one."""
        assert self.selection.sample is not None
        return self.reader.batch_of(self.selection.sample.frame, self.selection.sample.tags)

    @property
    def sample_stands_for(self) -> Array:
        """How many rows each one in the sample represents."""
        assert self.selection.sample is not None
        return self.selection.sample.stands_for

    @cached_property
    def by_day(self) -> ByDay | None:
        """The buckets that show errors in runs. None unless the population asks for them, and has several days."""
        if DAY not in self.selection.reader.columns.roles:
            return None
        ages = np.unique(np.concatenate(list(self.map_lazily(_ages_in, "Finding the days"))))
        return ByDay(ages) if len(ages) > 1 else None

    def value_of(self, fit: Fit[Value]) -> Value:
        """Runs the fit, unless an equal one has been run."""
        owner = self if fit.population is None else self.on(fit.population)
        if fit not in owner._values:
            owner._values[fit] = fit.run(owner)
        value: Value = owner._values[fit]
        return value

    def fitted(self, fits: Iterable[Fit[Any]]) -> Fitted:
        return Fitted({fit: self.value_of(fit) for fit in fits})

    def map(self, work: Callable[[Batch], Output], doing: str) -> Iterator[Output]:
        """One pass for work that is not a sum. `doing` names the work in the progress bar."""
        return self.selection.map(partial(_on_batch, self.reader, work), doing)

    def map_lazily(self, work: Callable[[Columns, LazyBatch], Output], doing: str) -> Iterator[Output]:
        """One pass for work that reads only a few roles."""
        return self.selection.map(partial(work, self.selection.reader.columns), doing)

    def fold(self, doing: str, sums: SumsBySide, *, histograms: HistogramsBySide | None = None) -> list[Views]:
        """Returns the views of each grouping, all rows first."""
        return fold_together([(self, self.plan(sums, histograms=histograms))], doing)[0]

    def plan(
        self,
        sums: SumsBySide,
        *,
        histograms: HistogramsBySide | None = None,
        reweighting: Reweighting | None = None,
        moving_cutoffs: Mapping[Side, MovingCutoff] | None = None,
        analyses: Sequence[Analysis] = (),
        stand_in: StandIn | None = None,
        bucketing: Bucketing = None,
    ) -> Plan:
        """Runs the fits that all these name, and returns what is left to do in one pass."""
        histograms = histograms or {}
        fits = [fit for side in [*sums, *histograms] for fit in side.fits]
        fits += [fit for analysis in analyses for fit in analysis.fits(self.study)]
        if reweighting:
            fits += reweighting.fits
        if stand_in:
            fits += stand_in.fits
        if any(of.balanced for wanted in histograms.values() for of in wanted):
            fits.append(ClassWeights())
        fitted = self.fitted(fits)
        pairs = [(SHARED if each.shared else side, each) for side, wanted in sums.items() for each in wanted]
        return Plan(
            study=self.study,
            reader=replace(self.reader, bucketing=bucketing),
            groupings=self.selection.groupings,
            layers=self._layers,
            fitted=fitted,
            reweighting=reweighting,
            sums=sorted(dict.fromkeys(pairs), key=lambda pair: pair[1].of_column),
            histograms=self._histogram_plans(histograms, fitted),
            moving_cutoffs=moving_cutoffs or {},
            analyses=analyses,
            stand_in=stand_in,
        )

    @cached_property
    def _layers(self) -> tuple[Layer, ...]:
        sizes = [grouping.size for grouping in self.selection.groupings]
        classes = len(self.selection.reader.classes.names)
        return layers_of(sizes, classes, may_cross=not self.study.baselines.differ_by_slice)

    def _histogram_plans(self, histograms: HistogramsBySide, fitted: Fitted) -> list[HistogramPlan]:
        if not any(histograms.values()):
            return []
        buckets = {grouping: layer.buckets for layer in self._layers for grouping in layer.groupings}
        groupings = self.selection.groupings
        planner = HistogramPlanner(self.sample, groupings, [buckets[at] for at in range(len(groupings))], self.exact)
        sampled = BatchSides(self.sample, fitted, reweighting=None)
        tasks: list[Callable[[], HistogramPlan]] = []
        for side, wanted in histograms.items():
            for of in dict.fromkeys(of._replace(balanced=False) for of in wanted):
                tasks.append(partial(planner.plan, len(tasks), side, sampled[side], of, wanted))
        return list(Threads().map(_quietly, tasks, "Planning"))


def fold_together(folds: Sequence[tuple[Passes, Plan]], doing: str) -> list[list[Views]]:
    """One pass for the plans of studies that have the same rows. Returns each one's views."""
    plans = [plan for _, plan in folds]
    sums: list[dict[Hashable, Any]] = [{} for _ in plans]
    for summaries in folds[0][0].selection.map(partial(_summaries, plans), doing):
        for merged, summary in zip(sums, summaries, strict=True):
            add_to(merged, summary)
    views = []
    for (passes, plan), merged in zip(folds, sums, strict=True):
        folded = Folded(plan, plan.stand_in.completed(plan, merged) if plan.stand_in else merged, passes.value_of)
        views.append([Views(folded, index) for index in range(len(plan.groupings))])
    return views


def _summaries(plans: Sequence[Plan], lazy_batch: LazyBatch) -> list[Summary]:
    return [summarize(plan, lazy_batch) for plan in plans]


def _ages_in(columns: Columns, lazy_batch: LazyBatch) -> Array:
    return columns.read(lazy_batch, [DAY]).frame[DAY].unique().to_numpy()


def _quietly(task: Callable[[], Output]) -> Output:
    with np.errstate(all="ignore"):  # each thread has its own
        return task()


def _on_batch(reader: BatchReader, work: Callable[[Batch], Output], lazy_batch: LazyBatch) -> Output:
    return work(reader.read(lazy_batch))
