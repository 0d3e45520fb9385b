"""Drift: columns' distributions in the window that ends with the as-of day, against those in the reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from evalsteps.analyses.drift.affordable import AffordableSlices
from evalsteps.analyses.drift.watched import metrics_of
from evalsteps.config import Config
from evalsteps.config.roles import feature_key
from evalsteps.config.sections import Source
from evalsteps.engine.fits import Fit
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.passes import Passes
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.study import Analysis, Findings, Study
from evalsteps.metrics import Metric, drifting_column
from evalsteps.metrics.axes import ALL_ROWS, total
from evalsteps.metrics.built_in.drift import MISSING, bin_weights
from evalsteps.metrics.rows import Rows
from evalsteps.result import Note
from evalsteps.result.curves import DriftHistogram
from evalsteps.result.encoding import number, numbers
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.support.words import listing
from evalsteps.table import Population
from evalsteps.table.features.bins import Categories, DriftBins, Ranges, Unbinned
from evalsteps.table.features.kinds import Watched, bins_of, refuse_strays
from evalsteps.table.slices import cut_of, period_columns_of

BINS_SHOWN = 30
COLUMNS_NAMED = 20  # in a note
_COLUMNS_AT_ONCE = 10


def drift_for(
    config: Config, watched: tuple[Watched, ...], recent: Population, reference: Population | None
) -> Analysis:
    binning = DriftBinsFit(
        watched=watched,
        recent=recent,
        reference=reference or recent,  # for missing[COLUMN] alone, the data itself shows whether NA is a value
        settings=(config.reference or config.data, config.data),
        timezone=config.data.timezone,
    )
    periods = period_columns_of(config.data)
    gated = [cut_of(gate) for gate in config.gates if drifting_column(gate.metric)]
    affordable = AffordableSlices(binning, (*gated, *(cut.without(periods) for cut in gated)))
    return Drift(recent, reference, binning, affordable, metrics_of(config, watched), periods)


@dataclass(frozen=True, kw_only=True)
class DriftBinsFit(Fit[Mapping[str, DriftBins]]):
    """The bins of each watched column."""

    watched: tuple[Watched, ...]
    recent: Population
    reference: Population
    settings: tuple[Source, Source]  # of the reference, and of the data
    timezone: str

    @property
    def population(self) -> Population:
        return self.reference

    def run(self, passes: Passes) -> Mapping[str, DriftBins]:
        return bins_of(self.watched, passes.selection, passes.on(self.recent).selection, self.settings, self.timezone)


@dataclass(frozen=True)
class BinnedSide(Side):
    """The rows with the bin of each watched column, and the state of its cell."""

    binning: DriftBinsFit
    in_reference: bool

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self.binning]

    def rows(self, sides: BatchSides) -> Rows:
        batch, bins, in_reference = sides.batch, sides.fitted[self.binning], self.in_reference
        columns = sorted(bins)  # as the fold takes them
        starts = {column: at - at % _COLUMNS_AT_ONCE for at, column in enumerate(columns)}
        read = batch.read
        assert read

        @lru_cache(maxsize=1)
        def placed(start: int) -> dict[str, tuple[Ints, Ints]]:
            some = columns[start : start + _COLUMNS_AT_ONCE]
            cells = read(list(map(feature_key, some)))
            return {column: bins[column].place(cells[feature_key(column)], in_reference) for column in some}

        return replace(
            batch.rows,
            bins=_OnDemand(lambda column: (placed(starts[column])[column][0], bins[column].count)),
            states=_OnDemand(lambda column: placed(starts[column])[column][1]),
        )


class _OnDemand(dict[str, Any]):
    """A lookup that keeps nothing."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        self._find = find

    def __missing__(self, key: str) -> Any:
        return self._find(key)


@dataclass(frozen=True)
class Drift(Analysis):
    recent: Population
    reference: Population | None
    binning: DriftBinsFit
    affordable: AffordableSlices
    metrics: tuple[Metric, ...]
    period_columns: tuple[str, ...]

    def studies(self) -> Sequence[Study]:
        now, before = BinnedSide(self.binning, in_reference=False), BinnedSide(self.binning, in_reference=True)
        in_bins = [bin_weights(each.column) for each in self.binning.watched]
        of_recent = Study(
            population=self.recent,
            sides={MODEL: now},
            metrics={MODEL: self.metrics},
            more_sums={now: in_bins},
            reference=self.reference,
            period_columns=self.period_columns,
            affordable=self.affordable,
        )
        if self.reference is None:
            return [of_recent]
        of_reference = Study(
            population=self.reference,
            sides={MODEL: before},
            metrics={MODEL: [metric for metric in self.metrics if metric.family == MISSING]},
            more_sums={before: in_bins + [wanted for metric in self.metrics for wanted in metric.reference_sums]},
            affordable=self.affordable,
        )
        return [of_recent, of_reference]

    def findings(self, measurements: Measurements) -> Findings:
        if self.reference is None:
            return Findings()
        recent, reference = measurements.by_population[self.recent], measurements.by_population[self.reference]
        binned = recent.passes.value_of(self.binning)
        histograms, faulty, notes = [], {}, []
        for watched in self.binning.watched:
            column, bins = watched.column, binned[watched.column]
            if isinstance(bins, Unbinned):
                continue
            now, then = _weights(recent, column), _weights(reference, column)
            has_vanished = bool(then[:-1].any() and not now[:-1].any()) and not watched.is_strict
            histograms.append(replace(_histogram(column, bins, now, then), has_vanished=has_vanished or None))
            if not isinstance(bins, Ranges):
                continue
            if now[bins.strays] and watched.is_strict and not bins.allows_strays:
                faulty[column] = bins.recent_scale
            elif now[bins.strays] or bins.allows_strays:
                message = f"Some cells of {column} are not {bins.reference_scale.noun}, and psi has a bin for them."
                notes.append(Note("stray_values", message))
        refuse_strays(recent.passes.selection, faulty)
        if vanished := [histogram.column for histogram in histograms if histogram.has_vanished]:
            message = f"Absent or empty in the data, unlike in the reference: {listing(vanished, COLUMNS_NAMED)}."
            notes.insert(0, Note("column_vanished", message))
        taken = [grouping.cut for grouping in recent.passes.selection.groupings]
        if left_out := [" and ".join(cut.columns) for cut in self.recent.cuts if cut not in taken]:
            message = f"Drift is not shown by {listing(left_out)}: the slices are too many, and no drift gate has them."
            notes.append(Note("drift_left_out", message))
        return Findings({"drift": tuple(histograms)}, [*notes, *self._notes_on_unbinned(binned)])

    def _notes_on_unbinned(self, binned: Mapping[str, DriftBins]) -> Iterator[Note]:
        compared = {metric.of_column for metric in self.metrics if metric.family != MISSING}
        by_reason: dict[str, list[str]] = {}
        for column, bins in binned.items():
            if isinstance(bins, Unbinned) and column in compared:
                by_reason.setdefault(bins.reason, []).append(column)
        for reason, columns in by_reason.items():
            yield Note("drift_left_out", f"Drift leaves out columns with {reason}: {listing(columns, COLUMNS_NAMED)}.")


def _weights(measurement: Measurement, column: str) -> Array:
    """[bin], over all rows."""
    return total(measurement.overall.models[MODEL][bin_weights(column)])[:, ALL_ROWS]


def _histogram(column: str, bins: DriftBins, current: Array, reference: Array) -> DriftHistogram:
    """The bins that moved most, in their own order. Values that must not be quoted share one."""
    current, reference, names = ratio(current, current.sum()), ratio(reference, reference.sum()), bins.names
    if isinstance(bins, Categories) and bins.unquoted:
        *others, last = sorted(bins.unquoted)
        names[last] = "(other values)"
        for shares in (current, reference):
            shares[last] += shares[others].sum()
            shares[others] = 0
    filled = np.flatnonzero(current + reference > 0)
    moved_most = filled[np.argsort(-abs(current - reference)[filled], kind="stable")]
    shown = np.sort(moved_most[:BINS_SHOWN])
    return DriftHistogram(
        column=column,
        bins=tuple(names[place] for place in shown),
        current=numbers(current[shown]),
        reference=numbers(reference[shown]),
        missing_in_reference=number(reference[-1]),
    )
