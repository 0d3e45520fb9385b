"""Every column that a config asks for, by the role it plays. The rest of the code knows roles, not column names.

A role is looked up by a key. Keys are made here and never taken apart: what a role is for is its `purpose`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from evalsteps.config.model import Model
from evalsteps.config.sections import Baseline, Config, Data
from evalsteps.formulas.aggregates import is_row_field
from evalsteps.formulas.compiler import Kind, Recipe, recipe_for_column, recipe_for_formula
from evalsteps.metrics import Catalog, drifting_column
from evalsteps.metrics.built_in.drift import EVERY_COLUMN
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.metrics.built_in.trial import ARM, DELIVERED, OFFER_MADE, OUTCOME, OUTCOME_WORTH, PROPENSITY
from evalsteps.result.rows import PERIOD
from evalsteps.tasks import Task

LABEL, WEIGHT, CLUSTER, TIME = "label", "weight", "cluster", "time"
DAY = "day"  # each row's age in days, where errors may come in runs
EXCLUDED = "\0excluded"  # a flag that `targets` adds to the rows. No column can have this name.
_OF_SCENARIO = "\0scenario "  # in front of its name, where a scenario stands for an offer

Purpose = Literal[
    "label",
    "prediction",
    "probability",
    "rank",  # a score that only ranks
    "weight",
    "id",
    "cluster",
    "slice",
    "amount",  # of money, of either sign
    "outlay",  # an amount that cannot be negative
    "share",
    "outcome",  # of a trial: a number, or empty
    "propensity",  # a share, or empty
    "detail",  # of a trial's row, besides its outcome: a number, or empty
    "flag",
    "time",
    "feature",  # a column whose distribution is watched; any cell will do
    "cause",  # a column that may explain a metric; any cell will do, and only [explain] reads it
    "term",  # a column of the source that an own metric reads; an empty cell is left to its formula
    "derived",  # under [columns], whether it is used or not
]
# By the last word of an amount's key.
_AMOUNT_PURPOSES: dict[str, Purpose] = {
    **dict.fromkeys(("over", "under", "offer", "contact"), "outlay"),
    **dict.fromkeys(("acceptance", "redemption"), "share"),
}


@dataclass(frozen=True)
class Role:
    setting: str  # where the config asks for it
    text: str  # a column's name, or a formula
    kind: Kind
    purpose: Purpose
    is_formula: bool = False
    sums_to_one_with: str | None = None  # for a class's probability, the model whose other probabilities do
    tested_for: tuple[str, ...] = ()  # for a term, the texts that formulas compare it with
    is_aside: bool = False  # it does not tell rows apart, so that adding it changes no other figure

    @property
    def shown(self) -> str:
        """What messages call it."""
        return self.setting if self.is_formula else self.text

    @property
    def holds_classes(self) -> bool:
        return self.kind == "raw" and self.purpose in ("label", "prediction")

    def recipe(self, derived: Mapping[str, str]) -> Recipe:
        if self.is_formula:
            return recipe_for_formula(self.text, self.kind, derived)
        if self.purpose == "term":
            compared = tuple((self.text, text) for text in self.tested_for)
            return replace(recipe_for_column(self.text, self.kind, {}), compared=compared)
        return recipe_for_column(self.text, self.kind, derived)


Roles = dict[str, Role]


def slice_key(column: str) -> str:
    return f"slice:{column}"


# What only a trial that has run can give.
OF_A_TRIAL = (TREATED, REDEEMED, slice_key(ARM), PROPENSITY, OUTCOME, DELIVERED, OFFER_MADE)


def feature_key(column: str) -> str:
    return f"feature:{column}"


def rule_key(baseline: str) -> str:
    return f"rule:{baseline}"


def offer_key(offer: str, term: str) -> str:
    if offer.startswith(_OF_SCENARIO):
        return f"scenarios[{offer.removeprefix(_OF_SCENARIO)!r}].{term}"
    return f"offers[{offer!r}].{term}"


def as_offer(scenario: str) -> str:
    """The name under which a scenario's terms are looked up, as an offer's are."""
    return _OF_SCENARIO + scenario


def covariate_key(column: str) -> str:
    return f"covariate:{column}"


def with_offer_named(baseline: str, offer: str) -> str:
    """Where there are several offers, each baseline is there once for each."""
    return f"{baseline} ({offer})"


def forecast_key(baseline: str) -> str:
    return f"forecast:{baseline}"


def prediction_key(section: str, quantile: str | None = None) -> str:
    return f"prediction:{section!r}" if quantile is None else f"quantile:{section!r}:{quantile}"


def score_key(section: str, of_class: str | None = None) -> str:
    return f"score:{section!r}" if of_class is None else f"scores:{section!r}:{of_class}"


def matrix_key(actual: str, predicted: str) -> str:
    return f"costs.matrix[{actual!r}][{predicted!r}]"


def cost_per_row_key(baseline: str) -> str:
    return f"baselines.{baseline}.cost_per_row"


def declared_roles(config: Config) -> Roles:
    """All of a config's roles. Their order is the order in which a row without an id is hashed, so it must stay."""
    roles = label_role(config.data.label, config.task) | sampling_roles(config.data)
    for name, model in config.models.items():
        roles |= model_roles(name, model, config.task)
    roles |= amount_roles(amounts(config)) | scenario_roles(config)
    roles |= trial_roles(config)
    if config.campaign and (config.data.label or config.outcome):  # the arms are compared by their labels
        roles |= flag_roles({TREATED: config.campaign.treated, REDEEMED: config.campaign.redeemed})
    roles |= baseline_roles(config.baselines) | term_roles(config.catalog)
    for gate in config.gates:
        roles |= slice_roles([*gate.by, *gate.where], "a gate")
    for columns in config.data.slices:
        roles |= slice_roles(columns, "data.slices")
    if config.model.version:
        roles |= slice_roles([config.model.version], "model.version")
    if config.wave:
        roles |= slice_roles([config.wave], "campaign.wave")
    if config.data.period:
        roles |= slice_roles([PERIOD], "data.period")
    if config.data.time:
        roles[TIME] = Role("data.time", config.data.time, "raw", "time")
    roles |= feature_roles(drifting_columns(config))
    for name in config.columns:
        roles[f"columns.{name}"] = Role(f"columns.{name}", name, "raw", "derived")
    return roles


def label_role(column: str | None, task: Task) -> Roles:
    return {LABEL: Role("data.label", column, _kind_of_outcome(task), "label")} if column else {}


def sampling_roles(data: Data) -> Roles:
    """What says how the rows were drawn: their ids, weights and clusters."""
    roles = {f"id:{name}": Role("data.id", name, "raw", "id") for name in data.id}
    if data.weight:
        roles[WEIGHT] = Role("data.weight", data.weight, "number", "weight")
    if data.cluster:
        roles[CLUSTER] = Role("data.cluster", data.cluster, "raw", "cluster")
    return roles


def model_roles(name: str, model: Model, task: Task) -> Roles:
    roles, name = {}, model.section(name)
    if model.score:
        purpose: Purpose = "probability" if model.score_kind == "probability" else "rank"
        roles[score_key(name)] = Role(f"{name}.score", model.score, "number", purpose)
    if model.prediction:
        roles[prediction_key(name)] = Role(f"{name}.prediction", model.prediction, _kind_of_outcome(task), "prediction")
    for of_class, column in (model.scores or {}).items():
        role = Role(f"{name}.scores", column, "number", "probability", sums_to_one_with=name)
        roles[score_key(name, of_class)] = role
    for quantile, column in (model.quantiles or {}).items():
        roles[prediction_key(name, quantile)] = Role(f"{name}.quantiles", column, "number", "prediction")
    return roles


def amount_roles(stated: Mapping[str, float | str]) -> Roles:
    """An amount that is a plain number needs no column, so it has no role."""
    return {
        key: Role(key, amount, "number", _AMOUNT_PURPOSES.get(key.rpartition(".")[-1], "amount"), is_formula=True)
        for key, amount in stated.items()
        if isinstance(amount, str)
    }


def scenario_roles(config: Config) -> Roles:
    return {key: replace(role, is_aside=True) for key, role in amount_roles(scenario_amounts(config)).items()}


def trial_roles(config: Config) -> Roles:
    trial = config.trial
    if trial is None:
        return {}
    roles = {slice_key(ARM): Role(ARM, trial.arm, "raw", "slice"), **slice_roles(config.strata, "trial.strata")}
    if trial.propensity:
        roles[PROPENSITY] = Role(PROPENSITY, trial.propensity, "number", "propensity")
    if trial.outcome:
        roles[OUTCOME] = Role(OUTCOME, trial.outcome, "number", "outcome", is_formula=True)
    if trial.offer:
        places = {offer.name: place for place, offer in enumerate(config.offers or ())}
        roles[OFFER_MADE] = Role(OFFER_MADE, f"{places!r}[col({trial.offer!r})]", "number", "detail", is_formula=True)
    roles |= {covariate_key(column): Role("trial.adjust", column, "number", "detail") for column in trial.adjust or ()}
    return roles | flag_roles({DELIVERED: trial.delivered})


def flag_roles(columns: Mapping[str, str | None]) -> Roles:
    return {key: Role(key, column, "flag", "flag") for key, column in columns.items() if column}


def baseline_roles(baselines: Iterable[Baseline]) -> Roles:
    roles = {}
    for each in baselines:
        if each.rule:
            roles[rule_key(each.name)] = Role(f"baselines.{each.name}.rule", each.rule, "flag", "flag", is_formula=True)
        if each.prediction:
            roles[forecast_key(each.name)] = Role(
                f"baselines.{each.name}.prediction", each.prediction, "number", "amount"
            )
    return roles


def term_roles(catalog: Catalog) -> Roles:
    terms = [(metric.name, each.term) for metric in catalog.own for each in metric.formula.aggregates]
    compared = dict.fromkeys(pair for _, term in terms for pair in term.compared)
    roles = {}
    for name, term in terms:
        for read in (read for read in term.reads if not is_row_field(read.name)):
            texts = tuple(text for column, text in compared if column == read.name)
            roles[f"term:{read.alias}"] = Role(
                f"metrics.{name}.formula", read.name, read.kind, "term", tested_for=texts
            )
    return roles


def slice_roles(columns: Iterable[str], setting: str) -> Roles:
    return {slice_key(column): Role(setting, column, "raw", "slice") for column in columns}


def feature_roles(columns: Iterable[str]) -> Roles:
    return {feature_key(column): Role(f"the drift of {column}", column, "raw", "feature") for column in columns}


def drifting_columns(config: Config) -> list[str]:
    """The columns whose drift gates name one by one. `Config.drift_columns` has those of [drift]."""
    named = (drifting_column(gate.metric) for gate in config.gates)
    return list(dict.fromkeys(column for column in named if column and column != EVERY_COLUMN))


def amounts(config: Config) -> dict[str, float | str]:
    """Every number-or-formula of the config, by its key."""
    found: dict[str, float | str] = {}
    for baseline in config.baselines:
        if baseline.cost_per_row is not None:
            found[cost_per_row_key(baseline.name)] = baseline.cost_per_row
    if config.costs:
        found |= {f"costs.{cell}": amount for cell, amount in (config.costs.cells | config.costs.per_error).items()}
        for actual, row in (config.costs.matrix or {}).items():
            found |= {matrix_key(actual, predicted): amount for predicted, amount in row.items()}
    if config.campaign:
        found |= {f"campaign.{key}": amount for key, amount in config.campaign.amounts.items()}
    if config.outcome:
        found[OUTCOME_WORTH] = 1.0
    for offer in config.offers or ():
        found |= {offer_key(offer.name, term): amount for term, amount in offer.amounts.items()}
    return found


def scenario_amounts(config: Config) -> dict[str, float | str]:
    """All the terms of each scenario that changes any, by their keys."""
    stated = config.campaign.amounts if config.campaign else {}
    return {
        offer_key(as_offer(scenario.name), term): amount
        for scenario in config.scenarios or ()
        for term, amount in (stated | scenario.amounts if scenario.amounts else {}).items()
    }


def _kind_of_outcome(task: Task) -> Kind:
    return "raw" if task.has_classes else "number"
