"""The money section of a result. Amounts are projected from the configured costs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from evalsteps.result.encoding import optional
from evalsteps.result.rows import Basis, Figure, Slice

Values = tuple[float | None, ...]


@dataclass(frozen=True, kw_only=True)
class PolicyRow:
    """One way of choosing whom to treat. Savings are against the cheapest baseline."""

    name: str  # "model" or "champion"; as advice, "expected_cost", "recommended" or "perfect"
    policy: str  # in words
    treated: float | None
    spend: float | None
    cost: float | None
    savings: float | None
    savings_amount: float | None
    low: float | None  # the interval of savings_amount
    high: float | None
    against_nothing: float | None  # what it saves against treating no one
    basis: Basis = "projected"
    # Only for the tuned threshold. A threshold of None means that treating no one is best.
    threshold: float | None = optional(null_beside="savings_amount_in_sample")
    savings_amount_in_sample: float | None = optional()


@dataclass(frozen=True, kw_only=True)
class OutcomeCost:
    customers: float | None
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class CostsByOutcome:
    """Where the money goes in one slice."""

    slice: Slice
    tn: OutcomeCost
    fp: OutcomeCost
    fn: OutcomeCost
    tp: OutcomeCost


@dataclass(frozen=True, kw_only=True)
class SavingsCurve:
    against_nothing: Values
    savings_amount: Values  # against the cheapest baseline


@dataclass(frozen=True, kw_only=True)
class ThresholdCurve(SavingsCurve):
    threshold: Values
    treated: Values


@dataclass(frozen=True, kw_only=True)
class BudgetCurve(SavingsCurve):
    budget: Values


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """The saving at each acceptance rate: with the policy as it is, and adjusted to that rate."""

    acceptance: Values
    held: SavingsCurve
    reoptimised: SavingsCurve | None = optional()


@dataclass(frozen=True, kw_only=True)
class AcceptanceRange:
    """An uncertain acceptance at its 5% and 95% quantiles, and the net gain at each with the policy held."""

    acceptance: tuple[float, float]
    net_gain: Values


@dataclass(frozen=True, kw_only=True)
class OfferRow:
    """One of several offers: its part in the model's plan, and what it would do alone, within the same budget."""

    name: str
    treated: float | None
    spend: float | None
    net_gain: float | None
    treated_alone: float | None
    spend_alone: float | None
    net_gain_alone: float | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What treating some customers is expected to bring, against doing nothing."""

    slice: Slice
    treated: float
    spend: float
    leavers: float  # among the treated whose outcome is known or expected: those who would leave
    stayers: float  # and the others
    customers_kept: float
    value_kept: float
    offers_to_leavers: float  # that are taken
    offers_to_stayers: float
    offers_open_to_stayers: float  # taken or not
    contacts: float

    @property
    def cash_out(self) -> float:
        return self.contacts + self.offers_to_leavers + self.offers_to_stayers

    @property
    def net_gain(self) -> float:
        return self.value_kept - self.cash_out

    def net_gain_with(self, offer: float, acceptance: float) -> float:
        """For the same customers, with so many times the offer and the acceptance."""
        paid = self.contacts + offer * (acceptance * self.offers_to_leavers + self.offers_to_stayers)
        return acceptance * self.value_kept - paid


@dataclass(frozen=True, kw_only=True)
class ScenarioRow:
    name: str
    treated: float
    spend: float
    net_gain: float
    cash_out: float
    customers_kept: float

    @classmethod
    def of(cls, name: str, plan: Plan) -> "ScenarioRow":
        return cls(name=name, **{each.name: getattr(plan, each.name) for each in fields(cls)[1:]})


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """What the scores expect of a campaign whose outcomes are not known yet."""

    is_calibrated: bool  # on the reference, or else they are taken at their word
    rows: int
    net_gain: Figure
    cash_out: Figure
    reason: str | None = optional()  # why these have no value


@dataclass(frozen=True, kw_only=True)
class Money:
    """Empty where nothing is priced. Advice is there for binary tasks with labelled rows."""

    currency: str | None = optional()
    basis: Basis | None = optional()
    cells: tuple[CostsByOutcome, ...] | None = optional()  # all rows first
    policies: tuple[PolicyRow, ...] | None = optional()  # the model's first
    cost_of_nothing: float | None = optional(null_beside="policies")
    naive_cost: float | None = optional(null_beside="policies")
    wasted: float | None = optional(null_beside="policies")  # on false alarms
    share_of_perfect: float | None = optional(null_beside="policies")
    recommended: PolicyRow | None = optional()  # the tuned threshold
    threshold_curve: ThresholdCurve | None = optional()
    budget_curve: BudgetCurve | None = optional()
    sensitivity: Sensitivity | None = optional()
    break_even_acceptance: float | None = optional(null_beside="sensitivity")
    acceptance_range: AcceptanceRange | None = optional()
    offers: tuple[OfferRow, ...] | None = optional()
    plans: tuple[Plan, ...] | None = optional()  # the model's, all rows first
    scenarios: tuple[ScenarioRow, ...] | None = optional()
    outlook: Outlook | None = optional()
    # By its key, each amount that is a formula: a campaign's over the targeted rows, any other over all.
    mean_amounts: Mapping[str, float] | None = optional()

    def __or__(self, other: "Money") -> "Money":
        """Both sections' parts together."""
        return replace(self, **{name: part for name, part in vars(other).items() if part is not None})
