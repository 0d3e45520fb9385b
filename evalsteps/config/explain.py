"""What [explain] asks for once its defaults are filled in, and its mistakes."""

from collections.abc import Iterator

from evalsteps.config.mistakes import Mistake, under
from evalsteps.config.roles import Role, Roles
from evalsteps.config.sections import Config
from evalsteps.metrics.catalog import EXAMPLES, FIXED
from evalsteps.support.words import listing


def explained_metric(config: Config) -> str:
    """The explained metric's name in the catalog, where the cost per row goes by that of its total."""
    stated = config.explain.metric if config.explain else None
    if stated == "cost_per_row" and stated not in (config.metrics or ()):
        return "cost"
    if stated:
        return stated
    if config.priced and not config.lacks_value:
        return "cost"
    return config.task.plain_metric


def explaining_columns(config: Config) -> list[str]:
    if config.explain is None:
        return []
    if config.explain.columns:
        return list(config.explain.columns)
    if config.has_drift_columns:
        return [column for column in config.drift_columns if column not in (config.data.label, config.data.cluster)]
    sliced = dict.fromkeys(column for columns in config.data.slices for column in columns)
    return [column for column in sliced if column != config.data.label]


def cause_key(column: str) -> str:
    return f"cause:{column}"


def cause_roles(config: Config) -> Roles:
    return {cause_key(column): Role("explain.columns", column, "raw", "cause") for column in explaining_columns(config)}


def explain_mistakes(config: Config) -> Iterator[Mistake]:
    """The mistakes under [explain], apart from whether the config gives what the metric needs."""
    if config.explain is None:
        return
    if not (config.has_drift_columns or explaining_columns(config)):
        yield under("explain", "name the columns to look at, here as columns, under [drift], or as data.slices")
    if config.data.label in (config.explain.columns or ()):
        yield under("explain.columns", f"{config.data.label!r} is the label, which is not known when a row is scored")
    try:
        metric = config.catalog.find(explained_metric(config))
    except LookupError as error:
        yield under("explain.metric", f"{error.args[0]}")
        return
    if metric.per_row is None:
        names = [each.name for each in FIXED[config.task]] + [name for name in EXAMPLES[config.task] if "@" in name]
        means = [name for name in names if config.catalog.find(name).per_row]
        yield under(
            "explain.metric",
            f"{metric.name} is no mean over all rows, so it cannot be shared out among segments. Use "
            f"{listing(means, 12)}, or a metric of your own whose formula is mean(...)",
        )
