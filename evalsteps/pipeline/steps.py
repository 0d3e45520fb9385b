"""The steps of an evaluation, in order. The Prefect flow runs this same function with a task for each step."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evalsteps.config import Config, ConfigLike, read_config
from evalsteps.history.previous import require_history
from evalsteps.history.runs import History
from evalsteps.pipeline.choosing import judged_with_choice
from evalsteps.pipeline.drift_columns import refuse_strange_reference, with_drift_columns
from evalsteps.pipeline.inputs import InputLoader, Loaded
from evalsteps.pipeline.judged_window import AsOfDay, Step, directly
from evalsteps.pipeline.label_feed import LabelsUnreachable
from evalsteps.pipeline.planner import tables_for
from evalsteps.pipeline.thresholds import Thresholds
from evalsteps.public_result import Result
from evalsteps.result import Note, ResultFields
from evalsteps.result.doubts import as_notes
from evalsteps.sources import readable_again, refuse_changed_files
from evalsteps.support.bad_data import BadData
from evalsteps.support.errors import ConfigError
from evalsteps.support.forks import refuse_broken_fork
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads, Workers
from evalsteps.table import TableSpec
from evalsteps.table.days.window import today


def evaluate(
    config: ConfigLike,
    data: Any = None,
    *,
    reference: Any = None,
    labels: Any = None,
    training: Any = None,
    as_of: datetime.date | str | None = None,
) -> Result:
    """Judges predictions against a config, given as a path, a dict or a `Config`.

    `data` stands instead of the config's source: a polars or pandas frame, a dict of arrays, an Arrow table or stream,
    or a path. `reference`, `labels` and `training` do the same for their sections, which may then be left out. `as_of`
    is the day that windows end with, by default today. Bad data and breached gates are results; a wrong config raises
    ConfigError, and a run that could not be done RunError.
    """
    day, beside = as_day("as_of", as_of), {"reference": reference, "labels": labels, "training": training}
    return run_steps(read_config(config, beside), data, day, beside=beside)


def as_day(name: str, day: datetime.date | str | None) -> datetime.date | None:
    """An argument of that name, which may also be a datetime."""
    try:
        found = day if day is None or isinstance(day, datetime.date) else datetime.date.fromisoformat(day)
    except (TypeError, ValueError):
        raise ConfigError(f"{name} must be a date, or text as YYYY-MM-DD, and is {day!r}") from None
    return found and datetime.date.fromordinal(found.toordinal())


def run_steps(
    config: Config,
    data: Any = None,
    as_of: datetime.date | None = None,
    step: Step = directly,
    workers: Workers | None = None,
    *,
    beside: Mapping[str, Any] | None = None,
) -> Result:
    """`beside` has, by section, other rows that stand instead of a source."""
    refuse_broken_fork()
    day, pool = as_day("as_of", as_of) or today(config), workers or Threads()
    require_history(config)
    given = {"data": data, "reference": None, **(beside or {})}
    with opened(config, given, day, step, pool) as sources:
        return sources.result_on(day, History.of(config))


@dataclass(frozen=True, kw_only=True)
class Sources:
    """A config's sources, read once."""

    config: Config  # with its drift columns
    loaded: Loaded | None  # None where they could not be read
    thresholds: Thresholds
    error: BadData | None = None
    notes: tuple[Note, ...]
    step: Step
    workers: Workers
    spill: Spill  # that holds them

    def result_on(self, day: datetime.date, history: History, verdicts_only: bool = False) -> Result:
        config, loaded = self.config, self.loaded
        draft = ResultFields(
            name=config.name,
            status="invalid",
            as_of=day.isoformat(),
            config=config.resolved(),
            notes=self.notes,
            inputs=loaded.rows if loaded else (),
        )
        if self.error or loaded is None:
            return Result(
                replace(draft, problems=self.error.problems if self.error else (), notes=as_notes(self.notes))
            )
        with Spill(within=self.spill) as spill:
            loaded = replace(loaded, dated=loaded.dated and loaded.dated.as_of_day(day, spill))
            run = AsOfDay(
                day=day,
                loaded=loaded,
                draft=draft,
                history=history,
                outages=config.outages,
                thresholds=self.thresholds,
                spill=spill,
                workers=self.workers,
                step=self.step,
                verdicts_only=verdicts_only,
            )
            return Result(judged_with_choice(self.thresholds.applied_to(config), run))


@contextmanager
def opened(
    config: Config, given: Mapping[str, Any], day: datetime.date, step: Step, workers: Workers, all_days: bool = False
) -> Iterator[Sources]:
    """`given` has, by section, the rows that stand instead of its source.

    A query gets the dates of that as-of day. So do partitions, unless `all_days` of them are to be read.
    """
    loaded, error, notes, thresholds = None, None, list[Note](), Thresholds({})
    # What cannot be computed is NaN, and gets a reason.
    with Spill() as spill, np.errstate(all="ignore"):
        try:
            if config.has_drift_columns:
                rows = readable_again(given["reference"])  # its header is read first, and a stream gives that only once
                given = {section: rows if each is given["reference"] else each for section, each in given.items()}
                config, notes = step("load", partial(with_drift_columns, config, rows, day, spill, workers))
            tables = tables_for(config)
            loader = InputLoader(config, tables.data, given, spill, workers)
            loaded = _load(loader, tables.reference, day, step, all_days)
            refuse_strange_reference(config, loaded.dataset.header)
            if any(model.target for model in config.named_models.values()):
                thresholds = step("tune", partial(Thresholds.of, config, loaded, spill, workers))
        except BadData as raised:
            error = raised
        try:
            yield Sources(
                config=config,
                loaded=loaded,
                thresholds=thresholds,
                error=error,
                notes=tuple(notes),
                step=step,
                workers=workers,
                spill=spill,
            )
        finally:
            refuse_changed_files(loaded.files if loaded else [])


def _load(loader: InputLoader, reference: TableSpec, as_of: datetime.date, step: Step, all_days: bool) -> Loaded:
    def load(outage: str | None = None) -> Loaded:
        data = loader.load(as_of, outage=outage, all_days=all_days)
        return loader.with_training(loader.with_reference(data, reference))

    try:
        return step("load", load)
    except LabelsUnreachable as error:
        return step("load", partial(load, str(error)))
