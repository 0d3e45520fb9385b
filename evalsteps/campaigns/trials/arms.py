"""Which arm and stratum each row of a trial is in, and how it turned out."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evalsteps.config.fields import cell_text
from evalsteps.config.roles import covariate_key
from evalsteps.config.trial import Trial
from evalsteps.engine.batch import Batch, BatchReader
from evalsteps.engine.fits import Fitted
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.summary import Merged, Summary, Tally, condense, merge
from evalsteps.metrics.built_in.money import REDEEMED, TREATED
from evalsteps.metrics.built_in.trial import ARM, CONTROL, DELIVERED, NO_ARM, OFFER_MADE, OUTCOME, PROPENSITY, TREATMENT
from evalsteps.policies.offers import with_offers
from evalsteps.schemas.problems import Problem
from evalsteps.support.arrays import Amount, Array, Ints, Mask
from evalsteps.support.spellings import LabelRule
from evalsteps.support.words import listing, suggestion
from evalsteps.table import Selection
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.slices import Grouping

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

MOST_ARMS = 20


class Assigned(NamedTuple):
    """Each has an entry per row."""

    arm: Ints
    stratum: Ints
    is_known: Mask  # whether it is in the trial, with an outcome and a weight above 0
    weight: Array  # the sample weight where it is known, and else 0
    outcome: Array  # or 1 for staying
    gain: Array  # what it brought in, less its cash
    cash: Array
    is_reached: Mask
    terms: Mapping[str, Amount]
    propensity: Array | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Arms:
    """`campaign.treated` is a trial of all rows, whose strata are those whom the model leaves alone and its targets."""

    names: tuple[str, ...] = ("control", "treatment")  # from CONTROL on
    has_treatment: bool = True  # False among several arms of which none is named
    groups: Grouping | None = None  # the values of the arm's column; None for campaign.treated
    arm_of_group: Sequence[int] = ()
    strata: Grouping | None = None
    model: Side | None = None
    offers: tuple[str, ...] = ()  # where the campaign has several
    offer_of_arm: tuple[int, ...] = ()  # from TREATMENT on, where every arm is named after one: its place
    covariates: tuple[str, ...] = ()  # the keys of the roles to adjust for
    problems: Sequence[Problem] = ()  # raised when the trial is measured, since a list of targets needs no arms

    @classmethod
    def of(
        cls, trial: Trial, selection: Selection, model: Side | None, needs_treatment: bool, offers: tuple[str, ...] = ()
    ) -> "Arms":
        groups, *strata = selection.groups
        rule = selection.reader.columns.label_rule
        stated = [cell_text(each) for each in (trial.control, trial.treatment) if each is not None]
        first = [rule.key(name) for name in stated]
        texts = [text or "" for (text,) in groups.slices]
        spelt = {rule.key(text): text for text in texts if rule.key(text) in first or not rule.is_missing(text)}
        keys = list(dict.fromkeys([*first, *spelt]))[:MOST_ARMS]
        of_offers = [rule.key(name) for name in offers]
        named = tuple(map(of_offers.index, keys[1:])) if set(keys[1:]) <= set(of_offers) else ()
        has_treatment = (trial.treatment is not None and not named) or len(keys) <= 2
        names = [spelt.get(key, key) for key in keys]
        complaint = _complaint(stated, list(spelt.values()), rule)
        if complaint is None and needs_treatment and not (has_treatment or named):
            complaint = f"has the arms {listing(names[1:])}; set trial.treatment to the one that policies are judged on"
        summary = f"{trial.arm}: the arms do not fit [trial]"
        return cls(
            names=tuple(names) if len(names) > 1 else (*names, "treatment"),
            has_treatment=has_treatment,
            groups=groups,
            arm_of_group=[CONTROL + keys.index(key) if key in keys else NO_ARM for key in map(rule.key, texts)],
            strata=strata[0] if strata else None,
            model=model,
            offers=offers,
            offer_of_arm=named,
            covariates=tuple(key for key in map(covariate_key, trial.adjust or ()) if key in selection.reader.checked),
            problems=[Problem(trial.arm, 1, (), f"{trial.arm} {complaint}", "wrong_arms", summary)]
            if complaint
            else [],
        )

    @property
    def count(self) -> int:
        """The number of arms, NO_ARM included."""
        return len(self.names) + 1

    @property
    def treated(self) -> tuple[int, ...]:
        """The arms that are the campaign."""
        return tuple(range(TREATMENT, self.count)) if self.offer_of_arm else (TREATMENT,)

    @property
    def is_short_form(self) -> bool:
        return self.groups is None

    @property
    def stratum_count(self) -> int:
        if self.is_short_form:
            return 2
        return self.strata.size if self.strata else 1

    def targeted(self, sides: BatchSides) -> Ints:
        """Whether the model targets each row. Without a model, every row is targeted."""
        return sides.before_reweighting(self.model).decision if self.model else np.ones(len(sides.batch), np.int8)

    def arm_of(self, batch: Batch) -> Ints:
        if self.groups is None:
            return CONTROL + np.asarray(batch.rows.amounts[TREATED], np.int8)
        return np.array(self.arm_of_group, np.int8).take(self.groups.codes(batch.frame, len(batch)))

    def assigned(self, sides: BatchSides) -> Assigned:
        batch, rows, count, arm = sides.batch, sides.batch.rows, len(sides.batch), self.arm_of(sides.batch)
        if self.groups is None:
            stratum = self.targeted(sides)
        else:
            stratum = self.strata.codes(batch.frame, count) if self.strata else np.zeros(count, np.int8)
        is_known = (arm != NO_ARM) & has_outcome(batch)
        if rows.sample_weight is not None:
            is_known &= rows.sample_weight > 0
        weight = is_known * (1.0 if rows.sample_weight is None else rows.sample_weight)
        outcome = _numbers(batch, OUTCOME) if OUTCOME in batch.frame else 1.0 - rows.label
        propensity = _numbers(batch, PROPENSITY) if PROPENSITY in batch.frame else None
        terms = with_offers(rows, self.offers, self._offers_made(sides, arm)).amounts if self.offers else rows.amounts
        is_reached = np.ones(count, bool)
        if DELIVERED in batch.frame:
            is_reached = batch.frame[DELIVERED].fill_null(True).to_numpy() | (arm < TREATMENT)
        cash = ((arm >= TREATMENT) & is_reached) * _cash(batch, terms, outcome)
        gain = _brought(batch, outcome) - cash
        return Assigned(
            arm, stratum.astype(np.intp), is_known, weight, outcome, gain, cash, is_reached, terms, propensity
        )

    def _offers_made(self, sides: BatchSides, arm: Ints) -> Ints:
        """Each row's offer: that of its arm, or of trial.offer, or else the model's choice."""
        if self.offer_of_arm:
            return np.array([0] * TREATMENT + list(self.offer_of_arm)).take(arm)
        if OFFER_MADE in sides.batch.frame:
            return _numbers(sides.batch, OFFER_MADE).astype(np.intp)
        assert self.model is not None
        return sides.before_reweighting(self.model).offers[0]


def has_outcome(batch: Batch) -> Mask:
    if OUTCOME in batch.frame:
        return batch.frame[OUTCOME].is_not_null().to_numpy()
    return np.ones(len(batch), bool) if batch.rows.labelled is None else batch.rows.labelled


def _numbers(batch: Batch, key: str) -> Array:
    return batch.frame[key].fill_null(0).to_numpy().astype(float, copy=False)


def _cash(batch: Batch, terms: Mapping[str, Amount], outcome: Array) -> Amount:
    """What a row cost if the offer reached it: contact + redeemed × offer.

    Where the data does not say who redeemed the offer, everyone who stayed did, and with an outcome everyone.
    """
    if "campaign.offer" not in terms:
        return 0.0
    redeemed: Amount = 1.0 if OUTCOME in batch.frame else outcome
    if REDEEMED in terms:
        redeemed = np.where(batch.frame[REDEEMED].is_null().to_numpy(), redeemed, terms[REDEEMED])
    return terms["campaign.contact"] + terms["campaign.offer"] * redeemed


def _brought(batch: Batch, outcome: Array) -> Array:
    """The outcome, or in a campaign without one, minus a leaver's value."""
    if OUTCOME in batch.frame or "campaign.offer" not in batch.rows.amounts:
        return outcome
    return np.asarray((outcome - 1) * batch.rows.amounts.get("campaign.value", 0.0))


def _complaint(stated: Sequence[str], found: Sequence[str], rule: LabelRule) -> str | None:
    if not found:
        return f"is empty in every row, so no row is in the trial; see {ARM}"
    for setting, name in zip(("control", "treatment"), stated, strict=False):
        if rule.key(name) not in map(rule.key, found):
            return f"has no row in the arm {name!r}, which is trial.{setting}. {suggestion(name, found)}".rstrip()
    if len(found) == 1:
        return f"has no arm but the control, {found[0]!r}"
    if len(found) > MOST_ARMS:
        return f"has {len(found):,} different values, and a trial may have {MOST_ARMS} arms"
    return None


Work = Callable[[BatchSides], Iterable[tuple[Hashable, Tally]]]


def tally_all(passes: "Passes", sides: Sequence[Side], work: Work, doing: str) -> Merged:
    """One pass over the rows. `sides` are those that `work` looks at."""
    fitted = passes.fitted(fit for side in sides for fit in side.fits)
    with_ids = any(side.needs_ids for side in sides)
    return merge(passes.map_lazily(partial(_summary, passes.reader, fitted, with_ids, work), doing))


def _summary(reader: BatchReader, fitted: Fitted, with_ids: bool, work: Work, _: Columns, lazy: LazyBatch) -> Summary:
    with np.errstate(all="ignore"):
        parts: Iterable[Any] = (BatchSides(batch, fitted, None) for batch in reader.read_in_parts(lazy, with_ids))
        return condense((entry for sides in parts for entry in work(sides)), lazy.rows)
