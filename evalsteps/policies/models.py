"""The sides of models, of rules and of forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps.config.roles import forecast_key, rule_key
from evalsteps.engine.fits import Fit, Fitted
from evalsteps.engine.sides import BatchSides, MovingCutoff, Side
from evalsteps.metrics.built_in.money import SPEND, TARGETED
from evalsteps.metrics.rows import ROWS, SAMPLE_WEIGHT, Rows, Sum
from evalsteps.policies.cutoff import CutoffFit
from evalsteps.policies.offers import with_offer
from evalsteps.policies.policy import Policy, decide, rows_under

TAKEN = Sum("rows taken", term=lambda rows: rows.decision, weighted_by="nothing")


@dataclass(frozen=True)
class ModelSide(Side):
    name: str  # "model" or "champion"
    policy: Policy | None = None  # in a binary task, how its outputs become decisions
    rival: "ModelSide | None" = None

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        own = [CutoffFit(self.policy)] if self.policy else []
        return [*own, *(self.rival.fits if self.rival else ())]

    @property
    def needs_ids(self) -> bool:
        return bool(self.policy and self.policy.is_limited) or bool(self.rival and self.rival.needs_ids)

    def rows(self, sides: BatchSides) -> Rows:
        rows = sides.batch.outputs[self.name]
        if self.policy:
            policy = sides.fitted[CutoffFit(self.policy)].policy
            rows = replace(rows_under(policy, sides.batch), decision=decide(policy, sides.batch))
        if self.rival:
            rows = replace(rows, rival=sides.before_reweighting(self.rival).decision)
        return rows

    def moving_cutoff(self, fitted: Fitted) -> MovingCutoff | None:
        if self.policy is None:
            return None
        found = fitted[CutoffFit(self.policy)]
        if found.looser is None or found.tighter is None:
            return None
        return MovingCutoff(
            looser=PolicyVariant(self, found.looser, is_looser=True),
            tighter=PolicyVariant(self, found.tighter, is_looser=False),
            used={"rows": TAKEN, "spend": SPEND, "heads": TARGETED}[found.ends_by],
            rows=ROWS if found.ends_by == "rows" else SAMPLE_WEIGHT,
        )


@dataclass(frozen=True)
class PolicyVariant(Side):
    """A model whose policy has another cut-off."""

    model: ModelSide
    policy: Policy
    is_looser: bool

    def rows(self, sides: BatchSides) -> Rows:
        return replace(sides.before_reweighting(self.model), decision=decide(self.policy, sides.batch))


@dataclass(frozen=True)
class SameForAll(Side):
    decision: int

    def rows(self, sides: BatchSides) -> Rows:
        return replace(sides.batch.rows, decision=np.full(len(sides.batch), self.decision, np.int8))


EVERYONE, NO_ONE = SameForAll(1), SameForAll(0)


@dataclass(frozen=True)
class RuleSide(Side):
    """A baseline that treats the rows for which its formula is true."""

    name: str

    def rows(self, sides: BatchSides) -> Rows:
        rows = sides.batch.rows
        return replace(rows, decision=np.asarray(rows.amounts[rule_key(self.name)]))


@dataclass(frozen=True)
class OneOfferSide(Side):
    """Among several offers, a baseline that makes the same one to all whom a rule treats, or else to everyone."""

    offer: str
    rule: RuleSide | None = None

    def rows(self, sides: BatchSides) -> Rows:
        rows = with_offer(sides.batch.rows, self.offer)
        decision = sides.before_reweighting(self.rule).decision if self.rule else np.ones(len(sides.batch), np.int8)
        return replace(rows, decision=decision)


@dataclass(frozen=True)
class ForecastSide(Side):
    """A baseline of a regression that predicts a column of the data, such as last week's value."""

    name: str

    def rows(self, sides: BatchSides) -> Rows:
        rows = sides.batch.rows
        prediction = np.asarray(rows.amounts[forecast_key(self.name)])
        return replace(rows, prediction=prediction, error=rows.label - prediction)
