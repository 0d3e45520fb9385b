"""Estimates without labels, for the window that ends with the as-of day, from scores calibrated on the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalsteps.analyses.estimates.calibrator import CalibratorFit
from evalsteps.analyses.estimates.contradiction import Gated, contradictions
from evalsteps.analyses.estimates.expected import ExpectedLabels
from evalsteps.analyses.estimates.refutation import SUMS, CalibratedSide, refutation
from evalsteps.baselines.by_task import BinaryBaselines, OfferBaselines
from evalsteps.config import Config, Gate, Model, roles
from evalsteps.config.checks.estimates import reading_label
from evalsteps.config.fields import cell_text
from evalsteps.engine.measure import Measurements
from evalsteps.engine.sides import SHARED
from evalsteps.engine.study import MODEL, Analysis, Findings, Study, SumsBySide
from evalsteps.metrics import Metric
from evalsteps.metrics.built_in.money import TREATED, savings
from evalsteps.metrics.built_in.trial import ARM
from evalsteps.metrics.estimated import estimated
from evalsteps.policies.models import ModelSide, RuleSide
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.table import Population
from evalsteps.table.classes import ClassSettings
from evalsteps.table.slices import Cut, cut_of, cuts_of


def estimates_for(config: Config) -> Analysis | None:
    catalog = config.catalog
    gates = [gate for gate in config.gates if catalog.find(gate.metric).estimate_of]
    if not gates:
        return None
    metrics = {gate.metric: catalog.find(gate.metric) for gate in gates}
    if config.priced:  # for the paragraph on money
        metrics |= {metric.name: metric for metric in map(estimated, savings())}
    of_reference = _study_of_reference(config)
    calibrator = CalibratorFit(of_reference.population, config.trial)
    of_recent = _study_of_recent(config, gates, list(metrics.values()), calibrator)
    of_mature = of_recent
    if config.labels and config.labels.mature_after:
        of_mature = replace(of_recent, population=replace(of_recent.population, source="mature", is_second_look=True))
    gated = tuple(dict.fromkeys(Gated(gate.metric, cut) for gate in gates for cut in (Cut(()), cut_of(gate))))
    return Estimates(of_recent, of_mature, of_reference, CalibratedSide(calibrator), gated)


@dataclass(frozen=True, eq=False)
class Estimates(Analysis):
    of_recent: Study
    of_mature: Study  # the same estimates of the rows whose labels can contradict them; of_recent if those are the same
    of_reference: Study  # measures nothing: its rows are for the calibrator
    calibrated: CalibratedSide  # of the judged rows, whose labels test it
    gated: tuple[Gated, ...]

    def populations(self) -> Sequence[Population]:
        return [study.population for study in self.studies()]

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


def _study_of_recent(
    config: Config, gates: Sequence[Gate], metrics: Sequence[Metric], calibrator: CalibratorFit
) -> Study:
    wanted = roles.sampling_roles(config.data) | roles.model_roles(MODEL, config.model, config.task)
    wanted |= roles.amount_roles(roles.amounts(config)) | roles.baseline_roles(config.baselines)
    wanted |= roles.term_roles(config.catalog.with_own_among([gate.metric for gate in gates]))
    slices = {key: role for key, role in roles.declared_roles(config).items() if role.purpose == "slice"}
    of_label = reading_label(config, slices)
    wanted |= {key: role for key, role in slices.items() if key not in of_label}
    population = Population(
        source="recent",
        roles=wanted,
        derived=config.derived,
        cuts=tuple(cut for cut in cuts_of(config) if of_label.isdisjoint(map(roles.slice_key, cut.columns))),
        classes=_class_settings(config, config.model.prediction),
        label_rule=config.data.label_rule,
    )
    pricing = Pricing.of(config)
    rules = tuple(RuleSide(baseline.name) for baseline in config.baselines if baseline.rule)
    stated = tuple(baseline.name for baseline in config.baselines if baseline.cost_per_row is not None)
    return Study(
        population=population,
        sides={MODEL: ModelSide(MODEL, policy_of(MODEL, config.model, config.budget))},
        metrics={MODEL: metrics},
        outputs={MODEL: config.model},
        pricing=pricing,
        baselines=(OfferBaselines if config.offers else BinaryBaselines)(rules, stated, pricing),
        stand_in=ExpectedLabels(calibrator),
        exact=config.compute.exact,
    )


def _study_of_reference(config: Config) -> Study:
    """A reference is often a plain validation set, so it needs only the label and the score."""
    model = Model(score=config.model.score, score_kind=config.model.score_kind)
    optional = roles.sampling_roles(config.data)
    optional |= roles.flag_roles({TREATED: config.campaign.treated if config.campaign else None})
    optional |= {key: role for key, role in roles.trial_roles(config).items() if key == roles.slice_key(ARM)}
    wanted = roles.label_role(config.reference_label, config.task) | roles.model_roles(MODEL, model, config.task)
    population = Population(
        source="reference",
        roles=wanted | optional,
        derived=config.derived,
        groups=(Cut((ARM,)),) if config.trial else (),
        optional=frozenset(optional),
        classes=replace(_class_settings(config, None), label=str(config.reference_label)),
        label_rule=config.data.label_rule,
        min_label_coverage=config.data.min_label_coverage,
    )
    return Study(population=population, sides={MODEL: SHARED}, metrics={MODEL: ()}, outputs={MODEL: model})


def _class_settings(config: Config, prediction: str | None) -> ClassSettings:
    positive = config.data.positive
    return ClassSettings(
        is_binary=True,
        label=prediction or "model.score",
        prediction=prediction,
        rule=config.data.label_rule,
        positive=None if positive is None else cell_text(positive),
    )
