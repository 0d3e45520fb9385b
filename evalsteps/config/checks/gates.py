"""What a gate needs of its metric and of the rest of the config."""

from collections.abc import Iterator

from evalsteps import metrics
from evalsteps.config.checks.estimates import estimate_mistakes
from evalsteps.config.checks.limits import limit_mistakes
from evalsteps.config.checks.needs import WHAT_TO_ADD, built_in_baselines, needs_met
from evalsteps.config.checks.trial import trial_gate_mistakes
from evalsteps.config.gate import Gate
from evalsteps.config.roles import with_offer_named
from evalsteps.config.sections import Config
from evalsteps.metrics.built_in.drift import EVERY_COLUMN
from evalsteps.metrics.built_in.top_classes import TOP_K
from evalsteps.result.rows import PERIOD
from evalsteps.support.words import suggestion
from evalsteps.tasks import ALWAYS, TREAT_ALL


def gate_mistakes(config: Config, gate: Gate) -> Iterator[str]:
    try:
        metric = config.catalog.find(gate.metric)
    except LookupError as error:
        yield str(error.args[0])
        return
    yield from trial_gate_mistakes(config, gate, metric)
    if metric.needs_labels and not metric.is_of_trial and not config.data.label:
        yield f"{metric.name} needs {WHAT_TO_ADD['labels']}"
    for side in ("model", "champion") if gate.versus == "champion" else ("model",):
        if not config.models and metric.needs not in needs_met(config, "model") and not metric.is_of_trial:
            yield f"{metric.name} needs a [model] section"
        elif side == "champion" and side not in config.models:
            yield 'versus = "champion" needs a [champion] section'
        elif metric.needs not in needs_met(config, side):
            section = config.model.section(side) if side == "model" else side
            yield f"{metric.name} needs {WHAT_TO_ADD[metric.needs].format(side=section)}"
    if gate.versus == "reference" and (not config.reference or metric.needs in ("reference", "champion", "time")):
        yield (
            f"{metric.name} has no figure for the reference"
            if config.reference
            else 'versus = "reference" needs a [reference] section'
        )
    if metric.of_column == EVERY_COLUMN and metric.needs == "columns" and not (config.reference or config.drift):
        yield f"{metric.name} needs a [reference] section, whose columns it stands for"
    if gate.versus == "previous" and not config.history.path:
        yield 'versus = "previous" needs history.path, a folder or a bucket that outlives this machine'
    if gate.versus == "previous" and config.data.period and PERIOD in (*gate.by, *gate.where):
        yield 'versus = "previous" would hold each period against itself; by period, use versus = "reference"'
    yield from class_mistakes(config, metric)
    yield from estimate_mistakes(config, gate, metric)
    yield from limit_mistakes(gate, metric)
    yield from _tie_mistakes(config, gate, metric)
    if gate.judge == "sequential":
        yield from (f'judge = "sequential" {each}' for each in _sequential_mistakes(config, gate, metric))
    if gate.baseline is not None:
        known = [*(each.name for each in config.baselines), *built_in_baselines(config)]
        if config.offers:
            treating = [TREAT_ALL, *(each.name for each in config.baselines if each.rule)]
            known = [name for name in known if name not in treating]
            known += [with_offer_named(name, offer.name) for name in treating for offer in config.offers]
        from_data = config.task.has_named_classes and not config.model.scores and gate.baseline.startswith(ALWAYS)
        if metric.against_baseline is None:
            yield "baseline applies only to savings, savings_amount and measured_savings_amount"
        elif gate.baseline not in known and not from_data:
            yield f"there is no baseline {gate.baseline!r}. {suggestion(gate.baseline, known)}"


def class_mistakes(config: Config, metric: metrics.Metric) -> Iterator[str]:
    key, classes, section = config.data.label_rule.key, config.model.scores or {}, config.model.section("model")
    if not classes:
        return
    if metric.of_class and not metric.is_of_every_class and key(metric.of_class) not in map(key, classes):
        yield f"{metric.of_class!r} is not a class of {section}.scores. {suggestion(metric.of_class, classes)}"
    if metric.family == TOP_K and (metric.parameter or 0) >= len(classes):
        yield f"{metric.name} is always 1, since there are only {len(classes)} classes"


def _sequential_mistakes(config: Config, gate: Gate, metric: metrics.Metric) -> Iterator[str]:
    if not config.data.period:
        yield 'needs data.period, such as "1w", to say what the periods are'
    elif PERIOD in (*gate.by, *gate.where):
        yield "adds up all periods by itself, so leave period out of by and where"
    if metric.shape == "none":
        yield f'needs an interval, and {metric.name} has none; use by = "period"'
    if gate.versus in ("previous", "overall", "best"):
        yield f'cannot go with versus = "{gate.versus}"; hold the periods to a limit, the reference or a named slice'


def _tie_mistakes(config: Config, gate: Gate, metric: metrics.Metric) -> Iterator[str]:
    """A comparison whose two sides read the same cells is a tie whatever the model does."""
    if gate.versus not in ("champion", "naive"):
        return
    model, champion = config.model, config.champion
    if metric.own_formula and metric.estimate_of is None:
        formula = config.own_metric(metric.name).formula
        read = {*formula.derived, *(read.name for each in formula.aggregates for read in each.term.reads)}
        advice = "write row.score or row.prediction, which each side fills with its own"
        if named := sorted(read & set(model.columns)):
            yield f"{metric.name} names the model's column {named[0]!r}, so the other side would use it too; {advice}"
        elif not (formula.reads_row("score") or formula.reads_row("prediction")):
            yield f"{metric.name} reads nothing of the model, so it is the same for the other side; {advice}"
    if gate.versus == "naive" or champion is None:
        return
    has_same_scores = (model.score, model.scores) == (champion.score, champion.scores)
    if not metric.is_of_model:
        yield f"{metric.name} is a figure of the rows alone, so it is the same for the champion"
    elif champion.model_dump() == model.model_dump() or (has_same_scores and not metric.depends_on_decisions):
        whose = f"the columns of the candidate {config.candidate!r}" if config.candidate else "the model's own columns"
        yield f"[champion] has {whose}, so {metric.name} is the same for both"
