"""What the engine is asked to do: studies, and analyses beside them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypedDict

from evalsteps.config import Model
from evalsteps.engine.batch import Priced
from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import BatchSides, Reweighting, Side
from evalsteps.engine.summary import Merged, Tally
from evalsteps.metrics import Metric
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.built_in.trial import TrialView
from evalsteps.metrics.rows import Sum
from evalsteps.result import Note
from evalsteps.result.causes import Change, Explanation, Segment
from evalsteps.result.curves import Confusion, Curve, DecisionCurve, DriftHistogram
from evalsteps.result.money import Money
from evalsteps.result.trial import TrialSummary
from evalsteps.support.arrays import Array, Ints
from evalsteps.table import Population

if TYPE_CHECKING:
    from evalsteps.engine.measure import Measurements
    from evalsteps.engine.plan import Plan
    from evalsteps.engine.views import Views

SumsBySide = Mapping[Side, Sequence[Sum]]


class Baselines:
    """The ways to do without a model. This class has none, and each task has a subclass."""

    differ_by_slice: ClassVar[bool] = False  # then groupings cannot share their sums

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        """`of_model` are the sums that are taken for the model."""
        return {}

    def histograms(self, of_model: Sequence[HistogramOf]) -> Mapping[Side, Sequence[HistogramOf]]:
        return {}

    def views(self, views: "Views", of_class: int | None) -> Sequence[View]:
        """Given a class's index, always choosing that class is among them."""
        return ()

    def costs(self, views: "Views") -> dict[str, Array]:
        """Each baseline's cost, by name: [slice, replicate]."""
        return {}

    def affordable_shares(self, views: "Views") -> dict[str, Array]:
        """Under a budget or a capacity, the share of its customers that each can treat: [slice or 1, replicate]."""
        return {}


class Controls(Reweighting, Protocol):
    """Rows that stand for others, as a trial's control rows do for the treated."""

    def view(self, views: "Views") -> TrialView: ...

    def effective_rows(self, views: "Views") -> Array:
        """How many equally weighted rows would be as much evidence: [slice]."""


class StandIn(Protocol):
    """What stands in for labels that are not known. It takes the main fold's sums and histograms its own way."""

    @property
    def fits(self) -> Sequence[Fit[Any]]: ...

    def tallies(self, plan: "Plan", sides: BatchSides, slice_codes: Sequence[Ints]) -> Iterable[tuple[Hashable, Tally]]:
        """The tallies of one batch. `slice_codes` has each row's slice, for every grouping."""

    def completed(self, plan: "Plan", merged: Merged) -> Merged:
        """From the merged tallies to those that labelled rows would have given."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """What to measure on one population."""

    population: Population
    sides: Mapping[str, Side]  # by the name that their figures are reported under; MODEL is among them
    metrics: Mapping[str, Sequence[Metric]]  # by the same names
    differences: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # by a name, one side minus another
    outputs: Mapping[str, Model] = field(default_factory=dict)  # the models whose columns are read
    pricing: Priced | None = None
    baselines: Baselines = field(default_factory=Baselines)
    controls: Controls | None = None
    stand_in: StandIn | None = None  # with one, every row is evidence
    more_sums: SumsBySide = field(default_factory=dict)  # that no metric of this study asks for
    reference: Population | None = None  # where `view.reference` looks; its study must take those sums
    period_columns: tuple[str, ...] = ()  # the slice columns that the reference lacks: each is held against all of it
    affordable: Fit[Sequence[int]] | None = None  # the places of the groupings to take, where all may not fit in memory
    waiting: int = 0  # the rows of a trial whose outcomes are not due yet
    exact: bool = False
    has_labels: bool = True  # False where none is named or due, and only what needs none is measured


class Sections(TypedDict, total=False):
    """The fields of a result that analyses fill."""

    confusion: tuple[Confusion, ...]
    curves: tuple[Curve, ...]
    decision_curves: tuple[DecisionCurve, ...] | None
    money: Money
    trial: TrialSummary
    drift: tuple[DriftHistogram, ...]
    explanation: Explanation
    segments: tuple[Segment, ...]
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Findings:
    sections: Sections = field(default_factory=Sections)
    notes: Sequence[Note] = ()


class Analysis:
    """Something that a run works out besides its metrics. It overrides what it needs, and travels to the workers."""

    def without_labels(self) -> "Analysis | None":
        """What stands for it where the judged rows' study has no figures of labels. None leaves it out."""
        return self

    def studies(self) -> Sequence[Study]:
        """Its studies of other rows than the judged ones.

        Their metrics can be gated, unless they are of the reference.
        """
        return ()

    def fits(self, study: Study) -> Sequence[Fit[Any]]:
        """Those whose values `tallies` looks up. `study` is that of the judged rows."""
        return ()

    def sums(self, study: Study) -> SumsBySide:
        """What it needs in every slice of the judged rows, besides the metrics' sums."""
        return {}

    def tallies(self, study: Study, sides: BatchSides) -> Iterable[tuple[Hashable, Tally]]:
        """What it takes from a batch of the judged rows, under keys of its own that are plain values."""
        return ()

    def findings(self, measurements: "Measurements") -> Findings:
        """Its part of the result. May raise BadData."""
        return Findings()
