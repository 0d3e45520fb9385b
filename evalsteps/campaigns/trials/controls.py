"""How a trial's rows are weighed: by the inverse of their arm's chance (Horvitz and Thompson, 1952).

A treated customer's label shows the offer's effect. So in the figures of labels the control rows stand for all of the
trial's rows, and those outside it for themselves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from evalsteps.baselines.by_task import BinaryBaselines
from evalsteps.baselines.rationing import Rationing
from evalsteps.campaigns.trials.adjustment import Adjustment, adjustment_for
from evalsteps.campaigns.trials.arms import Arms
from evalsteps.campaigns.trials.balance import imbalances
from evalsteps.campaigns.trials.design import Design, design_of
from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import SHARED, BatchSides, Side
from evalsteps.engine.study import Study, SumsBySide
from evalsteps.metrics.axes import total, total_column
from evalsteps.metrics.built_in.trial import (
    CONTROL,
    MOST_THIN,
    NO_ARM,
    POLICY_SUMS,
    TREATMENT,
    Overlap,
    TrialRows,
    TrialView,
)
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.policies.models import NO_ONE, ModelSide, RuleSide
from evalsteps.policies.pricing import Pricing
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.support.words import slice_name
from evalsteps.tasks import TREAT_NONE

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes
    from evalsteps.engine.views import Views

_SCORE_BINS, _FEW_SCORE_BINS = 40, 10
_MANY_SLICES = 1000  # with more, fewer bins bound the memory


def _as_control(rows: Rows) -> Array:
    assert rows.weight is not None
    return np.asarray(rows.trial.control_weight * (rows.weight > 0))


_CONTROL_WEIGHT = Sum("control weight", term=_as_control, weighted_by="nothing", shared=True, with_replicates=False)
_SQUARED_WEIGHT = replace(_CONTROL_WEIGHT, name="squared control weight", term=lambda rows: _as_control(rows) ** 2)


@dataclass(frozen=True, kw_only=True)
class FittedTrial:
    design: Design
    refusal: str | None  # why it was plainly not random
    uneven_others: str | None  # with campaign.treated: what the arms differ in, among those whom the model leaves alone
    has_controls: bool  # for nearly all who were treated
    score_edges: Mapping[str, Array]  # by model
    adjustment: Adjustment | None


@dataclass(frozen=True, eq=False, kw_only=True)
class ControlWeights(Fit[FittedTrial]):
    arms: Arms
    models: Mapping[str, Side]
    rules: tuple[RuleSide, ...]
    pricing: Pricing | None
    after_the_fact: tuple[str, ...]  # the columns that depend on the arm

    def run(self, passes: "Passes") -> FittedTrial:
        design = design_of(self.arms, passes)
        policies = {f"the {name}": side for name, side in self.models.items()}
        policies |= {f"the rule {rule.name!r}": rule for rule in self.rules}
        *of_others, imbalance = imbalances(self.arms, design, policies, self.after_the_fact, passes)
        if self.arms.is_short_form and (any(of_others) or design.overlap[0] != Overlap.SOUND):
            # Those whom the model leaves alone need not have been in the trial.
            design = replace(design, overlap=np.array([Overlap.ONE_SIDED, design.overlap[1]], np.int8))
        refusal = f"the arms differ in {imbalance} by more than chance" if imbalance else self._one_sided(design)
        return FittedTrial(
            design=design,
            refusal=refusal and f"the trial was not random: {refusal}",
            uneven_others=next(filter(None, of_others), None),
            has_controls=self._has_controls(design),
            score_edges=self._score_edges(design, passes),
            adjustment=adjustment_for(self.arms.covariates, self.arms, passes),
        )

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self, *(self.arms.model.fits if self.arms.model else ())]

    @property
    def baselines(self) -> dict[str, Side]:
        """The baselines that the trial measures."""
        if not (self.pricing and self.pricing.is_campaign):
            return {}
        first, *others = self._rationing.treating.items()
        return dict([first, (TREAT_NONE, NO_ONE), *others])

    @property
    def _rationing(self) -> Rationing:
        return BinaryBaselines(self.rules, (), self.pricing).rationing

    def sums(self) -> SumsBySide:
        rationed = self._rationing.sums
        sums = {side: [*POLICY_SUMS, *rationed.get(side, ())] for side in self.baselines.values()}
        return sums | {SHARED: [_CONTROL_WEIGHT, _SQUARED_WEIGHT]}

    def view(self, views: "Views") -> TrialView:
        shares = self._rationing.shares(views)
        baselines = {
            name: (views.of(side), total_column(shares[name]) if name in shares else 1.0)
            for name, side in self.baselines.items()
        }
        return TrialView(views.value_of(self).refusal, baselines)

    def trial_rows(self, sides: BatchSides) -> TrialRows:
        fitted, rows = sides.fitted[self], self.arms.assigned(sides)
        design = fitted.design
        overlap, chance = design.overlap_of(rows), design.chance(rows)
        arm = rows.arm * (rows.is_known & (overlap == Overlap.SOUND))
        inverse = np.divide(1, chance, out=np.zeros(len(chance)), where=chance > 0)
        is_counted = design.comparable & (fitted.refusal is None)
        is_counted[NO_ARM] = False
        weight = inverse * is_counted.take(arm)
        scale = 1.0 if rows.propensity is None else design.control_scale
        in_outcome, in_gain = fitted.adjustment.foreseen(sides.batch, rows.stratum) if fitted.adjustment else (0.0, 0.0)
        has_waves = bool(self.pricing and self.pricing.wave)
        return TrialRows(
            arms=self.arms.count,
            arm=arm,
            assigned=rows.arm,
            is_known=rows.is_known,
            is_reached=rows.is_reached,
            overlap=overlap,
            weight=weight,
            weight_as=cache(lambda treated: weight * design.likeness(rows, treated, adds_up=has_waves)),
            outcome=rows.outcome,
            foreseen=in_outcome,
            centre=design.outcome_centre.take(rows.stratum) + in_outcome,
            gain=rows.gain - design.gain_centre.take(rows.stratum) - in_gain,
            cash=rows.cash,
            terms=rows.terms,
            control_weight=(scale * inverse * (rows.arm == CONTROL) + (rows.arm == NO_ARM)) * fitted.has_controls,
        )

    def seen_by(self, side: Side, sides: BatchSides, trial: TrialRows) -> TrialRows:
        if self.arms.offers and side != SHARED:
            trial = self._of_offers(sides.before_reweighting(side).offers[0], trial)
        edges = sides.fitted[self].score_edges.get(side.name) if isinstance(side, ModelSide) else None
        if edges is None:
            return trial
        score_bin = len(edges) - edges.searchsorted(sides.before_reweighting(side).scores[0], "right")
        return replace(trial, score_bin=(score_bin, len(edges) + 1))

    def _of_offers(self, wanted: Ints, trial: TrialRows) -> TrialRows:
        """The trial of a policy that would make each row this offer. Only rows that got that one speak for it."""
        is_the_same = trial.terms["campaign.place"] == wanted
        if not self.arms.offer_of_arm:  # the controls were listed for an offer too
            return replace(trial, arm=trial.arm * is_the_same, overlap=trial.overlap * is_the_same)
        was_tried = np.isin(wanted, self.arms.offer_of_arm)
        arm = np.where(trial.arm > CONTROL, TREATMENT * is_the_same, trial.arm) * was_tried
        is_untried = ~was_tried & (trial.overlap != Overlap.OUTSIDE)
        return replace(
            trial, arm=arm.astype(np.int8), overlap=np.where(is_untried, np.int8(Overlap.ONE_SIDED), trial.overlap)
        )

    def effective_rows(self, views: "Views") -> Array:
        """How many rows of equal weight the control rows are worth, (Σ w)² / Σ w² (Kish, 1965): [slice]."""
        view = views.of(SHARED)
        return ratio(np.square(total(view[_CONTROL_WEIGHT])), total(view[_SQUARED_WEIGHT]))

    def _one_sided(self, design: Design) -> str | None:
        lacking = np.flatnonzero((design.overlap == Overlap.ONE_SIDED) & (design.targeted > 0))
        if not len(lacking):
            return None
        stratum = int(lacking[0])
        where = f"in {slice_name(self.arms.strata.values(stratum))}" if self.arms.strata else "among the targeted"
        arm = self.arms.names[int(design.rows[stratum, CONTROL:].argmin())]
        return f"{where}, no row with an outcome is in the arm {arm!r}"

    def _has_controls(self, design: Design) -> bool:
        """Where nothing stands for the treated, no figure of labels is honest."""
        lacking = (design.weights[:, CONTROL] == 0) & (design.weights.sum(axis=1) > 0)
        if self.arms.is_short_form or (design.overlap[lacking] == Overlap.ONE_SIDED).any():
            return not lacking.any()
        return bool(design.weights[lacking].sum() <= MOST_THIN * design.weights.sum())

    def _score_edges(self, design: Design, passes: "Passes") -> dict[str, Array]:
        """The lowest score of each bin but the last, so that they hold equal shares of the rows that are compared."""
        sample = BatchSides(passes.sample, passes.fitted(self.fits[1:]), None)
        rows = self.arms.assigned(sample)
        weight = rows.weight * passes.sample_stands_for * (design.overlap_of(rows) == Overlap.SOUND)
        bins = _SCORE_BINS if sum(each.size for each in passes.selection.groupings) <= _MANY_SLICES else _FEW_SCORE_BINS
        edges = {}
        for name, outputs in passes.sample.outputs.items():
            if outputs.scores:
                scores, places = np.unique(outputs.scores[0][weight > 0], return_inverse=True)
                shares = np.bincount(places, weight[weight > 0]).cumsum() / (weight.sum() or 1)
                # The first score past each boundary starts a bin.
                starts = np.unique(shares.searchsorted(np.arange(1, bins) / bins - 1e-9) + 1)
                edges[name] = scores[1:] if len(scores) <= bins else scores[starts[starts < len(scores)]]
        return edges


def trial_of(study: Study) -> ControlWeights | None:
    """A study's trial with its arms, which the engine's `Controls` do not show."""
    assert study.controls is None or isinstance(study.controls, ControlWeights)
    return study.controls
