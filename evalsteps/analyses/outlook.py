"""A campaign's plan and its scenarios. Where no outcome is known yet, the scores say who will leave."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.analyses.estimates.calibrator import AtTheirWord, CalibratorFit
from evalsteps.analyses.estimates.expected import ExpectedLabels
from evalsteps.analyses.estimates.refutation import CalibratedSide
from evalsteps.baselines.by_task import baselines_for
from evalsteps.campaigns.measured import TrialReview
from evalsteps.campaigns.plans import plan_sums, plans_in
from evalsteps.config import Config
from evalsteps.config.roles import as_offer
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.sides import SHARED, BatchSides, Side
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.engine.tables import once_each, why_undefined
from evalsteps.metrics.axes import ALL_ROWS, overall
from evalsteps.metrics.estimated import PREFIX
from evalsteps.metrics.rows import ROWS, WEIGHT, Rows
from evalsteps.policies.models import ModelSide
from evalsteps.policies.offers import OfferChoice
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.result import Note, leading
from evalsteps.result.money import Money, Outlook, ScenarioRow
from evalsteps.result.rows import MODEL
from evalsteps.table import Population

_FIGURES = (leading.NET_GAIN, leading.CASH_OUT)


def outlook_for(config: Config, unlabelled: Population | None, reference: Population | None) -> Analysis:
    """`unlabelled` has the rows for a run that may lack labels, and `reference` those that calibrate their scores."""
    policy = policy_of(MODEL, config.model, config.caps)
    scenarios: dict[str, Side] = {}
    for each in config.scenarios or ():
        offers = OfferChoice((as_offer(each.name),)) if each.amounts else None
        scenarios[each.name] = ModelSide(MODEL, replace(policy, caps=each.in_place_of(config.caps), offers=offers))
    if unlabelled is None:
        return Plans(scenarios, lacks_chances=not config.data.label)
    side, pricing = ModelSide(MODEL, policy), Pricing.of(config)
    expected = Study(
        population=unlabelled,
        sides={MODEL: side},
        metrics={MODEL: [config.catalog.find(PREFIX + name) for name in _FIGURES]},
        outputs={MODEL: config.model},
        pricing=pricing,
        baselines=baselines_for(config.task, (), pricing, classes=(), metrics=()),
        stand_in=ExpectedLabels(CalibratorFit(reference, config.trial) if reference else AtTheirWord()),
        more_sums=_sums_of([side, *scenarios.values()]),
    )
    return Plans(scenarios, expected, _calibrating(config, reference) if reference else None)


def with_calibrated_plan(review: TrialReview, config: Config, reference: Population) -> TrialReview:
    """A trial is held against the plan that was requested, and that went by calibrated scores."""
    calibration = _calibrating(config, reference), _Calibrated(CalibratorFit(reference, config.trial))
    return replace(review, has_chances=True, calibration=calibration)


def _calibrating(config: Config, reference: Population) -> Study:
    scored = {MODEL: config.model.scores_alone}
    return Study(population=reference, sides={MODEL: SHARED}, metrics={MODEL: ()}, outputs=scored)


@dataclass(frozen=True)
class _Calibrated(CalibratedSide):
    """The rows with their chances as labels. A reference that cannot calibrate leaves them without."""

    def rows(self, sides: BatchSides) -> Rows:
        rows, calibrator = sides.batch.outputs[MODEL], sides.fitted[self.calibrator]
        chance = calibrator.chance.take(calibrator.grid.levels(rows.scores[0]))
        return replace(rows, label=chance if calibrator.is_usable else chance * math.nan)


def _sums_of(sides: Sequence[Side]) -> SumsBySide:
    return dict.fromkeys(sides, tuple(plan_sums("weight").values()))


@dataclass(frozen=True, eq=False)
class Plans(Analysis):
    """The gates judge the campaign's own terms alone, so nothing here changes a verdict."""

    scenarios: Mapping[str, Side]
    expected: Study | None = None
    calibrating: Study | None = None
    lacks_chances: bool = False  # there are neither labels, nor scores that can stand for them

    def studies(self) -> Sequence[Study]:
        return [study for study in (self.expected, self.calibrating) if study]

    def sums(self, study: Study) -> SumsBySide:
        return _sums_of([study.sides[MODEL], *self.scenarios.values()]) if study.has_labels else {}

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        if judged.study.has_labels and overall(judged.overall.models[MODEL][WEIGHT]) > 0:
            return Findings({"money": self._planned(judged)})
        expected = self.expected and measurements.by_population.get(self.expected.population)
        if judged.study.controls or not (expected or self.lacks_chances):
            return Findings()
        if not expected:
            message = "Without labels, a request and its scenarios need scores that say how likely each is to leave."
            return Findings(notes=[Note("no_outlook", message)])
        estimator, metrics = expected.overall, expected.study.metrics[MODEL]
        net_gain, cash_out = (estimator.of(metric).overall() for metric in metrics)
        rows = int(overall(estimator.models[MODEL][ROWS]))
        outlook = Outlook(
            is_calibrated=self.calibrating is not None,
            rows=rows,
            net_gain=net_gain,
            cash_out=cash_out,
            reason=why_undefined(metrics[0], rows, estimator, ALL_ROWS) if net_gain.value is None else None,
        )
        return Findings({"money": replace(Money() if outlook.reason else self._planned(expected), outlook=outlook)})

    def _planned(self, measured: Measurement) -> Money:
        model = measured.study.sides[MODEL]
        plans = (plan for each in measured.estimators for plan in plans_in(each.views, model, "weight"))
        scenarios = [
            ScenarioRow.of(name, plan)
            for name, side in self.scenarios.items()
            for plan in plans_in(measured.overall.views, side, "weight")
        ]
        return Money(plans=tuple(once_each(plans, lambda plan: None)), scenarios=tuple(scenarios) or None)
