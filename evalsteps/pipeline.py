"""The steps of an evaluation, in order. The Prefect flow runs this same function with a task for each step."""

import datetime
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol, TypeVar

from evalsteps.conclude import conclude
from evalsteps.config import Config, ConfigLike, read_config
from evalsteps.engine.measure import measure
from evalsteps.findings import BadData
from evalsteps.load import Dataset, Request, load, refuse_changed_files
from evalsteps.result import Result, Row, blank
from evalsteps.spill import Spill
from evalsteps.validate import validate
from evalsteps.validate.columns import wanted_columns
from evalsteps.validate.own_schema import import_schema
from evalsteps.workers import Threads, Workers

Output = TypeVar("Output")


class Step(Protocol):
    def __call__(self, name: str, work: Callable[[], Output]) -> Output: ...


def _directly(name: str, work: Callable[[], Output]) -> Output:
    return work()


def evaluate(config: ConfigLike, data: Any = None) -> Result:
    """Judges predictions against a config, given as a path, a dict or a `Config`.

    `data` stands instead of the config's source: a polars or pandas frame, or a path. Bad data and breached gates
    are results; a wrong config raises ConfigError, and a run that could not be done RunError.
    """
    return run_steps(read_config(config), data)


def run_steps(config: Config, data: Any = None, step: Step = _directly, workers: Workers | None = None) -> Result:
    workers = workers or Threads()
    origin: Row = {"config": config.resolved()}
    dataset = None
    with Spill() as spill:
        try:
            loaded = dataset = step("load", lambda: load_predictions(config, data, spill, workers))
            origin["inputs"] = _inputs(loaded)
            table = step("validate", lambda: validate(config, loaded, spill, workers))
            measured = step("measure", lambda: measure(config, table, workers))
            refuse_changed_files(loaded)
        except BadData as error:
            if dataset:
                refuse_changed_files(dataset)
            problems = [asdict(each) | {"examples": [asdict(one) for one in each.examples]} for each in error.problems]
            notes = [asdict(note) for note in dataset.notes] if dataset else []
            return blank(config.name, "invalid", problems=problems, notes=notes, **origin)
    return step("judge", lambda: conclude(measured, lambda gate: None, origin, table.notes))


def load_predictions(
    config: Config, data: Any, spill: Spill, workers: Workers, optional: frozenset[str] = frozenset()
) -> Dataset:
    if own := config.data.own_schema:
        import_schema(own, config.folder)  # a mistake in it is the config's, so it comes before the data
    request = Request(config.data, "data", wanted_columns(config), spill, workers, optional, everything=bool(own))
    return load(request, config.folder, data)


def _inputs(dataset: Dataset) -> list[Row]:
    return [{"source": each.source, "rows": each.rows, "bytes": each.bytes, "modified": each.modified} for each in dataset.inputs]
