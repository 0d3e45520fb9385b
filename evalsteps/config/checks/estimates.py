"""What a gate on `estimated_NAME` needs of the rest of the config."""

from collections.abc import Iterator

from evalsteps.config.gate import Gate
from evalsteps.config.roles import Roles, amount_roles, amounts, baseline_roles, label_role, slice_roles, term_roles
from evalsteps.config.sections import Config
from evalsteps.formulas.syntax import FormulaError
from evalsteps.metrics import Metric


def estimate_mistakes(config: Config, gate: Gate, metric: Metric) -> Iterator[str]:
    if metric.estimate_of is None:
        return
    if not config.reference:
        yield f"{metric.name} needs a [reference] section: labelled rows on which the scores are calibrated"
    elif not config.reference_label:
        yield f"{metric.name} needs the reference's labels: set label under [reference]"
    if not config.model.score:
        yield f"{metric.name} needs scores to calibrate: set score under [model]"
    if gate.versus == "champion":
        yield (
            f"{metric.name} cannot be compared with the champion: it takes the model's scores at their word, "
            "so the model would always win"
        )
    if gate.versus == "previous" and gate.baseline:
        yield f'a run keeps {metric.name} only against the cheapest baseline; leave out baseline or versus = "previous"'
    roles = term_roles(config.catalog.with_own_among([gate.metric])) | slice_roles([*gate.by, *gate.where], "a gate")
    roles |= amount_roles(amounts(config)) | baseline_roles(config.baselines)
    if reading_label(config, roles):
        yield (
            f"{metric.name} is of rows without labels, so it cannot read or be sliced by {config.data.label!r}; "
            "in an own metric write row.label, and leave it out of costs and baselines"
        )


def reading_label(config: Config, roles: Roles) -> set[str]:
    """The keys of those roles that are worked out from the label's columns."""

    def columns_of(some: Roles) -> set[str]:
        try:
            return {read.name for role in some.values() for read in role.recipe(config.derived).reads}
        except (FormulaError, RecursionError):  # which is reported for the role itself
            return set()

    of_label = columns_of(label_role(config.data.label, config.task))
    return {key for key, role in roles.items() if of_label and of_label <= columns_of({key: role})}
