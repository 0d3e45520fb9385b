"""The steps of an evaluation, in order. The Prefect flow runs this same function with a task for each step."""

import datetime
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from evalsteps.analyses.explain import without_reference
from evalsteps.config import Config, ConfigLike, read_config
from evalsteps.config.roles import LABEL
from evalsteps.engine.measure import Measurements, measure
from evalsteps.engine.study import Findings
from evalsteps.gates.close_calls import settle_close_calls
from evalsteps.history.previous import require_history
from evalsteps.history.runs import History
from evalsteps.metrics.built_in.money import REDEEMED
from evalsteps.pipeline.drift_columns import refuse_strange_reference, with_drift_columns
from evalsteps.pipeline.inputs import InputLoader, Inputs
from evalsteps.pipeline.judging import context_of, judge
from evalsteps.pipeline.label_feed import LabelsUnreachable
from evalsteps.pipeline.planner import Planner, RunPlan
from evalsteps.public_result import Result
from evalsteps.result import Note, ResultFields
from evalsteps.result.doubts import Doubt, as_notes, found_in
from evalsteps.sources import readable_again, refuse_changed_files
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.errors import ConfigError
from evalsteps.support.forks import refuse_broken_fork
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads, Workers
from evalsteps.table import Population, Selection, check_table
from evalsteps.table.days.window import today

Output = TypeVar("Output")
Selections = dict[Population, Selection]


class Step(Protocol):
    """Runs one step's work."""

    def __call__(self, name: str, work: Callable[[], Output]) -> Output: ...


def directly(name: str, work: Callable[[], Output]) -> Output:
    return work()


def evaluate(
    config: ConfigLike,
    data: Any = None,
    *,
    reference: Any = None,
    labels: Any = None,
    as_of: datetime.date | str | None = None,
) -> Result:
    """Judges predictions against a config, given as a path, a dict or a `Config`.

    `data` stands instead of the config's source: a polars or pandas frame, a dict of arrays, an Arrow table or stream,
    or a path. `reference` and `labels` do the same for their sections, which may then be left out. `as_of` is the day
    that windows end with, by default today. Bad data and breached gates are results; a wrong config raises ConfigError,
    and a run that could not be done RunError.
    """
    try:
        day = as_of if as_of is None or isinstance(as_of, datetime.date) else datetime.date.fromisoformat(as_of)
    except (TypeError, ValueError):
        raise ConfigError(f"as_of must be a date, or text as YYYY-MM-DD, and is {as_of!r}") from None
    checked = read_config(config, with_reference=reference is not None, with_labels=labels is not None)
    return run_steps(checked, data, day, given_reference=reference, given_labels=labels)


def run_steps(
    config: Config,
    data: Any = None,
    as_of: datetime.date | None = None,
    step: Step = directly,
    workers: Workers | None = None,
    *,
    given_reference: Any = None,
    given_labels: Any = None,
) -> Result:
    refuse_broken_fork()
    day = datetime.date.fromordinal((as_of or today(config)).toordinal())  # as_of may be a datetime
    pool = workers or Threads()
    require_history(config)
    given = {"data": data, "reference": given_reference, "labels": given_labels}

    # The result if the data turns out to be invalid, and otherwise what judging starts from.
    draft = ResultFields(name=config.name, status="invalid", as_of=day.isoformat(), config=config.resolved())
    files = []
    # What cannot be computed is NaN, and gets a reason.
    with Spill() as spill, np.errstate(all="ignore"):
        try:
            if config.has_drift_columns:
                rows = readable_again(given_reference)  # its header is read first, and a stream gives that only once
                given = {section: rows if each is given_reference else each for section, each in given.items()}
                config, noticed = step("load", partial(with_drift_columns, config, rows, day, spill, pool))
                draft = replace(draft, notes=tuple(noticed))
            plan = Planner(config).run()
            inputs = _load(InputLoader(config, plan.data, given, spill, pool), plan, day, step)
            files = inputs.files
            refuse_strange_reference(config, inputs.data.rows.dataset.header)
            draft = replace(
                draft,
                inputs=inputs.rows,
                window=inputs.data.window,
                recent_window=inputs.data.recent_window,
                notes=(*inputs.notes, *draft.notes),
            )
            selections, noticed = step("validate", lambda: _validate(plan, inputs, spill, pool))
            measurements, findings = step("measure", lambda: _measure(config, plan, draft.as_of, inputs, selections))
        except BadData as error:
            return Result(replace(draft, problems=error.problems, notes=as_notes(draft.notes)))
        finally:
            refuse_changed_files(files)
        draft = replace(draft, notes=(*draft.notes, *noticed))
        return step("judge", lambda: judge(config, plan, draft, inputs, measurements, findings))


def _load(loader: InputLoader, plan: RunPlan, as_of: datetime.date, step: Step) -> Inputs:
    def load(outage: str | None = None) -> Inputs:
        return loader.with_reference(loader.load(as_of, outage=outage), plan.reference)

    try:
        return step("load", load)
    except LabelsUnreachable as error:
        return step("load", partial(load, str(error)))


def _validate(plan: RunPlan, inputs: Inputs, spill: Spill, workers: Workers) -> tuple[Selections, list[Note]]:
    """Checks the data's table and the reference's. A reference that is unfit only for [explain] gives a note."""
    # A formula could make labels out of empty cells, so where there are none the label is not read at all.
    spec = replace(plan.data, unread=frozenset({LABEL, REDEEMED})) if inputs.no_labels else plan.data
    selections, unfit = check_table(spec, inputs.data.rows, spill, workers), inputs.unfit_to_explain
    if inputs.reference:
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
    config: Config, plan: RunPlan, as_of: str, inputs: Inputs, selections: Selections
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
    context = context_of(config, plan, as_of, inputs, measurements, History.of(config))
    for gate in config.gates:
        settle_close_calls(gate, measurements.judged, context)
    return measurements, [analysis.findings(measurements) for analysis in analyses]
