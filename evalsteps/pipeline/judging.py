"""The judging step: from the merged summary to a `Result`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from evalsteps import gates
from evalsteps.analyses.advice import cells_of, review
from evalsteps.analyses.curves import confusion_matrices, curves
from evalsteps.analyses.notes import notes_on_config, notes_on_figures
from evalsteps.config import Config, Gate
from evalsteps.engine.estimate import Estimator
from evalsteps.engine.measure import Measured
from evalsteps.engine.tables import baseline_rows, metric_rows
from evalsteps.engine.views import Views
from evalsteps.metrics.decisions import counts
from evalsteps.metrics.rows import ROWS, WEIGHT
from evalsteps.result import Note, Result
from evalsteps.result.untyped import Row, blank, status_of
from evalsteps.validate.slices import cut_of

Earlier = Callable[[Gate], Iterable[Result]]


def conclude(measured: Measured, earlier: Earlier, origin: Row, notes: Iterable[Note]) -> Result:
    """`origin` says where the figures came from, and `notes` what was noticed on the way."""
    plan, config = measured.plan, measured.plan.config
    tables: dict[str, Any] = {"metrics": [], "baselines": []}
    verdicts: dict[int, list[Row]] = {}
    cells, noticed = [], [*notes, *measured.notes, *notes_on_config(config)]
    with np.errstate(all="ignore"):  # what cannot be computed is NaN, and gets a reason
        for index, grouping in enumerate(plan.groupings):
            estimator = Estimator(Views(plan, measured.merged, index))
            tables["metrics"] += metric_rows(estimator, measured.metrics)
            tables["baselines"] += baseline_rows(estimator)
            for at, gate in enumerate(config.gates):
                if at not in verdicts and grouping.cut.serves(cut_of(gate)):
                    verdicts[at] = gates.judge(gate, estimator, measured.metrics["model"], earlier(gate))
            cells += cells_of(estimator) if plan.extra else []
            if index == 0:
                tables |= {"confusion": list(confusion_matrices(estimator)), "curves": list(curves(estimator))}
                tables["money"] = review(estimator)
                noticed += _notes_on_ways(config, estimator)
    if config.priced:
        tables["money"] |= {"currency": config.currency, "basis": "projected", "cells": _once_each(cells)}
    tables |= {
        name: _once_each(tables[name], *keys)
        for name, keys in (("metrics", ("metric", "model")), ("baselines", ("name",)))
        if _overlap(measured)
    }
    judged = [verdict for at in sorted(verdicts) for verdict in verdicts[at]]
    described = {
        metric.name: {"meaning": metric.meaning, "direction": metric.direction, "unit": metric.unit}
        for found in measured.metrics.values()
        for metric in found
    }
    result = blank(config.name, status_of(judged), gates=judged, **tables, definitions=described, **origin)
    return result.with_trend(None, (*notes_on_figures(config, result), *noticed))


def _overlap(measured: Measured) -> bool:
    """Two gates' `where` can match the same slice."""
    return sum(bool(grouping.cut.where) for grouping in measured.plan.groupings) > 1


def _once_each(rows: list[Row], *keys: str) -> list[Row]:
    return list({(frozenset(row["slice"].items()), *(row[key] for key in keys)): row for row in rows}.values())


def _notes_on_ways(config: Config, estimator: Estimator) -> Iterator[Note]:
    views, weight = estimator.views, estimator.models["model"][WEIGHT][0, 0]
    if views.plan.control_weights is not None and not weight and estimator.models["model"][ROWS][0, 0]:
        yield Note(
            "no_control_group",
            "Among the targeted customers, or among the others, all who have a label were treated. Their labels show "
            "the offer's effect, so figures that need labels have no value.",
        )
    for baseline in config.baselines:
        if baseline.rule and weight and not counts(views.plain(f"rule:{baseline.name}"), 1).called[0, 0]:
            yield Note(
                "rule_matches_nothing", f"The rule of the baseline {baseline.name!r} is true in no row: {baseline.rule}"
            )
