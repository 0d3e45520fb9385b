"""What candidates, a threshold's target and [training] need of the rest of the config."""

from collections.abc import Iterator

from evalsteps.config.checks.gates import class_mistakes
from evalsteps.config.checks.needs import WHAT_TO_ADD, needs_met
from evalsteps.config.gate import CHOOSE_BY
from evalsteps.config.mistakes import Mistake, about, under
from evalsteps.config.model import CHEAPEST, Model
from evalsteps.config.sections import Config
from evalsteps.metrics.base import OF_ANALYSES
from evalsteps.result.rows import CHAMPION, MODEL

MOST_CANDIDATES = 200


def candidate_mistakes(config: Config) -> Iterator[Mistake]:
    """The mistakes of the candidates as a whole. Each one's own are those that it would have as the model."""
    candidates = config.candidates or {}
    if config.model != Model():
        yield Mistake("[model] and [candidates] both say what is judged; keep one")
    if not 0 < len(candidates) <= MOST_CANDIDATES:
        yield under("candidates", f"there are {len(candidates):,}; give from 1 to {MOST_CANDIDATES}")
    if any(gate.name == CHOOSE_BY for gate in config.gates):
        yield under("gates", f"the name {CHOOSE_BY!r} is taken; choose another")
    for name, candidate in candidates.items():
        if name == MODEL or (name == CHAMPION and config.champion):
            yield under("candidates", f"the name {name!r} is taken; choose another")
        if candidate.version:
            yield about(("candidates", name, "version"), "does not apply: every candidate is judged on all rows")


def choice_mistakes(config: Config) -> Iterator[Mistake]:
    """`config` has one candidate as its model, or no candidates."""
    name = config.chosen_by
    if config.candidates is None:
        yield from [about("choose_by", "needs [candidates] to choose among")] if config.choose_by else []
        return
    if name is None:
        yield about("choose_by", 'is missing: name the metric by which the best candidate is chosen, such as "roc_auc"')
        return
    try:
        metric = config.catalog.find(name)
    except LookupError as error:
        yield under("choose_by", str(error.args[0]))
        return
    yield from (under("choose_by", each) for each in class_mistakes(config, metric))
    if metric.estimate_of:
        yield under("choose_by", f"{name} takes each candidate's scores at their word, so the boldest would win")
    elif not metric.is_of_model or metric.needs in (*OF_ANALYSES, "trial", "priced_trial", "trial_of_staying"):
        yield under("choose_by", f"{name} reads nothing of a model, so it is the same for every candidate")
    elif not metric.direction:
        yield under("choose_by", f"{name} has no better or worse")
    elif metric.is_of_every_class:
        yield under("choose_by", f"{name} is a figure for each class; name one, or use {metric.family}_macro")
    elif metric.needs_labels and not metric.is_of_trial and not config.data.label:
        yield under("choose_by", f"{name} needs {WHAT_TO_ADD['labels']}")
    elif metric.needs not in needs_met(config, MODEL):
        yield under("choose_by", f"{name} needs {WHAT_TO_ADD[metric.needs].format(side=config.model.section(MODEL))}")
    elif config.lacks_value and metric.basis == "projected" and metric.needs_labels:
        yield under("choose_by", f"{name} is projected from campaign.value, which is not set")


def target_mistakes(config: Config, model: Model) -> Iterator[str]:
    if model.target is None:
        return
    if not config.reference:
        yield "a threshold from a target needs a [reference] section: labelled rows, other than those that are judged"
    elif not config.reference_label:
        yield "a threshold from a target needs the reference's labels: set label under [reference]"
    if model.target.kind == CHEAPEST and not config.priced:
        yield 'threshold = "cheapest" needs a [costs] or a [campaign] section'
    if config.has_trial:
        yield "a trial judges the threshold that was used, so give its number and no target"
    if config.model.version:
        yield "versions cannot share a threshold from a target; give each version's decisions as prediction"


def training_mistakes(config: Config) -> Iterator[Mistake]:
    if config.training and not (config.data.id or config.data.cluster):
        yield under("training", "set id or cluster under [data], to say by which columns its rows are recognised")
