"""Slices that should have rows and have none. No fold sees them, and their number of rows is 0 all the same."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalsteps.engine.measure import Measurement
from evalsteps.result.doubts import RowSource
from evalsteps.result.rows import MODEL, PERIOD, MetricRow, Slice
from evalsteps.table.slices import Cut, slice_identity


@dataclass(frozen=True)
class Expected:
    """Each slice of the judged rows is expected in every window, and in every whole period of it."""

    judged: Measurement
    periods: Mapping[RowSource, Sequence[str]]  # empty without data.period

    def absent(self, measurement: Measurement, cut: Cut) -> list[Slice]:
        periods = self.periods.get(measurement.study.population.source) if PERIOD in cut.columns else None
        present = _slices_in(measurement, cut)
        expected = [*present, *_slices_in(self.judged, cut)]
        if periods is not None:
            others = {slice_identity(values, ignoring=[PERIOD]): values for values in expected}
            expected = [{**values, PERIOD: period} for values in others.values() for period in periods]
        taken = set(map(slice_identity, present))
        return [values for values in expected if slice_identity(values) not in taken and cut.matches(values)]

    def metric_rows(self, measurement: Measurement) -> Iterator[MetricRow]:
        counts = [metric for metric in measurement.study.metrics[MODEL] if metric.is_row_count]
        cuts = [estimator.grouping.cut for estimator in measurement.estimators]
        absent = {slice_identity(values): values for cut in cuts if counts for values in self.absent(measurement, cut)}
        for metric in counts:
            for values in absent.values():
                yield MetricRow(
                    metric=metric.name, model=MODEL, slice=values, value=0.0, low=None, high=None, rows=0, reason=None
                )


def _slices_in(measurement: Measurement, cut: Cut) -> list[Slice]:
    estimator = measurement.estimator_for(cut)
    return [estimator.slices[place] for place in cut.places_among(estimator.slices)] if estimator else []
