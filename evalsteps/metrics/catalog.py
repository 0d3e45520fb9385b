"""Every metric, by task and by name."""

import re
from collections.abc import Sequence

from evalsteps.metrics import decisions, discrimination, drift, money, probabilities, regression
from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Metric
from evalsteps.metrics.rows import LABELLED, ROWS
from evalsteps.support.arrays import ratio
from evalsteps.support.words import suggestion

_NUMBER = r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})"
_EVERYWHERE = (
    Metric(
        "rows",
        "The number of rows, with a label or without.",
        "rows",
        0,
        NOT_NEGATIVE,
        (ROWS,),
        lambda view: view[ROWS],
        "none",
        unit="count",
        is_row_count=True,
        needs_labels=False,
    ),
    Metric(
        "label_coverage",
        "The share of rows that have a label.",
        "rows",
        1,
        UNIT_RANGE,
        (ROWS, LABELLED),
        lambda view: ratio(view[LABELLED], view[ROWS]),
        "proportion",
        evidence=lambda view: view[ROWS],
        needs_labels=False,
    ),
)
FIXED = {
    "binary": (*_EVERYWHERE, *money.MONEY, *discrimination.BINARY, *probabilities.BINARY, *decisions.BINARY),
    "multiclass": (
        *_EVERYWHERE,
        *money.MONEY[:3],
        *decisions.MULTICLASS,
        *discrimination.MULTICLASS,
        *probabilities.MULTICLASS,
    ),
    "regression": (*_EVERYWHERE, *regression.REGRESSION),
}
# One of each family whose name holds a parameter.
EXAMPLES = {
    "binary": ("f2", "lift@0.1", "precision@0.1", "recall@0.1", "psi[COLUMN]"),
    "multiclass": ("precision[CLASS]", "recall[CLASS]", "f1[CLASS]", "roc_auc[CLASS]", "psi[COLUMN]"),
    "regression": ("absolute_error@0.9", "within@5", "psi[COLUMN]"),
}


def defaults(task: str, classes: Sequence[str] = ()) -> list[Metric]:
    """The metrics that are computed without being asked for, where their inputs are there."""
    named = enumerate(classes if task == "multiclass" else ())
    return [*FIXED[task], *(metric for index, name in named for metric in _of_class(name, index))]


def find(name: str, task: str) -> Metric:
    """Raises LookupError with advice. A per-class metric found here describes; `defaults` has the one that computes."""
    if metric := _find(name, task):
        return metric
    if others := [other for other in FIXED if _find(name, other)]:
        hint = f" Use {name}_macro, {name}_weighted or {name}[CLASS]." if _find(f"{name}_macro", task) else ""
        raise LookupError(f"{name} is a metric for task = {others[0]!r}, and this task is {task!r}.{hint}")
    known = [*(metric.name for metric in FIXED[task]), *EXAMPLES[task]]
    raise LookupError(f"unknown metric {name!r}. {suggestion(name, known)}")


def drifting_column(name: str) -> str | None:
    return found[1] if (found := re.fullmatch(r"psi\[(.+)\]", name, re.DOTALL)) else None


def _of_class(name: str, index: int) -> list[Metric]:
    return [*decisions.of_class(name, index), *discrimination.of_class(name, index)]


def _find(name: str, task: str) -> Metric | None:
    candidates = list(FIXED[task])
    if task == "multiclass" and (found := re.fullmatch(r"\w+\[(.+)\]", name, re.DOTALL)):
        candidates = _of_class(found[1], 0)
    if metric := next((metric for metric in candidates if metric.name == name), None):
        return metric
    if column := drifting_column(name):
        return drift.psi(name, column)
    found = re.fullmatch(rf"(f|lift@|precision@|recall@|absolute_error@|within@){_NUMBER}", name)
    if not found or task != ("regression" if found[1] in ("absolute_error@", "within@") else "binary"):
        return None
    kind, number = found[1].rstrip("@"), float(found[2])
    if kind == "within":
        return regression.within(name, number)
    if number == 0 or (kind != "f" and number > 1):
        wanted = "beta above 0" if kind == "f" else "a share above 0 and at most 1; write 10% as 0.1"
        raise LookupError(f"{name} needs {wanted}")
    if kind == "f":
        return decisions.f_beta(name, number)
    return (
        regression.absolute_error(name, number)
        if kind == "absolute_error"
        else discrimination.at_top(name, kind, number)
    )
