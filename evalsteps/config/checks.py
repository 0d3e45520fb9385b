"""What must agree across the config's sections. Found before any data is read."""

import re
from collections import Counter
from collections.abc import Iterator

from evalsteps import metrics
from evalsteps.config.campaign import TERMS, Campaign
from evalsteps.config.estimates import estimate_mistakes
from evalsteps.config.explain import explain_mistakes, explained_metric
from evalsteps.config.gate import Gate
from evalsteps.config.roles import ALWAYS_MEAN, ALWAYS_MEDIAN, BEST_CONSTANT, PERIOD, declared_roles, with_offer_named
from evalsteps.config.sections import Config, Model
from evalsteps.config.trial_checks import WHAT_A_TRIAL_NEEDS, trial_gate_mistakes, trial_mistakes, trial_needs_met
from evalsteps.formulas.syntax import FormulaError
from evalsteps.metrics.catalog import is_built_in
from evalsteps.metrics.drift import EVERY_COLUMN
from evalsteps.support.words import figure, suggestion

_WHAT_TO_ADD = {
    "labels": "labels: set label under [data] to the column that says what really happened",
    "scores": "scores: set score (for multiclass, scores) under [{side}]; uplift scores have qini instead",
    "probabilities": 'probabilities: set score (for multiclass, scores) under [{side}], not with score_kind = "rank"',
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


def mistakes(config: Config) -> Iterator[str]:
    for side, model in config.models.items():
        yield from (f"{side}: {each}" for each in _model_mistakes(config, model))
    if config.task != "binary" and config.data.positive is not None:
        yield f"data.positive is for binary tasks, and this one is {config.task}"
    yield from _baseline_mistakes(config)
    yield from _cost_mistakes(config)
    yield from _offer_mistakes(config)
    yield from trial_mistakes(config)
    yield from _audit_mistakes(config)
    if in_metrics := [each for name in config.metrics or () for each in _own_metric_mistakes(config, name)]:
        yield from in_metrics
        return  # roles and gates are read from the metrics
    for role in declared_roles(config).values():
        try:
            role.recipe(config.derived)
        except FormulaError as error:
            yield f"{role.setting}: {error}"
        except RecursionError:
            yield f"{role.setting}: its formulas, taken together, nest too deeply"
    for number, gate in enumerate(config.gates, 1):
        yield from (f"gates[{number}]: {each}" for each in _gate_mistakes(config, gate))
    yield from list(explain_mistakes(config)) or _unmet_by_explain(config)
    names = Counter(gate.name for gate in config.gates if gate.name)
    yield from (f"gates: the name {name!r} is used {count} times" for name, count in names.items() if count > 1)


def needs_met(config: Config, side: str) -> set[metrics.Need]:
    """What the config gives of all that metrics may need, for "model" or "champion"."""
    model = config.models.get(side)
    if model is None:
        given: dict[metrics.Need, object] = {"rows": True, "labels": config.data.label, "time": config.data.time}
        return {need for need, is_given in given.items() if is_given} | trial_needs_met(config, side, None)
    available: set[metrics.Need] = {"rows", "errors" if config.task == "regression" else "decisions"}
    available |= trial_needs_met(config, side, model)
    if (model.score or model.scores) and model.score_kind != "uplift":
        available |= {"scores", "probabilities"} if model.score_kind == "probability" else {"scores"}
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


def _model_mistakes(config: Config, model: Model) -> Iterator[str]:
    allowed, needed = {
        "binary": (set(Model.model_fields) - {"scores"}, ("score", "prediction")),
        "multiclass": ({"prediction", "scores"}, ("prediction", "scores")),
        "regression": ({"prediction"}, ("prediction",)),
    }[config.task]
    for key in model.model_dump(exclude_defaults=True).keys() - allowed:
        yield f"{key} does not apply to task = {config.task!r}"
    if not any(getattr(model, key) for key in needed):
        yield f"needs {' or '.join(needed)}"
    for label in filter(None, (config.data.label, config.reference_label)):
        if label in (model.score, model.prediction, *(model.scores or {}).values()):
            yield f"{label!r} is the label; judged against itself, it would be perfect"
    if model.policy and not config.priced:
        yield "expected_cost needs a [costs] or a [campaign] section"
    if model.scores and config.model.scores and model.scores.keys() != config.model.scores.keys():
        yield "scores must name the same classes as model.scores"


def _own_metric_mistakes(config: Config, name: str) -> Iterator[str]:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        yield f"metrics: the name {name!r} must be of letters, digits and underscores, and not start with a digit"
    elif is_built_in(name, config.task):
        yield f"metrics.{name}: that is the name of a built-in metric; choose another"
    try:
        formula = config.own_metric(name).formula
    except FormulaError as error:
        yield f"metrics.{name}.formula: {error}"
        return
    except RecursionError:
        yield f"metrics.{name}.formula: its formulas, taken together, nest too deeply"
        return
    if config.task == "binary" and (others := [each for each in formula.classes_named if each not in (0, 1)]):
        yield f"metrics.{name}.formula: in a binary task, row.label and row.prediction are 1 or 0, never {others[0]:g}"
    if formula.reads_row("score") and config.task == "multiclass":
        yield f"metrics.{name}.formula: row.score is for a binary task; among several classes, name a score's column"
    elif formula.reads_row("score") and not config.model.score:
        yield f"metrics.{name}.formula: row.score needs model.score, in a binary task"


def _built_in_baselines(config: Config) -> list[str]:
    """As far as the config tells: a multiclass task's may follow from the data."""
    return {
        "binary": ["treat_all", "treat_none"],
        "multiclass": [f"always_{name}" for name in config.model.scores or ()],
        "regression": [ALWAYS_MEAN, ALWAYS_MEDIAN, BEST_CONSTANT],
    }[config.task]


def _baseline_mistakes(config: Config) -> Iterator[str]:
    if not config.priced and any(each.cost_per_row is not None for each in config.baselines):
        yield "baselines: cost_per_row needs a [costs] or a [campaign] section to compare with"
    if config.task != "binary" and any(each.rule for each in config.baselines):
        yield "baselines: a rule says whom to treat, so it needs a binary task"
    if config.task != "regression" and any(each.prediction for each in config.baselines):
        yield 'baselines: prediction is for task = "regression"; in a binary task, give a rule'
    taken = {"treat_all", "treat_none", *_built_in_baselines(config)}
    for baseline in config.baselines:
        if baseline.name in taken or (config.task == "multiclass" and baseline.name.startswith("always_")):
            yield f"baselines: the name {baseline.name!r} is taken"
        if baseline.prediction and baseline.prediction in (config.data.label, config.reference_label):
            yield f"baselines: {baseline.prediction!r} is the label, which no forecast can know"
        taken.add(baseline.name)


def _cost_mistakes(config: Config) -> Iterator[str]:
    costs = config.costs
    if costs and config.campaign:
        yield "[costs] and [campaign] both give the cost matrix; keep one"
    if config.campaign and config.task != "binary":
        yield f"campaign: a customer is treated or not, so it needs a binary task, and this one is {config.task}"
    if costs is None:
        return
    if config.task == "regression":
        if costs.cells or costs.matrix:
            yield "costs: a cost matrix needs classes, and this task is regression; price errors with over and under"
    elif costs.per_error:
        yield f'costs: over and under are for task = "regression", and this task is {config.task}'
    elif config.task == "binary" and costs.matrix:
        yield 'costs: matrix is for task = "multiclass"; give tp, fp, fn and tn'
    elif config.task == "multiclass" and costs.cells:
        yield "costs: a multiclass task takes matrix = { ACTUAL = { PREDICTED = cost } }, not tp, fp, fn or tn"
    elif costs.matrix and (classes := config.model.scores):
        key = config.data.label_rule.key
        named = {*costs.matrix, *(predicted for row in costs.matrix.values() for predicted in row)}
        for name in sorted(name for name in named if key(name) not in map(key, classes)):
            yield f"costs.matrix: {name!r} is not a class of model.scores. {suggestion(name, classes)}"


def _unmet_by_explain(config: Config) -> Iterator[str]:
    if config.explain is None:
        return
    metric = config.catalog.find(explained_metric(config))
    if metric.needs not in needs_met(config, "model"):
        yield f"explain.metric: {metric.name} needs {_WHAT_TO_ADD[metric.needs].format(side='model')}"


def _offer_mistakes(config: Config) -> Iterator[str]:
    campaign = config.campaign
    if not config.offers:
        if campaign and campaign.offer is None:
            yield "campaign.offer is missing"
        return
    if campaign is None:
        yield "offers: they need a [campaign] section with value, what a customer is worth"
        return
    for term in TERMS:
        if getattr(campaign, term) != Campaign.model_fields[term].default:
            yield f"campaign.{term}: with [[offers]], each offer has its own"
    if config.has_trial:
        yield "offers: a trial measures one offer, so give its terms under [campaign]"
    for side, model in config.models.items():
        if model.policy != "expected_cost":
            yield f'{side}: choosing among offers needs policy = "expected_cost"'
        elif model.score_kind == "uplift":
            yield f"{side}: an uplift score is the effect of one offer, so it cannot choose among several"
    names = Counter(offer.name for offer in config.offers)
    yield from (f"offers: the name {name!r} is used {count} times" for name, count in names.items() if count > 1)


def _audit_mistakes(config: Config) -> Iterator[str]:
    labels = config.labels
    if labels and not config.data.label:
        yield "labels: set label under [data] to the column that says what really happened"
    if labels and labels.apart and not (labels.on or config.data.id):
        yield "labels: set data.id, or on, to say which prediction each label belongs to"
    if labels and labels.mature_after and not config.data.time:
        yield "labels.mature_after needs data.time, the column that says when each row was scored"
    if config.drift and not config.reference:
        yield "[drift] needs a [reference] section, with the rows that its columns are compared with"
    channels = Counter(alert.channel for alert in config.alerts)
    yield from (f"alerts: {channel} is listed {count} times" for channel, count in channels.items() if count > 1)


def _gate_mistakes(config: Config, gate: Gate) -> Iterator[str]:
    try:
        metric = config.catalog.find(gate.metric)
    except LookupError as error:
        yield str(error.args[0])
        return
    yield from trial_gate_mistakes(config, gate, metric)
    if metric.needs_labels and not metric.is_of_trial and not config.data.label:
        yield f"{metric.name} needs {_WHAT_TO_ADD['labels']}"
    for side in ("model", "champion") if gate.versus == "champion" else ("model",):
        if not config.models and metric.needs not in needs_met(config, "model") and not metric.is_of_trial:
            yield f"{metric.name} needs a [model] section"
        elif side == "champion" and side not in config.models:
            yield 'versus = "champion" needs a [champion] section'
        elif metric.needs not in needs_met(config, side):
            yield f"{metric.name} needs {_WHAT_TO_ADD[metric.needs].format(side=side)}"
    if gate.versus == "reference" and (not config.reference or metric.needs in ("reference", "champion", "time")):
        yield (
            f"{metric.name} has no figure for the reference"
            if config.reference
            else 'versus = "reference" needs a [reference] section'
        )
    if metric.of_column == EVERY_COLUMN and metric.needs == "columns" and not (config.reference or config.drift):
        yield f"{metric.name} needs a [reference] section, whose columns it stands for"
    if gate.versus == "previous" and not config.history.path:
        yield 'versus = "previous" needs history.path, a folder or an s3:// URL that outlives this machine'
    if gate.versus == "previous" and config.data.period and PERIOD in (*gate.by, *gate.where):
        yield 'versus = "previous" would hold each period against itself; by period, use versus = "reference"'
    key, classes = config.data.label_rule.key, config.model.scores or {}
    if metric.of_class and classes and key(metric.of_class) not in map(key, classes):
        yield f"{metric.of_class!r} is not a class of model.scores. {suggestion(metric.of_class, classes)}"
    yield from estimate_mistakes(config, gate, metric)
    yield from _limit_mistakes(gate, metric)
    if gate.judge == "sequential":
        yield from (f'judge = "sequential" {each}' for each in _sequential_mistakes(config, gate, metric))
    if gate.baseline is not None:
        known = [*(each.name for each in config.baselines), *_built_in_baselines(config)]
        if config.offers:
            treating = ["treat_all", *(each.name for each in config.baselines if each.rule)]
            known = [name for name in known if name not in treating]
            known += [with_offer_named(name, offer.name) for name in treating for offer in config.offers]
        from_data = config.task == "multiclass" and not config.model.scores and gate.baseline.startswith("always_")
        if metric.against_baseline is None:
            yield "baseline applies only to savings, savings_amount and measured_savings_amount"
        elif gate.baseline not in known and not from_data:
            yield f"there is no baseline {gate.baseline!r}. {suggestion(gate.baseline, known)}"


def _sequential_mistakes(config: Config, gate: Gate, metric: metrics.Metric) -> Iterator[str]:
    if not config.data.period:
        yield 'needs data.period, such as "1w", to say what the periods are'
    elif PERIOD in (*gate.by, *gate.where):
        yield "adds up all periods by itself, so leave period out of by and where"
    if metric.shape == "none":
        yield f'needs an interval, and {metric.name} has none; use by = "period"'
    if gate.versus in ("previous", "overall", "best"):
        yield f'cannot go with versus = "{gate.versus}"; hold the periods to a limit, the reference or a named slice'


def _limit_mistakes(gate: Gate, metric: metrics.Metric) -> Iterator[str]:
    limits = {key: limit for key in ("min", "max") if (limit := getattr(gate, key)) is not None}
    if gate.versus is None:
        low, high = metric.range
        for key, limit in limits.items():
            if limit > high or (limit < low and key == "max"):
                hint = f"; write {limit:g}% as {limit / 100:g}" if high == 1 and 1 < limit <= 100 else ""
                edge = f"above {figure(high)}" if limit > high else f"below {figure(low)}"
                yield f"{key} is {limit:g}, but {metric.name} is never {edge}{hint}"
    elif metric.direction and limits:
        # A gap may be limited both ways, as long as the worse one is among them.
        if gate.has_margin or not gate.is_gap or ("min" if metric.direction > 0 else "max") not in limits:
            yield "min and max could invert a comparison; use worse_by_at_most or better_by_at_least"
    elif not metric.direction and gate.has_margin:
        yield f"{metric.name} has no better or worse; limit its difference with min or max"
    if gate.versus == "overall" and metric.is_total and metric.direction:
        yield f"{metric.name} is a total, of which a slice is only a part; compare a share or a mean with overall"
    if gate.versus == "naive" and not metric.has_naive:
        yield f"{metric.name} has no naive figure to compare with"
