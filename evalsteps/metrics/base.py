"""How a metric is declared, and what its formula is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np

from evalsteps.metrics.acceptance import Acceptance
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.histogram import Histogram, Levels
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT, Rows, Sum
from evalsteps.result.rows import Basis, Unit
from evalsteps.support.arrays import Array

if TYPE_CHECKING:
    from evalsteps.metrics.built_in.trial import TrialView

Kept = TypeVar("Kept")
Need = Literal[
    "rows",
    "labels",
    "errors",
    "band",
    "decisions",
    "scores",
    "probabilities",
    "costs",
    "champion",
    "campaign",
    "uncertain_acceptance",
    "scores_and_uncertain_acceptance",
    "trial",
    "priced_trial",
    "trial_of_staying",
    "trial_of_policy",
    "trial_of_scores",
    "columns",
    "reference",
    "time",
]
OF_TRIAL: frozenset[Need] = frozenset(
    {"trial", "priced_trial", "trial_of_staying", "trial_of_policy", "trial_of_scores"}
)
OF_ANALYSES: frozenset[Need] = frozenset({"columns", "reference", "time"})  # measured on other rows than the judged
Shape = Literal["none", "proportion", "count", "logit", "log", "linear"]

UNIT_RANGE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)
ANY_NUMBER = (-math.inf, math.inf)


class HistogramOf(NamedTuple):
    """Values whose order a metric needs. `balanced` gives each class the same total weight."""

    of: Literal["score", "error", "label", "gain"]
    of_class: int = 0
    balanced: bool = False
    for_pairs: bool = False  # when it is read, not declared: only the order of positives against negatives is needed


_NO_TRIAL: Any = None  # without one, no metric asks for it


def _no_reference(wanted: Sum) -> Array:
    raise AssertionError(f"{wanted.name} was not taken of the reference")


@dataclass(frozen=True)
class View:
    """One side's sums over the slices of one grouping.

    `view[a_sum]` is [slice, replicate], or [part, slice, replicate] if the sum is split; see axes.py. So a formula
    over sums yields the value in every slice, and its jackknife, in one go.
    """

    sums: Callable[[Sum], Array]
    histogram: Callable[[HistogramOf], Histogram]
    classes: Sequence[str]
    baseline_costs: Mapping[str, Array] = field(default_factory=dict)  # by name
    # The views of doing without a model. Given a class's index, always choosing that class is among them.
    baselines: Callable[[int | None], Sequence["View"]] = lambda index: ()
    # The total of a sum in the reference data, for each of this view's slices: [..., slice, 1].
    reference: Callable[[Sum], Array] = _no_reference
    acceptance: Acceptance | None = None  # a campaign's, if it is uncertain
    trial: "TrialView" = _NO_TRIAL
    # Where a histogram hides the order within its levels: 1 or -1 takes the order that makes a metric largest or least.
    bound_side: int = 0
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, wanted: Sum) -> Array:
        return self.once(wanted, lambda: self.sums(wanted))

    def over_levels(self, formula: Callable[[Levels], Array], of: HistogramOf) -> Array:
        return self.once((formula, of), lambda: self.histogram(of).measure(formula, self.bound_side))

    def once(self, key: Any, work: Callable[[], Kept]) -> Kept:
        """What `work` gives, which is kept for the next call with that key."""
        if key not in self._kept:
            self._kept[key] = work()
        kept: Kept = self._kept[key]
        return kept


Formula = Callable[[View], Array]


def all_weight(view: View) -> Array:
    return view[WEIGHT]


def rarest_class(view: View) -> Array:
    """The weight of the rarest class that occurs."""
    weights = view[CLASS_WEIGHT]
    totals = total_column(weights)
    rarest = np.where(totals > 0, totals, np.inf).argmin(axis=0)
    return np.asarray(np.take_along_axis(weights, rarest[None], axis=0)[0])


def outside_commonest_class(view: View) -> Array:
    """The weight outside the commonest class: of two classes, the rarer.

    Among many, one that is very rare does not make this small.
    """
    weights = view[CLASS_WEIGHT]
    return np.asarray(weights.sum(axis=0) - weights.max(axis=0))


@dataclass(frozen=True, kw_only=True)
class Metric:
    """All that is known of a metric. The engine and the gates go by these fields, never by its name."""

    name: str
    meaning: str
    needs: Need  # what the config must give for it to be computed
    direction: Literal[1, -1, 0]  # whether more is better, worse or neither
    range: tuple[float, float]
    sums: tuple[Sum, ...]
    # [slice, replicate], NaN where there is no value. With a third axis in front, the metric is the lowest along it.
    formula: Formula
    shape: Shape  # of the interval
    unit: Unit = "number"
    basis: Basis | None = None  # for an amount of money
    undefined: str = "the sums are too large for 64-bit numbers"  # why there may be no value
    why_undefined: Callable[[View, int], str | None] | None = None  # another reason, given the slice's place
    remark: Callable[[float], str] | None = None  # what a verdict adds about a value, if anything
    per_row: Callable[[Rows], Any] | None = None  # [row], if it is the weighted mean or total of a value in each row

    # What else it reads.
    histograms: Callable[[int], Sequence[HistogramOf]] = lambda classes: ()
    reference_sums: tuple[Sum, ...] = ()  # taken of the reference data, and read through `view.reference`
    also_reads_decisions: bool = False  # although it needs scores
    is_of_model: bool = True  # False for a figure of the rows alone, which no model can change

    # What its value rests on.
    needs_labels: bool = True
    needs_min_rows: bool = False  # although it needs no labels, a gate asks for min_rows rows
    rows: Formula | None = None  # default: the labelled rows, or all rows if it needs no labels
    effective_rows: Formula | None = None  # where uneven groups are worth fewer rows than they have
    evidence: Formula = all_weight  # as a weight; for a proportion, its denominator
    # What must hold a few rows for a gate to pass: its denominator, or its rarer class. Default: the evidence.
    support: Formula | None = None
    support_in_words: str = "denominator or rarer class"
    among_decision: int | None = None  # if it reads only the labels of the rows that were decided for this class
    tests_for: tuple[tuple[str, str], ...] = ()  # the columns that its formula tests, each with a text
    is_row_count: bool = False  # so that a verdict does not say the number twice

    # What doing without a model reaches. "baselines": the best of this formula on the view's baselines.
    naive: Formula | Literal["baselines"] | None = None
    no_skill: float | None = None  # a naive figure to add to the baselines', where those can have none
    best_quantile: float | None = None  # of the labels: the constant that does best on it, unless mean or median
    # For a saving: the same metric against one named baseline, instead of the cheapest.
    against_baseline: "Callable[[str], Metric] | None" = None

    of_baseline: "Callable[[str], Metric] | None" = None  # for a measured saving: a baseline's own

    # For its interval.
    grows_with_rows: bool = False  # a total, not a mean
    is_scaled_total: bool = False  # likewise, but its formula brings its replicates back to all rows by itself
    bounds: Callable[[View, float], tuple[Array, Array]] | None = None  # its own interval, given z
    scale: Formula | None = None  # how far it could move if every row changed, where its range does not say
    scale_at_zero: Formula | None = None  # the same where the figure is 0, and so is no measure of its own size
    noise: Formula | None = None  # what chance alone gives, for a metric that it biases

    # Where the name holds a class, a column or a number: `recall[cat]` is of the family "recall".
    family: str | None = None
    of_class: str | None = None
    of_column: str | None = None
    parameter: float | None = None
    own_formula: str | None = None  # for a config's own metric, whose name alone does not say what it measures
    estimate_of: str | None = None  # for `estimated_NAME`, the NAME

    @property
    def needs_support(self) -> bool:
        """Whether a pass takes a few rows in its denominator or rarer class. For an estimate, expected ones."""
        return self.needs_labels or self.estimate_of is not None

    @property
    def is_total(self) -> bool:
        return self.grows_with_rows or self.is_scaled_total or self.shape == "count"

    @property
    def is_of_trial(self) -> bool:
        """Whether a trial measures it. An outcome may then stand for the label."""
        return self.needs in OF_TRIAL

    @property
    def is_of_every_class(self) -> bool:
        """Whether its name, such as `recall[*]`, stands for the metric of each class."""
        return self.of_class == "*" and not self.is_of_trial

    @property
    def has_naive(self) -> bool:
        return self.naive is not None

    @property
    def reads_labels(self) -> bool:
        """Whether it reads labels, even if it only counts them and so has a value where there is none."""
        return self.needs_labels or self.needs == "labels"

    @property
    def depends_on_decisions(self) -> bool:
        return self.also_reads_decisions or self.needs not in ("scores", "probabilities", "trial_of_scores")


def constant(value: float) -> Formula:
    """A naive figure that needs no rows but for being defined."""
    return lambda view: np.where(view[WEIGHT] > 0, value, np.nan)
