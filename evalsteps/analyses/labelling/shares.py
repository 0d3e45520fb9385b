"""Whether two groups of rows differ in the share that has a label, by more than chance and by enough to matter.

Counts are [..., lacks or has a label, bucket]. There is one bucket, unless the rows come in clusters.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from evalsteps.engine.intervals import z_for
from evalsteps.support.arrays import Array, Mask, ratio


class Contrast(NamedTuple):
    """Each is [...], for one group against one other."""

    differs: Mask
    z: Array
    share: Array
    other_share: Array


def contrast(group: Array, other: Array, least_ratio: float, false_alarms: float) -> Contrast:
    """`false_alarms` is the chance that any of the pairs differs by chance alone, by Bonferroni's bound."""
    own, theirs = group.sum(axis=-1), other.sum(axis=-1)
    share, other_share = ratio(own[..., 1], own.sum(axis=-1)), ratio(theirs[..., 1], theirs.sum(axis=-1))
    z = _z_of_rows(own, theirs)
    if group.shape[-1] > 1:
        z = np.minimum(z, _z_of_clusters(group, other))
    tests = max(1, int(np.isfinite(share + other_share).sum()))
    matters = np.maximum(share, other_share) > least_ratio * np.minimum(share, other_share)
    return Contrast(matters & (z > z_for(1 - false_alarms / tests)), z, share, other_share)


def _z_of_rows(own: Array, theirs: Array) -> Array:
    """The root of G = 2 Σ observed ln(observed / expected) over the 2 × 2 table, with Yates' correction.

    Unlike Pearson's statistic, G keeps its tail where a cell expects less than one row.
    """
    table = np.stack([own, theirs], axis=-2)
    rows, columns = table.sum(axis=-1, keepdims=True), table.sum(axis=-2, keepdims=True)
    expected = np.nan_to_num(ratio(rows * columns, table.sum(axis=(-1, -2), keepdims=True)))
    observed = table - (table - expected).clip(-0.5, 0.5)
    return np.asarray(np.sqrt(2 * special.kl_div(observed, expected).sum(axis=(-1, -2)).clip(0)))


def _z_of_clusters(group: Array, other: Array) -> Array:
    """|Σ u| / √(Σ u²) over the buckets, where u = Σ (in the group - its share) × (labelled - their share)."""
    rows, other_rows = group.sum(axis=-2), other.sum(axis=-2)
    everyone = (rows + other_rows).sum(axis=-1, keepdims=True)
    in_group = ratio(rows.sum(axis=-1, keepdims=True), everyone)
    labelled = ratio((group + other)[..., 1, :].sum(axis=-1, keepdims=True), everyone)
    surplus, other_surplus = group[..., 1, :] - labelled * rows, other[..., 1, :] - labelled * other_rows
    terms = (1 - in_group) * surplus - in_group * other_surplus
    return np.nan_to_num(ratio(abs(terms.sum(axis=-1)), np.linalg.norm(terms, axis=-1)))
