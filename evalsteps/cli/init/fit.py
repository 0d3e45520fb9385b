"""How well a model's outputs fit a column that may be their label. `evalsteps init` chooses the label by it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from evalsteps.cli.init.columns import Column

FEWEST_ROWS = 30  # in fewer, a label may follow from the outputs by luck
_MOST_TIED = 0.35  # the share of the rows that may lie on a threshold, on either side of it, since scores are rounded
_NOISE = 3  # standard errors of a correlation
_FAINT = 0.15  # a correlation below this is that of an AUC below 0.6
_MOST_BIAS = 0.03  # of the label's variance


@dataclass(frozen=True)
class LabelFit:
    rows: int = 0
    correlation: float = 0
    # The share of the label's variance that the outputs lose by being off in level or slope. It is None for outputs
    # that are not on the label's scale, such as decisions and ranks.
    bias: float | None = None

    @property
    def skill(self) -> float:
        """1 - MSE / variance, which is r² - bias (Murphy 1988). Just r² for outputs on another scale."""
        return self.correlation**2 - (self.bias or 0)

    @property
    def is_related(self) -> bool:
        return abs(self.correlation) > self._noise

    @property
    def is_plainly_unrelated(self) -> bool:
        return not self.is_related and self._noise < _FAINT

    @property
    def is_calibrated(self) -> bool:
        """A feature that the model leans on may correlate more than the label does, but it is not on the same scale."""
        return self.is_related and self.bias is not None and self.bias < _MOST_BIAS + self._noise**2

    @property
    def _noise(self) -> float:
        return _NOISE / math.sqrt(max(self.rows, 1))


def fit_of(pairs: Sequence[tuple[pl.Series, pl.Series]], *, on_one_scale: bool) -> LabelFit:
    """Each pair is (label, output) as numbers: one pair, or one for each class. Their figures are averaged."""
    fits = [_fit_of_pair(label, output) for label, output in pairs]
    if not fits:
        return LabelFit()
    return LabelFit(
        rows=min(each.rows for each in fits),
        correlation=float(np.mean([each.correlation for each in fits])),
        bias=float(np.mean([each.bias or 0 for each in fits])) if on_one_scale else None,
    )


def separation(label: Column, score: Column) -> float:
    """The AUC, from 0.5 to 1 whichever class is the positive one (Mann and Whitney, 1947)."""
    rows = pl.DataFrame({"first": label.equals(label.values[0]), "score": score.amounts}).drop_nulls()
    first, rest = int(rows["first"].sum()), int((~rows["first"]).sum())
    if not (first and rest):
        return 0.5
    auc = (float(rows["score"].rank().filter(rows["first"]).sum()) - first * (first + 1) / 2) / (first * rest)
    return float(max(auc, 1 - auc))


@lru_cache(maxsize=4096)  # each candidate for the label asks the same of the other columns
def sum_to_one(columns: tuple[Column, ...]) -> bool:
    if not all(each.is_probability for each in columns):
        return False
    total = pl.DataFrame([each.amounts.alias(each.name) for each in columns]).sum_horizontal(ignore_nulls=False)
    return bool(total.count()) and total.is_between(0.98, 1.02).all()


@lru_cache(maxsize=4096)
def is_cut_from(decision: Column, score: Column) -> bool:
    """Whether one threshold on the score tells the decision's two values apart in every row."""
    if len(decision.values) != 2 or decision.text.count() < FEWEST_ROWS:
        return False
    is_first = decision.equals(decision.values[0])
    sides = [score.amounts.filter(mask).drop_nulls().to_numpy() for mask in (is_first, ~is_first)]
    if not all(map(len, sides)):
        return False
    lower, upper = sorted(sides, key=lambda side: side.mean())
    if lower.max() == upper.min():
        return bool((lower == upper.min()).sum() + (upper == upper.min()).sum() <= _MOST_TIED * len(is_first))
    return bool(lower.max() < upper.min())


def _fit_of_pair(label: pl.Series, output: pl.Series) -> LabelFit:
    actual, predicted = label.cast(pl.Float64).to_numpy(), output.cast(pl.Float64).to_numpy()
    known = np.isfinite(actual) & np.isfinite(predicted)
    actual, predicted = actual[known], predicted[known]
    with np.errstate(all="ignore"):
        if len(actual) < 2 or not 0 < actual.var() < np.inf or not 0 < predicted.var() < np.inf:
            return LabelFit(len(actual))
        correlation = float(np.corrcoef(actual, predicted)[0, 1])
        skill = float(1 - np.mean((actual - predicted) ** 2) / actual.var())
    return LabelFit(len(actual), correlation, correlation**2 - skill)
