"""The one planner: from a config to all that a run asks of the data and of the reference."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from evalsteps.analyses.confidence import confidence_check_for
from evalsteps.analyses.curves import curves_for
from evalsteps.analyses.drift import drift_for
from evalsteps.analyses.drift.watched import watched_columns
from evalsteps.analyses.estimates import estimates_for
from evalsteps.analyses.freshness import Freshness
from evalsteps.analyses.labelling import labelling_for
from evalsteps.analyses.notes import notes_for
from evalsteps.analyses.outlook import outlook_for, with_calibrated_plan
from evalsteps.campaigns.advice import advice_for
from evalsteps.campaigns.measured import TrialReview, trial_for
from evalsteps.config import Config, Gate, roles
from evalsteps.config.checks.estimates import reading_label
from evalsteps.config.checks.needs import needs_met
from evalsteps.config.explain import cause_roles, explained_metric
from evalsteps.config.fields import cell_text
from evalsteps.config.model import CHEAPEST
from evalsteps.config.roles import LABEL, Roles, slice_key
from evalsteps.engine.sides import SHARED
from evalsteps.engine.study import Analysis, Study
from evalsteps.metrics import Catalog, Need, drifting_column
from evalsteps.metrics.base import OF_ANALYSES, OF_TRIAL
from evalsteps.metrics.built_in.freshness import AGE, AGE_DAYS
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.metrics.built_in.trial import ARM, OUTCOME
from evalsteps.pipeline.evaluation import Evaluation
from evalsteps.policies.pricing import Pricing
from evalsteps.result.doubts import RowSource
from evalsteps.result.rows import MODEL
from evalsteps.table import Population, TableSpec
from evalsteps.table.classes import ClassSettings
from evalsteps.table.population import OwnSchema
from evalsteps.table.slices import Cut, cut_of, cuts_of, cuts_of_gates, fewest_cuts, period_columns_of

# The analyses of the judged rows. Each is made from a config, or is None where it does not apply.
ANALYSES: list[Callable[[Config], Analysis | None]] = [
    confidence_check_for,
    labelling_for,
    trial_for,
    notes_for,
    curves_for,
    advice_for,
]
_OF_A_MODEL = ("probability", "rank", "prediction")
_AGE_ROLE = {AGE: roles.Role("data.time", AGE, "number", "amount")}
_NEEDS_PRICES: frozenset[Need] = frozenset(
    {"costs", "campaign", "uncertain_acceptance", "scores_and_uncertain_acceptance", "priced_trial", "trial_of_policy"}
)


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    judged: Evaluation  # the models on the mature rows
    newest: Evaluation | None  # the gates that need no labels, on the recent rows, where those are other rows
    compared: Evaluation | None  # the model on the reference, for the gates that compare with that
    evaluations: Sequence[Evaluation]  # these three, and the reference for [explain]
    analyses: Sequence[Analysis]
    deciding: Sequence[Analysis]  # those of them that a verdict may depend on
    data: TableSpec
    reference: TableSpec

    def for_choosing(self) -> "RunPlan":
        """The plan of the same populations, with little more than verdicts need. A trial's review reads it all."""
        is_lean = self.judged.trial is None and TREATED not in self.judged.population.roles
        wanted = [each for each in self.evaluations if not each.population.only_explains]
        return replace(self, evaluations=[replace(each, is_lean=is_lean) for each in wanted], analyses=self.deciding)


class Tables(NamedTuple):
    """What several plans ask of the data and of the reference."""

    data: TableSpec
    reference: TableSpec

    @classmethod
    def of(cls, plans: Collection[RunPlan]) -> "Tables":
        return cls(_together([plan.data for plan in plans]), _together([plan.reference for plan in plans]))


def _together(specs: Sequence[TableSpec]) -> TableSpec:
    return replace(specs[0], populations=[population for spec in specs for population in spec.populations])


def tables_for(config: Config) -> Tables:
    """All that is to be loaded: for every candidate, and for the thresholds that are found first."""
    data, reference = Tables.of([Planner(each).run() for each in config.for_each_candidate])
    tuning = [study.population for study in Planner(config).tuning().values()]
    return Tables(data, replace(reference, populations=[*reference.populations, *tuning]))


class Planner:
    """Each method asks for no more than its figures need, since a reference is often a plain validation set."""

    def __init__(self, config: Config, only_counts: bool = False, verdicts_only: bool = False) -> None:
        """With `only_counts`, the judged rows are counted, and none of their models or labels is read.

        `verdicts_only` leaves out the analyses that no verdict depends on.
        """
        self._only_counts, self._verdicts_only = only_counts, verdicts_only
        self._config = config
        self._catalog = config.catalog

    def run(self) -> RunPlan:
        config = self._config
        gates = [gate for gate in config.gates if gate.versus == "reference" and not drifting_column(gate.metric)]
        compared, newest = self._on_reference(gates) if gates else None, self._newest()
        explains = not (self._only_counts or self._verdicts_only)
        explained, explain = (self._explained_reference(), self._explain()) if explains else (None, None)
        evaluations = list(filter(None, [self.judged, compared, newest, explained]))
        makers = [make for make in ANALYSES if not (self._only_counts or (self._verdicts_only and make is curves_for))]
        made = {make: make(config) for make in makers}
        outlook = self._outlook() if explains else None
        if outlook and isinstance(review := made.get(trial_for), TrialReview) and self._is_calibrated:
            made[trial_for] = with_calibrated_plan(review, config, self._calibrating())
        drift, estimates, freshness = self._drift(), self._estimates(), self._freshness()
        analyses = list(filter(None, [*made.values(), drift, estimates, freshness, explain, outlook]))
        gated = {self._catalog.find(gate.metric).needs for gate in config.gates}
        for_reports = [made.get(curves_for), made.get(advice_for), explain, outlook]
        for_reports += [None if gated & {"columns", "reference"} else drift, None if "time" in gated else freshness]
        populations = [evaluation.population for evaluation in evaluations]
        populations += [study.population for analysis in analyses for study in analysis.studies()]
        is_priced = any(each.pricing for each in evaluations if each.population.source == "reference")
        return RunPlan(
            judged=self.judged,
            newest=newest,
            compared=compared,
            evaluations=evaluations,
            analyses=analyses,
            deciding=[analysis for analysis in analyses if not any(analysis is each for each in for_reports)],
            data=self.data_table([each for each in populations if each.source != "reference"]),
            reference=TableSpec(
                populations=[each for each in populations if each.source == "reference"],
                derived=config.derived,
                label_rule=config.data.label_rule,
                classes=self._classes(config.reference_label, is_priced),
            ),
        )

    def tuning(self) -> dict[str, Study]:
        """For each of the `named_models` whose threshold has a target: its scores on the reference."""
        config, studies = self._config, {}
        for name, model in config.named_models.items():
            if model.target is None:
                continue
            is_priced, scored = model.target.kind == CHEAPEST, model.under(model.section(name)).scores_alone
            wanted = self._reference_label | roles.sampling_roles(config.data) | (self._amounts if is_priced else {})
            studies[name] = Study(
                population=self._population("reference", wanted | roles.model_roles(MODEL, scored, config.task)),
                sides={MODEL: SHARED},
                metrics={MODEL: ()},
                outputs={MODEL: scored},
                pricing=Pricing.of(config) if is_priced else None,
            )
        return studies

    def data_table(self, populations: Sequence[Population]) -> TableSpec:
        config, own_schema = self._config, None if self._only_counts else self._config.data.own_schema
        return TableSpec(
            populations=populations,
            derived=config.derived,
            label_rule=config.data.label_rule,
            classes=self._classes(config.data.label, is_priced=True),
            own_schema=OwnSchema(own_schema, config.folder_of("schema")) if own_schema else None,
        )

    @cached_property
    def judged(self) -> Evaluation:
        config = self._config
        if self._only_counts:
            return self._counts("mature", cuts_of(config))
        declared = {key: role for key, role in roles.declared_roles(config).items() if role.purpose != "feature"}
        if config.data.time and not config.task.has_classes:
            declared[roles.DAY] = roles.Role("data.time", AGE, "number", "time")
        causes = cause_roles(config) if config.data.label else {}
        return Evaluation(
            population=self._population("mature", declared | causes, cuts_of(config), optional=causes),
            catalog=self._catalog,
            models=config.models,
            needs_met={name: needs_met(config, name) for name in {MODEL, *config.models}},
            gates=config.gates,
            pricing=Pricing.of(config),
            baselines=config.baselines,
            exact=config.compute.exact,
            trial=config.trial,
            lacks_value=config.lacks_value,
        )

    def _counts(self, source: RowSource, cuts: Iterable[Cut]) -> Evaluation:
        return Evaluation(
            population=replace(self._population(source, _AGE_ROLE, cuts), only_counts=True),
            catalog=Catalog(self._config.task),
            models={},
            needs_met={MODEL: {"rows"}},
            gates=[gate for gate in self._config.gates if self._catalog.find(gate.metric).is_row_count],
            pricing=None,
            baselines=(),
            exact=False,
            trial=None,
            lacks_value=False,
        )

    def _population(
        self, source: RowSource, wanted: Roles, cuts: Iterable[Cut] = (), optional: Collection[str] = ()
    ) -> Population:
        """Adds what follows from the roles and the cuts: the slices' columns, a trial's groups, the labels' share."""
        config, may_lack = self._config, set(optional)
        if config.wave and any(role.purpose in _OF_A_MODEL for role in wanted.values()):
            cuts = [*cuts, Cut((config.wave,))]
            may_lack |= {slice_key(config.wave)} if source == "reference" else set()
        if source == "reference":  # it is of another time, and need not say how it was drawn
            cuts = [cut.without(period_columns_of(config.data)) for cut in cuts]
            of_version = roles.slice_roles([config.model.version] if config.model.version else [], "model.version")
            wanted = wanted | of_version
            may_lack |= {*roles.sampling_roles(config.data), *of_version}
        cuts = fewest_cuts(cuts)
        sliced = roles.slice_roles([column for cut in cuts for column in cut.columns], "a gate")
        wanted = wanted | {key: role for key, role in sliced.items() if key not in wanted}
        groups = [Cut(columns) for columns in ((ARM,), config.strata) if columns] if config.trial else []
        return Population(
            source=source,
            roles=wanted,
            cuts=cuts,
            groups=tuple(groups) if slice_key(ARM) in wanted else (),
            optional=frozenset(may_lack & wanted.keys()),
            min_label_coverage=0.0 if LABEL in may_lack else config.data.min_label_coverage,
        )

    def _newest(self) -> Evaluation | None:
        config = self._config
        gates = [gate for gate in config.gates if self._can_do_without_labels(gate)]
        if not (gates and config.labels and config.labels.mature_after):
            return None
        if self._only_counts:
            counts = self._counts("recent", cuts_of_gates(gates))
            return replace(counts, population=replace(counts.population, is_second_look=True))
        wanted = roles.sampling_roles(config.data)
        for name, model in config.models.items():
            wanted |= roles.model_roles(name, model, config.task)
        goes_by_price = any(model.policy or model.score_kind == "uplift" for model in config.models.values())
        is_priced = config.campaign is not None or goes_by_price
        wanted |= self._amounts if is_priced else {}
        return replace(
            self.judged,
            population=replace(self._population("recent", wanted, cuts_of_gates(gates)), is_second_look=True),
            catalog=Catalog(config.task),
            gates=gates,
            pricing=self.judged.pricing if is_priced else None,
            baselines=(),
            trial=None,
        )

    def _can_do_without_labels(self, gate: Gate) -> bool:
        """Drift, estimates and the age of the data are of the newest rows in any case."""
        metric = self._catalog.find(gate.metric)
        if metric.reads_labels or metric.estimate_of or metric.needs in OF_ANALYSES:
            return False
        return not self._reads_label(cut_of(gate))

    def _reads_label(self, cut: Cut) -> bool:
        return bool(reading_label(self._config, roles.slice_roles(cut.columns, "a gate")))

    def _on_reference(self, gates: Sequence[Gate], causes: Roles | None = None) -> Evaluation:
        config, campaign = self._config, self._config.campaign
        catalog = self._catalog.with_own_among([gate.metric for gate in gates])
        gated = [catalog.find(gate.metric) for gate in gates]
        needs = {metric.needs for metric in gated}
        goes_by_gain = config.model.policy or (config.model.score_kind == "uplift" and campaign)
        is_priced = bool(needs & _NEEDS_PRICES or goes_by_gain or config.caps.are_set)
        baselines = config.baselines if is_priced else ()

        wanted = self._reference_label | roles.sampling_roles(config.data)
        wanted |= roles.model_roles(MODEL, config.model, config.task) | (self._amounts if is_priced else {})
        optional = {TREATED, *(causes or ())}
        if not any(metric.reads_labels or metric.estimate_of for metric in gated):
            optional.add(LABEL)
        of_trial, redeemed = roles.trial_roles(config), campaign.redeemed if campaign else None
        if not needs & OF_TRIAL:  # only for a measured figure must the reference be a trial too
            of_trial, redeemed = {key: role for key, role in of_trial.items() if key != OUTCOME}, None
            optional |= of_trial.keys()
        wanted |= roles.flag_roles({TREATED: campaign.treated if campaign else None, REDEEMED: redeemed})
        wanted |= roles.baseline_roles(baselines) | roles.term_roles(catalog) | of_trial | (causes or {})
        met = needs_met(config, MODEL) - {"champion"}
        return replace(
            self.judged,
            population=self._population("reference", wanted, map(cut_of, gates), optional),
            catalog=catalog,
            models={MODEL: config.model} if config.models else {},
            needs_met={MODEL: met if is_priced else met - _NEEDS_PRICES},
            gates=gates,
            pricing=self.judged.pricing if is_priced else None,
            baselines=baselines,
        )

    def _explained_reference(self) -> Evaluation | None:
        """The model on the reference, with the columns to explain by, and with no metric or baseline to measure."""
        config = self._config
        if not (config.explain and config.data.label and config.reference):
            return None
        name = explained_metric(config)
        if self._catalog.find(name).needs == "champion":
            return None
        found = self._on_reference([Gate(metric=name, versus="reference", min=0)], cause_roles(config))
        population = replace(found.population, only_explains=True, min_label_coverage=0.0)
        return replace(found, population=population, needs_met={MODEL: set()})

    def _explain(self) -> Analysis | None:
        if self._config.explain is None:
            return None
        from evalsteps.analyses.explain import explain_for  # here, so that other runs need not wait for it

        return explain_for(self._config)

    def _drift(self) -> Analysis | None:
        config, watched = self._config, watched_columns(self._config)
        if not watched:
            return None
        # A cluster is for the intervals of shares, and psi has no interval.
        purposes = ["weight"] if all(each.is_strict for each in watched) else ["weight", "cluster"]
        wanted = {key: role for key, role in roles.sampling_roles(config.data).items() if role.purpose in purposes}
        wanted |= roles.feature_roles(each.column for each in watched)
        may_vanish = frozenset(roles.feature_key(each.column) for each in watched if not each.is_strict)
        recent = replace(self._population("recent", wanted, cuts_of(config)), may_vanish=may_vanish, only_counts=True)
        if not config.reference:
            return drift_for(config, watched, recent, None)
        gated = {column for gate in config.gates if drifting_column(gate.metric) for column in cut_of(gate).columns}
        reported = [slice_key(column) for cut in recent.cuts for column in cut.columns if column not in gated]
        named = {*roles.drifting_columns(config), *(config.drift.listed if config.drift else ())}
        reference = replace(
            self._population("reference", wanted, recent.cuts, optional=reported),
            # A column that nobody named is in the reference's header, though perhaps not in each of its files.
            may_vanish=may_vanish - set(map(roles.feature_key, named)),
            only_counts=True,
        )
        return drift_for(config, watched, recent, reference)

    def _estimates(self) -> Analysis | None:
        config = self._config
        gates = [gate for gate in config.gates if self._catalog.find(gate.metric).estimate_of]
        if not gates:
            return None
        wanted = roles.sampling_roles(config.data) | roles.model_roles(MODEL, config.model, config.task)
        wanted |= self._amounts | roles.baseline_roles(config.baselines)
        wanted |= roles.term_roles(self._catalog.with_own_among([gate.metric for gate in gates]))
        recent = mature = self._population("recent", wanted, [c for c in cuts_of(config) if not self._reads_label(c)])
        if config.labels and config.labels.mature_after:
            mature = replace(recent, source="mature", is_second_look=True)
        return estimates_for(config, gates, recent, mature, self._calibrating())

    def _outlook(self) -> Analysis | None:
        config, model = self._config, self._config.model
        if not (config.campaign and config.models) or config.lacks_value or config.outcome:
            return None

        is_all_mature = not (config.labels and config.labels.mature_after)
        may_lack_labels = not config.data.label or (is_all_mature and not config.data.min_label_coverage)
        may_lack_labels |= bool(config.labels and config.labels.first_due)
        has_chances = model.score_kind == "probability" or self._is_calibrated
        if not (may_lack_labels and model.score and has_chances):
            return outlook_for(config, None, None)
        wanted = roles.sampling_roles(config.data) | roles.model_roles(MODEL, model, config.task)
        wanted |= self._amounts | roles.scenario_roles(config)
        if reading_label(config, wanted):
            return outlook_for(config, None, None)
        recent = self._population("recent", wanted, [cut for cut in cuts_of(config) if not self._reads_label(cut)])
        calibrating = self._calibrating() if self._is_calibrated else None
        return outlook_for(config, replace(recent, is_second_look=True), calibrating)

    @property
    def _is_calibrated(self) -> bool:
        """Whether a campaign's plan is. A reference that is only for drift may have neither labels nor scores."""
        config = self._config
        has_estimates = any(self._catalog.find(gate.metric).estimate_of for gate in config.gates)
        has_labels = has_estimates or bool(config.reference and config.reference.label)
        return has_labels and bool(config.model.score) and config.model.score_kind != "uplift"

    def _calibrating(self) -> Population:
        config = self._config
        arms = roles.flag_roles({TREATED: config.campaign.treated if config.campaign else None})
        arms |= {key: role for key, role in roles.trial_roles(config).items() if key == slice_key(ARM)}
        scored = self._reference_label | roles.model_roles(MODEL, config.model.scores_alone, config.task)
        return self._population("reference", scored | roles.sampling_roles(config.data) | arms, optional=arms)

    def _freshness(self) -> Analysis | None:
        """Rows of any age are looked at, so only the slices that gates ask for are."""
        gates = [gate for gate in self._config.gates if self._catalog.find(gate.metric) is AGE_DAYS]
        if not self._config.data.time or (self._verdicts_only and not gates):
            return None
        return Freshness(replace(self._population("all", _AGE_ROLE, cuts_of_gates(gates)), only_counts=True))

    @cached_property
    def _amounts(self) -> Roles:
        return roles.amount_roles(roles.amounts(self._config))

    @cached_property
    def _reference_label(self) -> Roles:
        return roles.label_role(self._config.reference_label, self._config.task)

    def _classes(self, label: str | None, is_priced: bool) -> ClassSettings | None:
        config = self._config
        if not config.task.has_classes:
            return None
        models = config.named_models.values()
        prediction = next((model.prediction for model in models if model.prediction), None)
        matrix = (config.costs.matrix if is_priced and config.costs else None) or {}
        return ClassSettings(
            is_binary=config.task.has_policy,
            label=label or prediction or "model.scores",
            prediction=prediction,
            rule=config.data.label_rule,
            positive=None if config.data.positive is None else cell_text(config.data.positive),
            declared=next((tuple(model.scores) for model in models if model.scores), ()),
            priced=tuple(name for actual, row in matrix.items() for name in (actual, *row)),
        )
