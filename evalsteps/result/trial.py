"""The trial section of a result. But for its `parts`, everything in it is measured, and of all rows."""

from dataclasses import dataclass

from evalsteps.result.encoding import optional
from evalsteps.result.money import Plan
from evalsteps.result.rows import Figure, Slice


@dataclass(frozen=True, kw_only=True)
class ArmRow:
    name: str
    rows: int  # with an outcome, in strata that can be compared
    mean: float | None  # of the outcome, or the share who stay; weighted to stand for the whole trial
    effect: Figure | None  # None for the control
    saving: Figure | None = optional()  # as it ran, on the campaign's terms or on those of the offer of its name
    is_the_campaign: bool | None = optional()  # whether the realised metrics are of it


@dataclass(frozen=True, kw_only=True)
class MeasuredPolicy:
    name: str  # "model", "champion", or a baseline's
    treated: float | None  # of the trial's rows
    saving: Figure  # against doing nothing
    model_adds: Figure | None  # the model's saving minus this one, paired
    affordable_share: float | None = optional()
    outside: float | None = optional()  # how many more it targets, who were in no arm
    is_comparable: bool = True  # False where the trial covers its targets otherwise than the model's


@dataclass(frozen=True, kw_only=True)
class MeasuredAcceptance:
    """The share of would-be leavers whom the offer kept, among the targeted."""

    measured: Figure
    assumed: float
    is_refuted: bool
    differs: bool | None = optional()  # from `assumed`, by more than chance
    is_stated: bool = True  # False where `assumed` is only the default


@dataclass(frozen=True, kw_only=True)
class TrialPart:
    """The campaign in one slice, such as a wave."""

    slice: Slice
    treated: float
    reached: float  # of the treated
    controls: int  # with an outcome
    plan: Plan | None = optional()  # for the treated


@dataclass(frozen=True, kw_only=True)
class Uplift:
    """How one model's score ranks the effect."""

    model: str
    share: tuple[float | None, ...]  # the Qini curve: q
    gain: tuple[float | None, ...]  # and q times the effect among the top share q
    decile_ends: tuple[float | None, ...]  # as shares; equal scores stay together, so there may be fewer than ten
    deciles: tuple[Figure, ...]  # the effect in each, the highest scores first


@dataclass(frozen=True, kw_only=True)
class TrialSummary:
    outcome: str | None  # its formula; None where it is staying
    arms: tuple[ArmRow, ...]  # the control first, and then the treatment
    refusal: str | None  # why it shows nothing
    policies: tuple[MeasuredPolicy, ...] = ()
    acceptance: MeasuredAcceptance | None = optional()
    uplift: tuple[Uplift, ...] = ()
    interim: bool = False  # whether rows still wait for their outcomes
    waiting: int | None = optional()
    adjusted_for: tuple[str, ...] | None = optional()
    parts: tuple[TrialPart, ...] = ()  # all rows first
    is_planned_by_score: bool | None = optional()  # or else by the control group's leavers
    is_plan_calibrated: bool | None = optional()  # those scores, on the reference
