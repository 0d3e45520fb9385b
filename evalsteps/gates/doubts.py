"""The one place where doubts meet figures. What a figure rests on follows from its metric's declaration."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from evalsteps.config import Gate
from evalsteps.engine.measure import Measurement
from evalsteps.engine.study import Study
from evalsteps.gates.evidence import Evidence, Question
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.metrics.built_in.trial import OUTCOME, shown_as
from evalsteps.metrics.rows import LABELLED, ROWS
from evalsteps.policies.pricing import pricing_of
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt, Ground, RowSource
from evalsteps.result.rows import MODEL, NAIVE, MetricRow, Slice, Verdict
from evalsteps.support.words import slice_name
from evalsteps.table.slices import cut_of

Grounds = set[tuple[RowSource, Ground]]


def with_doubts(
    question: Question, evidence: Sequence[Evidence], raised: Sequence[Doubt], reference: Measurement | None
) -> list[Evidence]:
    """Adds the run's doubts to those that the comparator has raised itself."""
    gate, metric = question.gate, question.metric
    grounds = _of_comparison(metric, question.measurement.study, gate.versus, gate.baseline)
    if gate.versus == "reference" and reference:
        measured = next((each for each in reference.study.metrics[MODEL] if each.name == metric.name), metric)
        grounds |= _of_comparison(measured, reference.study, None, gate.baseline)
    source, misspelt = question.measurement.study.population.source, list(_doubts_on_where(question))
    selective = [each for each in raised if each.code == "selective_labels" and source in each.sources]
    starved = _starved(question) if selective else set()
    doubted = []
    for at, found in enumerate(evidence):
        touching = [*_touching(raised, grounds, [found.slice, found.compared_with]), *misspelt]
        touching += selective if at in starved else []
        doubted.append(replace(found, doubts=(*found.doubts, *touching), is_starved=at in starved))
    return doubted


def _starved(question: Question) -> set[int]:
    """The slices that would have twice the labelled rows that they need, were they labelled like all rows."""
    if not question.metric.needs_labels or question.metric.is_of_trial or question.gate.judge == "sequential":
        return set()
    view, selection, needed = (
        question.estimator.models[MODEL],
        question.measurement.passes.selection,
        question.needed_rows,
    )
    expected = total(view[ROWS]) * (1 - selection.unlabelled / selection.rows)
    is_starved = (total(view[LABELLED]) < needed) & (expected >= 2 * needed)
    return {at for at, place in enumerate(question.places) if is_starved[place]}


def _doubts_on_where(question: Question) -> Iterator[Doubt]:
    cut, slices = cut_of(question.gate), question.estimator.slices
    places = set(question.places)
    if missed := [values for place, values in enumerate(slices) if cut.matches(values) and place not in places]:
        name = slice_name({column: missed[0][column] for column, _ in cut.where})
        message = f"Its where leaves out the rows with {name}, in another letter case. Correct the cells."
        yield doubts.doubt("value_near_miss", message)


def withheld(verdict: Verdict, gate: Gate, found: Evidence) -> Verdict:
    """A pass becomes `undefined`, unless the gate accepts all of its doubts. A failure stands."""
    by_code = {doubt.code: doubt for doubt in reversed(found.doubts)}
    verdict = replace(verdict, doubts=tuple(sorted(by_code)) or None)
    if not by_code or not (verdict.status == "pass" or (verdict.status == "skipped" and found.is_starved)):
        return verdict
    if standing := sorted(by_code.keys() - set(gate.accept or ())):
        causes = (f'{by_code[code].without_cells} To judge despite that, set accept = ["{code}"].' for code in standing)
        message = f"{verdict.message} But in doubt: {', '.join(standing)}."
        return replace(verdict, status="undefined", message=message).with_caveats(*causes)
    return replace(verdict, message=f"{verdict.message} Judged despite {', '.join(sorted(by_code))}.")


def doubted_rows(study: Study, rows: Sequence[MetricRow], raised: Sequence[Doubt]) -> Sequence[MetricRow]:
    """The study's rows, each with the codes of the doubts that touch it."""
    if not raised:
        return rows
    metrics = {metric.name: metric for of_model in study.metrics.values() for metric in of_model}
    grounds = {key: _of_row(metrics[key[0]], study, key[1]) for key in {(row.metric, row.model) for row in rows}}
    found = []
    for row in rows:
        codes = {doubt.code for doubt in _touching(raised, grounds[row.metric, row.model], [row.slice])}
        found.append(replace(row, doubts=tuple(sorted(codes))) if codes else row)
    return found


def _touching(raised: Iterable[Doubt], grounds: Grounds, slices: Iterable[Slice | None]) -> Iterator[Doubt]:
    """A figure in a slice also rests on the columns that make the slice, in each source that it reads."""
    own = [values for values in slices if values is not None]
    sliced = {doubts.slicing(column) for values in own for column in values}
    for doubt in raised:
        is_sliced_so = not sliced.isdisjoint(doubt.about)
        rests_on_it = any(
            source in doubt.sources and (is_sliced_so or ground in doubt.about) for source, ground in grounds
        )
        if rests_on_it and any(map(doubt.touches, own)):
            yield doubt


def _of_row(metric: Metric, study: Study, model: str) -> Grounds:
    if model in study.sides:
        return _of_figure(metric, study, model)
    if model in study.differences:
        return _of_comparison(metric, study, study.differences[model][1], None)
    if model == NAIVE:
        return _of_comparison(metric, study, NAIVE, None)
    return _of_comparison(metric, study, None, model)  # what a trial measured of a baseline


def _of_comparison(metric: Metric, study: Study, versus: object, baseline: str | None) -> Grounds:
    found: set[Ground] = set()
    other = next((name for name in study.sides if name == versus), None)  # the model that it is held against
    if versus == NAIVE and metric.depends_on_decisions:
        found |= {doubts.BASELINES, doubts.RIVALS} if metric.is_of_trial else {doubts.BASELINES}
    if metric.is_of_trial and baseline:
        found |= {doubts.baseline(baseline), doubts.rival(shown_as(baseline))}
    if metric.is_of_trial and metric.against_baseline and other:
        found.add(doubts.rival(other))
    of_other = _of_figure(metric, study, other, baseline) if other else set()
    own = _of_figure(metric, study, MODEL, baseline)
    return own | of_other | {(study.population.source, ground) for ground in found}


def _of_figure(metric: Metric, study: Study, model: str, baseline: str | None = None) -> Grounds:
    own = {doubts.ROWS, *(doubts.text_in(*pair) for pair in metric.tests_for)}
    own |= _of_labels(metric, study, model)
    if metric.basis or (metric.is_of_model and metric.depends_on_decisions and _decides_by_price(study, model)):
        own.add(doubts.PRICES)
    if metric.is_of_model and metric.depends_on_decisions:
        own.add(doubts.decisions(model))
    # Figures of the reference are only a yardstick, and one that training has raised is harder to meet.
    may_be_flattered = metric.is_of_model and (metric.needs_labels or metric.own_formula)
    if may_be_flattered and model == MODEL and study.population.source != "reference":
        own.add(doubts.UNSEEN)
    if metric.basis == "projected" and metric.needs_support:
        own.add(doubts.ACCEPTANCE)
    if metric.against_baseline and not metric.is_of_trial:
        own.add(doubts.baseline(baseline) if baseline else doubts.BASELINES)
    of_reference = {doubts.ROWS} if metric.needs == "reference" else set()
    if metric.estimate_of:
        own |= {doubts.CALIBRATION, doubts.estimate(metric.name)}
        of_reference = {doubts.ROWS, doubts.LABELS, doubts.LABELLED_AT_RANDOM, doubts.UNSEEN}
    found: Grounds = {(study.population.source, ground) for ground in own}
    return found | {("reference", ground) for ground in of_reference}


def _of_labels(metric: Metric, study: Study, model: str) -> set[Ground]:
    if metric.is_of_trial:
        return {doubts.OUTCOMES} if OUTCOME in study.population.roles else {doubts.OUTCOMES, doubts.LABELS}
    if not metric.needs_labels:
        return {doubts.LABELS} if metric.reads_labels else set()
    at_random = doubts.LABELLED_AT_RANDOM
    if metric.among_decision is not None:
        at_random = doubts.labelled_among(model, metric.among_decision)
    return {doubts.LABELS, at_random, *((doubts.CONTROLS, doubts.OUTCOMES) if study.controls else ())}


def _decides_by_price(study: Study, model: str) -> bool:
    outputs, pricing = study.outputs.get(model), pricing_of(study)
    if outputs is None or pricing is None:
        return False
    return bool(outputs.policy) or outputs.score_kind == "uplift" or pricing.caps.budget is not None
