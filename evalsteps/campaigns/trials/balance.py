"""Whether a trial was random: weighted by the inverse of their chance, all arms must be of one size in any group of
rows that was fixed beforehand. The groups are ranges of each score and of the value, the slices, and policies' targets.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from evalsteps.campaigns.trials.arms import Arms, Assigned, tally_all
from evalsteps.campaigns.trials.design import Design
from evalsteps.config.roles import CLUSTER, score_key
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.summary import Tally, tally
from evalsteps.metrics.built_in.trial import CONTROL, PROPENSITY, TREATMENT, Overlap
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.table.slices import Grouping

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

FALSE_ALARMS = 5e-4  # in all groups together, by Bonferroni's bound
_VALUE = "campaign.value"
# Narrow at the ends, where a policy that has been widened meets rows that were never treated.
_QUANTILES = (0.005, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 0.995)


@dataclass(frozen=True)
class _Feature:
    """One way to put rows in groups."""

    words: str
    size: int
    key: str | None = None  # of a column of numbers, which is cut at `edges`
    edges: Array | None = None
    grouping: Grouping | None = None
    side: Side | None = None

    def groups(self, sides: BatchSides) -> Ints:
        batch = sides.batch
        if self.key and self.edges is not None:
            return self.edges.searchsorted(batch.frame[self.key].to_numpy(), "right")
        if self.grouping:
            return self.grouping.codes(batch.frame, len(batch))
        return sides.before_reweighting(self.side).decision if self.side else np.zeros(len(batch), np.int8)


def imbalances(
    arms: Arms, design: Design, policies: Mapping[str, Side], after_the_fact: Sequence[str], passes: "Passes"
) -> list[str | None]:
    """What the arms differ in most, if plainly. With campaign.treated there is an answer for each of its two strata.

    `after_the_fact` are columns that follow from the arm, so that slices by them prove nothing.
    """
    features = list(_features(arms, policies, after_the_fact, passes))
    parts = 2 if arms.is_short_form else 1
    compared = [arm for arm in range(TREATMENT, arms.count) if design.comparable[arm]]
    if not features:
        return [None] * parts
    work = partial(_tallies, arms, design, features, compared)
    merged = tally_all(passes, list(policies.values()), work, "Comparing the groups")
    found: list[str | None] = []
    for part in range(parts):
        scores = []
        for place, feature in enumerate(features):
            for arm in compared:
                sums = [merged[place, arm, kind].reshape(parts, feature.size, -1)[part] for kind in range(3)]
                scores.append((_z_scores(feature, *sums), feature.words))
        limit = -special.ndtri(FALSE_ALARMS / 2 / max(1, sum(len(z) for z, _ in scores)))
        worst, words = max(((z.max(initial=0), words) for z, words in scores), default=(0, ""))
        found.append(words if worst > limit else None)
    return found


def _features(
    arms: Arms, policies: Mapping[str, Side], after_the_fact: Sequence[str], passes: "Passes"
) -> Iterator[_Feature]:
    sample = BatchSides(passes.sample, passes.fitted(arms.model.fits if arms.model else ()), None)
    rows, frame = arms.assigned(sample), passes.sample.frame
    part = rows.stratum if arms.is_short_form else np.zeros_like(rows.stratum)
    numbers = {score_key(model.section(name)): f"the {name}'s score" for name, model in passes.study.outputs.items()}
    numbers[_VALUE] = _VALUE
    numbers |= {key: passes.selection.reader.columns.roles[key].text for key in arms.covariates}
    for key, words in numbers.items():
        if key in frame and (has_value := rows.is_known & frame[key].is_not_null().to_numpy()).any():
            values, parts = frame[key].to_numpy()[has_value], part[has_value]
            edges = np.unique([np.quantile(values[parts == at], _QUANTILES, method="lower") for at in np.unique(parts)])
            yield _Feature(words, len(edges) + 1, key=key, edges=edges)
    for grouping in passes.selection.groupings[1:]:
        if not set(grouping.cut.columns) & set(after_the_fact):
            yield _Feature(" and ".join(grouping.cut.columns), grouping.size, grouping=grouping)
    for name, side in policies.items():
        yield _Feature(f"whom {name} targets", 2, side=side)
    if PROPENSITY in frame:
        yield _Feature(f"size, for the chances in {PROPENSITY} (each must be that of the row's own arm)", 1)


def _tallies(
    arms: Arms, design: Design, features: Sequence[_Feature], compared: Sequence[int], sides: BatchSides
) -> Iterator[tuple[Hashable, Tally]]:
    """For each group, three sums: the arms' difference in weight, its observed variance, and its expected one.

    With clusters the sums are by bucket, and the last is of standard deviations.
    """
    rows, is_clustered = arms.assigned(sides), CLUSTER in sides.batch.frame
    parts, buckets = 2 if arms.is_short_form else 1, BUCKETS if is_clustered else 1
    weight = rows.weight * (design.overlap_of(rows) == Overlap.SOUND)
    own, terms = design.chance(rows), {}
    for arm in compared:
        other = _chance_of_other(design, rows, arm)
        sign = (rows.arm == arm).astype(float) - (rows.arm == CONTROL)
        counts = (weight > 0) & (other > 0) & (sign != 0)
        difference = np.where(counts, sign * weight / own, 0)
        expected = np.where(counts, np.square(weight) / (own * other), 0)
        terms[arm] = (difference, np.square(difference), np.sqrt(expected) if is_clustered else expected)
    for place, feature in enumerate(features):
        cells = feature.groups(sides).astype(np.intp)
        if parts > 1:
            cells += rows.stratum * feature.size
        if is_clustered:
            cells = cells * buckets + sides.buckets
        for arm in compared:
            for kind, term in enumerate(terms[arm]):
                yield (place, arm, kind), tally(cells, term, parts * feature.size * buckets)


def _chance_of_other(design: Design, rows: Assigned, arm: int) -> Array:
    """[row]: of the control for a row in `arm`, and the reverse. A propensity only bounds it, so it errs low."""
    other = np.where(rows.arm == CONTROL, arm, CONTROL)
    if rows.propensity is None:
        return np.asarray(design.shares[rows.stratum, other])
    sizes = design.weights.sum(axis=0)
    if len(sizes) == TREATMENT + 1:
        return 1 - rows.propensity
    return np.asarray(np.fmin(1 - rows.propensity, rows.propensity * ratio(sizes[other], sizes[rows.arm])))


def _z_scores(feature: _Feature, difference: Array, observed: Array, expected: Array) -> Array:
    """[test], from three of [group, bucket]: each group against all others, and for numbers each lower end too.

    With D a group's difference, R that of the rest, and f the group's share of the expected variance:

        z = |(1 - f) D - f R| / √((1 - f)² Var D + f² Var R)
    """
    whole = [sums.sum(axis=0, keepdims=True) for sums in (difference, observed, expected)]
    if feature.size == 1 and feature.grouping is None:
        return np.nan_to_num(ratio(abs(whole[0].sum(axis=1)), np.sqrt(_variance(*whole))))
    own = [difference, observed, expected]
    if feature.edges is not None:
        own = [np.concatenate([sums, sums.cumsum(axis=0)[1:-1]]) for sums in own]
    rest = [all_rows - sums for all_rows, sums in zip(whole, own, strict=True)]
    share = ratio(own[2].sum(axis=1), whole[2].sum())
    gap = (1 - share) * own[0].sum(axis=1) - share * rest[0].sum(axis=1)
    variance = np.square(1 - share) * _variance(*own) + np.square(share) * _variance(*rest)
    is_split = (share > 0) & (share < 1 - 1e-9)
    return np.where(is_split, np.nan_to_num(ratio(abs(gap), np.sqrt(variance.clip(0)))), 0)


def _variance(difference: Array, observed: Array, expected: Array) -> Array:
    """The largest of several estimates, since in a small group each is far too low some of the time.

    The observed one is where the rare arm happens to be absent, and the expected one where it happens to abound. With
    clusters, the scatter of the buckets gives both as they are if whole clusters were assigned.
    """
    buckets = difference.shape[1]
    if buckets == 1:
        return np.asarray(np.maximum(observed, expected)[:, 0])
    of_clusters = [difference.var(axis=1), expected.var(axis=1)]
    return np.asarray(np.maximum(observed.sum(axis=1), np.max(of_clusters, axis=0) * buckets**2 / (buckets - 1)))
