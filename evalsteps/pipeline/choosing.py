"""The choice among candidates. Each is judged as it would be alone, and the chosen one is then measured in full."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalsteps.config import Config, Gate
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.gap_intervals import Reach, correlation, of_difference
from evalsteps.engine.measure import Measurement
from evalsteps.gates import Names
from evalsteps.gates.judge import undefined_verdict
from evalsteps.metrics.axes import ALL_ROWS
from evalsteps.pipeline.judged_window import AsOfDay, directly
from evalsteps.pipeline.parts import judged_in_parts
from evalsteps.result import BaseResult, ResultFields
from evalsteps.result.candidates import Candidate
from evalsteps.result.rows import MODEL, Figure, status_of


class _Entrant(NamedTuple):
    result: ResultFields  # with its verdicts, and few figures
    figure: Estimate | None  # by which it is chosen; None if that has no value


def judged_with_choice(config: Config, run: AsOfDay) -> ResultFields:
    if not config.candidates:
        return _judged(config, run)
    entrants = run.step("choose", lambda: _entrants(config, replace(run, is_choosing=True, step=directly)))
    if invalid := next((each.result for each in entrants.values() if each.result.problems), None):
        return invalid
    direction = config.catalog.find(str(config.chosen_by)).direction
    merit = {name: direction * each.figure.value[ALL_ROWS] for name, each in entrants.items() if each.figure}
    ranked = sorted(entrants, key=lambda name: -merit.get(name, -math.inf))
    chosen = next((name for name in ranked if entrants[name].result.status != "fail"), ranked[0])

    result = _judged(config.judging(chosen), run)
    if result.problems:
        return result
    result = result if entrants[chosen].figure else _without_a_figure(result, config)
    behind = _surely_behind({name: each.figure for name in ranked if (each := entrants[name]).figure}, direction)
    candidates = []
    for name in ranked:
        own = BaseResult(result if name == chosen else entrants[name].result)
        estimate = entrants[name].figure
        figure = estimate.overall() if estimate else Figure(value=None)
        candidate = Candidate(
            name=name,
            value=figure.value,
            low=figure.low,
            high=figure.high,
            passed=own.passed,
            chosen=name == chosen,
            behind=name in behind,
            threshold=run.thresholds.to_ship(name),
            breached=tuple(dict.fromkeys(verdict.name for verdict in own.breaches)),
            reason=own.reason,
        )
        candidates.append(candidate)
    return replace(result, candidates=tuple(candidates), chosen_by=config.chosen_by)


def _judged(config: Config, run: AsOfDay) -> ResultFields:
    return run.thresholds.added_to(judged_in_parts(config, run), config)


def _entrants(config: Config, run: AsOfDay) -> dict[str, _Entrant]:
    found = {}
    for own in config.for_each_candidate:
        name, result = str(own.candidate), _judged(own, run)
        if result.problems:
            return {name: _Entrant(result, None)}
        figure = _figure(config, run.main_window.measured_for_choosing[name].judged)
        found[name] = _Entrant(result if figure else _without_a_figure(result, config), figure)
    return found


def _figure(config: Config, judged: Measurement) -> Estimate | None:
    names, wanted = Names(config.catalog, config.data.label_rule), config.catalog.find(str(config.chosen_by))
    metric = next((each for each in judged.study.metrics[MODEL] if names.is_metric(each.name, wanted)), None)
    estimate = judged.overall.of(metric) if metric else None
    return estimate if estimate and np.isfinite(estimate.value[ALL_ROWS]) else None


def _without_a_figure(result: ResultFields, config: Config) -> ResultFields:
    """A candidate that cannot be ranked would be chosen by its place in the config."""
    gate = Gate.model_construct(name="choose_by", metric=str(config.chosen_by))
    rows = (row for row in result.metric_rows if row.metric == gate.metric and row.model == MODEL and not row.slice)
    why = f"names {gate.metric}, which has no value" + next((f": {row.reason}." for row in rows if row.reason), ".")
    verdicts = (undefined_verdict(gate, config.catalog.find(gate.metric), why), *result.gates)
    return replace(result, gates=verdicts, status=status_of(verdicts))


def _surely_behind(figures: Mapping[str, Estimate], direction: int) -> set[str]:
    """The candidates that are worse than the first by more than chance. Their figures share their buckets of rows.

    Any of them could have come first, so every pair counts in Bonferroni's correction.
    """
    if len(figures) < 2:
        return set()
    confidence = 1 - 0.05 / math.comb(len(figures), 2)

    def reach(estimate: Estimate) -> Reach:
        low, high = estimate.bounds(confidence)
        return Reach(estimate.value, estimate.value - low, high - estimate.value).times(direction)

    (_, best), *others = figures.items()
    of_best, behind = reach(best), set()
    for name, other in others:
        least_lead, _ = of_difference(of_best, reach(other), correlation(best.influence, other.influence))
        if (least_lead > best.approximation_error + other.approximation_error + best.rounding)[ALL_ROWS]:
            behind.add(name)
    return behind
