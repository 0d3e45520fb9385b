"""The steps after loading, for the gates of one window on one as-of day: validate, measure and judge."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from evalsteps.analyses.explain import without_reference
from evalsteps.config import Config, Gate
from evalsteps.config.auditing import Outage
from evalsteps.config.roles import LABEL
from evalsteps.engine.measure import Measurements, measure
from evalsteps.engine.study import Findings
from evalsteps.gates import Context
from evalsteps.gates.close_calls import settle_close_calls
from evalsteps.history.previous import PreviousRuns
from evalsteps.history.runs import History
from evalsteps.metrics.built_in.money import REDEEMED
from evalsteps.pipeline.inputs import Inputs, Loaded
from evalsteps.pipeline.judging import context_of, judge
from evalsteps.pipeline.outages import Losses
from evalsteps.pipeline.planner import Planner, RunPlan
from evalsteps.pipeline.windows import DaysOfRuns
from evalsteps.result import Note, ResultFields, leading
from evalsteps.result.doubts import Doubt, as_notes, found_in
from evalsteps.result.rows import MetricRow, Slice
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.table import Population, Selection, check_table

Output = TypeVar("Output")
Selections = dict[Population, Selection]


class Step(Protocol):
    """Runs one step's work."""

    def __call__(self, name: str, work: Callable[[], Output]) -> Output: ...


def directly(name: str, work: Callable[[], Output]) -> Output:
    return work()


@dataclass(frozen=True, kw_only=True)
class AsOfDay:
    """All that the windows of one run share."""

    day: datetime.date
    loaded: Loaded
    draft: ResultFields  # the result if the data turns out to be invalid, and otherwise what judging starts from
    history: History
    outages: tuple[Outage, ...] | None  # all of the audit's, whichever rows are judged
    spill: Spill
    workers: Workers
    step: Step = directly
    verdicts_only: bool = False  # leaves out what no verdict depends on
    version: Slice | None = None  # of the model, if `loaded` has the rows of one alone

    def judged(self, config: Config, gates: Sequence[Gate]) -> ResultFields:
        """The figures of the config's window, and the verdicts of these of its gates."""
        losses = Losses.of(config, self.loaded.dated) if config.outages and self.loaded.dated else None
        if losses is None or not losses.notes:
            return self._once(config, gates)
        unjudged = [verdict for gate in gates if (verdict := losses.unjudged(gate))]
        others = [gate for gate in gates if not (losses.is_counted(gate) or losses.unjudged(gate))]
        rest = self._once(losses.for_the_rest(others), others, only_counts=not losses.left["mature"])
        counts = self._once(losses.for_counting(), list(filter(losses.is_counted, gates)), only_counts=True)
        if invalid := next((each for each in (rest, counts) if each.problems), None):
            return replace(invalid, notes=(*invalid.notes, *losses.notes))
        return replace(
            rest,
            gates=(*map(losses.of_whole_window, rest.gates), *counts.gates, *unjudged),
            notes=as_notes([*(note for note in rest.notes if note.code != "no_gates" or not gates), *losses.notes]),
            metric_rows=_with_counts(rest.metric_rows, counts.metric_rows),
            recent_metrics=_with_counts(rest.recent_metrics or (), counts.recent_metrics or ()) or None,
        )

    def _once(self, config: Config, gates: Sequence[Gate], only_counts: bool = False) -> ResultFields:
        plan, draft = Planner(config, only_counts, self.verdicts_only).run(), self.draft

        def context(measurements: Measurements) -> Context:
            days = DaysOfRuns(config.model_copy(update={"outages": self.outages}))
            previous = partial(PreviousRuns, self.history, draft.as_of, days, self.version)
            return context_of(config, plan, inputs, measurements, previous)

        try:
            inputs = self.loaded.on(config, plan.data, self.day, self.spill)
            windows = inputs.data
            notes = (*inputs.notes, *draft.notes)
            draft = replace(draft, window=windows.window, recent_window=windows.recent_window, notes=notes)
            selections, noticed = self.step("validate", lambda: _validate(plan, inputs, self.spill, self.workers))
            measurements, findings = self.step("measure", lambda: _measure(plan, inputs, selections, gates, context))
        except BadData as error:
            return replace(draft, problems=error.problems, notes=as_notes(draft.notes))
        draft = replace(draft, notes=(*draft.notes, *noticed))
        return self.step(
            "judge", lambda: judge(config, gates, plan, draft, inputs, measurements, findings, context(measurements))
        )


def _with_counts(rows: Sequence[MetricRow], counts: Sequence[MetricRow]) -> tuple[MetricRow, ...]:
    return (
        *(row for row in counts if row.metric == leading.ROWS),
        *(row for row in rows if row.metric != leading.ROWS),
    )


def _validate(plan: RunPlan, inputs: Inputs, spill: Spill, workers: Workers) -> tuple[Selections, list[Note]]:
    """Checks the data's table and the reference's. A reference that is unfit only for [explain] gives a note."""
    # A formula could make labels out of empty cells, so where there are none the label is not read at all.
    spec = replace(plan.data, unread=frozenset({LABEL, REDEEMED})) if inputs.no_labels else plan.data
    selections, unfit = check_table(spec, inputs.data.rows, spill, workers), inputs.unfit_to_explain
    if inputs.reference and plan.reference.populations:
        check = partial(check_table, rows=inputs.reference, spill=spill, workers=workers)
        with blaming("reference"):
            try:
                selections |= check(plan.reference.without_explaining() if unfit else plan.reference)
            except BadData as error:
                selections |= check(plan.reference.without_explaining())
                unfit = error.problems[0].without_cells
    return selections, [*_notes_of(plan, selections), *([without_reference(unfit)] if unfit else [])]


def _notes_of(plan: RunPlan, selections: Selections) -> Iterator[Note]:
    """The populations' notes.

    Of most only the doubts are kept, since their other notes would repeat those of the same rows.
    """
    in_full = [evaluation.population for evaluation in (plan.judged, plan.compared) if evaluation]
    for population, selection in selections.items():
        if not population.only_explains:
            own = [note for note in selection.notes if population in in_full or isinstance(note, Doubt)]
            yield from found_in(population.source, own)


def _measure(
    plan: RunPlan,
    inputs: Inputs,
    selections: Selections,
    gates: Sequence[Gate],
    context_for: Callable[[Measurements], Context],
) -> tuple[Measurements, list[Findings]]:
    are_due = inputs.no_labels is None or inputs.no_labels.due is None
    studies = [
        evaluation.study(selections[evaluation.population], are_due)
        for evaluation in plan.evaluations
        if evaluation.population in selections
    ]
    analyses = plan.analyses
    if not studies[0].has_labels:
        analyses = list(filter(None, (analysis.without_labels() for analysis in analyses)))
    studies += [study for analysis in analyses for study in analysis.studies() if study.population in selections]
    measurements = measure(studies, analyses, selections)
    # Before the findings, so that every interval in the result is the one that was judged.
    context = context_for(measurements)
    for gate in gates:
        settle_close_calls(gate, measurements.judged, context)
    return measurements, [analysis.findings(measurements) for analysis in analyses]
