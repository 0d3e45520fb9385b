"""The steps of an evaluation, in order. The Prefect flow runs this same function with a task for each step."""

import datetime
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any, Protocol, TypeVar

from evalsteps.analyses.drift import measure_drift
from evalsteps.config import Config, ConfigLike, Gate, read_config
from evalsteps.engine.measure import Measured, measure
from evalsteps.history.runs import History, require_history
from evalsteps.load import refuse_changed_files
from evalsteps.pipeline.inputs import Gathered, gather
from evalsteps.pipeline.judging import conclude
from evalsteps.pipeline.reference import config_for_reference
from evalsteps.result import Note, Result
from evalsteps.result.untyped import Row, blank
from evalsteps.support.bad_data import BadData, blaming
from evalsteps.support.errors import ConfigError
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads, Workers
from evalsteps.validate import Table, validate
from evalsteps.validate.window import today

Output = TypeVar("Output")


class Step(Protocol):
    def __call__(self, name: str, work: Callable[[], Output]) -> Output: ...


def directly(name: str, work: Callable[[], Output]) -> Output:
    return work()


def evaluate(config: ConfigLike, data: Any = None, *, as_of: datetime.date | str | None = None) -> Result:
    """Judges predictions against a config, given as a path, a dict or a `Config`.

    `data` stands instead of the config's source: a polars or pandas frame, or a path. `as_of` is the day that windows
    end with, by default today. Bad data and breached gates are results; a wrong config raises ConfigError, and a run
    that could not be done RunError.
    """
    try:
        day = as_of if as_of is None or isinstance(as_of, datetime.date) else datetime.date.fromisoformat(as_of)
    except (TypeError, ValueError):
        raise ConfigError(f"as_of must be a date, or text as YYYY-MM-DD, and is {as_of!r}") from None
    return run_steps(read_config(config), data, day)


def run_steps(
    config: Config,
    data: Any = None,
    as_of: datetime.date | None = None,
    step: Step = directly,
    workers: Workers | None = None,
) -> Result:
    day, pool = datetime.date.fromordinal((as_of or today(config)).toordinal()), workers or Threads()
    require_history(config)
    origin: Row = {"as_of": day.isoformat(), "config": config.resolved()}
    found = None
    with Spill() as spill:
        try:
            loaded = found = step("load", lambda: gather(config, data, day, spill, pool))
            origin |= _origin(loaded)
            table = step("validate", lambda: validate(config, loaded.judged, spill, pool))
            measured, drift = step("measure", lambda: _measure(config, loaded, table, pool))
            reference = []
            if loaded.reference and config_for_reference(config):
                reference = [step("reference", lambda: _reference(config, loaded, spill, pool))]
        except BadData as error:
            return invalid(config, error, origin, found.judged.notes if found else ())
        finally:
            refuse_changed_files(each for inputs in (found.inputs.values() if found else ()) for each in inputs)
    history = History.of(config)

    def earlier(gate: Gate) -> Iterable[Result]:
        return history.previous(gate, day.isoformat()) if gate.versus == "previous" else reference

    result = step("judge", lambda: conclude(measured, earlier, origin | {"drift": drift}, table.notes))
    return result.with_trend(None, tuple(history.notes))


def invalid(config: Config, error: BadData, origin: Row, notes: Iterable[Note] = ()) -> Result:
    problems = [asdict(each) | {"examples": [asdict(one) for one in each.examples]} for each in error.problems]
    return blank(config.name, "invalid", problems=problems, notes=[asdict(note) for note in notes], **origin)


def _origin(found: Gathered) -> Row:
    inputs = [
        {"section": section, "source": each.source, "rows": each.rows, "bytes": each.bytes, "modified": each.modified}
        for section, sources in found.inputs.items()
        for each in sources
    ]
    return {"inputs": inputs, "window": found.window}


def _measure(config: Config, found: Gathered, table: Table, workers: Workers) -> tuple[Measured, list[Row]]:
    measured = measure(config, table, workers)
    if not (found.recent and found.reference):
        return measured, []
    sums, shown = measure_drift(config, found.recent, found.reference, table.groupings, workers)
    return replace(measured, merged={**measured.merged, **sums}), shown


def _reference(config: Config, found: Gathered, spill: Spill, workers: Workers) -> Result:
    assert found.reference
    own = config_for_reference(config, found.reference.absent)
    assert own
    with blaming("reference"):
        return conclude(measure(own, validate(own, found.reference, spill, workers), workers), lambda _: (), {}, ())
