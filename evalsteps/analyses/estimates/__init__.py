"""Estimates without labels, for the window that ends with the as-of day, from scores calibrated on the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalsteps.analyses.estimates.calibrator import CalibratorFit
from evalsteps.analyses.estimates.contradiction import Gated, contradictions
from evalsteps.analyses.estimates.expected import ExpectedLabels
from evalsteps.analyses.estimates.refutation import SUMS, CalibratedSide, refutation
from evalsteps.baselines.by_task import baselines_for
from evalsteps.config import Config, Gate
from evalsteps.engine.measure import Measurements
from evalsteps.engine.sides import SHARED
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.metrics.built_in.money import savings
from evalsteps.metrics.estimated import estimated
from evalsteps.policies.models import ModelSide
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.result.rows import MODEL
from evalsteps.table import Population
from evalsteps.table.slices import Cut, cut_of


def estimates_for(
    config: Config, gates: Sequence[Gate], recent: Population, mature: Population, reference: Population
) -> Analysis:
    """`gates` are those on estimates. `mature` is `recent` itself where the run has one window."""
    metrics = {gate.metric: config.catalog.find(gate.metric) for gate in gates}
    if config.priced:  # for the paragraph on money
        metrics |= {metric.name: metric for metric in map(estimated, savings())}
    calibrator, pricing = CalibratorFit(reference, config.trial), Pricing.of(config)
    of_recent = Study(
        population=recent,
        sides={MODEL: ModelSide(MODEL, policy_of(MODEL, config.model, config.caps))},
        metrics={MODEL: list(metrics.values())},
        outputs={MODEL: config.model},
        pricing=pricing,
        baselines=baselines_for(config.task, config.baselines, pricing, classes=(), metrics=()),
        stand_in=ExpectedLabels(calibrator),
        exact=config.compute.exact,
    )
    return Estimates(
        of_recent=of_recent,
        of_mature=of_recent if mature is recent else replace(of_recent, population=mature),
        of_reference=Study(
            population=reference, sides={MODEL: SHARED}, metrics={MODEL: ()}, outputs={MODEL: config.model.scores_alone}
        ),
        calibrated=CalibratedSide(calibrator),
        gated=tuple(dict.fromkeys(Gated(gate.metric, cut) for gate in gates for cut in (Cut(()), cut_of(gate)))),
    )


@dataclass(frozen=True, eq=False)
class Estimates(Analysis):
    of_recent: Study
    of_mature: Study  # the same estimates of the rows whose labels can contradict them; of_recent if those are the same
    of_reference: Study  # measures nothing: its rows are for the calibrator
    calibrated: CalibratedSide  # of the judged rows, whose labels test it
    gated: tuple[Gated, ...]

    def studies(self) -> Sequence[Study]:
        return list(dict.fromkeys([self.of_recent, self.of_mature, self.of_reference]))

    def sums(self, study: Study) -> SumsBySide:
        return {self.calibrated: SUMS} if study.has_labels else {}

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        if not judged.study.has_labels:
            return Findings()
        sliced = dict.fromkeys(judged.estimator_for(cut) for _, cut in self.gated if cut.columns)
        found = refutation(self.calibrated, judged.overall, [each for each in sliced if each])
        estimated = measurements.by_population[self.of_mature.population]
        return Findings(notes=[*found, *contradictions(self.gated, estimated, judged, found)])
