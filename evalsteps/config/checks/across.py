"""Every mistake across sections, with those of the models, the baselines, the costs and the offers."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from evalsteps.config.campaign import TERMS, Campaign
from evalsteps.config.checks.choices import candidate_mistakes, choice_mistakes, target_mistakes, training_mistakes
from evalsteps.config.checks.gates import gate_mistakes
from evalsteps.config.checks.needs import WHAT_TO_ADD, built_in_baselines, needs_met
from evalsteps.config.checks.trial import trial_mistakes
from evalsteps.config.explain import explain_mistakes, explained_metric
from evalsteps.config.filters import filter_mistakes
from evalsteps.config.mistakes import Mistake, about, under
from evalsteps.config.model import Model
from evalsteps.config.roles import declared_roles
from evalsteps.config.sections import Config
from evalsteps.formulas.syntax import FormulaError
from evalsteps.metrics.catalog import is_reserved
from evalsteps.result.rows import MODEL
from evalsteps.support.words import suggestion
from evalsteps.tasks import ALWAYS, TREAT_ALL, TREAT_NONE

_MOST_SCENARIOS = 20
_OF_A_POLICY = ("score_kind", "threshold", "top", "policy")  # keys of [model]


def mistakes(config: Config) -> list[Mistake]:
    if config.candidates is not None and (found := list(candidate_mistakes(config))):
        return found
    return [mistake for each in config.for_each_candidate for mistake in _with_one_model(each)]


def _with_one_model(config: Config) -> Iterator[Mistake]:
    for name, model in config.models.items():
        yield from (under(model.section(name), each) for each in _model_mistakes(config, model))
    if config.champion and config.champion.version:
        yield about("champion.version", "does not apply: the rows are divided by model.version alone")
    if not config.task.has_policy and config.data.positive is not None:
        yield about("data.positive", f"is for binary tasks, and this one is {config.task}")
    yield from _baseline_mistakes(config)
    yield from _cost_mistakes(config)
    yield from _offer_mistakes(config)
    yield from _scenario_mistakes(config)
    yield from trial_mistakes(config)
    yield from _audit_mistakes(config)
    yield from training_mistakes(config)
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
    yield from choice_mistakes(config)
    yield from list(explain_mistakes(config)) or _unmet_by_explain(config)
    names = Counter(gate.name for gate in config.gates if gate.name)
    yield from (
        under("gates", f"the name {name!r} is used {count} times") for name, count in names.items() if count > 1
    )


def _model_mistakes(config: Config, model: Model) -> Iterator[str]:
    needed = config.task.outputs
    allowed = {"version", *needed, *(_OF_A_POLICY if config.task.has_policy else ())}
    allowed |= {"classes"} if model.scores else set() if config.task.has_classes else {"quantiles"}
    for key in model.model_dump(exclude_defaults=True).keys() - allowed:
        yield f"{key} does not apply to task = {config.task!r}"
    if not any(getattr(model, key) for key in needed):
        yield f"needs {' or '.join(needed)}" + (", or 0.5 among its quantiles" if model.quantiles else "")
    for label in filter(None, (config.data.label, config.reference_label)):
        if label in model.columns:
            yield f"{label!r} is the label; judged against itself, it would be perfect"
    if model.policy and not config.priced:
        yield "expected_cost needs a [costs] or a [campaign] section"
    yield from target_mistakes(config, model)
    for name, other in config.named_models.items():
        if model.scores and other.scores and model.scores.keys() != other.scores.keys():
            yield f"scores must name the same classes as {other.section(name)}.scores"
        if model.band and other.band and model.band != other.band:
            yield f"the outer quantiles must be those of {other.section(name)}.quantiles, for the bands to compare"
        if other.scores or other.band:  # each is held to the first
            break


def _own_metric_mistakes(config: Config, name: str) -> Iterator[Mistake]:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        yield under(
            "metrics", f"the name {name!r} must be of letters, digits and underscores, and not start with a digit"
        )
    elif is_reserved(name, config.task):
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
    yield from (under(f"metrics.{name}.formula", each) for each in _score_mistakes(config, formula.scores_read))


def _score_mistakes(config: Config, scores_read: Collection[str | None]) -> Iterator[str]:
    """`scores_read` has a class for each `row.score['cat']`, and None for a plain `row.score`."""
    model, section, key = config.model, config.model.section(MODEL), config.data.label_rule.key
    for of_class in scores_read:
        if of_class is None and config.task.has_named_classes:
            yield "row.score is for a binary task; among several classes, name one, as in row.score['cat']"
        elif of_class is None and not model.score:
            yield f"row.score needs {section}.score, in a binary task"
        elif of_class is not None and not model.scores:
            yield f"row.score[{of_class!r}] needs {section}.scores, in a multiclass task"
        elif of_class is not None and model.scores and key(of_class) not in map(key, model.scores):
            yield f"{of_class!r} is not a class of {section}.scores. {suggestion(of_class, model.scores)}"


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
        needed = WHAT_TO_ADD[metric.needs].format(side=config.model.section(MODEL))
        yield under("explain.metric", f"{metric.name} needs {needed}")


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
    if campaign.treated:
        yield under("offers", "campaign.treated does not say which offer was made; use [trial]")
    if config.has_trial and not config.models:
        yield under("offers", "they need a [model], which chooses among them")
    for name, model in config.models.items():
        side = model.section(name)
        if model.policy != "expected_cost":
            yield under(side, 'choosing among offers needs policy = "expected_cost"')
        elif model.score_kind == "uplift":
            yield under(side, "an uplift score is the effect of one offer, so it cannot choose among several")
    names = Counter(offer.name for offer in config.offers)
    yield from (
        under("offers", f"the name {name!r} is used {count} times") for name, count in names.items() if count > 1
    )


def _scenario_mistakes(config: Config) -> Iterator[Mistake]:
    scenarios = config.scenarios or ()
    if scenarios and not (config.campaign and config.models and not config.lacks_value):
        yield under("scenarios", "they need a [model], and a [campaign] with a value")
    if len(scenarios) > _MOST_SCENARIOS:
        yield under("scenarios", f"there are {len(scenarios):,}, and the limit is {_MOST_SCENARIOS}")
    for at, scenario in enumerate(scenarios):
        if config.offers and scenario.amounts:
            yield under(("scenarios", at), "with [[offers]], a scenario may change only budget and capacity")
        if scenario.name in (each.name for each in scenarios[:at]):
            yield under("scenarios", f"the name {scenario.name!r} is used twice")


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
    if labels and not config.data.label and not (config.outcome and labels.model_fields_set == {"mature_after"}):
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
