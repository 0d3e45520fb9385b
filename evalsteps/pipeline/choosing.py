"""The choice among candidates. Each is judged as it would be alone, and the chosen one is then measured in full."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalsteps.config import Config, Gate
from evalsteps.config.gate import CHOOSE_BY
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.gap_intervals import Reach, correlation, of_difference
from evalsteps.engine.measure import Measurement
from evalsteps.gates import Names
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
    config = config.model_copy(update={"gates": (_gate_on_the_choice(config), *config.gates)})
    entrants = run.step("choose", lambda: _entrants(config, replace(run, is_choosing=True, step=directly)))
    if invalid := next((each.result for each in entrants.values() if each.result.problems), None):
        return invalid
    direction = config.catalog.find(str(config.chosen_by)).direction
    merit = {name: direction * each.figure.value[ALL_ROWS] for name, each in entrants.items() if each.figure}
    ranked = sorted(entrants, key=lambda name: -merit.get(name, -math.inf))
    chosen = min(ranked, key=lambda name: _standing(entrants[name].result))

    result = _judged(config.judging(chosen), run)
    if result.problems:
        return result
    entrants[chosen] = entrants[chosen]._replace(result=result)
    behind = _surely_behind({name: each.figure for name in ranked if (each := entrants[name]).figure}, direction)
    candidates = [_listed(config.judging(name), entrants[name], name == chosen, name in behind) for name in ranked]
    tuned = {each.name: each.threshold for each in candidates if each.name in run.thresholds.found}
    found = {**(result.thresholds or {}), **tuned}
    return replace(result, candidates=tuple(candidates), chosen_by=config.chosen_by, thresholds=found or None)


def _gate_on_the_choice(config: Config) -> Gate:
    """It has no limit. So the figure that chooses must only be there, rest on enough rows, and be free of doubt."""
    fewest = min((gate.min_rows for gate in config.gates), default=Gate.model_fields["min_rows"].default)
    accepted = tuple(config.accepted_doubts)
    return Gate.model_construct(name=CHOOSE_BY, metric=str(config.chosen_by), min_rows=fewest, accept=accepted)


def _judged(config: Config, run: AsOfDay) -> ResultFields:
    result = run.thresholds.added_to(judged_in_parts(config, run), config)
    if config.candidate is None or result.problems:
        return result
    # A gate may wait for labels, and a choice cannot.
    verdicts = tuple(
        replace(each, status="undefined") if each.name == CHOOSE_BY else each
        for each in result.gates
        if (each.name, each.status) != (CHOOSE_BY, "pass")
    )
    return replace(result, gates=verdicts, status=status_of(verdicts))


def _standing(result: ResultFields) -> int:
    """Lower is better. A waiver lets a run go on, and must not put a candidate ahead of one that needs none."""
    if result.status == "fail":
        return 2
    return int(any(verdict.waived_until and verdict.severity == "fail" for verdict in result.gates))


def _entrants(config: Config, run: AsOfDay) -> dict[str, _Entrant]:
    found = {}
    for own in config.for_each_candidate:
        name, result = str(own.candidate), _judged(own, run)
        if result.problems:
            return {name: _Entrant(result, None)}
        found[name] = _Entrant(result, _figure(config, run.main_window.measured_for_choosing[name].judged))
    return found


def _figure(config: Config, judged: Measurement) -> Estimate | None:
    names, wanted = Names(config.catalog, config.data.label_rule), config.catalog.find(str(config.chosen_by))
    metric = next((each for each in judged.study.metrics[MODEL] if names.is_metric(each.name, wanted)), None)
    estimate = judged.overall.of(metric) if metric else None
    return estimate if estimate and np.isfinite(estimate.value[ALL_ROWS]) else None


def _listed(config: Config, entrant: _Entrant, is_chosen: bool, is_behind: bool) -> Candidate:
    result = BaseResult(entrant.result)
    figure = entrant.figure.overall() if entrant.figure else Figure(value=None)
    return Candidate(
        name=str(config.candidate),
        value=figure.value,
        low=figure.low,
        high=figure.high,
        passed=result.passed,
        chosen=is_chosen,
        behind=is_behind,
        threshold=(result.thresholds or {}).get(MODEL, config.model.cut),
        breached=tuple(dict.fromkeys(verdict.name for verdict in result.breaches)),
        reason=result.reason,
    )


def _surely_behind(figures: Mapping[str, Estimate], direction: int) -> set[str]:
    """The candidates that are worse than the first by more than chance. Their figures share their buckets of rows.

    Any of them could have come first, so every pair counts in Bonferroni's correction.
    """
    if len(figures) < 2:
        return set()
    confidence = 1 - 0.05 / math.comb(len(figures), 2)

    def reach(estimate: Estimate) -> Reach:
        low, high = estimate.of_rows_alone.bounds(confidence)
        return Reach(estimate.value, estimate.value - low, high - estimate.value).times(direction)

    (_, best), *others = figures.items()
    of_best, behind = reach(best), set()
    for name, other in others:
        least_lead, _ = of_difference(of_best, reach(other), correlation(best.influence, other.influence))
        if (least_lead > best.approximation_error + other.approximation_error + best.rounding)[ALL_ROWS]:
            behind.add(name)
    return behind
