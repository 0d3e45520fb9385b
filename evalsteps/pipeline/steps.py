"""The steps of an evaluation, in order. The Prefect flow runs this same function with a task for each step."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from evalsteps.analyses import analyses_for
from evalsteps.config import Config, ConfigLike, read_config
from evalsteps.engine.measure import Measurements, measure
from evalsteps.engine.study import Analysis, Findings
from evalsteps.history.previous import require_history
from evalsteps.pipeline import studies
from evalsteps.pipeline.drift_columns import refuse_strange_reference, with_drift_columns
from evalsteps.pipeline.explaining import validate_for_explaining, with_explaining
from evalsteps.pipeline.inputs import InputLoader, Inputs
from evalsteps.pipeline.judging import judge
from evalsteps.pipeline.label_feed import LabelsUnreachable, without_outcomes
from evalsteps.pipeline.studies import Evaluation
from evalsteps.public_result import Result
from evalsteps.result import Note, ResultFields
from evalsteps.result.doubts import Doubt, as_notes, found_in
from evalsteps.sources import readable_again, refuse_changed_files
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.errors import ConfigError
from evalsteps.support.forks import refuse_broken_fork
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads, Workers
from evalsteps.table import Population, Table, validate
from evalsteps.table.days.window import today
from evalsteps.table.narrowing import narrowed

Output = TypeVar("Output")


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
    judged, reference = studies.of_judged_rows(config), studies.of_reference(config)
    recent = studies.of_recent_rows(config)
    evaluations = list(filter(None, [judged, reference, recent]))

    # The result if the data turns out to be invalid, and otherwise what judging starts from.
    draft = ResultFields(name=config.name, status="invalid", as_of=day.isoformat(), config=config.resolved())
    files = []
    # What cannot be computed is NaN, and gets a reason.
    with Spill() as spill, np.errstate(all="ignore"):
        try:
            if config.has_drift_columns:
                rows = readable_again(given_reference)  # its header is read first, and a stream gives that only once
                data, given_reference = rows if data is given_reference else data, rows
                config, noticed = step("load", partial(with_drift_columns, config, rows, day, spill, pool))
                draft = replace(draft, notes=tuple(noticed))
            evaluations = with_explaining(config, evaluations)
            judged = evaluations[0]
            analyses = analyses_for(config)
            populations = [evaluation.population for evaluation in evaluations]
            populations += [population for analysis in analyses for population in analysis.populations()]
            loader = InputLoader(config, populations, spill, pool, given_reference, given_labels)
            inputs = _load(loader, data, day, step)
            files = inputs.files
            refuse_strange_reference(config, inputs.datasets[judged.population.source].header)
            draft = replace(
                draft,
                inputs=inputs.rows,
                window=inputs.window,
                recent_window=inputs.recent_window,
                notes=(*inputs.notes, *draft.notes),
            )
            tables, unfit = step("validate", lambda: _validate(populations, inputs, spill, pool))
            evaluations = [evaluation for evaluation in evaluations if evaluation.population in tables]
            are_due = inputs.no_labels is None or inputs.no_labels.due is None
            measurements, findings = step("measure", lambda: _measure(evaluations, analyses, tables, pool, are_due))
        except BadData as error:
            return Result(replace(draft, problems=error.problems, notes=as_notes(draft.notes)))
        finally:
            refuse_changed_files(files)
        compared = reference.population if reference else None
        draft = replace(draft, notes=(*draft.notes, *_notes_of(tables, [judged.population, compared]), *unfit))
        return step("judge", lambda: judge(config, draft, measurements, findings, inputs, reference, recent))


def _notes_of(tables: Mapping[Population, Table], in_full: Sequence[Population | None]) -> list[Note]:
    """Of the other populations only the doubts, since their notes would repeat those of the same rows."""
    notes = []
    for population, table in tables.items():
        if not population.only_explains:
            own = [note for note in table.notes if population in in_full or isinstance(note, Doubt)]
            notes += found_in(population.source, own)
    return notes


def _load(loader: InputLoader, data: Any, as_of: datetime.date, step: Step) -> Inputs:
    try:
        return step("load", lambda: loader.load(data, as_of))
    except LabelsUnreachable as error:
        return step("load", partial(loader.load, data, as_of, outage=str(error)))


def _validate(
    populations: Sequence[Population], inputs: Inputs, spill: Spill, workers: Workers
) -> tuple[dict[Population, Table], list[Note]]:
    """A reference that only explains, and is unfit for that, has a note instead of a table."""
    tables: dict[Population, Table] = {}
    unfit = []
    for population in populations:
        if population.is_second_look and not inputs.datasets[population.source].rows:
            continue
        if population.only_explains and population.source == "reference":
            found = validate_for_explaining(population, inputs, spill, workers)
            if isinstance(found, Note):
                unfit.append(found)
            else:
                tables[population] = found
            continue
        dataset, first = inputs.datasets[population.source], populations[0]
        is_of_same_rows = first in tables and dataset is inputs.datasets[first.source]
        with blaming("reference") if population.source == "reference" else nullcontext():
            checked = without_outcomes(population) if inputs.no_labels else population
            known = narrowed(tables[first], first, checked) if is_of_same_rows else None
            tables[population] = known or validate(checked, dataset, spill, workers)
    return tables, unfit


def _measure(
    evaluations: Sequence[Evaluation],
    analyses: Sequence[Analysis],
    tables: Mapping[Population, Table],
    workers: Workers,
    labels_are_due: bool,
) -> tuple[Measurements, list[Findings]]:
    wanted = [evaluation.study(tables[evaluation.population], labels_are_due) for evaluation in evaluations]
    if not wanted[0].has_labels:
        analyses = list(filter(None, (analysis.without_labels() for analysis in analyses)))
    wanted += [study for analysis in analyses for study in analysis.studies()]
    measurements = measure(wanted, analyses, tables, workers)
    return measurements, [analysis.findings(measurements) for analysis in analyses]
