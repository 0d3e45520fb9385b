"""What a config gives of all that metrics may need, and what to tell someone who lacks it."""

from evalsteps import metrics
from evalsteps.config.checks.trial import WHAT_A_TRIAL_NEEDS, trial_needs_met
from evalsteps.config.sections import Config

WHAT_TO_ADD = {
    "labels": "labels: set label under [data] to the column that says what really happened",
    "scores": "scores: set score (for multiclass, scores) under [{side}]; uplift scores have qini instead",
    "probabilities": 'probabilities: set score (for multiclass, scores) under [{side}], not with score_kind = "rank"',
    "band": "a band: set two quantiles under [{side}]",
    "costs": "costs: add a [costs] or a [campaign] section",
    "champion": "a [champion] section, and cannot be compared with it",
    "campaign": "a [campaign] section",
    "uncertain_acceptance": "a [campaign] with acceptance = {{ mean = ..., sd = ... }}",
    "scores_and_uncertain_acceptance": "score under [{side}], and campaign.acceptance = {{ mean = ..., sd = ... }}",
    **WHAT_A_TRIAL_NEEDS,
    "time": "data.time, the column that says when each row was scored, and has no figure for the champion",
    "columns": "nothing of a model, and has no figure for the champion",
    "reference": "a [reference] section, and has no figure for the champion",
}


def needs_met(config: Config, side: str) -> set[metrics.Need]:
    """What the config gives of all that metrics may need, for "model" or "champion"."""
    model = config.models.get(side)
    if model is None:
        given: dict[metrics.Need, object] = {"rows": True, "labels": config.data.label, "time": config.data.time}
        return {need for need, is_given in given.items() if is_given} | trial_needs_met(config, side, None)
    available: set[metrics.Need] = {"rows", "decisions" if config.task.has_classes else "errors"}
    available |= trial_needs_met(config, side, model)
    if (model.score or model.scores) and model.score_kind != "uplift":
        available |= {"scores", "probabilities"} if model.score_kind == "probability" else {"scores"}
    if model.band:
        available.add("band")
    if config.data.label:
        available.add("labels")
    if config.priced:
        available.add("costs")
    if config.campaign:
        available.add("campaign")
    if config.campaign and config.campaign.uncertain_acceptance:
        available.add("uncertain_acceptance")
        if "scores" in available:
            available.add("scores_and_uncertain_acceptance")
    if side == "model":
        sections: dict[metrics.Need, object] = {
            "champion": config.champion,
            "columns": True,
            "reference": config.reference,
            "time": config.data.time,
        }
        available |= {need for need, section in sections.items() if section}
    return available


def built_in_baselines(config: Config) -> list[str]:
    """The names of the built-in baselines that the config shows. A multiclass task's may follow from the data."""
    return config.task.baselines(tuple(config.model.scores or ()))
