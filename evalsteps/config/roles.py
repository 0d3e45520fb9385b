"""Every column that a config asks for, by the role it plays. The rest of the code knows roles, not column names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from evalsteps.config.sections import Config
from evalsteps.formulas.compiler import Kind, Recipe, recipe_for_column, recipe_for_formula
from evalsteps.metrics import drifting_column

PERIOD = "period"
Purpose = Literal["label", "output", "weight", "key", "slice", "amount", "outlay", "share", "flag", "unused"]
_CAMPAIGN_PURPOSES: dict[str, Purpose] = {
    "campaign.offer": "outlay",
    "campaign.contact": "outlay",
    "campaign.acceptance": "share",
    "campaign.redemption": "share",
}


@dataclass(frozen=True)
class Role:
    setting: str  # where the config asks for it
    text: str  # a column's name, or a formula
    kind: Kind
    purpose: Purpose
    is_formula: bool = False

    @property
    def shown(self) -> str:
        """What messages call it."""
        return self.setting if self.is_formula else self.text

    def recipe(self, derived: Mapping[str, str]) -> Recipe:
        return (recipe_for_formula if self.is_formula else recipe_for_column)(self.text, self.kind, derived)


def declared_roles(config: Config) -> dict[str, Role]:
    """An amount that is a plain number needs no column, so it has no role."""
    data = config.data
    outcome: Kind = "number" if config.task == "regression" else "raw"
    roles = {"label": Role("data.label", data.label, outcome, "label")}
    roles |= {f"id:{name}": Role("data.id", name, "raw", "key") for name in data.id}
    if data.weight:
        roles["weight"] = Role("data.weight", data.weight, "number", "weight")
    if data.cluster:
        roles["cluster"] = Role("data.cluster", data.cluster, "raw", "key")
    for side, model in config.models.items():
        if model.score:
            roles[f"{side}.score"] = Role(f"{side}.score", model.score, "number", "output")
        if model.prediction:
            roles[f"{side}.prediction"] = Role(f"{side}.prediction", model.prediction, outcome, "output")
        for name, column in (model.scores or {}).items():
            roles[f"{side}.scores.{name}"] = Role(f"{side}.scores", column, "number", "output")
    for key, amount in amounts(config).items():
        if isinstance(amount, str):
            roles[key] = Role(key, amount, "number", _CAMPAIGN_PURPOSES.get(key, "amount"), is_formula=True)
    for key in ("treated", "redeemed"):
        if flags := getattr(config.campaign, key, None):
            roles[f"campaign.{key}"] = Role(f"campaign.{key}", flags, "flag", "flag")
    for baseline in config.baselines:
        if baseline.rule:
            setting = f"baselines.{baseline.name}.rule"
            roles[f"rule:{baseline.name}"] = Role(setting, baseline.rule, "flag", "flag", is_formula=True)
    for gate in config.gates:
        roles |= {f"slice:{name}": Role("a gate", name, "raw", "slice") for name in (*gate.by, *gate.where)}
    roles |= {f"slice:{name}": Role("data.slices", name, "raw", "slice") for names in data.slices for name in names}
    if data.period:
        roles[f"slice:{PERIOD}"] = Role("data.period", PERIOD, "raw", "slice")
    if data.time:
        roles["time"] = Role("data.time", data.time, "raw", "unused")
    drifting = filter(None, (drifting_column(gate.metric) for gate in config.gates))
    roles |= {f"drift:{name}": Role(f"psi[{name}]", name, "raw", "unused") for name in drifting}
    return roles | {f"columns.{name}": Role(f"columns.{name}", name, "raw", "unused") for name in config.columns}


def amounts(config: Config) -> dict[str, float | str]:
    """Every number-or-formula of the config, by its setting."""
    found = {
        f"baselines.{each.name}.cost_per_row": each.cost_per_row
        for each in config.baselines
        if each.cost_per_row is not None
    }
    if config.costs:
        found |= {f"costs.{cell}": amount for cell, amount in config.costs.cells.items()}
        for actual, row in (config.costs.matrix or {}).items():
            found |= {matrix_setting(actual, predicted): amount for predicted, amount in row.items()}
    if config.campaign:
        found |= {f"campaign.{key}": amount for key, amount in config.campaign.amounts.items()}
    return found


def matrix_setting(actual: str, predicted: str) -> str:
    return f"costs.matrix[{actual!r}][{predicted!r}]"
