"""The trial section of a result, and notes on what the trial says of the config's assumptions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalsteps.campaigns.measured.against_plan import AsPlanned, parts_of, sums_for
from evalsteps.campaigns.measured.projection import ACCEPTANCE_SUMS, GAIN_SUMS, OneOffer, Targeted, doubt_on_acceptance
from evalsteps.campaigns.measured.rivals import TARGETS, doubt_on, policies_of, unfair_rivals
from evalsteps.campaigns.trials.controls import ControlWeights, trial_of
from evalsteps.config import Config
from evalsteps.config.campaign import UncertainShare
from evalsteps.engine import intervals
from evalsteps.engine.estimator import Estimator
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.metrics.axes import ALL_ROWS, overall, total
from evalsteps.metrics.built_in import trial
from evalsteps.metrics.built_in.realised import realised
from evalsteps.metrics.built_in.trial import (
    CONTROL,
    MEASURED_SAVINGS,
    TREATMENT,
    Overlap,
)
from evalsteps.metrics.built_in.uplift import QINI, ScoreBins, qini_curve
from evalsteps.metrics.rows import Sum
from evalsteps.policies.models import EVERYONE
from evalsteps.result import Note, doubts
from evalsteps.result.encoding import number, numbers
from evalsteps.result.rows import MODEL, Figure
from evalsteps.result.trial import (
    ArmRow,
    MeasuredPolicy,
    TrialSummary,
    Uplift,
)
from evalsteps.support.arrays import ratio
from evalsteps.support.words import figure
from evalsteps.table.slices import Cut, cut_of
from evalsteps.tasks import TREAT_NONE

_PLAIN_OUTCOME = Sum(
    "outcome",
    term=lambda rows: rows.trial.weight * rows.trial.outcome,
    split=trial.ARM_WEIGHT.split,
    weighted_by="sample_weight",
    shared=True,
)


def trial_for(config: Config) -> Analysis | None:
    if not config.has_trial:
        return None
    campaign = config.campaign
    offers = config.offers or ([campaign] if campaign else [])

    ignores_redemption = any(each.redemption != 1 for each in offers) and not (campaign and campaign.redeemed)
    projects = bool(campaign and config.models and config.data.label) and not config.lacks_value
    return TrialReview(
        outcome=config.outcome,
        assumes_acceptance=campaign is not None and config.outcome is None,
        spreads=tuple(each.acceptance.sd if isinstance(each.acceptance, UncertainShare) else 0.0 for each in offers),
        are_stated=tuple("acceptance" in each.model_fields_set for each in offers),
        is_priced=campaign is not None,
        has_plan=campaign is not None and config.outcome is None and not config.lacks_value,
        has_chances=bool(config.model.score) and config.model.score_kind == "probability",
        adjusted_for=(config.trial.adjust if config.trial else None) or (),
        guesses_offers=bool(config.offers) and not (config.trial and config.trial.offer),
        ignores_redemption=ignores_redemption,
        checks_gain=projects,
        gated_cuts=tuple(
            cut_of(gate)
            for gate in config.gates
            if config.catalog.find(gate.metric).basis == "projected" and cut_of(gate).columns
        ),
    )


@dataclass(frozen=True, kw_only=True)
class TrialReview(Analysis):
    outcome: str | None
    assumes_acceptance: bool
    spreads: tuple[float, ...]  # of each offer's acceptance
    are_stated: tuple[bool, ...]  # likewise
    is_priced: bool
    has_plan: bool
    has_chances: bool  # whether the model's scores are chances of leaving
    adjusted_for: tuple[str, ...]
    guesses_offers: bool  # no column says which offer each row was listed for
    ignores_redemption: bool
    checks_gain: bool  # whether there is a projected gain to hold against the measured one
    gated_cuts: tuple[Cut, ...]  # in whose slices a projection is judged
    calibration: tuple[Study, Side] | None = None  # of the reference, and what has its chances as labels

    def studies(self) -> Sequence[Study]:
        return [self.calibration[0]] if self.calibration else []

    def sums(self, study: Study) -> SumsBySide:
        controls = trial_of(study)
        if controls is None:
            return {}
        sums: dict[Side, list[Sum]] = {side: [TARGETS] for side in policies_of(controls).values()}
        sums |= {side: list(wanted) for side, wanted in sums_for(self._planned(controls)).items()}
        sums[SHARED].append(_PLAIN_OUTCOME)
        of_arms = [realised((arm,)).savings.sums for arm in range(TREATMENT, controls.arms.count) if self.is_priced]
        sums.setdefault(study.sides[MODEL], []).extend(wanted for each in of_arms for wanted in each)
        if self.assumes_acceptance:
            sums[_policy(controls)] += ACCEPTANCE_SUMS
            sums |= {side: list(ACCEPTANCE_SUMS) for side in _by_offer(controls).values()}
        if self.checks_gain:
            sums[_policy(controls)] += GAIN_SUMS
        return sums

    def _planned(self, controls: ControlWeights) -> AsPlanned | None:
        calibrated = self.calibration[1] if self.calibration else None
        return AsPlanned(controls.arms.treated, self.has_chances, calibrated) if self.has_plan else None

    def findings(self, measurements: Measurements) -> Findings:
        notes = [note for measured in measurements.in_use for note in _doubts_on_design(measured)]
        estimator, controls = measurements.judged.overall, trial_of(measurements.judged.study)
        if controls is None:  # no outcome is due yet
            return Findings(notes=notes)
        ranked = [name for name, metrics in estimator.study.metrics.items() if QINI in metrics]
        targeted, unfair = Targeted(estimator, _policy(controls)), list(unfair_rivals(estimator, controls))
        summary = TrialSummary(
            outcome=self.outcome,
            arms=tuple(_arms(estimator, controls, self.is_priced)),
            interim=estimator.study.waiting > 0,
            waiting=estimator.study.waiting or None,
            adjusted_for=self.adjusted_for if measurements.judged.passes.value_of(controls).adjustment else None,
            parts=parts_of(measurements.judged.estimators, controls.arms.treated, self._planned(controls)),
            is_planned_by_score=self.has_chances if self.has_plan else None,
            is_plan_calibrated=bool(self.calibration) or None,
            refusal=estimator.models[MODEL].trial.refusal,
            policies=tuple(_policies(estimator, {each.rival for each in unfair})),
            acceptance=targeted.acceptance(max(self.spreads), any(self.are_stated))
            if self.assumes_acceptance
            else None,
            uplift=tuple(filter(None, (_uplift(estimator, name) for name in ranked))),
        )
        if not summary.refusal:
            notes += [*self._notes(summary, estimator, controls), *map(doubt_on, unfair)]
            notes += self._doubts_on_terms(summary, measurements.judged, controls)
        return Findings({"trial": summary}, notes)

    def _doubts_on_terms(self, summary: TrialSummary, judged: Measurement, controls: ControlWeights) -> list[Note]:
        if summary.acceptance and summary.acceptance.differs:
            return [doubt_on_acceptance(summary.acceptance)]
        for name, side in _by_offer(controls).items() if self.assumes_acceptance else ():
            own = Targeted(judged.overall, side).acceptance(self.spreads[side.place], self.are_stated[side.place])
            if own and own.differs:
                return [doubt_on_acceptance(own, name)]
        if not self.checks_gain:
            return []
        estimators = [
            each for each in dict.fromkeys([judged.overall, *map(judged.estimator_for, self.gated_cuts)]) if each
        ]
        tested = (Targeted(estimator, _policy(controls)) for estimator in estimators)
        return [found for each in tested for found in each.doubts_on_gain(self.ignores_redemption, len(estimators))]

    def _notes(self, summary: TrialSummary, estimator: Estimator, controls: ControlWeights) -> Iterator[Note]:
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
        if self.adjusted_for and not summary.adjusted_for:
            yield Note("not_adjusted", "The trial has too few rows or clusters to be adjusted for trial.adjust.")
        if self.guesses_offers and not controls.arms.offer_of_arm:
            message = (
                "Each customer is taken to have been listed for the offer that the model chooses now. If the list has "
                "another, the money is wrong: set trial.offer to its column, or name the arms after the offers."
            )
            yield Note("offers_guessed", message)
        if self.ignores_redemption:
            payers = "every treated customer" + ("" if self.outcome else " who stayed")
            message = (
                f"Measured figures do not use campaign.redemption: they charge the offer for {payers}, which favours "
                "the policy that treats fewest. Set campaign.redeemed to the column that says who took it."
            )
            rivals = [doubts.rival(name) for name in policies_of(controls) if name != TREAT_NONE]
            yield doubts.doubt("redemption_unused", message, [doubts.RIVALS, *rivals])


def _doubts_on_design(measured: Measurement) -> list[Note]:
    """Doubts on the trial's design in the judged rows, or in a reference that was a trial too."""
    controls = trial_of(measured.study)
    if controls is None:
        return []
    fitted = measured.passes.value_of(controls)
    if fitted.refusal:
        cause = f"Measured figures have no value, and the control rows stand for no one else, since {fitted.refusal}."
    elif fitted.uneven_others:
        cause = (
            "Among those whom the model leaves alone, the untreated cannot stand for the treated, since they differ in "
            f"{fitted.uneven_others} by more than chance."
        )
    else:
        return []
    advice = "If the arms' shares differed on purpose, set strata or propensity under [trial]."
    if controls.arms.is_short_form:
        advice = "If some customers were never in the trial, use [trial] and leave their arm empty."
    found = doubts.doubt("not_random", f"{cause} {advice}", [doubts.CONTROLS])
    return doubts.found_in(measured.study.population.source, [found])


def _policy(controls: ControlWeights) -> Side:
    return controls.arms.model or EVERYONE


def _by_offer(controls: ControlWeights) -> dict[str, OneOffer]:
    return {name: OneOffer(_policy(controls), place) for place, name in enumerate(controls.arms.offers)}


def _arms(estimator: Estimator, controls: ControlWeights, is_priced: bool) -> Iterator[ArmRow]:
    view = estimator.models[MODEL]
    effects = {metric.of_class: metric for metric in estimator.study.metrics[MODEL] if metric.needs == "trial"}
    means = ratio(view[_PLAIN_OUTCOME], view[trial.ARM_WEIGHT])
    for arm, name in enumerate(controls.arms.names, CONTROL):
        yield ArmRow(
            name=name,
            rows=int(overall(view[trial.ARM_ROWS][arm])),
            mean=number(overall(means[arm])),
            effect=estimator.of(effects[name]).overall() if arm != CONTROL else None,
            saving=estimator.of(realised((arm,)).savings).overall() if is_priced and arm != CONTROL else None,
            is_the_campaign=arm in controls.arms.treated,
        )


def _policies(estimator: Estimator, unfair: Collection[str]) -> Iterator[MeasuredPolicy]:
    """`unfair` are those that the trial cannot compare with the model."""
    models = [name for name, metrics in estimator.study.metrics.items() if MEASURED_SAVINGS in metrics]
    for name in models:
        yield MeasuredPolicy(
            name=name,
            treated=number(trial.targeted_in_trial(estimator.models[name])[ALL_ROWS]),
            saving=estimator.of(MEASURED_SAVINGS, name).overall(),
            model_adds=estimator.minus(MEASURED_SAVINGS, MODEL, name).overall() if name != MODEL else None,
            outside=trial.targeted_outside(estimator.models[name])[ALL_ROWS].item() or None,
            is_comparable=name not in unfair,
        )
    assert MEASURED_SAVINGS.against_baseline
    for name, (view, affordable) in estimator.models[MODEL].trial.baselines.items():
        if name != TREAT_NONE:
            share = float(np.ravel(affordable)[0])
            yield MeasuredPolicy(
                name=trial.shown_as(name),
                treated=number(share * trial.targeted_in_trial(view)[ALL_ROWS]),
                saving=estimator.of(trial.savings_of_baseline(name)).overall(),
                model_adds=estimator.of(MEASURED_SAVINGS.against_baseline(name)).overall() if models else None,
                affordable_share=share if share < 1 else None,
                outside=share * trial.targeted_outside(view)[ALL_ROWS].item() or None,
                is_comparable=trial.shown_as(name) not in unfair,
            )


def _uplift(estimator: Estimator, name: str) -> Uplift | None:
    view = estimator.models[name]
    if np.isnan(overall(QINI.formula(view))):
        return None
    share, gain = (total(each)[:, ALL_ROWS] for each in qini_curve(view))
    decile_of_bin = np.floor(5 * (share[1:] + share[:-1])).clip(0, 9)  # where its middle is
    starts = np.flatnonzero(np.diff(decile_of_bin, prepend=-1))
    deciles = ScoreBins(*(np.add.reduceat(sums, starts, axis=0) for sums in ScoreBins.of(view)))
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
