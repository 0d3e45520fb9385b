"""Drift: columns' distributions in the window that ends with the as-of day, against those in the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps import metrics
from evalsteps.analyses.drift.bins import DriftBins, Ranges
from evalsteps.analyses.drift.fit import DriftBinsFit, refuse_strays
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
from evalsteps.result import Note
from evalsteps.result.curves import DriftHistogram
from evalsteps.result.encoding import numbers
from evalsteps.support.arrays import Array, ratio
from evalsteps.validate import Population
from evalsteps.validate.slices import cuts_of, fewest_cuts, period_columns_of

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
    period_columns = period_columns_of(config.data)
    time_keys = {slice_key(column) for column in period_columns}
    gated_keys = {slice_key(column) for gate in gates for column in (*gate.by, *gate.where)}
    slice_keys = {key for key, role in roles.items() if role.purpose == "slice"}
    reference = replace(
        recent,
        source="reference",
        roles={key: role for key, role in roles.items() if key not in time_keys},
        cuts=fewest_cuts(cut.without(period_columns) for cut in recent.cuts),
        optional=frozenset({WEIGHT} | slice_keys - gated_keys),
    )
    scores = {name for model in config.models.values() for name in (model.score, *(model.scores or {}).values())}
    assert config.reference
    fits = tuple(
        DriftBinsFit(
            column=column,
            is_score=column in scores,
            recent=recent,
            reference=reference,
            data_settings=config.data,
            reference_settings=config.reference,
        )
        for column in columns
    )
    gated = {gate.metric: config.catalog.find(gate.metric) for gate in gates}
    return Drift(recent, reference, fits, tuple(gated.values()), period_columns)


@dataclass(frozen=True)
class BinnedSide(Side):
    """The rows with the bin of each watched column."""

    binnings: tuple[DriftBinsFit, ...]
    in_reference: bool

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return self.binnings

    def rows(self, sides: BatchSides) -> Rows:
        batch, found = sides.batch, {}
        for fit in self.binnings:
            bins = sides.fitted[fit]
            found[fit.column] = bins.places(batch.frame[feature_key(fit.column)], self.in_reference), bins.count
        return replace(batch.rows, bins=found)


@dataclass(frozen=True)
class Drift(Analysis):
    recent: Population
    reference: Population
    binnings: tuple[DriftBinsFit, ...]
    metrics: tuple[Metric, ...]
    period_columns: tuple[str, ...]

    def populations(self) -> Sequence[Population]:
        return [self.recent, self.reference]

    def studies(self) -> Sequence[Study]:
        of_recent = Study(
            population=self.recent,
            sides={MODEL: BinnedSide(self.binnings, in_reference=False)},
            metrics={MODEL: self.metrics},
            reference=self.reference,
            period_columns=self.period_columns,
        )
        side = BinnedSide(self.binnings, in_reference=True)
        of_reference = Study(
            population=self.reference,
            sides={MODEL: side},
            metrics={MODEL: ()},
            more_sums={side: [wanted for metric in self.metrics for wanted in metric.reference_sums]},
        )
        return [of_recent, of_reference]

    def findings(self, measurements: Measurements) -> Findings:
        recent, reference = measurements.by_population[self.recent], measurements.by_population[self.reference]
        histograms, faulty, notes = [], {}, []
        for fit in self.binnings:
            bins, now, then = recent.passes.value_of(fit), _weights(recent, fit.column), _weights(reference, fit.column)
            histograms.append(_histogram(fit.column, bins, now, then))
            if isinstance(bins, Ranges) and bins.allows_strays:
                message = f"Some cells of {fit.column} are not {bins.reference_scale.noun}, and psi has a bin for them."
                notes.append(Note("stray_values", message))
            elif isinstance(bins, Ranges) and now[bins.strays]:
                faulty[fit.column] = bins.recent_scale
        refuse_strays(recent.passes, faulty)
        return Findings({"drift": tuple(histograms)}, notes)


def _weights(measurement: Measurement, column: str) -> Array:
    """[bin], over all rows."""
    return total(measurement.overall.models[MODEL][bin_weights(column)])[:, ALL_ROWS]


def _histogram(column: str, bins: DriftBins, current: Array, reference: Array) -> DriftHistogram:
    """The bins that moved most, in their own order."""
    current, reference = ratio(current, current.sum()), ratio(reference, reference.sum())
    filled = np.flatnonzero(current + reference > 0)
    moved_most = filled[np.argsort(-abs(current - reference)[filled], kind="stable")]
    shown, names = np.sort(moved_most[:BINS_SHOWN]), bins.names
    return DriftHistogram(
        column=column,
        bins=tuple(names[place] for place in shown),
        current=numbers(current[shown]),
        reference=numbers(reference[shown]),
    )
