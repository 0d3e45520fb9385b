"""Drift: columns' distributions in the window that ends with the as-of day, against those in the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps import metrics
from evalsteps.analyses.drift.bins import DriftBins, DriftBinsFit, refuse_unreadable_cells
from evalsteps.config import Config
from evalsteps.config.roles import (
    WEIGHT,
    declared_roles,
    drifting_columns,
    feature_key,
    feature_roles,
    slice_key,
)
from evalsteps.engine.fits import Fit
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.study import MODEL, Analysis, Findings, Study
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import ALL_ROWS, total
from evalsteps.metrics.drift import bin_weights
from evalsteps.metrics.rows import Rows
from evalsteps.result.curves import DriftHistogram
from evalsteps.result.encoding import numbers
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.bad_data import blaming
from evalsteps.validate import Population
from evalsteps.validate.slices import cuts_of, fewest_cuts, periods_of

BINS_SHOWN = 30


def drift_for(config: Config) -> Analysis | None:
    columns = drifting_columns(config)
    if not columns:
        return None
    gates = [gate for gate in config.gates if metrics.drifting_column(gate.metric)]
    roles = {key: role for key, role in declared_roles(config).items() if role.purpose in ("weight", "slice")}
    roles |= feature_roles(columns)
    recent = Population(
        source="recent", roles=roles, derived=config.derived, cuts=cuts_of(config), with_intervals=False
    )

    # A reference is often a plain validation set, so it needs only the columns that the gates name.
    timeless = periods_of(config.data)
    time_keys = {slice_key(column) for column in timeless}
    gated_keys = {slice_key(column) for gate in gates for column in (*gate.by, *gate.where)}
    slice_keys = {key for key, role in roles.items() if role.purpose == "slice"}
    reference = replace(
        recent,
        source="reference",
        roles={key: role for key, role in roles.items() if key not in time_keys},
        cuts=fewest_cuts(cut.without(timeless) for cut in recent.cuts),
        optional=frozenset({WEIGHT} | slice_keys - gated_keys),
    )
    scores = {name for model in config.models.values() for name in (model.score, *(model.scores or {}).values())}
    side = BinnedSide(tuple(DriftBinsFit(column, column in scores, reference, recent) for column in columns))
    gated = {gate.metric: metrics.find(gate.metric, config.task) for gate in gates}
    return Drift(recent, reference, side, tuple(gated.values()), timeless)


@dataclass(frozen=True)
class BinnedSide(Side):
    """The rows with the bin of each watched column."""

    binnings: tuple[DriftBinsFit, ...]

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return self.binnings

    def rows(self, sides: BatchSides) -> Rows:
        batch, found = sides.batch, {}
        for fit in self.binnings:
            bins = sides.fitted[fit]
            mark = batch.reader.columns.decimal_marks.get(fit.column, ".")
            found[fit.column] = bins.places(batch.frame[feature_key(fit.column)], mark), bins.count
        return replace(batch.rows, bins=found)


@dataclass(frozen=True)
class Drift(Analysis):
    recent: Population
    reference: Population
    side: BinnedSide
    metrics: tuple[Metric, ...]
    timeless: tuple[str, ...]

    def populations(self) -> Sequence[Population]:
        return [self.recent, self.reference]

    def studies(self) -> Sequence[Study]:
        of_recent = Study(
            population=self.recent,
            sides={MODEL: self.side},
            metrics={MODEL: self.metrics},
            reference=self.reference,
            timeless=self.timeless,
        )
        of_reference = Study(
            population=self.reference,
            sides={MODEL: self.side},
            metrics={MODEL: ()},
            more_sums={self.side: [wanted for metric in self.metrics for wanted in metric.reference_sums]},
        )
        return [of_recent, of_reference]

    def findings(self, measurements: Measurements) -> Findings:
        recent, reference = measurements.by_population[self.recent], measurements.by_population[self.reference]
        bins = [recent.passes.value_of(fit) for fit in self.side.binnings]
        refuse_unreadable_cells(recent.passes, [each for each in bins if _weights(recent, each)[each.unreadable]])
        with blaming("reference"):
            faulty = [each for each in bins if _weights(reference, each)[each.unreadable]]
            refuse_unreadable_cells(reference.passes, faulty)
        histograms = [_histogram(each, _weights(recent, each), _weights(reference, each)) for each in bins]
        return Findings({"drift": tuple(histograms)})


def _weights(measurement: Measurement, bins: DriftBins) -> Array:
    """[bin], over all rows."""
    return total(measurement.overall.models[MODEL][bin_weights(bins.column)])[:, ALL_ROWS]


def _histogram(bins: DriftBins, current: Array, reference: Array) -> DriftHistogram:
    """The bins that moved most, in their own order."""
    current, reference = ratio(current, current.sum()), ratio(reference, reference.sum())
    filled = np.flatnonzero(current + reference > 0)
    moved_most = filled[np.argsort(-abs(current - reference)[filled], kind="stable")]
    shown, names = np.sort(moved_most[:BINS_SHOWN]), bins.names
    return DriftHistogram(
        column=bins.column,
        bins=tuple(names[place] for place in shown),
        current=numbers(current[shown]),
        reference=numbers(reference[shown]),
    )
