"""What a trial and uplift scores ask of the rest of a config."""

from collections.abc import Iterator

from evalsteps.config.gate import Gate
from evalsteps.config.mistakes import Mistake, about, under
from evalsteps.config.model import Model
from evalsteps.config.roles import LABEL, covariate_key, label_role, slice_key, trial_roles
from evalsteps.config.sections import Config
from evalsteps.formulas.syntax import FormulaError
from evalsteps.metrics import Metric, Need
from evalsteps.metrics.built_in.trial import ARM, DELIVERED, OUTCOME

_A_TRIAL = "a [trial] section or campaign.treated, with data.label or trial.outcome"
WHAT_A_TRIAL_NEEDS = {
    "trial": f"{_A_TRIAL}, and has no figure for the champion",
    "priced_trial": f"a [campaign], and {_A_TRIAL}; it has no figure for the champion",
    "trial_of_staying": "a [trial] section or campaign.treated, with data.label and without trial.outcome",
    "trial_of_policy": f"a [{{side}}], a [campaign], and {_A_TRIAL}",
    "trial_of_scores": f"score under [{{side}}], and {_A_TRIAL}",
}


def trial_needs_met(config: Config, side: str, model: Model | None) -> set[Need]:
    if not config.has_trial or not (config.data.label or config.outcome):
        return set()
    given: dict[Need, object] = {
        "trial": side == "model",
        "priced_trial": side == "model" and config.campaign,
        "trial_of_staying": side == "model" and not config.outcome,
        "trial_of_policy": model and config.campaign,
        "trial_of_scores": model and model.score,
    }
    return {need for need, is_given in given.items() if is_given}


def trial_mistakes(config: Config) -> Iterator[Mistake]:
    trial, campaign = config.trial, config.campaign
    if campaign and campaign.value is None and not config.outcome:
        yield about("campaign.value", "is missing")
    if campaign and campaign.redeemed and not config.has_trial:
        yield under("campaign", "redeemed needs treated, or a [trial] section")
    for name, model in config.models.items():
        side = model.section(name)
        if model.policy and model.score_kind == "uplift" and not campaign:
            yield under(side, "expected_cost with uplift scores needs a [campaign] section")
        elif model.policy and model.score_kind != "uplift" and config.lacks_value:
            yield under(side, 'expected_cost needs campaign.value, or score_kind = "uplift"')
    if campaign and campaign.wave and campaign.treated:
        yield under("campaign.wave", "campaign.treated cannot say who was in each wave's trial; use [trial]")
    if trial is None:
        return
    if trial.offer and not config.offers:
        yield about("trial.offer", "needs [[offers]], whose names its column holds")
    if config.wave == trial.arm:
        yield under("campaign.wave", f"{trial.arm!r} is the arm itself")
    yield from _adjustment_mistakes(config)
    if not config.task.has_policy:
        yield under("trial", f"it needs a binary task, and this one is {config.task}; an amount goes in trial.outcome")
    if campaign and campaign.treated:
        yield Mistake("[trial] and campaign.treated both say who got the offer; keep one")
    if not (config.data.label or trial.outcome):
        yield under("trial", "set outcome, or label under [data], to say how each customer turned out")
    if trial.arm == config.data.label:
        yield under("trial.arm", f"{trial.arm!r} is the label")
    if not config.models and (config.champion or config.costs or config.metrics or config.explain):
        yield about("model", "is missing: [champion], [costs], [metrics] and [explain] need one")


def _adjustment_mistakes(config: Config) -> Iterator[Mistake]:
    """Adjusting for what the offer may have changed would take its effect away."""
    try:
        read = {
            key: {each.name for each in role.recipe(config.derived).reads}
            for key, role in (label_role(config.data.label, config.task) | trial_roles(config)).items()
        }
    except (FormulaError, RecursionError):  # which is reported for the role itself
        return
    redeemed = config.campaign.redeemed if config.campaign else None
    later = {redeemed}.union(*(read.get(key, ()) for key in (LABEL, slice_key(ARM), DELIVERED)))
    for column in (config.trial.adjust if config.trial else None) or ():
        own = read[covariate_key(column)]
        if own & later or (OUTCOME in read and read[OUTCOME] <= own):
            yield under("trial.adjust", f"{column!r} was not known before the trial")


def trial_gate_mistakes(config: Config, gate: Gate, metric: Metric) -> Iterator[str]:
    if config.lacks_value and metric.basis == "projected" and metric.needs_support:
        yield f"{metric.name} is projected from campaign.value, which is not set; see measured_savings_amount"
    if not metric.is_of_trial or gate.baseline is None or metric.against_baseline is None:
        return
    if gate.versus is not None:
        yield f"{metric.name} takes baseline or versus, not both"
    if any(each.name == gate.baseline and not each.rule for each in config.baselines):
        yield f"the baseline {gate.baseline!r} has no rule, so a trial cannot measure it"
