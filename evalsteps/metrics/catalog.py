"""Every metric, by task and by name.

A metric with a plain name is listed in FIXED. A family, whose names hold a parameter, is one entry in FAMILIES.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evalsteps.metrics import estimated
from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Metric
from evalsteps.metrics.built_in import (
    campaign,
    decisions,
    discrimination,
    drift,
    freshness,
    money,
    operating_points,
    probabilities,
    realised,
    regression,
    top_classes,
    trial,
    uplift,
)
from evalsteps.metrics.other_names import OTHER_NAMES
from evalsteps.metrics.own import OwnMetric
from evalsteps.metrics.rows import LABELLED, ROWS
from evalsteps.support.arrays import ratio
from evalsteps.support.words import suggestion
from evalsteps.tasks import Task

_FOR_EVERY_TASK = (
    Metric(
        name="rows",
        meaning="The number of rows, with a label or without.",
        needs="rows",
        direction=0,
        range=NOT_NEGATIVE,
        sums=(ROWS,),
        formula=lambda view: view[ROWS],
        shape="none",
        unit="count",
        is_row_count=True,
        is_of_model=False,
        needs_labels=False,
    ),
    Metric(
        name="label_coverage",
        meaning="The share of rows that have a label.",
        needs="labels",
        direction=1,
        range=UNIT_RANGE,
        sums=(ROWS, LABELLED),
        formula=lambda view: ratio(view[LABELLED], view[ROWS]),
        shape="proportion",
        evidence=lambda view: view[ROWS],
        is_of_model=False,
        needs_labels=False,
    ),
    freshness.AGE_DAYS,
)
FIXED = {
    Task.BINARY: (
        *_FOR_EVERY_TASK,
        *money.COSTS,
        *campaign.REQUEST,
        *money.CAMPAIGN,
        trial.MEASURED_SAVINGS,
        *realised.realised(),
        uplift.QINI,
        *discrimination.BINARY,
        *probabilities.BINARY,
        *decisions.BINARY,
    ),
    Task.MULTICLASS: (
        *_FOR_EVERY_TASK,
        *money.COSTS,
        *decisions.MULTICLASS,
        *discrimination.MULTICLASS,
        *probabilities.MULTICLASS,
    ),
    Task.REGRESSION: (*_FOR_EVERY_TASK, *money.COSTS, *regression.REGRESSION, *regression.OF_A_BAND),
}


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """Which numbers a family takes. A name cannot hold a negative one."""

    allows: Callable[[float], bool]
    wanted: str  # completes "NAME needs ..."


_BETA = Parameter(allows=lambda beta: beta > 0, wanted="beta above 0")
_SHARE = Parameter(allows=lambda share: 0 < share <= 1, wanted="a share above 0 and at most 1; write 10% as 0.1")
_TOP_SHARE = Parameter(
    allows=lambda share: 0 < share < 1, wanted="a share of the rows between 0 and 1, not a count; write 1% as 0.01"
)
_RATE = Parameter(allows=lambda rate: 0 <= rate < 1, wanted="a rate of at least 0 and below 1; write 1% as 0.01")
_QUANTILE = Parameter(allows=lambda share: 0 < share < 1, wanted="a quantile between 0 and 1; write 90% as 0.9")
_TOLERANCE = Parameter(allows=lambda tolerance: tolerance >= 0, wanted="a tolerance of at least 0")
_COUNT = Parameter(allows=lambda count: count >= 1 and count.is_integer(), wanted="a whole number of classes")
_NUMBER = r"\d{1,15}(?:\.\d{0,15})?|\.\d{1,15}"


@dataclass(frozen=True, kw_only=True)
class NumberFamily:
    """Names that end in a number, such as `f2` and `lift@0.1`."""

    prefix: str
    parameter: Parameter
    example: str
    tasks: tuple[Task, ...]
    declare: Callable[[str, float], Metric]  # given the metric's name and the number

    def find(self, name: str) -> Metric | None:
        match = re.fullmatch(f"{re.escape(self.prefix)}({_NUMBER})", name)
        if not match:
            return None
        number = float(match[1])
        if not self.parameter.allows(number):
            raise LookupError(f"{name} needs {self.parameter.wanted}")
        return replace(self.declare(name, number), family=self.prefix, parameter=number)


@dataclass(frozen=True, kw_only=True)
class ClassFamily:
    """Names with a class in brackets, such as `recall[cat]`. Every class's metric is among the defaults."""

    prefix: str
    declare: Callable[[str, str, int], Metric]  # given the metric's name, and the class's name and index
    tasks: tuple[Task, ...] = (Task.MULTICLASS,)

    @property
    def example(self) -> str:
        return f"{self.prefix}[CLASS]"

    def of_class(self, class_name: str, index: int) -> Metric:
        metric = self.declare(f"{self.prefix}[{class_name}]", class_name, index)
        return replace(metric, family=self.prefix, of_class=class_name)

    def find(self, name: str) -> Metric | None:
        class_name = _in_brackets(self.prefix, name)
        if class_name is None:
            return None
        return self.of_class(class_name, index=0)  # the true index is not known without the data


@dataclass(frozen=True, kw_only=True)
class ColumnFamily:
    """Names with a column in brackets, such as `psi[age]`."""

    prefix: str
    declare: Callable[[str, str], Metric]  # given the metric's name and the column
    tasks: tuple[Task, ...] = tuple(FIXED)
    placeholder: str = "COLUMN"

    @property
    def example(self) -> str:
        return f"{self.prefix}[{self.placeholder}]"

    def find(self, name: str) -> Metric | None:
        column = _in_brackets(self.prefix, name)
        if column is None:
            return None
        return self.declare(name, column)


Family = NumberFamily | ClassFamily | ColumnFamily

FAMILIES: tuple[Family, ...] = (
    NumberFamily(prefix="f", parameter=_BETA, example="f2", tasks=(Task.BINARY,), declare=decisions.f_beta),
    NumberFamily(
        prefix="lift@",
        parameter=_TOP_SHARE,
        example="lift@0.1",
        tasks=(Task.BINARY,),
        declare=discrimination.lift_at_top,
    ),
    NumberFamily(
        prefix="precision@",
        parameter=_TOP_SHARE,
        example="precision@0.1",
        tasks=(Task.BINARY,),
        declare=discrimination.precision_at_top,
    ),
    NumberFamily(
        prefix="recall@",
        parameter=_TOP_SHARE,
        example="recall@0.1",
        tasks=(Task.BINARY,),
        declare=discrimination.recall_at_top,
    ),
    NumberFamily(
        prefix="recall_at_fpr@",
        parameter=_RATE,
        example="recall_at_fpr@0.01",
        tasks=(Task.BINARY,),
        declare=operating_points.recall_at_fpr,
    ),
    NumberFamily(
        prefix="pinball@",
        parameter=_QUANTILE,
        example="pinball@0.9",
        tasks=(Task.REGRESSION,),
        declare=regression.pinball,
    ),
    NumberFamily(
        prefix="absolute_error@",
        parameter=_SHARE,
        example="absolute_error@0.9",
        tasks=(Task.REGRESSION,),
        declare=regression.absolute_error,
    ),
    NumberFamily(
        prefix="within@",
        parameter=_TOLERANCE,
        example="within@5",
        tasks=(Task.REGRESSION,),
        declare=regression.within,
    ),
    NumberFamily(
        prefix=top_classes.TOP_K,
        parameter=_COUNT,
        example="top_k_accuracy@2",
        tasks=(Task.MULTICLASS,),
        declare=top_classes.top_k_accuracy,
    ),
    ColumnFamily(prefix="effect", declare=trial.effect, tasks=(Task.BINARY,), placeholder="ARM"),
    ClassFamily(prefix="precision", declare=decisions.precision_of_class),
    ClassFamily(prefix="recall", declare=decisions.recall_of_class),
    ClassFamily(prefix="f1", declare=decisions.f1_of_class),
    ClassFamily(prefix="roc_auc", declare=discrimination.roc_auc_of_class),
    ColumnFamily(prefix=drift.PSI, declare=drift.psi),
    ColumnFamily(prefix=drift.MISSING, declare=partial(drift.share, drift.MISSING)),
    ColumnFamily(prefix=drift.UNSEEN_SHARE, declare=partial(drift.share, drift.UNSEEN_SHARE)),
)


def _families_of(task: Task) -> list[Family]:
    return [family for family in FAMILIES if task in family.tasks]


# One name from each family.
EXAMPLES = {task: tuple(family.example for family in _families_of(task)) for task in FIXED}


def defaults(task: Task, classes: Sequence[str] = ()) -> list[Metric]:
    """The metrics that are computed without being asked for, where their inputs are there."""
    metrics = list(FIXED[task])
    class_families = [family for family in _families_of(task) if isinstance(family, ClassFamily)]
    for index, class_name in enumerate(classes):
        metrics += [family.of_class(class_name, index) for family in class_families]
    return metrics


def find(name: str, task: Task, own_names: Sequence[str] = ()) -> Metric:
    """Raises LookupError with advice. A per-class metric found here describes; `defaults` has the one that computes."""
    if metric := _find_in_task(name, task):
        return metric
    for other_task in FIXED:
        if _find_in_task(name, other_task):
            message = f"{name} is a metric for task = {other_task!r}, and this task is {task!r}."
            if _find_in_task(f"{name}_macro", task):
                message += f" Use {name}_macro, {name}_weighted or {name}[CLASS]."
            raise LookupError(message)
    known = [*own_names, *(metric.name for metric in FIXED[task]), *EXAMPLES[task]]
    raise LookupError(f"unknown metric {name!r}. {_our_name_for(name, task) or suggestion(name, known)}")


def is_built_in(name: str, task: Task) -> bool:
    try:
        return _find_in_task(name, task) is not None
    except LookupError:  # of a family, with a number that it does not take
        return True


def is_reserved(name: str, task: Task) -> bool:
    """Whether an own metric cannot have the name. A built-in one gives way where configs could use its name first."""
    newer = (*regression.OF_A_BAND, *realised.realised()[1:])
    return is_built_in(name, task) and name not in (metric.name for metric in newer)


def _our_name_for(name: str, task: Task) -> str | None:
    """The nearest spelling can be another metric altogether, as roc_auc is to pr_auc."""
    plain = re.sub(r"^neg_|_score$", "", re.sub(r"[ -]", "_", name.casefold()))
    ours = OTHER_NAMES.get(plain, plain)
    if is_built_in(ours, task):
        return f"Did you mean {ours!r}?"
    if is_built_in(f"{ours}_macro", task):
        return f"Did you mean {ours + '_macro'!r}?"
    if any(is_built_in(ours, other) for other in FIXED):
        return f"Here that is {ours!r}, a metric for another task than {task!r}."
    if plain in ("mse", "mean_squared_error"):
        return "Did you mean 'rmse'? That is its square root, so take the root of the limit too."
    return None


@dataclass(frozen=True)
class Catalog:
    """The metrics that one config can name."""

    task: Task
    own: Sequence[OwnMetric] = ()

    def find(self, name: str) -> Metric:
        own = {metric.name: metric for metric in self.own}
        if name in own:
            return own[name].declare()
        if not name.startswith(estimated.PREFIX):
            return find(name, self.task, list(own))
        if not self.task.has_policy:
            raise LookupError(f"{name}: estimates without labels are for a binary task, and this one is {self.task}")
        measured = name.removeprefix(estimated.PREFIX)
        return estimated.estimated(own[measured].declare() if measured in own else find(measured, self.task, list(own)))

    def defaults(self, classes: Sequence[str] = ()) -> list[Metric]:
        return [*defaults(self.task, classes), *(metric.declare(classes) for metric in self.own)]

    def with_own_among(self, names: Collection[str]) -> "Catalog":
        """The catalog with only the own metrics that are named, or whose estimates are."""
        named = {*names, *(name.removeprefix(estimated.PREFIX) for name in names)}
        return replace(self, own=[metric for metric in self.own if metric.name in named])


def drifting_column(name: str) -> str | None:
    """The column in a name such as `psi[age]` or `missing[*]`; None for any other metric."""
    return next((column for family in drift.FAMILIES if (column := _in_brackets(family, name))), None)


def _find_in_task(name: str, task: Task) -> Metric | None:
    for metric in FIXED[task]:
        if metric.name == name:
            return metric
    for family in _families_of(task):
        if member := family.find(name):
            return member
    return None


def _in_brackets(prefix: str, name: str) -> str | None:
    match = re.fullmatch(rf"{re.escape(prefix)}\[(.+)\]", name, re.DOTALL)
    return match[1] if match else None
