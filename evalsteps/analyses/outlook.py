"""A campaign's plan and its scenarios. Where no outcome is known yet, the scores say who will leave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.analyses.estimates.calibrator import AtTheirWord, CalibratorFit
from evalsteps.analyses.estimates.expected import ExpectedLabels
from evalsteps.baselines.by_task import baselines_for
from evalsteps.campaigns.plans import plan_sums, plans_in
from evalsteps.config import Config
from evalsteps.config.roles import as_offer
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.engine.tables import once_each, why_undefined
from evalsteps.metrics.axes import ALL_ROWS, overall
from evalsteps.metrics.estimated import PREFIX
from evalsteps.metrics.rows import ROWS, WEIGHT
from evalsteps.policies.models import ModelSide
from evalsteps.policies.offers import OfferChoice
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.result import leading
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
        return Plans(scenarios)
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
    scored = {MODEL: config.model.scores_alone}
    if reference is None:
        return Plans(scenarios, expected)
    return Plans(
        scenarios, expected, Study(population=reference, sides={MODEL: SHARED}, metrics={MODEL: ()}, outputs=scored)
    )


def _sums_of(sides: Sequence[Side]) -> SumsBySide:
    return dict.fromkeys(sides, tuple(plan_sums("weight").values()))


@dataclass(frozen=True, eq=False)
class Plans(Analysis):
    """The gates judge the campaign's own terms alone, so nothing here changes a verdict."""

    scenarios: Mapping[str, Side]
    expected: Study | None = None
    calibrating: Study | None = None

    def studies(self) -> Sequence[Study]:
        return [study for study in (self.expected, self.calibrating) if study]

    def sums(self, study: Study) -> SumsBySide:
        return _sums_of([study.sides[MODEL], *self.scenarios.values()]) if study.has_labels else {}

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        if judged.study.has_labels and overall(judged.overall.models[MODEL][WEIGHT]) > 0:
            return Findings({"money": self._planned(judged)})
        expected = self.expected and measurements.by_population.get(self.expected.population)
        if not expected or judged.study.controls:
            return Findings()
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
