"""What charts are drawn from: confusion matrices, curves and histograms, all over all rows."""

from dataclasses import dataclass
from typing import Literal

from evalsteps.result.encoding import optional, stored_as

Points = tuple[float, ...]
Thresholds = tuple[float | None, ...]  # None at the origin, where no row is flagged


@dataclass(frozen=True, kw_only=True)
class Confusion:
    model: str
    classes: tuple[str, ...]
    counts: tuple[Points, ...]  # [actual][predicted]


@dataclass(frozen=True, kw_only=True)
class ScoreCurve:
    """A curve of one model's score for one class."""

    model: str
    of_class: str = stored_as("class")


@dataclass(frozen=True, kw_only=True)
class RocCurve(ScoreCurve):
    curve: Literal["roc"] = "roc"
    fpr: Points
    recall: Points
    threshold: Thresholds


@dataclass(frozen=True, kw_only=True)
class PrecisionRecallCurve(ScoreCurve):
    curve: Literal["precision_recall"] = "precision_recall"
    recall: Points
    precision: Points
    threshold: Thresholds


@dataclass(frozen=True, kw_only=True)
class GainsCurve(ScoreCurve):
    curve: Literal["gains"] = "gains"
    share: Points  # of the rows, best scores first
    recall: Points
    threshold: Thresholds


@dataclass(frozen=True, kw_only=True)
class CalibrationCurve(ScoreCurve):
    curve: Literal["calibration"] = "calibration"
    predicted: Points
    observed: Points
    weight: Points


@dataclass(frozen=True, kw_only=True)
class DecisionCurve(ScoreCurve):
    threshold: Points
    net_benefit: Points
    of_treating_all: Points


@dataclass(frozen=True, kw_only=True)
class ErrorHistogram:
    curve: Literal["error_histogram"] = "error_histogram"
    model: str
    edges: Points
    share: Points
    below: float  # the shares outside the edges
    above: float


@dataclass(frozen=True, kw_only=True)
class ErrorDistribution:
    curve: Literal["error_cdf"] = "error_cdf"
    model: str
    error: Points
    share: Points  # of the rows, up to that error


Curve = RocCurve | PrecisionRecallCurve | GainsCurve | CalibrationCurve | ErrorHistogram | ErrorDistribution


@dataclass(frozen=True, kw_only=True)
class DriftHistogram:
    """The share of the rows in each bin of a column."""

    column: str
    bins: tuple[str, ...]
    current: tuple[float | None, ...]
    reference: tuple[float | None, ...]
    missing_in_reference: float | None = optional()  # the share of its rows
    has_vanished: bool | None = optional()  # only the reference has values
