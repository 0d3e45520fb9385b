"""The measuring step: first whatever must be known of all rows, then the main fold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalsteps.analyses.advice_sums import advisor_of
from evalsteps.analyses.notes import notes_on_prices
from evalsteps.config import Config
from evalsteps.engine.batch import Batch, sample_batch
from evalsteps.engine.cutoff import settle
from evalsteps.engine.plan import Plan, layers_of, metrics_of, scales_of
from evalsteps.engine.policy import policy_of
from evalsteps.engine.summarize import summarize
from evalsteps.engine.summary import Merged, merge
from evalsteps.engine.views import LABEL, SPEND_ON_ALL, TAKEN, Views
from evalsteps.metrics import Metric
from evalsteps.metrics.decisions import OUTCOMES
from evalsteps.metrics.money import COST, SPEND, TARGETED, TREATED, always_cost, stated_cost
from evalsteps.metrics.quantiles import LIGHTEST, distribution
from evalsteps.metrics.rows import CLASS_WEIGHT, EVIDENCE, LABELLED, ROWS, SAMPLE_WEIGHT, WEIGHT, Sum
from evalsteps.result import Note
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.workers import Workers
from evalsteps.validate import Table, sample

_LABEL_SUM = Sum("label", lambda rows: rows.label, shared=True)
_ARMS = Sum("arms", split=lambda rows: (2 * rows.decision + np.asarray(rows.amounts[TREATED], np.int8), 4))


@dataclass(frozen=True)
class Measured:
    plan: Plan
    merged: Merged
    metrics: Mapping[str, Sequence[Metric]]  # by side
    notes: tuple[Note, ...]


def measure(config: Config, table: Table, workers: Workers) -> Measured:
    def fold(plan: Plan, doing: str) -> Merged:
        return merge(workers.map(partial(summarize, plan), table.lazy_batches, doing))

    with np.errstate(all="ignore"):
        drawn = sample_batch(config, table)
        exact = config.compute.exact or table.rows <= sample.SAMPLE_ROWS
        plan = Plan(config, table.reader, table.groupings, layers_of(config, table), exact)
        declared = {side: metrics_of(config, table.reader.classes.names, side) for side in config.models}
        first: Merged = {}
        first_scales = {}
        if config.task == "binary":
            policies = {side: policy_of(side, model, config.budget) for side, model in config.models.items()}
            plan = replace(plan, policies={s: settle(p, config, table, drawn, workers) for s, p in policies.items()})
        if config.campaign and config.campaign.treated:
            arms = replace(plan, sums={"model": [_ARMS]})
            plan = replace(plan, control_weights=_control_weights(Views(arms, fold(arms, "Weighing the groups"), 0)))
        elif config.task == "regression":
            labels = replace(plan, sums={"": [WEIGHT, EVIDENCE, _LABEL_SUM, LIGHTEST]}, ranks={"model": [LABEL]})
            labels = replace(labels, scales=(first_scales := scales_of(labels, drawn)))
            first = fold(labels, "Finding the labels' centre")
            plan = replace(plan, constants=_centres(labels, first))
        elif any(model.scores for model in config.models.values()):
            classes = replace(plan, sums={"": [CLASS_WEIGHT]})
            totals = [Views(classes, counted, at) for counted in [fold(classes, "Counting")] for at in _each(plan)]
            plan = replace(plan, class_weights=[each.sums("", CLASS_WEIGHT)[..., 0] for each in totals])
        plan = _for_main_pass(plan, declared, table, drawn, workers)
        merged = {**first, **fold(plan, "Measuring")}
        notes = notes_on_prices(config, drawn.rows)
    return Measured(replace(plan, scales={**first_scales, **plan.scales}), merged, declared, tuple(notes))


def _each(plan: Plan) -> range:
    return range(len(plan.groupings))


def _for_main_pass(
    plan: Plan, declared: Mapping[str, Sequence[Metric]], table: Table, drawn: Batch, workers: Workers
) -> Plan:
    classes = len(plan.reader.classes.names)
    ranks = {
        side: list(dict.fromkeys(r for m in found for r in m.histograms(classes))) for side, found in declared.items()
    }
    plan = replace(plan, sums=_sums_by_side(plan, declared), ranks=ranks, extra=advisor_of(plan, table, drawn, workers))
    return replace(plan, scales=scales_of(plan, drawn))


def _sums_by_side(plan: Plan, declared: Mapping[str, Sequence[Metric]]) -> dict[str, list[Sum]]:
    config, classes = plan.config, len(plan.reader.classes.names)
    wanted = {side: _sums_of(found) for side, found in declared.items()}
    shared = [ROWS, LABELLED, EVIDENCE, WEIGHT, *([CLASS_WEIGHT] if classes else [])]
    if config.priced:
        stated = [each.name for each in config.baselines if each.cost_per_row is not None]
        shared += [*map(always_cost, range(classes)), *(stated_cost(f"baselines.{n}.cost_per_row") for n in stated)]
    for side in plan.policies if config.priced else ():
        wanted[side].append(TARGETED)
    if config.campaign:
        shared += [SAMPLE_WEIGHT, SPEND_ON_ALL]
    for side, settled in plan.policies.items():
        if settled.looser:
            moving = [each for each in declared[side] if each.needs not in ("scores", "probabilities")]
            wanted[side].append(TAKEN)
            wanted[f"{side}+"] = wanted[f"{side}-"] = [*_sums_of(moving), TAKEN]
    for_rules = [OUTCOMES, *([COST] if config.priced else []), *([SPEND] if config.campaign else [])]
    wanted |= {f"rule:{each.name}": for_rules for each in config.baselines if each.rule}
    wanted |= dict.fromkeys(plan.constants, wanted["model"])
    shared += [each for sums in wanted.values() for each in sums if each.shared]
    own = {side: [each for each in dict.fromkeys(sums) if not each.shared] for side, sums in wanted.items()}
    return {"": list(dict.fromkeys(shared)), **own}


def _sums_of(found: Iterable[Metric]) -> list[Sum]:
    return [each for metric in found for each in metric.sums]


def _control_weights(views: Views) -> Array:
    """The inverse of the control share, among the rows that are not targeted and among those that are."""
    arms = views.by_bucket("model", _ARMS).sum((1, 2)).reshape(2, 2)
    if np.any((arms[:, 0] == 0) & (arms[:, 1] > 0)):
        return np.zeros(2)  # nothing stands for those rows, so no figure is honest
    return np.nan_to_num(ratio(arms.sum(1), arms[:, 0]))


def _centres(plan: Plan, merged: Merged) -> dict[str, list[Array]]:
    views = [Views(plan, merged, at).plain("model") for at in _each(plan)]
    means = [np.nan_to_num(ratio(view[_LABEL_SUM], view[WEIGHT])[:, 0]) for view in views]
    medians = [np.nan_to_num(distribution(view, 0.5, ranked=LABEL).at(0.5)) for view in views]
    return {"mean": means, "median": medians}
