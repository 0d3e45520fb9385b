"""From a config to what is asked of the judged rows and of the reference: their populations, and their studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.baselines.by_task import BinaryBaselines, MulticlassBaselines, OfferBaselines, RegressionBaselines
from evalsteps.campaigns.trials.arms import Arms
from evalsteps.campaigns.trials.controls import ControlWeights
from evalsteps.config import Config, Gate, Model, roles
from evalsteps.config.checks.estimates import reading_label
from evalsteps.config.checks.needs import needs_met
from evalsteps.config.fields import cell_text
from evalsteps.config.sections import Baseline
from evalsteps.config.trial import Trial
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import CHAMPION, MODEL, Baselines, Study
from evalsteps.metrics import Catalog, Metric, Need, drifting_column
from evalsteps.metrics.base import OF_TRIAL
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.metrics.built_in.trial import ARM, OUTCOME, TREATMENT, effect
from evalsteps.policies.models import ForecastSide, ModelSide, RuleSide
from evalsteps.policies.policy import policy_of
from evalsteps.policies.pricing import Pricing
from evalsteps.table import Population, Table
from evalsteps.table.classes import ClassSettings
from evalsteps.table.population import OwnSchema
from evalsteps.table.slices import Cut, cut_of, cuts_of, cuts_of_gates, fewest_cuts, period_columns_of

# Drift and the age of the data are of other rows than the mature ones, so analyses measure them.
_OF_ANALYSES: frozenset[Need] = frozenset({"columns", "reference", "time"})
_NEEDS_PRICES: frozenset[Need] = frozenset(
    {"costs", "campaign", "uncertain_acceptance", "scores_and_uncertain_acceptance", "priced_trial", "trial_of_policy"}
)


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Models on a population. It becomes a study once validation has found the classes."""

    population: Population
    catalog: Catalog
    models: Mapping[str, Model]
    needs_met: Mapping[str, set[Need]]  # by model
    gates: Sequence[Gate]
    pricing: Pricing | None
    baselines: Sequence[Baseline]
    exact: bool
    trial: Trial | None
    lacks_value: bool

    def study(self, table: Table, labels_are_due: bool = True) -> Study:
        """Without a label, or before any is due, it has only the figures that need none."""
        classes = table.reader.classes.names
        sides = self._sides()
        is_waiting = not labels_are_due and self.population.source != "reference"
        has_labels = roles.LABEL in self.population.roles and not is_waiting
        controls = self._controls(table, sides) if not is_waiting else None
        wanted = self._metrics(classes)  # declared once, so that both models have the same sums
        wanted += self._effects(controls, table) if controls else []
        wanted = [metric for metric in wanted if self._can_measure(metric, has_labels, controls is not None)]
        metrics = {
            name: [each for each in wanted if each.needs in self.needs_met[name] - _OF_ANALYSES] for name in sides
        }
        has_baselines = has_labels and self.models and not self.population.only_explains
        return Study(
            population=self.population,
            sides=sides,
            metrics=metrics,
            outputs=self.models,
            pricing=self.pricing,
            baselines=self._baselines(classes, metrics[MODEL]) if has_baselines else Baselines(),
            controls=controls,
            more_sums=controls.sums() if controls else {},
            exact=self.exact,
            has_labels=has_labels,
        )

    def _sides(self) -> dict[str, Side]:
        def side(name: str, rival: ModelSide | None = None) -> ModelSide:
            if self.catalog.task != "binary":
                return ModelSide(name, None, rival)
            return ModelSide(
                name, policy_of(name, self.models[name], self.pricing.budget if self.pricing else None), rival
            )

        if not self.models:  # a trial alone
            return {MODEL: SHARED}
        if CHAMPION not in self.models:
            return {MODEL: side(MODEL)}
        return {MODEL: side(MODEL, rival=side(CHAMPION)), CHAMPION: side(CHAMPION)}

    def _metrics(self, classes: Sequence[str]) -> list[Metric]:
        """The defaults, and those that gates name."""
        gated = [self._measured(gate.metric) for gate in self.gates]
        wanted = {metric.name: metric for metric in self.catalog.defaults(classes)}
        wanted |= {metric.name: metric for metric in gated if metric.of_class is None and metric.name not in wanted}
        return list(wanted.values())

    def _measured(self, name: str) -> Metric:
        """For an estimate, the metric itself. In the reference it takes the estimate's name, which gates look for."""
        metric = self.catalog.find(name)
        if metric.estimate_of is None:
            return metric
        measured = self.catalog.find(metric.estimate_of)
        return replace(measured, name=name) if self.population.source == "reference" else measured

    def _can_measure(self, metric: Metric, has_labels: bool, has_trial: bool) -> bool:
        if metric.is_of_trial:
            return has_trial
        if self.lacks_value and metric.basis == "projected" and metric.needs_labels:
            return False
        return has_labels or not metric.reads_labels

    def _controls(self, table: Table, sides: Mapping[str, Side]) -> ControlWeights | None:
        given, models = table.reader.columns.roles, {name: sides[name] for name in self.models}
        if self.trial and table.groups and (OUTCOME in given or roles.LABEL in self.population.roles):
            arms = Arms.of(self.trial, table, models.get(MODEL), needs_treatment=bool(models or self.pricing))
        elif TREATED in given and roles.LABEL in self.population.roles:
            arms = Arms(model=models[MODEL])
        else:
            return None
        after_the_fact = {read.name for read in self.population.reads([roles.LABEL, *roles.OF_A_TRIAL])}
        return ControlWeights(
            arms=arms,
            models=models,
            rules=tuple(RuleSide(baseline.name) for baseline in self.baselines if baseline.rule),
            pricing=self.pricing,
            after_the_fact=tuple(
                column
                for cut in self.population.cuts
                for column in cut.columns
                if any(read.name in after_the_fact for read in self.population.reads([roles.slice_key(column)]))
            ),
        )

    def _effects(self, controls: ControlWeights, table: Table) -> list[Metric]:
        of_outcome = OUTCOME in table.reader.columns.roles
        treated = enumerate(controls.arms.names[1:], TREATMENT)
        return [effect(f"effect[{name}]", name, arm, of_outcome) for arm, name in treated]

    def _baselines(self, classes: tuple[str, ...], metrics: Sequence[Metric]) -> Baselines:
        stated = tuple(baseline.name for baseline in self.baselines if baseline.cost_per_row is not None)
        if self.catalog.task == "regression":
            forecasts = tuple(ForecastSide(baseline.name) for baseline in self.baselines if baseline.prediction)
            quantiles = sorted({metric.best_quantile for metric in metrics if metric.best_quantile is not None})
            return RegressionBaselines(forecasts, tuple(quantiles), stated, is_priced=self.pricing is not None)
        if self.catalog.task == "multiclass":
            return MulticlassBaselines(classes, stated, self.pricing)
        rules = tuple(RuleSide(baseline.name) for baseline in self.baselines if baseline.rule)
        if self.pricing and self.pricing.offers:
            return OfferBaselines(rules, stated, self.pricing)
        return BinaryBaselines(rules, stated, None if self.lacks_value else self.pricing)


def of_judged_rows(config: Config) -> Evaluation:
    pricing, own_schema = Pricing.of(config), config.data.own_schema
    population = Population(
        source="mature",
        roles={key: role for key, role in roles.declared_roles(config).items() if role.purpose != "feature"},
        derived=config.derived,
        cuts=cuts_of(config),
        groups=_groups_of(config.trial),
        classes=_class_settings(config, config.data.label, config.models, pricing),
        label_rule=config.data.label_rule,
        min_label_coverage=config.data.min_label_coverage,
        own_schema=OwnSchema(own_schema, config.folder_of("schema")) if own_schema else None,
    )
    return Evaluation(
        population=population,
        catalog=config.catalog,
        models=config.models,
        needs_met={name: needs_met(config, name) for name in {MODEL, *config.models}},
        gates=config.gates,
        pricing=pricing,
        baselines=config.baselines,
        exact=config.compute.exact,
        trial=config.trial,
        lacks_value=config.lacks_value,
    )


def _groups_of(trial: Trial | None) -> tuple[Cut, ...]:
    return tuple(Cut(columns) for columns in ((ARM,), trial.strata) if columns) if trial else ()


def of_recent_rows(config: Config) -> Evaluation | None:
    """The newest rows, where the judged ones wait for their labels and some gate need not."""
    if not (config.labels and config.labels.mature_after):
        return None
    gates = [gate for gate in config.gates if _can_do_without_labels(config, gate)]
    if not gates:
        return None
    judged, cuts = of_judged_rows(config), fewest_cuts(cuts_of_gates(gates))
    wanted = roles.sampling_roles(config.data)
    for name, model in config.models.items():
        wanted |= roles.model_roles(name, model, config.task)
    goes_by_price = any(model.policy or model.score_kind == "uplift" for model in config.models.values())
    is_priced = config.campaign is not None or goes_by_price
    wanted |= roles.amount_roles(roles.amounts(config)) if is_priced else {}
    for cut in cuts:
        wanted |= roles.slice_roles(cut.columns, "a gate")
    pricing = judged.pricing if is_priced else None
    population = Population(
        source="recent",
        roles=wanted,
        derived=config.derived,
        cuts=cuts,
        classes=_class_settings(config, None, config.models, pricing),
        label_rule=config.data.label_rule,
        is_second_look=True,
    )
    return replace(
        judged,
        population=population,
        catalog=Catalog(config.task),
        gates=gates,
        pricing=pricing,
        baselines=(),
        trial=None,
    )


def _can_do_without_labels(config: Config, gate: Gate) -> bool:
    """Drift, estimates and the age of the data are of the newest rows in any case."""
    metric = config.catalog.find(gate.metric)
    if metric.reads_labels or metric.estimate_of or metric.needs in _OF_ANALYSES:
        return False
    return not reading_label(config, roles.slice_roles([*gate.by, *gate.where], "a gate"))


def of_reference(config: Config) -> Evaluation | None:
    """The model on the reference, if any gate compares with that."""
    gates = [gate for gate in config.gates if gate.versus == "reference" and not drifting_column(gate.metric)]
    return on_reference(config, gates) if gates else None


def on_reference(config: Config, gates: Sequence[Gate]) -> Evaluation:
    """A reference is often a plain validation set, so no more is asked of it than these gates need.

    The columns that describe the sampling may be absent.
    """
    catalog = config.catalog.with_own_among([gate.metric for gate in gates])
    needs = {catalog.find(gate.metric).needs for gate in gates}
    gated = [catalog.find(gate.metric) for gate in gates]
    reads_labels = any(metric.reads_labels or metric.estimate_of for metric in gated)
    goes_by_gain = config.model.policy or (config.model.score_kind == "uplift" and config.campaign)
    is_priced = bool(needs & _NEEDS_PRICES or goes_by_gain or config.budget is not None)
    pricing = Pricing.of(config) if is_priced else None
    baselines = config.baselines if is_priced else ()
    cuts = [cut_of(gate).without(period_columns_of(config.data)) for gate in gates]

    sampling = roles.sampling_roles(config.data)
    wanted = roles.label_role(config.reference_label, config.task) | sampling
    wanted |= roles.model_roles(MODEL, config.model, config.task)
    if is_priced:
        wanted |= roles.amount_roles(roles.amounts(config))
    if config.campaign:
        redeemed = config.campaign.redeemed if needs & OF_TRIAL else None
        wanted |= roles.flag_roles({TREATED: config.campaign.treated, REDEEMED: redeemed})
    wanted |= roles.baseline_roles(baselines) | roles.term_roles(catalog)
    of_trial = roles.trial_roles(config)
    # Only for a measured figure must the reference be a trial too.
    if not needs & OF_TRIAL:
        of_trial.pop(OUTCOME, None)
    may_lack = set() if needs & OF_TRIAL else set(of_trial)
    wanted |= of_trial
    for cut in cuts:
        wanted |= roles.slice_roles(cut.columns, "a gate")

    models = {MODEL: config.model} if config.models else {}
    population = Population(
        source="reference",
        roles=wanted,
        derived=config.derived,
        cuts=fewest_cuts(cuts),
        groups=_groups_of(config.trial),
        optional=frozenset({*sampling, *may_lack, TREATED, *(() if reads_labels else [roles.LABEL])}),
        classes=_class_settings(config, config.reference_label, models, pricing),
        label_rule=config.data.label_rule,
        min_label_coverage=config.data.min_label_coverage if reads_labels else 0.0,
    )
    met = needs_met(config, MODEL) - {"champion"}
    return Evaluation(
        population=population,
        catalog=catalog,
        models=models,
        needs_met={MODEL: met if is_priced else met - _NEEDS_PRICES},
        gates=gates,
        pricing=pricing,
        baselines=baselines,
        exact=config.compute.exact,
        trial=config.trial,
        lacks_value=config.lacks_value,
    )


def _class_settings(
    config: Config, label: str | None, models: Mapping[str, Model], pricing: Pricing | None
) -> ClassSettings | None:
    if config.task == "regression":
        return None
    positive = config.data.positive
    prediction = next((model.prediction for model in models.values() if model.prediction), None)
    matrix = (config.costs.matrix if pricing and config.costs else None) or {}
    return ClassSettings(
        is_binary=config.task == "binary",
        label=label or prediction or "model.scores",
        prediction=prediction,
        rule=config.data.label_rule,
        positive=None if positive is None else cell_text(positive),
        declared=next((tuple(model.scores) for model in models.values() if model.scores), ()),
        priced=tuple(name for actual, row in matrix.items() for name in (actual, *row)),
    )
