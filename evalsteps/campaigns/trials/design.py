"""A trial's design, as its rows show it: each arm's share of each stratum, and which strata have arms to compare."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evalsteps.campaigns.trials.arms import Arms, Assigned, has_outcome, tally_all
from evalsteps.campaigns.trials.propensity import misread_propensity, propensity_tallies
from evalsteps.config.roles import CLUSTER
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.summary import Dense, Merged, Tally, tally
from evalsteps.metrics.built_in.money import REDEEMED
from evalsteps.metrics.built_in.trial import (
    CONTROL,
    DELIVERED,
    MOST_THIN,
    NO_ARM,
    OFFER_MADE,
    OUTCOME,
    PROPENSITY,
    TREATMENT,
    Overlap,
)
from evalsteps.schemas.problems import Problem
from evalsteps.support.arrays import Amount, Array, Ints, ratio
from evalsteps.support.bad_data import BadData
from evalsteps.support.words import counted, figure

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

_CHANCE_OF_AN_EMPTY_ARM = 1e-4  # below this, over all strata, a stratum was not meant to have that arm
_ROWS_TO_CENTRE = 10  # in each arm. Centring on fewer would hide their own noise.


@dataclass(frozen=True, kw_only=True)
class Design:
    """Counts and weights are of the rows with an outcome."""

    rows: Array  # [stratum, arm]
    weights: Array  # [stratum, arm]
    assigned: Array  # [stratum, arm]: the weights, with an outcome or without
    likened: Array | None  # [stratum, arm]: with propensities, the weights as they stand for the treated
    overlap: Ints  # [stratum]
    targeted: Array  # [stratum]: the rows that the model targets
    outcome_centre: Array  # [stratum]
    gain_centre: Array  # [stratum]
    control_scale: float  # with propensities: brings the control rows' weights to that of the whole trial
    lacks_outcomes: bool  # whether some of the trial's rows have none

    @property
    def shares(self) -> Array:
        """[stratum, arm]"""
        return np.nan_to_num(ratio(self.weights, self.weights.sum(axis=1, keepdims=True)))

    @property
    def comparable(self) -> Array:
        """[arm]: whether it ran in nearly all of the sound strata."""
        sound = self.weights[self.overlap == Overlap.SOUND]
        return np.asarray(sound.sum(axis=1) @ (sound == 0) <= MOST_THIN * sound.sum())

    def chance(self, rows: Assigned) -> Array:
        """[row]: of its own arm."""
        if rows.propensity is not None:
            return rows.propensity
        return np.asarray(self.shares.take(rows.stratum * self.weights.shape[1] + rows.arm))

    def likeness(self, rows: Assigned, arm: int, adds_up: bool) -> Amount:
        """[row]: what turns the inverse of a row's chance into its weight as one of that arm.

        With `adds_up`, each arm of a stratum gets exactly that arm's weight there, so that the strata's totals add up.
        """
        if self.likened is None:
            chance: Amount = self.shares[:, arm].take(rows.stratum)
            likened = self.weights[:, [arm]].repeat(self.weights.shape[1], axis=1)
        else:
            chance, likened = _chance_of_treatment(rows, self.weights.shape[1]), self.likened
        if not adds_up:
            return chance
        return np.asarray(chance * np.nan_to_num(ratio(self.assigned[:, [arm]], likened))[rows.stratum, rows.arm])

    def overlap_of(self, rows: Assigned) -> Ints:
        overlap = self.overlap.take(rows.stratum)
        if rows.propensity is not None:
            overlap[rows.propensity == 1] = Overlap.ONE_SIDED
        return np.asarray(overlap * (rows.arm != NO_ARM))


def _chance_of_treatment(rows: Assigned, arms: int) -> Amount:
    """Among several arms a propensity does not give it, and those who were treated are taken to be like all."""
    assert rows.propensity is not None
    return 1.0 if arms > TREATMENT + 1 else np.where(rows.arm == TREATMENT, rows.propensity, 1 - rows.propensity)


def design_of(arms: Arms, passes: "Passes") -> Design:
    """Raises BadData."""
    if arms.problems:
        raise BadData(*arms.problems)
    merged = tally_all(passes, [arms.model] if arms.model else [], partial(_tallies, arms), "Weighing the groups")
    if problems := list(_problems(merged, passes)) or list(misread_propensity(merged, arms, passes.selection)):
        raise BadData(*problems)
    rows, weights, outcomes, gains = (
        merged[key].reshape(-1, arms.count) for key in ("rows", "weight", "outcome", "gain")
    )
    # Where whole clusters were assigned, a stratum has only as many draws as clusters, and at least as many as buckets.
    draws = (merged["buckets"].reshape(-1, BUCKETS) > 0).sum(axis=1) if "buckets" in merged else rows.sum(axis=1)
    return Design(
        rows=rows,
        weights=weights,
        assigned=merged["assigned"].reshape(-1, arms.count),
        likened=merged["likened"].reshape(-1, arms.count) if "likened" in merged else None,
        overlap=_overlap(rows[:, CONTROL : TREATMENT + 1 if arms.has_treatment else None], rows.sum(), draws),
        targeted=merged["targeted"],
        outcome_centre=_centres(outcomes, weights, rows),
        gain_centre=_centres(gains, weights, rows),
        control_scale=float(np.nan_to_num(ratio(weights.sum(), merged.get("controls", np.zeros(1))[0]))),
        lacks_outcomes=0 < merged[OUTCOME][0] < merged["in trial"][0],
    )


def _tallies(arms: Arms, sides: BatchSides) -> Iterator[tuple[Hashable, Tally]]:
    rows, frame = arms.assigned(sides), sides.batch.frame
    cells, size = rows.stratum * arms.count + rows.arm, arms.stratum_count * arms.count
    in_trial = rows.arm != NO_ARM
    yield "rows", tally(cells, rows.is_known, size)
    yield "weight", tally(cells, rows.weight, size)
    yield "assigned", tally(cells, sides.batch.rows.sample_weight, size)
    yield "outcome", tally(cells, rows.weight * rows.outcome, size)
    yield "gain", tally(cells, rows.weight * rows.gain, size)
    yield "targeted", tally(rows.stratum, arms.targeted(sides) * in_trial, arms.stratum_count)
    if CLUSTER in frame:
        yield "buckets", tally(rows.stratum * BUCKETS + sides.buckets, rows.is_known, arms.stratum_count * BUCKETS)
    totals = {"in trial": in_trial, OUTCOME: in_trial & ~has_outcome(sides.batch)}
    if rows.propensity is not None:
        totals[PROPENSITY] = in_trial & (rows.propensity == 0)
        inverse = np.nan_to_num(ratio(rows.weight, rows.propensity))
        totals["controls"] = inverse * (rows.arm == CONTROL)
        yield "likened", tally(cells, inverse * _chance_of_treatment(rows, arms.count), size)
        yield from propensity_tallies(rows, sides)
    is_treated = np.isin(rows.arm, arms.treated)
    needed_in = {REDEEMED: is_treated & rows.is_reached, DELIVERED: is_treated}
    needed_in[OFFER_MADE] = in_trial & (not arms.offer_of_arm)
    totals |= {key: among & frame[key].is_null().to_numpy() for key, among in needed_in.items() if key in frame}
    for key, terms in totals.items():
        yield key, Dense(np.array([terms.sum()]))


def _problems(merged: Merged, passes: "Passes") -> Iterator[Problem]:
    """Problems with cells that may be empty only outside the trial."""
    roles, in_trial = passes.selection.reader.columns.roles, merged["in trial"][0]
    least = passes.study.population.min_label_coverage
    faults = {
        OUTCOME: f"in the trial with no value, and data.min_label_coverage asks for {figure(least, 'share')}",
        PROPENSITY: "in the trial with 0 or no value, where the chance of the row's own arm is wanted",
        REDEEMED: "treated, but with no value",
        DELIVERED: "treated, but with no value",
        OFFER_MADE: "in the trial without the name of one of [[offers]]",
    }
    for key, what in faults.items():
        count = int(merged[key][0]) if key in roles and key in merged else 0
        if count and (key != OUTCOME or (in_trial - count) / in_trial < least):
            shown = roles[key].shown
            code = "too_few_labels" if key == OUTCOME else "missing_value"
            yield Problem(shown, count, (), f"{shown}: {counted(count, 'row')} {what}", code)


def _overlap(rows: Array, all_rows: float, draws: Array) -> Ints:
    """`rows` is [stratum, compared arm]. n draws miss an arm that has the share s with the chance (1 - s)^n."""
    chance = (1 - np.nan_to_num(ratio(rows.sum(axis=0), all_rows))) ** draws[:, None]
    is_meant = ((rows == 0) & (chance < _CHANCE_OF_AN_EMPTY_ARM / len(rows))).any(axis=1)
    overlap = np.select([rows.all(axis=1), is_meant], [Overlap.SOUND, Overlap.ONE_SIDED], Overlap.THIN)
    return overlap.astype(np.int8)


def _centres(sums: Array, weights: Array, rows: Array) -> Array:
    """[stratum], from [stratum, arm]: the two arms' means, each weighted by the other's share.

    Of all centres, that gives the weighted difference its least variance.
    """
    pair = [CONTROL, TREATMENT]
    means, shares = ratio(sums, weights)[:, pair], weights[:, pair[::-1]]
    own = ratio((means * shares).sum(axis=1), shares.sum(axis=1))
    common = np.nan_to_num(ratio(sums.sum(), weights.sum()))
    return np.where(rows[:, pair].min(axis=1) >= _ROWS_TO_CENTRE, own, common)
