"""Whether a trial measures the model's rivals as it does the model.

A trial of the model's own list holds all of its targets and few of any rival's, so the rival is credited with a part
of what it would save. A trial of a random share of the customers holds the same share of everyone's, and is fair.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalsteps.campaigns.trials.controls import ControlWeights
from evalsteps.engine.estimator import Estimator
from evalsteps.engine.intervals import jackknife, z_for
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import Side
from evalsteps.metrics.axes import overall
from evalsteps.metrics.built_in.trial import Overlap, shown_as
from evalsteps.metrics.rows import Sum
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt
from evalsteps.result.rows import CHAMPION, MODEL
from evalsteps.support.arrays import ratio
from evalsteps.support.words import figure

FALSE_ALARMS = 0.001  # in a trial of a random share of the customers
_MATTERS = 1.05  # the ratio between two policies' shares in the trial

TARGETS = Sum(
    "targets outside the trial and in it",
    term=lambda rows: rows.decision,
    split=lambda rows: ((rows.trial.overlap != Overlap.OUTSIDE).view(np.int8), 2),
    weighted_by="nothing",
)


class Unfair(NamedTuple):
    rival: str  # as it is shown
    share: float  # of its targets that are in the trial
    share_of_model: float


def policies_of(controls: ControlWeights) -> dict[str, Side]:
    return {shown_as(name): side for name, side in controls.baselines.items()} | dict(controls.models)


def unfair_rivals(estimator: Estimator, controls: ControlWeights) -> Iterator[Unfair]:
    """A gap's variance is the larger of the binomial one and the jackknife's, which sees clusters."""
    if MODEL not in controls.models or not controls.baselines:
        return
    targets = {name: estimator.views.of(side)[TARGETS] for name, side in policies_of(controls).items()}
    own = targets.pop(MODEL)
    for name, theirs in targets.items():
        rows, other_rows = overall(own.sum(axis=0)), overall(theirs.sum(axis=0))
        if not (rows and other_rows):
            continue
        shares = [ratio(each[1], each.sum(axis=0)) for each in (own, theirs)]
        share, other_share = map(overall, shares)
        pooled = (share * rows + other_share * other_rows) / (rows + other_rows)
        by_bucket = jackknife(shares[0] - shares[1], np.array([BUCKETS])).error.item()
        error = np.fmax(np.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / other_rows)), by_bucket)
        is_sure = abs(share - other_share) > z_for(1 - FALSE_ALARMS / len(targets)) * error
        if is_sure and max(share, other_share) > _MATTERS * min(share, other_share):
            yield Unfair(name, other_share, share)


def doubt_on(unfair: Unfair) -> Doubt:
    whom = "the champion" if unfair.rival == CHAMPION else repr(unfair.rival)
    message = (
        f"The trial holds {figure(unfair.share_of_model, 'share')} of the model's targets and "
        f"{figure(unfair.share, 'share')} of those of {whom}, so it cannot say which saves more. To compare them, "
        "randomise the targets of both."
    )
    about = [doubts.rival(unfair.rival), *([] if unfair.rival == CHAMPION else [doubts.RIVALS])]
    return doubts.doubt("rival_outside_trial", message, about)
