"""The trial section of a result, and notes on what the trial says of the config's assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evalsteps.config import Config
from evalsteps.engine import intervals
from evalsteps.engine.baselines import TREAT_NONE, SumsBySide
from evalsteps.engine.controls import ControlWeights, SameForAll
from evalsteps.engine.estimate import Estimate, Estimator
from evalsteps.engine.measure import Measurements
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import CHAMPION, MODEL, Analysis, Findings, Study
from evalsteps.metrics import Metric, trial
from evalsteps.metrics.axes import ALL_ROWS, overall, total
from evalsteps.metrics.base import View
from evalsteps.metrics.rows import Sum
from evalsteps.metrics.trial import CONTROL, MEASURED_SAVINGS, TARGETED_ROWS, TARGETED_WEIGHT, TREATMENT, Overlap
from evalsteps.metrics.uplift import QINI, Bins, qini_curve
from evalsteps.result import Note
from evalsteps.result.encoding import number, numbers
from evalsteps.result.rows import Figure
from evalsteps.result.trial import ArmRow, MeasuredAcceptance, MeasuredPolicy, TrialSummary, Uplift
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.words import figure

_CONFIDENCE_TO_REFUTE = 0.99
_FEWEST_LEAVERS = 20  # in the control group, for a ratio to their number to mean anything

_PLAIN_OUTCOME = Sum(
    "outcome",
    term=lambda rows: rows.trial.weight * rows.trial.outcome,
    split=trial.ARM_WEIGHT.split,
    weighted_by="sample_weight",
    shared=True,
)
_LEAVERS = trial.of_targeted("leavers", term=lambda rows: rows.label, weighted_by="nothing")
_LEFT = trial.of_targeted("left", term=lambda rows: rows.trial.weight * rows.label)
_ASSUMED_KEPT = trial.of_targeted(
    "assumed to be kept", term=lambda rows: rows.trial.weight * rows.label * rows.amounts["campaign.acceptance"]
)


def trial_for(config: Config) -> Analysis | None:
    if not config.has_trial:
        return None
    campaign = config.campaign
    uncertain = campaign.uncertain_acceptance if campaign else None
    return TrialReview(
        outcome=config.outcome,
        assumes_acceptance=campaign is not None and config.outcome is None,
        acceptance_sd=uncertain.sd if uncertain else 0.0,
        ignores_redemption=campaign is not None and campaign.redemption != 1 and not campaign.redeemed,
    )


@dataclass(frozen=True, kw_only=True)
class TrialReview(Analysis):
    outcome: str | None
    assumes_acceptance: bool
    acceptance_sd: float
    ignores_redemption: bool

    def sums(self, study: Study) -> SumsBySide:
        if study.controls is None:
            return {}
        sums: dict[Side, list[Sum]] = {SHARED: [_PLAIN_OUTCOME]}
        if self.assumes_acceptance:
            sums[_policy(study.controls)] = [_LEAVERS, _LEFT, _ASSUMED_KEPT]
        return sums

    def findings(self, measurements: Measurements) -> Findings:
        estimator, controls = measurements.judged.overall, measurements.judged.study.controls
        if controls is None:  # no outcome is due yet
            return Findings()
        refusal = estimator.models[MODEL].trial.refusal
        ranked = [name for name, metrics in estimator.study.metrics.items() if QINI in metrics]
        summary = TrialSummary(
            outcome=self.outcome,
            arms=tuple(_arms(estimator, controls)),
            refusal=refusal,
            policies=tuple(_policies(estimator, controls)),
            acceptance=self._acceptance(estimator, controls) if self.assumes_acceptance else None,
            uplift=tuple(filter(None, (_uplift(estimator, name) for name in ranked))),
        )
        return Findings({"trial": summary}, list(self._notes(summary, estimator, controls)))

    def _acceptance(self, estimator: Estimator, controls: ControlWeights) -> MeasuredAcceptance | None:
        """1 - the treated arm's share of leavers / the control's."""
        view = estimator.views.of(_policy(controls))

        def kept(_: View) -> Array:
            left = ratio(view[_LEFT], view[TARGETED_WEIGHT])
            return 1 - ratio(left[TREATMENT], left[CONTROL])

        metric: Metric = trial.resting_on(lambda _: view[TARGETED_ROWS])(
            name="acceptance", meaning="", needs="trial", sums=(), formula=kept, range=(-np.inf, 1.0)
        )
        estimate = estimator.of(metric)
        if np.isnan(estimate.value[ALL_ROWS]) or overall(view[_LEAVERS][CONTROL]) < _FEWEST_LEAVERS:
            return None
        assumed = overall(ratio(view[_ASSUMED_KEPT], view[_LEFT])[CONTROL])
        low, high = (float(end[ALL_ROWS]) for end in estimate.bounds(_CONFIDENCE_TO_REFUTE))
        doubt = intervals.z_for(_CONFIDENCE_TO_REFUTE) * self.acceptance_sd
        value = float(estimate.value[ALL_ROWS])
        reach = np.hypot(high - value if assumed > value else value - low, doubt)
        is_refuted = bool(abs(assumed - value) > reach + 1e-9)
        return MeasuredAcceptance(measured=_figure(estimate), assumed=assumed, is_refuted=is_refuted)

    def _notes(self, summary: TrialSummary, estimator: Estimator, controls: ControlWeights) -> Iterator[Note]:
        if summary.refusal:
            advice = "If the arms' shares differed on purpose, set strata or propensity under [trial]."
            if controls.arms.is_short_form:
                advice = (
                    "If some of those whom the policy targets were never in it, use [trial] and leave their arm empty."
                )
            yield Note("not_random", f"Measured figures have no value, since {summary.refusal}. {advice}")
            return
        weights = total(estimator.models[MODEL][trial.IN_TRIAL])[Overlap.SOUND :, ALL_ROWS]
        if weights[1:].any() and not controls.arms.is_short_form:
            share = figure(weights[1:].sum() / weights.sum(), "share")
            message = f"{share} of the trial's rows had only one arm in their stratum, and say nothing of the effect."
            yield Note("strata_left_out", message)
        if any(policy.name == MODEL and not policy.treated for policy in summary.policies):
            message = "The model targets no one in the trial, so it has no measured saving."
            if self.outcome and estimator.study.outputs[MODEL].score_kind == "uplift":
                message += f" Is its score in the units of the outcome, {self.outcome}?"
            yield Note("no_one_targeted", message)
        if (acceptance := summary.acceptance) and acceptance.is_refuted:
            found = acceptance.measured
            value, low, high = (figure(each, "share") for each in (found.value, found.low, found.high))
            yield Note(
                "acceptance_refuted",
                f"The offer kept {value} of would-be leavers ({low} to {high}), and campaign.acceptance assumes "
                f"{figure(acceptance.assumed, 'share')}. Projected figures rest on that, so go by the measured ones.",
            )
        if self.ignores_redemption:
            payers = "every treated customer" + ("" if self.outcome else " who stayed")
            yield Note(
                "redemption_unused",
                f"Measured figures do not use campaign.redemption: they charge the offer for {payers}. "
                "Set campaign.redeemed to the column that says who took it.",
            )


def _policy(controls: ControlWeights) -> Side:
    return controls.arms.model or SameForAll(1)


def _figure(estimate: Estimate) -> Figure:
    low, high = estimate.bounds()
    return Figure(value=number(estimate.value[ALL_ROWS]), low=number(low[ALL_ROWS]), high=number(high[ALL_ROWS]))


def _arms(estimator: Estimator, controls: ControlWeights) -> Iterator[ArmRow]:
    view = estimator.models[MODEL]
    effects = {metric.of_class: metric for metric in estimator.study.metrics[MODEL] if metric.needs == "trial"}
    means = ratio(view[_PLAIN_OUTCOME], view[trial.ARM_WEIGHT])
    for arm, name in enumerate(controls.arms.names, CONTROL):
        yield ArmRow(
            name=name,
            rows=int(overall(view[trial.ARM_ROWS][arm])),
            mean=number(overall(means[arm])),
            effect=_figure(estimator.of(effects[name])) if arm != CONTROL else None,
        )


def _policies(estimator: Estimator, controls: ControlWeights) -> Iterator[MeasuredPolicy]:
    models = [name for name, metrics in estimator.study.metrics.items() if MEASURED_SAVINGS in metrics]
    for name in models:
        yield MeasuredPolicy(
            name=name,
            treated=number(trial.targeted_in_trial(estimator.models[name])[ALL_ROWS]),
            saving=_figure(estimator.of(MEASURED_SAVINGS, name)),
            model_adds=_figure(estimator.minus_champion(MEASURED_SAVINGS)) if name == CHAMPION else None,
        )
    assert MEASURED_SAVINGS.against_baseline
    for name, (view, affordable) in estimator.models[MODEL].trial.baselines.items():
        if name != TREAT_NONE:
            share = float(np.ravel(affordable)[0])
            yield MeasuredPolicy(
                name=trial.shown_as(name),
                treated=number(share * trial.targeted_in_trial(view)[ALL_ROWS]),
                saving=_figure(estimator.of(trial.savings_of_baseline(name))),
                model_adds=_figure(estimator.of(MEASURED_SAVINGS.against_baseline(name))) if models else None,
                affordable_share=share if share < 1 else None,
            )


def _uplift(estimator: Estimator, name: str) -> Uplift | None:
    view = estimator.models[name]
    if np.isnan(overall(QINI.formula(view))):
        return None
    share, gain = (total(each)[:, ALL_ROWS] for each in qini_curve(view))
    decile_of_bin = np.floor(5 * (share[1:] + share[:-1])).clip(0, 9)  # where its middle is
    starts = np.flatnonzero(np.diff(decile_of_bin, prepend=-1))
    deciles = Bins(*(np.add.reduceat(sums, starts, axis=0) for sums in Bins.of(view)))
    effects, sizes = deciles.effect[:, ALL_ROWS], deciles.size[:, ALL_ROWS]
    buckets = (sizes[:, 1:] < sizes[:, :1]).sum(axis=1).astype(float)
    spread, nothing = intervals.jackknife(effects, buckets), np.zeros(len(starts))
    low, high = intervals.on_line(total(effects), spread, intervals.z_for(0.95), nothing, buckets)
    return Uplift(
        model=name,
        share=numbers(share),
        gain=numbers(gain),
        decile_ends=numbers(share[[*starts[1:], -1]]),
        deciles=tuple(
            Figure(value=value, low=least, high=most)
            for value, least, most in zip(numbers(total(effects)), numbers(low), numbers(high), strict=True)
        ),
    )
