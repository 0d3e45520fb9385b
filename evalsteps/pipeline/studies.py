"""From a config to what is asked of the judged rows and of the reference: their populations, and their studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalsteps.config import Config, Gate, Model, roles
from evalsteps.config.checks import needs_met
from evalsteps.config.fields import cell_text
from evalsteps.config.sections import Baseline
from evalsteps.engine.baselines import (
    Baselines,
    BinaryBaselines,
    MulticlassBaselines,
    OfferBaselines,
    RegressionBaselines,
)
from evalsteps.engine.controls import ControlWeights
from evalsteps.engine.models import ForecastSide, ModelSide, RuleSide
from evalsteps.engine.policy import policy_of
from evalsteps.engine.pricing import Pricing
from evalsteps.engine.study import CHAMPION, MODEL, Study
from evalsteps.metrics import Catalog, Metric, Need, drifting_column
from evalsteps.metrics.money import ARM_ROWS, REDEEMED, TREATED
from evalsteps.validate import Population, Table
from evalsteps.validate.classes import ClassSettings
from evalsteps.validate.population import OwnSchema
from evalsteps.validate.slices import cut_of, cuts_of, fewest_cuts, period_columns_of

# Drift and the age of the data are of other rows than the mature ones, so analyses measure them.
_OF_ANALYSES: frozenset[Need] = frozenset({"columns", "reference", "time"})
_NEEDS_PRICES: frozenset[Need] = frozenset(
    {"costs", "campaign", "uncertain_acceptance", "scores_and_uncertain_acceptance", "treated"}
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

    def study(self, table: Table, labels_are_due: bool = True) -> Study:
        """Without a label, or before any is due, it has only the figures that need none."""
        classes = table.reader.classes.names
        sides = self._sides()
        is_waiting = not labels_are_due and self.population.source != "reference"
        has_labels = roles.LABEL in self.population.roles and not is_waiting
        has_controls = has_labels and TREATED in table.reader.columns.roles
        wanted = self._metrics(classes)  # declared once, so that both models have the same sums
        wanted = [metric for metric in wanted if has_labels or not metric.reads_labels]
        metrics = {name: self._available(wanted, name, has_controls) for name in sides}
        has_baselines = has_labels and not self.population.only_explains
        return Study(
            population=self.population,
            sides=sides,
            metrics=metrics,
            outputs=self.models,
            pricing=self.pricing,
            baselines=self._baselines(classes, metrics[MODEL]) if has_baselines else Baselines(),
            controls=ControlWeights(sides[MODEL]) if has_controls else None,
            more_sums={sides[MODEL]: [ARM_ROWS]} if has_controls else {},
            exact=self.exact,
            has_labels=has_labels,
        )

    def _sides(self) -> dict[str, ModelSide]:
        def side(name: str, rival: ModelSide | None = None) -> ModelSide:
            if self.catalog.task != "binary":
                return ModelSide(name, None, rival)
            return ModelSide(
                name, policy_of(name, self.models[name], self.pricing.budget if self.pricing else None), rival
            )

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

    def _available(self, wanted: Sequence[Metric], model: str, has_controls: bool) -> list[Metric]:
        available = self.needs_met[model] - _OF_ANALYSES
        if not has_controls:
            available -= {"treated"}
        return [metric for metric in wanted if metric.needs in available]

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
        return BinaryBaselines(rules, stated, self.pricing)


def of_judged_rows(config: Config) -> Evaluation:
    pricing, own_schema = Pricing.of(config), config.data.own_schema
    population = Population(
        source="mature",
        roles={key: role for key, role in roles.declared_roles(config).items() if role.purpose != "feature"},
        derived=config.derived,
        cuts=cuts_of(config),
        classes=_class_settings(config, config.data.label, config.models, pricing),
        label_rule=config.data.label_rule,
        min_label_coverage=config.data.min_label_coverage,
        own_schema=OwnSchema(own_schema, config.folder) if own_schema else None,
    )
    return Evaluation(
        population=population,
        catalog=config.catalog,
        models=config.models,
        needs_met={name: needs_met(config, name) for name in config.models},
        gates=config.gates,
        pricing=pricing,
        baselines=config.baselines,
        exact=config.compute.exact,
    )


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
    is_priced = bool(needs & _NEEDS_PRICES or config.model.policy or config.budget is not None)
    pricing = Pricing.of(config) if is_priced else None
    baselines = config.baselines if is_priced else ()
    cuts = [cut_of(gate).without(period_columns_of(config.data)) for gate in gates]

    sampling = roles.sampling_roles(config.data)
    wanted = roles.label_role(config.reference_label, config.task) | sampling
    wanted |= roles.model_roles(MODEL, config.model, config.task)
    if is_priced:
        wanted |= roles.amount_roles(roles.amounts(config))
    if config.campaign:
        redeemed = config.campaign.redeemed if "treated" in needs else None
        wanted |= roles.flag_roles({TREATED: config.campaign.treated, REDEEMED: redeemed})
    wanted |= roles.baseline_roles(baselines) | roles.term_roles(catalog)
    for cut in cuts:
        wanted |= roles.slice_roles(cut.columns, "a gate")

    models = {MODEL: config.model}
    population = Population(
        source="reference",
        roles=wanted,
        derived=config.derived,
        cuts=fewest_cuts(cuts),
        optional=frozenset({*sampling, TREATED, *(() if reads_labels else [roles.LABEL])}),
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
