"""Every mistake across sections, with those of the models, the baselines, the costs and the offers."""

import re
from collections import Counter
from collections.abc import Iterator

from evalsteps.config.campaign import TERMS, Campaign
from evalsteps.config.checks.gates import gate_mistakes
from evalsteps.config.checks.needs import WHAT_TO_ADD, built_in_baselines, needs_met
from evalsteps.config.checks.trial import trial_mistakes
from evalsteps.config.explain import explain_mistakes, explained_metric
from evalsteps.config.filters import filter_mistakes
from evalsteps.config.mistakes import Mistake, about, under
from evalsteps.config.roles import declared_roles
from evalsteps.config.sections import Config, Model
from evalsteps.formulas.syntax import FormulaError
from evalsteps.metrics.catalog import is_built_in
from evalsteps.support.words import suggestion
from evalsteps.tasks import ALWAYS, TREAT_ALL, TREAT_NONE

_OF_A_POLICY = ("score_kind", "threshold", "top", "policy")  # keys of [model]


def mistakes(config: Config) -> Iterator[Mistake]:
    for side, model in config.models.items():
        yield from (under(side, each) for each in _model_mistakes(config, model))
    if config.champion and config.champion.version:
        yield about("champion.version", "does not apply: the rows are divided by model.version alone")
    if not config.task.has_policy and config.data.positive is not None:
        yield about("data.positive", f"is for binary tasks, and this one is {config.task}")
    yield from _baseline_mistakes(config)
    yield from _cost_mistakes(config)
    yield from _offer_mistakes(config)
    yield from trial_mistakes(config)
    yield from _audit_mistakes(config)
    yield from filter_mistakes(config)
    if in_metrics := [each for name in config.metrics or () for each in _own_metric_mistakes(config, name)]:
        yield from in_metrics
        return  # roles and gates are read from the metrics
    for role in declared_roles(config).values():
        try:
            role.recipe(config.derived)
        except FormulaError as error:
            yield under(role.setting, str(error))
        except RecursionError:
            yield under(role.setting, "its formulas, taken together, nest too deeply")
    for at, gate in enumerate(config.gates):
        yield from (under(("gates", at), each) for each in gate_mistakes(config, gate))
    yield from list(explain_mistakes(config)) or _unmet_by_explain(config)
    names = Counter(gate.name for gate in config.gates if gate.name)
    yield from (
        under("gates", f"the name {name!r} is used {count} times") for name, count in names.items() if count > 1
    )


def _model_mistakes(config: Config, model: Model) -> Iterator[str]:
    needed = config.task.outputs
    allowed = {"version", *needed, *(_OF_A_POLICY if config.task.has_policy else ())}
    for key in model.model_dump(exclude_defaults=True).keys() - allowed:
        yield f"{key} does not apply to task = {config.task!r}"
    if not any(getattr(model, key) for key in needed):
        yield f"needs {' or '.join(needed)}"
    for label in filter(None, (config.data.label, config.reference_label)):
        if label in model.columns:
            yield f"{label!r} is the label; judged against itself, it would be perfect"
    if model.policy and not config.priced:
        yield "expected_cost needs a [costs] or a [campaign] section"
    if model.scores and config.model.scores and model.scores.keys() != config.model.scores.keys():
        yield "scores must name the same classes as model.scores"


def _own_metric_mistakes(config: Config, name: str) -> Iterator[Mistake]:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        yield under(
            "metrics", f"the name {name!r} must be of letters, digits and underscores, and not start with a digit"
        )
    elif is_built_in(name, config.task):
        yield under(f"metrics.{name}", "that is the name of a built-in metric; choose another")
    try:
        formula = config.own_metric(name).formula
    except FormulaError as error:
        yield under(f"metrics.{name}.formula", f"{error}")
        return
    except RecursionError:
        yield under(f"metrics.{name}.formula", "its formulas, taken together, nest too deeply")
        return
    if config.task.has_policy and (others := [each for each in formula.classes_named if each not in (0, 1)]):
        yield under(
            f"metrics.{name}.formula", f"in a binary task, row.label and row.prediction are 1 or 0, never {others[0]:g}"
        )
    if formula.reads_row("score") and config.task.has_named_classes:
        yield under(
            f"metrics.{name}.formula", "row.score is for a binary task; among several classes, name a score's column"
        )
    elif formula.reads_row("score") and not config.model.score:
        yield under(f"metrics.{name}.formula", "row.score needs model.score, in a binary task")


def _baseline_mistakes(config: Config) -> Iterator[Mistake]:
    if not config.priced and any(each.cost_per_row is not None for each in config.baselines):
        yield under("baselines", "cost_per_row needs a [costs] or a [campaign] section to compare with")
    if not config.task.has_policy and any(each.rule for each in config.baselines):
        yield under("baselines", "a rule says whom to treat, so it needs a binary task")
    if config.task.has_classes and any(each.prediction for each in config.baselines):
        yield under("baselines", 'prediction is for task = "regression"; in a binary task, give a rule')
    taken = {TREAT_ALL, TREAT_NONE, *built_in_baselines(config)}
    for baseline in config.baselines:
        if baseline.name in taken or (config.task.has_named_classes and baseline.name.startswith(ALWAYS)):
            yield under("baselines", f"the name {baseline.name!r} is taken")
        if baseline.prediction and baseline.prediction in (config.data.label, config.reference_label):
            yield under("baselines", f"{baseline.prediction!r} is the label, which no forecast can know")
        taken.add(baseline.name)


def _cost_mistakes(config: Config) -> Iterator[Mistake]:
    costs = config.costs
    if costs and config.campaign:
        yield Mistake("[costs] and [campaign] both give the cost matrix; keep one")
    if config.campaign and not config.task.has_policy:
        yield under(
            "campaign", f"a customer is treated or not, so it needs a binary task, and this one is {config.task}"
        )
    if costs is None:
        return
    if not config.task.has_classes:
        if costs.cells or costs.matrix:
            yield under(
                "costs", "a cost matrix needs classes, and this task is regression; price errors with over and under"
            )
    elif costs.per_error:
        yield under("costs", f'over and under are for task = "regression", and this task is {config.task}')
    elif config.task.has_policy and costs.matrix:
        yield under("costs", 'matrix is for task = "multiclass"; give tp, fp, fn and tn')
    elif config.task.has_named_classes and costs.cells:
        yield under("costs", "a multiclass task takes matrix = { ACTUAL = { PREDICTED = cost } }, not tp, fp, fn or tn")
    elif costs.matrix and (classes := config.model.scores):
        key = config.data.label_rule.key
        named = {*costs.matrix, *(predicted for row in costs.matrix.values() for predicted in row)}
        for name in sorted(name for name in named if key(name) not in map(key, classes)):
            yield under("costs.matrix", f"{name!r} is not a class of model.scores. {suggestion(name, classes)}")


def _unmet_by_explain(config: Config) -> Iterator[Mistake]:
    if config.explain is None or not config.models:  # the lack of a model is a mistake of its own
        return
    metric = config.catalog.find(explained_metric(config))
    if metric.needs not in needs_met(config, "model"):
        yield under("explain.metric", f"{metric.name} needs {WHAT_TO_ADD[metric.needs].format(side='model')}")


def _offer_mistakes(config: Config) -> Iterator[Mistake]:
    campaign = config.campaign
    if not config.offers:
        if campaign and campaign.offer is None:
            yield about("campaign.offer", "is missing")
        return
    if campaign is None:
        yield under("offers", "they need a [campaign] section with value, what a customer is worth")
        return
    for term in TERMS:
        if getattr(campaign, term) != Campaign.model_fields[term].default:
            yield under(f"campaign.{term}", "with [[offers]], each offer has its own")
    if config.has_trial:
        yield under("offers", "a trial measures one offer, so give its terms under [campaign]")
    for side, model in config.models.items():
        if model.policy != "expected_cost":
            yield under(side, 'choosing among offers needs policy = "expected_cost"')
        elif model.score_kind == "uplift":
            yield under(side, "an uplift score is the effect of one offer, so it cannot choose among several")
    names = Counter(offer.name for offer in config.offers)
    yield from (
        under("offers", f"the name {name!r} is used {count} times") for name, count in names.items() if count > 1
    )


def _waiver_mistakes(config: Config) -> Iterator[Mistake]:
    gates = {gate.title: gate for gate in config.gates}
    for at, waiver in enumerate(config.waivers or ()):
        gate = gates.get(waiver.gate)
        if gate is None:
            yield under(("waivers", at), f"no gate is named {waiver.gate!r}. {suggestion(waiver.gate, gates)}".rstrip())
        elif unsliced := [
            column for column in waiver.where if column not in (*gate.by, *gate.where, config.model.version)
        ]:
            yield under(("waivers", at), f"the gate {waiver.gate!r} has no slices by {unsliced[0]!r}")


def _audit_mistakes(config: Config) -> Iterator[Mistake]:
    labels = config.labels
    if labels and not config.data.label:
        yield under("labels", "set label under [data] to the column that says what really happened")
    if labels and labels.apart and not (labels.on or config.data.id):
        yield under("labels", "set data.id, or on, to say which prediction each label belongs to")
    if labels and labels.mature_after and not config.data.time:
        yield about("labels.mature_after", "needs data.time, the column that says when each row was scored")
    if config.drift and not config.reference:
        yield Mistake("[drift] needs a [reference] section, with the rows that its columns are compared with")
    if not config.data.time:
        timed = [("gates", at, "window") for at, gate in enumerate(config.gates) if gate.window]
        for place in [*timed, *([("outages",)] if config.outages else [])]:
            yield under(place, "needs data.time, the column that says when each row was scored")
    yield from _waiver_mistakes(config)
    channels = Counter(alert.channel for alert in config.alerts)
    yield from (
        under("alerts", f"{channel} is listed {count} times") for channel, count in channels.items() if count > 1
    )
